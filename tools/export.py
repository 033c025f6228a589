"""Rebuild the package from the notebooks, leaving no orphan module behind."""

from pathlib import Path

from nbdev.export import nb_export

from tools.project import NOTEBOOKS, PACKAGE, notebooks, settings


def export(source: Path = NOTEBOOKS, package: Path = PACKAGE) -> None:
    """Replace the modules in `package` with those that `source` exports."""
    # Compiled kernels in __pycache__ stay: they are keyed by their source.
    for module in package.rglob("*.py"):
        module.unlink()
    for page in notebooks(source):
        nb_export(source / f"{page}.ipynb", lib_path=package)
    for folder in {module.parent for module in package.rglob("*.py")}:
        (folder / "__init__.py").touch()
    with (package / "__init__.py").open("a", encoding="utf-8") as init:
        init.write(f'\n__version__ = "{settings()["version"]}"\n')
    (package / "py.typed").touch()


if __name__ == "__main__":
    export()
