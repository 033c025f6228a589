"""Run notebooks, each in a process of its own, and keep what they print.

The tests and the book share these results, so a notebook runs only once.
"""

import asyncio
import hashlib
import re
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib.metadata import distributions
from tempfile import gettempdir
from threading import Lock, Semaphore
from uuid import uuid4

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import (
    CellExecutionError,
    CellTimeoutError,
    DeadKernelError,
)
from nbformat import NotebookNode

from tools.project import BUILD, NOTEBOOKS, ROOT, BuildError, read

RESULTS = BUILD / "results"
AT_ONCE = 2
# These time threads, which shows nothing unless the cores are free.
ALONE = {f"engine/{name}" for name in ("threads", "survey", "crew", "predict")}
SECONDS_PER_CELL = 600
# What a cell may read, besides the installed libraries.
INPUTS = [
    "mlnotes/**/*.py",
    "benchmarks/**/*.py",
    "benchmarks/**/*.json",
    "benchmarks/**/*.csv",
    "tools/reference.py",
    "templates/*.ipynb",
    "settings.ini",
]
KERNEL_OPTIONS = ["--InlineBackend.figure_formats=retina", "--log-level=ERROR"]
COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*m")


def _code_cells(notebook: NotebookNode) -> list[NotebookNode]:
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def _code(notebook: NotebookNode) -> list[str]:
    return [cell.source for cell in _code_cells(notebook)]


def inputs_digest() -> str:
    """A hash of everything but its own code that decides a cell's output."""
    files = sorted(file for pattern in INPUTS for file in ROOT.glob(pattern))
    contents = [(str(file), file.read_bytes()) for file in files]
    libraries = sorted({(d.name, d.version) for d in distributions()})
    return hashlib.sha256(repr((contents, libraries)).encode()).hexdigest()


_places, _door = Semaphore(AT_ONCE), Lock()


@contextmanager
def _turn(page: str) -> Iterator[None]:
    """Wait for a place to run `page` in, or for all of them."""
    needed = AT_ONCE if page in ALONE else 1
    with _door:
        for _ in range(needed):
            _places.acquire()
    try:
        yield
    finally:
        _places.release(needed)


def _execute(page: str, notebook: NotebookNode) -> None:
    client = NotebookClient(
        notebook,
        kernel_name="python3",
        timeout=SECONDS_PER_CELL,
        extra_arguments=KERNEL_OPTIONS,
        coalesce_streams=True,
        record_timing=False,
        resources={"metadata": {"path": (NOTEBOOKS / page).parent}},
    )
    # Two kernels that start together can pick the same TCP port.
    client.km = client.create_kernel_manager()
    client.km.transport, client.km.ip = (
        "ipc",
        f"{gettempdir()}/kernel-{uuid4()}",
    )
    start = time.perf_counter()
    try:
        # Unlike client.execute(), this closes its event loop afterwards.
        asyncio.run(client.async_execute())
    except (CellExecutionError, CellTimeoutError, DeadKernelError) as error:
        report = COLOUR_CODE.sub("", str(error)).strip()
        raise BuildError(f"{report}\n\nnbs/{page}.ipynb failed") from None
    print(f"ran nbs/{page}.ipynb in {time.perf_counter() - start:.1f} s")


def run(page: str, digest: str, draft: bool = False) -> NotebookNode:
    """The notebook of `page` with its outputs, run again only if need be.

    `digest` is `inputs_digest()`. A `draft` keeps its outputs until its own
    code changes, whatever has happened to the package.
    """
    notebook, result = read(page), RESULTS / f"{page}.ipynb"
    if result.exists():
        earlier = nbformat.read(result, as_version=4)
        same_inputs = draft or earlier.metadata.inputs == digest
        if same_inputs and _code(earlier) == _code(notebook):
            pairs = zip(
                _code_cells(notebook), _code_cells(earlier), strict=True
            )
            for cell, ran in pairs:
                cell.outputs = ran.outputs
                cell.execution_count = ran.execution_count
            return notebook
    with _turn(page):
        _execute(page, notebook)
    result.parent.mkdir(parents=True, exist_ok=True)
    # An interrupted write must not leave half a result for the next build.
    unfinished = result.with_suffix(".part")
    nbformat.write(
        nbformat.from_dict({**notebook, "metadata": {"inputs": digest}}),
        unfinished,
    )
    unfinished.replace(result)
    return notebook


def run_all(pages: list[str], draft: bool = False) -> list[NotebookNode]:
    """Run `pages` side by side, and stop at the first that fails."""
    digest = inputs_digest()
    with ThreadPoolExecutor(AT_ONCE) as pool:
        return list(pool.map(lambda page: run(page, digest, draft), pages))
