"""Serve the book and rebuild what is saved: `python -m tools.preview`."""

import os
import sys

from livereload import Server

from tools.book import build, requested_pages
from tools.export import export
from tools.project import NOTEBOOKS, ROOT, SITE, THEME, BuildError


def rebuild() -> None:
    """Bring the site up to date. A fault is shown, and the watch goes on."""
    try:
        export()
        build(requested_pages(), draft=True)
    except (BuildError, SyntaxError) as error:
        print(error, file=sys.stderr)


if __name__ == "__main__":
    rebuild()
    server = Server()
    for sources in [NOTEBOOKS / "**/*.ipynb", THEME, ROOT / "_quarto.yml"]:
        server.watch(str(sources), rebuild)
    server.serve(root=SITE, host="127.0.0.1", port=int(os.environ["PORT"]))
