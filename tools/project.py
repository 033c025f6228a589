"""Where things are, and what `settings.ini` and `_quarto.yml` say."""

import re
from collections.abc import Iterator
from configparser import ConfigParser
from pathlib import Path
from typing import Any

import nbformat
import yaml
from nbformat import NotebookNode

ROOT = Path(__file__).resolve().parent.parent
NOTEBOOKS = ROOT / "nbs"
PACKAGE = ROOT / "mlnotes"
THEME = ROOT / "theme"
BUILD = ROOT / "_build"
SITE = ROOT / "_book"


class BuildError(Exception):
    """A fault in the book's sources, to be shown without a traceback."""


def settings() -> dict[str, str]:
    """The name, title and version."""
    parser = ConfigParser(interpolation=None)
    parser.read(ROOT / "settings.ini", encoding="utf-8")
    return dict(parser["DEFAULT"])


def quarto_config() -> dict[str, Any]:
    """`_quarto.yml`, completed with the settings."""
    try:
        with (ROOT / "_quarto.yml").open(encoding="utf-8") as file:
            config = yaml.safe_load(file)
    except yaml.YAMLError as error:
        raise BuildError(str(error)) from None
    name, title, version = map(settings().get, ["name", "title", "version"])
    config["book"]["title"] = title
    config["book"]["sidebar"]["title"] = name
    config["book"]["page-footer"] = {"center": f"{name} {version}"}
    return config


def _files(entries: list[Any]) -> Iterator[str]:
    for entry in entries:
        if isinstance(entry, str):
            yield entry
        elif "part" in entry:
            yield from _files(entry["chapters"])
        else:
            yield entry["href"]


def chapters() -> list[str]:
    """The pages in reading order, each named like `linear/line`."""
    book = quarto_config()["book"]
    files = _files(book["chapters"] + book["appendices"])
    return [file.removesuffix(".ipynb") for file in files]


def notebooks(folder: Path = NOTEBOOKS) -> list[str]:
    """The page name of every notebook in `folder`, listed or not."""
    return [
        path.relative_to(folder).as_posix().removesuffix(".ipynb")
        for path in sorted(folder.rglob("*.ipynb"))
        if ".ipynb_checkpoints" not in path.parts
    ]


def read(page: str) -> NotebookNode:
    """The notebook of `page`, as it is saved."""
    return nbformat.read(NOTEBOOKS / f"{page}.ipynb", as_version=4)


def exported_module(notebook: NotebookNode) -> str | None:
    """The full name of the module that `notebook` exports, if any."""
    for cell in notebook.cells:
        if found := re.match(r"#\| *default_exp +(\S+)", cell.source):
            return f"{PACKAGE.name}.{found[1]}".removesuffix(".__init__")
    return None
