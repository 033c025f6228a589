"""Costs other than a race's time: memory, growth with size, and start-up."""

import compileall
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import psutil

import mlnotes
from benchmarks.boosters import FITTERS, Job
from benchmarks.boosting import CASES
from benchmarks.data import generated
from benchmarks.race import OURS, seconds_per_call

Cost = dict[str, Any]
WEIGHED = "wide classes categories million two-million flights".split()


def added_memory(call: Callable[[], Any]) -> int:
    """The most that the process's resident size rises by during `call`."""
    process = psutil.Process()
    before = peak = process.memory_info().rss
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(call)
        while not running.done():
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.0005)
        running.result()
    return peak - before


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def fit_memory(case: str, library: str) -> int:
    make, job = CASES[case]
    data, fit, job = make(), FITTERS[library], replace(job, trees=10)
    fit(replace(data, X=data.X[:500], y=data.y[:500]), job)
    return added_memory(partial(fit, data, job))


def boosting_memory(case: str) -> Cost:
    ours, theirs = (
        in_new_process(fit_memory, case, name) for name in (OURS, "xgboost")
    )
    about = (
        f"Memory that fit-{case} adds, over xgboost's: "
        f"{ours / 1e6:.0f} MB against {theirs / 1e6:.0f} MB"
    )
    return {"about": about, "value": ours / theirs, "limit": 1}


def linear_memory_share() -> float:
    X = np.random.default_rng(0).standard_normal((1_000_000, 50))
    y, model = X.sum(axis=1), mlnotes.LinearRegression()
    model.fit(X[:500], y[:500])
    return added_memory(partial(model.fit, X, y)) / X.nbytes


def linear_memory() -> Cost:
    about = "Memory that least squares on 1,000,000 × 50 adds, over X's size"
    value = in_new_process(linear_memory_share)
    return {"about": about, "value": value, "limit": 0.1}


def tenfold(what: str, fit: Callable[[Any], Any]) -> Cost:
    seconds = []
    for n in (200_000, 2_000_000):
        call = partial(fit, generated(n, 28))
        call()
        seconds.append(median(seconds_per_call(call, 1) for _ in range(3)))
    about = f"Time for {what} on 2,000,000 × 28, over that on 200,000 × 28"
    return {"about": about, "value": seconds[1] / seconds[0], "limit": 12}


HASTIE = """
from sklearn.datasets import make_hastie_10_2
from sklearn.model_selection import train_test_split
from {library} import XGBClassifier
X, y = make_hastie_10_2(random_state=0)
X, X_test, y, y_test = train_test_split(X, y > 0, test_size=0.3, random_state=0)
XGBClassifier().fit(X, y).score(X_test, y_test)
"""


CATEGORIES = """
from mlnotes import XGBRegressor
XGBRegressor().fit([[row, "abcde"[row % 5]] for row in range(500)], range(500))
"""


def whole_program(program: str, **environment: str) -> float:
    command = [sys.executable, "-c", program]
    start = time.perf_counter()
    subprocess.run(
        command, check=True, capture_output=True, env=os.environ | environment
    )
    return time.perf_counter() - start


def compiling_time(program: str) -> float:
    with tempfile.TemporaryDirectory() as empty:
        cold = whole_program(program, NUMBA_CACHE_DIR=empty)
        return cold - whole_program(program, NUMBA_CACHE_DIR=empty)


def first_run(what: str, program: str) -> Cost:
    about = f"Seconds that compiling adds to {what}"
    value = median(compiling_time(program) for _ in range(3))
    return {"about": about, "value": value, "limit": 10}


def later_runs() -> Cost:
    # pip does this on installing, and a checkout may not have had it done.
    compileall.compile_dir(Path(mlnotes.__file__).parent, quiet=1)
    programs = [HASTIE.format(library=name) for name in (OURS, "xgboost")]
    laps = [list(map(whole_program, programs)) for _ in range(10)]
    ours, theirs = np.median(laps[1:], axis=0)
    about = (
        "Time to start Python, import and run Hastie, over xgboost's: "
        f"{ours:.2f} s against {theirs:.2f} s"
    )
    return {"about": about, "value": ours / theirs, "limit": 1.5}


COSTS: dict[str, Callable[[], Cost]] = {
    **{f"memory-{case}": partial(boosting_memory, case) for case in WEIGHED},
    "memory-linear": linear_memory,
    "growth-boosting": partial(
        tenfold, "boosting", lambda data: FITTERS[OURS](data, Job(trees=50))
    ),
    "growth-linear": partial(
        tenfold,
        "least squares",
        lambda data: mlnotes.LinearRegression().fit(data.X, data.y),
    ),
    "start-first": partial(
        first_run, "the first fit and prediction", HASTIE.format(library=OURS)
    ),
    "start-categories": partial(
        first_run, "a first fit that has categories", CATEGORIES
    ),
    "start-later": later_runs,
}
