"""The package installs and works away from the checkout and its tools."""

import re
import shutil
import subprocess
import sys
import venv

import pytest

from tools.project import PACKAGE, ROOT

FIT_REAL_DATA = """
import importlib, importlib.metadata, importlib.util, pathlib, pkgutil, sys

from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.model_selection import train_test_split

import mlnotes

for tool in ["nbdev", "fastcore", "xgboost", "pandas", "IPython"]:
    assert importlib.util.find_spec(tool) is None, tool
home = pathlib.Path(mlnotes.__file__).parent
assert home.is_relative_to(sys.prefix), home
assert (home / "py.typed").exists()
assert mlnotes.__version__ == importlib.metadata.version("mlnotes")
for module in pkgutil.walk_packages([str(home)], "mlnotes."):
    importlib.import_module(module.name)

def score(model, load):
    X, y = load(return_X_y=True)
    X, X_new, y, y_new = train_test_split(X, y, random_state=1)
    return model.fit(X, y).score(X_new, y_new)

shallow = mlnotes.XGBRegressor(max_depth=2, learning_rate=0.05)
assert score(mlnotes.LinearRegression(), load_diabetes) > 0.44
assert score(shallow, load_diabetes) > 0.3
assert score(mlnotes.XGBClassifier(), load_breast_cancer) > 0.93
"""


def run(*command, cwd):
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def pip(*arguments, cwd):
    run(sys.executable, "-m", "pip", *arguments, cwd=cwd)


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """The interpreter of an empty environment."""
    folder = tmp_path_factory.mktemp("environment")
    venv.create(folder, symlinks=True)
    yield folder / "bin/python"
    shutil.rmtree(folder)


@pytest.fixture
def source(tmp_path):
    """A copy of the files that packaging reads, uncommitted edits included."""
    copy = tmp_path / "source"
    caches = shutil.ignore_patterns("__pycache__")
    shutil.copytree(PACKAGE, copy / PACKAGE.name, ignore=caches)
    for name in ["pyproject.toml", "settings.ini", "README.md", "LICENSE"]:
        shutil.copy(ROOT / name, copy)
    shutil.copy(ROOT / ".gitignore", copy)
    return copy


def wheel(source):
    pip("wheel", "--no-deps", "--wheel-dir", "dist", ".", cwd=source)
    return next(source.glob("dist/*.whl"))


def git_url(source):
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    run("git", "init", cwd=source)
    run("git", "add", ".", cwd=source)
    run("git", *author, "commit", "--no-gpg-sign", "-m", "Test", cwd=source)
    return f"git+{source.as_uri()}"


def test_readme_example_runs_after_its_install_line(source, python, tmp_path):
    readme = (ROOT / "README.md").read_text("utf-8")
    (arguments,) = re.findall(r"(?m)^pip (install [^#]*)", readme)
    (example,) = re.findall(r"```python\n(.*?)```", readme, re.DOTALL)
    pip("--python", python, *arguments.split(), cwd=source)
    run(python, "-I", "-c", example, cwd=tmp_path)


@pytest.mark.parametrize("origin", [wheel, git_url])
def test_installed_package_fits_real_data(origin, source, python, tmp_path):
    requirement = origin(source)
    pip("--python", python, "uninstall", "--yes", "mlnotes", cwd=tmp_path)
    pip(
        "--python", python, "install", "--no-compile", requirement, cwd=tmp_path
    )
    run(python, "-I", "-c", FIT_REAL_DATA, cwd=tmp_path)
