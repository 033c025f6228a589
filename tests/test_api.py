"""The public names load lazily, and each one is documented."""

import inspect
import pkgutil
import pydoc
import subprocess
import sys

import pytest

import mlnotes
from tools import reference
from tools.project import ROOT, settings

MODULES = [
    module.name
    for module in pkgutil.walk_packages(mlnotes.__path__, "mlnotes.")
    if not module.ispkg
]


def with_members(module):
    """Each public function, class, method and property of `module`."""
    for name, thing in reference.public_names(module).items():
        yield name, thing
        if isinstance(thing, type):
            for member, code, _ in reference.members(thing):
                yield f"{name}.{member}", code


def has_docstring(name, thing):
    # A dataclass that has none is given its signature for one.
    text = thing.__doc__ if isinstance(thing, type) else inspect.getdoc(thing)
    return bool(text) and not text.startswith(f"{name}(")


@pytest.mark.parametrize("module", MODULES)
def test_every_public_name_has_a_docstring(module):
    bare = [n for n, t in with_members(module) if not has_docstring(n, t)]
    assert not bare


@pytest.mark.parametrize("module", ["mlnotes", "mlnotes.plot", "mlnotes.book"])
def test_every_parameter_is_described(module):
    undescribed = [
        f"{name}({parameter.name})"
        for name, thing in with_members(module)
        for parameter in reference.parameters(thing)
        if parameter.name not in reference.described(thing)
    ]
    assert not undescribed


def loaded_by(code):
    script = f"import sys, mlnotes; {code}; print(*sys.modules)"
    command = [sys.executable, "-c", script]
    return set(subprocess.check_output(command, cwd=ROOT, text=True).split())


def test_importing_the_package_loads_no_library():
    assert not loaded_by("dir(mlnotes)") & {"numpy", "sklearn"}


def test_a_linear_fit_loads_neither_numba_nor_matplotlib():
    fit = "mlnotes.LinearRegression().fit([[0], [1], [2]], [1, 3, 4])"
    assert not loaded_by(fit) & {"numba", "matplotlib"}


def test_plot_is_an_attribute():
    assert "mlnotes.plot" in loaded_by("mlnotes.plot.plot_tree")


def test_the_version_is_that_of_the_settings():
    assert mlnotes.__version__ == settings()["version"]


def test_help_shows_the_estimators():
    text = pydoc.plain(pydoc.render_doc(mlnotes))
    assert "class XGBClassifier" in text and "class Ridge" in text


def test_an_unknown_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="no attribute 'Lasso'"):
        _ = mlnotes.Lasso
