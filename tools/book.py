"""Build the site: `python -m tools.book [PAGE ...]`.

Quarto works in a scratch copy of the book. A file there is written only when
its content changes, so its date tells whether it needs rendering again.
"""

import shutil
import sys
from pathlib import Path

import yaml

from tools import execute, project, quarto
from tools.page import download_address, prepare
from tools.project import BUILD, NOTEBOOKS, SITE, THEME, BuildError

STAGE = BUILD / "stage"
RENDERED = STAGE / "_book"
LAST_FULL_RENDER = BUILD / "rendered"
PICTURES = ["*.png", "*.svg"]
# Past this many pages, one run of Quarto beats one run for each.
FEW_PAGES = 8


def _write(name: str, content: bytes) -> Path:
    path = STAGE / name
    if not path.exists() or path.read_bytes() != content:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return path


def _is_older(target: Path, sources: list[Path]) -> bool:
    newest = max(source.stat().st_mtime for source in sources)
    return not target.exists() or target.stat().st_mtime < newest


def _check_contents(pages: list[str]) -> None:
    listed, present = project.chapters(), project.notebooks()
    for page in [*pages, *listed]:
        if page not in present:
            raise BuildError(f"there is no notebook nbs/{page}.ipynb")
    for page in pages or present:
        if page not in listed:
            raise BuildError(f"add {page}.ipynb to the list in _quarto.yml")


def _stage_shared_files() -> list[Path]:
    quarto.install()
    files = quarto.assets() | {f"theme/{f.name}": f for f in THEME.iterdir()}
    for pattern in PICTURES:
        for file in NOTEBOOKS.rglob(pattern):
            files[file.relative_to(NOTEBOOKS).as_posix()] = file
    config = yaml.safe_dump(project.quarto_config(), sort_keys=False)
    return [
        _write("_quarto.yml", config.encode()),
        *(_write(name, file.read_bytes()) for name, file in files.items()),
    ]


def _stage_pages(pages: list[str], draft: bool) -> dict[str, Path]:
    notebooks = dict(zip(pages, execute.run_all(pages, draft), strict=True))
    # Quarto reads the title of every chapter, even to render just one.
    for page in set(project.chapters()) - set(pages):
        if not (STAGE / f"{page}.ipynb").exists():
            notebooks[page] = project.read(page)
    return {
        page: _write(f"{page}.ipynb", prepare(page, notebook).encode())
        for page, notebook in notebooks.items()
    }


def _publish() -> None:
    shutil.rmtree(SITE, ignore_errors=True)
    shutil.copytree(RENDERED, SITE)
    for page in project.chapters():
        download = SITE / download_address(page)
        download.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(NOTEBOOKS / f"{page}.ipynb", download)


def build(only: list[str], draft: bool = False) -> None:
    """Run and render the pages in `only`, or all of them if it is empty.

    A `draft` redoes just the pages whose own notebook has changed, so the
    others may show old outputs and old equation numbers.
    """
    _check_contents(only)
    pages = only or project.chapters()
    shared = _stage_shared_files()
    staged = _stage_pages(pages, draft)
    stale = [
        page
        for page in pages
        if _is_older(RENDERED / f"{page}.html", [staged[page], *shared])
    ]
    if only or (draft and len(stale) <= FEW_PAGES):
        for page in stale:
            quarto.render(STAGE, f"{page}.ipynb")
    elif stale or _is_older(LAST_FULL_RENDER, [*staged.values(), *shared]):
        quarto.render(STAGE)
        LAST_FULL_RENDER.touch()
    _publish()


def requested_pages() -> list[str]:
    """The command's arguments, each `linear/line` or a notebook's path."""
    return [
        name.removeprefix("nbs/").removesuffix(".ipynb")
        for name in sys.argv[1:]
    ]


if __name__ == "__main__":
    try:
        build(requested_pages())
    except BuildError as error:
        sys.exit(str(error))
    print(f"The book is in {SITE.name}/. To read it, run: make serve")
