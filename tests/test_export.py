"""The package is exactly what the notebooks export."""

import shutil

import pytest

from tools.export import export
from tools.project import NOTEBOOKS, PACKAGE, ROOT


def modules(package):
    return {
        path.relative_to(package).as_posix(): path.read_text("utf-8")
        for path in package.rglob("*.py")
    }


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """The modules of a fresh export, made over a package with an orphan."""
    copy = tmp_path_factory.mktemp("export")
    shutil.copytree(NOTEBOOKS, copy / "nbs")
    shutil.copy(ROOT / "pyproject.toml", copy)
    (copy / "mlnotes").mkdir()
    (copy / "mlnotes/orphan.py").touch()
    export(copy / "nbs", copy / "mlnotes")
    return modules(copy / "mlnotes")


def test_the_package_equals_a_fresh_export(exported):
    assert modules(PACKAGE) == exported, "run `make export`"


def test_export_removes_a_module_that_has_no_notebook(exported):
    assert "orphan.py" not in exported
