"""Turn a notebook that has run into the page that Quarto renders."""

import posixpath
import re
from html import escape

import nbformat
import yaml
from fastcore.nbio import NbCell, dict2nb, nb2str
from nbdev.process import NBProcessor
from nbdev.processors import hide_, rm_export, strip_ansi
from nbformat import NotebookNode

from tools.project import exported_module

_WARNING_ORIGIN = re.compile(r"(?m)^\S+\.py:\d+: (\w*Warning: .*)(\n  .*)?")
_COMPILE_NOTICE = re.compile(r"mlnotes: compiling .*\n")


def _mark_exported(cell: NbCell, module: str | None) -> None:
    if "exports" in cell.directives_:
        options = f"#| classes: exported\n#| module: {module}\n"
        cell.source = options + cell.source


def _inline_html(cell: NbCell) -> None:
    """Hand HTML over as markdown, or Quarto fetches jQuery for it."""
    for output in cell.get("outputs", []):
        if "text/html" in output.get("data", {}):
            html = "".join(output["data"]["text/html"])
            # Quarto gives `fig-alt` to plain images, not to a slider's frames.
            alt = yaml.safe_load(cell.directives_.get("fig-alt", "''"))
            html = html.replace('<img alt="', f'<img alt="{escape(alt)} ')
            output["data"] = {"text/markdown": f"````{{=html}}\n{html}\n````"}


def _tidy_stderr(cell: NbCell) -> None:
    """Drop what depends on the builder: its file paths, and a cold cache."""
    for output in list(cell.get("outputs", [])):
        if output.get("name") == "stderr":
            text = _COMPILE_NOTICE.sub("", "".join(output["text"]))
            output["text"] = _WARNING_ORIGIN.sub(r"\1", text)
            if not text:
                cell.outputs.remove(output)


def download_address(page: str) -> str:
    """Where the site offers the notebook of `page`."""
    return f"notebooks/{page}.ipynb"


def _download_link(page: str) -> NotebookNode:
    here = posixpath.dirname(page) or "."
    address = posixpath.relpath(download_address(page), here)
    # Without the query, Quarto takes this for a link to a missing chapter.
    link = f'<a href="{address}?source" download>Download this notebook</a>'
    text = f'```{{=html}}\n<p class="download">{link}</p>\n```'
    return nbformat.v4.new_markdown_cell(text, id="download")


def _unnumbered(title_cell: NotebookNode) -> NotebookNode:
    title, _, rest = title_cell.source.partition("\n")
    # Quarto forgets the class of a heading that has nothing before it.
    text = f"<!-- -->\n\n{title} {{.unnumbered}}\n{rest}"
    return nbformat.v4.new_markdown_cell(text, id="title")


def prepare(page: str, notebook: NotebookNode) -> str:
    """The text of the notebook that Quarto should render for `page`."""
    module = exported_module(notebook)
    cells = list(notebook.cells)
    if page == "index":
        cells[0] = _unnumbered(cells[0])
    else:
        cells.insert(1, _download_link(page))
    python = {"name": "python3", "display_name": "Python", "language": "python"}
    staged = dict2nb(
        {**notebook, "cells": cells, "metadata": {"kernelspec": python}}
    )
    steps = [
        rm_export,
        hide_,
        strip_ansi,
        _tidy_stderr,
        _inline_html,
        lambda cell: _mark_exported(cell, module),
    ]
    NBProcessor(nb=staged, procs=steps, rm_directives="quarto").process()
    return nb2str(staged)
