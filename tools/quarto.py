"""Install Quarto, KaTeX and the fonts inside the checkout, and run Quarto."""

import asyncio
import os
import subprocess
from pathlib import Path

import rattler

from tools.project import BUILD, BuildError

PREFIX = BUILD / "quarto"
PACKAGES = ["quarto=1.9.38", "katex=0.16.9", "font-ttf-source-code-pro=2.038"]

_KATEX = "lib/node_modules/katex/dist"
_SANS = "share/quarto/formats/revealjs/reveal/dist/theme/fonts/source-sans-pro"
# The site serves these itself, so that it works with no network.
ASSETS = {
    "katex": [f"{_KATEX}/katex.min.*"],
    "katex/fonts": [f"{_KATEX}/fonts/*.woff2"],
    "fonts": [
        f"{_SANS}/*.woff",
        f"{_SANS}/LICENSE",
        "fonts/SourceCodePro-Regular.ttf",
    ],
}
# Quarto finds its helper programs through variables that these scripts set.
_ACTIVATE_AND_RUN = """
for script in "$CONDA_PREFIX"/etc/conda/activate.d/*.sh; do . "$script"; done
exec "$CONDA_PREFIX/bin/quarto" "$@"
"""


async def _install() -> None:
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(
        ["conda-forge"], PACKAGES, virtual_packages=machine
    )
    await rattler.install(records, PREFIX, show_progress=False)


def install() -> None:
    """Fetch `PACKAGES` from conda-forge, unless they are here already."""
    receipt, wanted = PREFIX / "installed.txt", "\n".join(PACKAGES)
    if not receipt.exists() or receipt.read_text() != wanted:
        print(f"installing Quarto into {PREFIX}")
        asyncio.run(_install())
        receipt.write_text(wanted)


def assets() -> dict[str, Path]:
    """Each file that the site takes from the installation, by its address."""
    return {
        f"assets/{folder}/{file.name}": file
        for folder, patterns in ASSETS.items()
        for pattern in patterns
        for file in PREFIX.glob(pattern)
    }


def render(project: Path, *files: str) -> None:
    """Render `files` of `project`, or with no file, the whole of it."""
    print("rendering", *files or ["the whole book"], flush=True)
    arguments = ["render", *files, "--log-level", "warning"]
    command = ["bash", "-c", _ACTIVATE_AND_RUN, "quarto", *arguments]
    variables = {**os.environ, "CONDA_PREFIX": str(PREFIX.resolve())}
    if subprocess.run(command, cwd=project, env=variables).returncode:
        raise BuildError("Quarto could not render the book")
