"""Unwritable and damaged caches, interpreter shutdown, and busy machines."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from textwrap import dedent

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from mlnotes import XGBRegressor
from mlnotes.engine import grow, threads
from mlnotes.engine.contention import ContentionMonitor
from tools.project import PACKAGE, ROOT

# Of all the estimators with kernels, this one compiles soonest.
FIT_DESCENT = """
    from mlnotes import GradientDescentRegressor, XGBRegressor
    model = GradientDescentRegressor().fit([[0], [1], [2]], [1, 3, 5])
    assert round(model.coef_[0], 2) == 2
"""


def run_script(script, directory=ROOT, **variables):
    command = [sys.executable, "-c", dedent(script)]
    return subprocess.run(
        command,
        cwd=directory,
        env=os.environ | variables,
        capture_output=True,
        text=True,
        timeout=120,
    )


def test_fit_without_a_writable_cache_directory(tmp_path):
    copy = tmp_path / PACKAGE.name
    shutil.copytree(PACKAGE, copy, ignore=shutil.ignore_patterns("__pycache__"))
    # Unlike permissions, a file in the directory's place also stops root.
    for module in copy.rglob("__init__.py"):
        module.with_name("__pycache__").touch()
    unwritable = dict.fromkeys(
        ["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], os.devnull
    )
    result = run_script(FIT_DESCENT, tmp_path, **unwritable)
    assert result.returncode == 0, result.stderr
    assert "compiling" in result.stderr and not list(copy.rglob("*.nbi"))


def test_truncated_cache_files_are_replaced(tmp_path):
    def fit_and_report_compiling():
        result = run_script(FIT_DESCENT, NUMBA_CACHE_DIR=str(tmp_path))
        assert result.returncode == 0, result.stderr
        return "compiling" in result.stderr

    assert fit_and_report_compiling()
    indexes = sorted(tmp_path.rglob("*.nbi"))
    data = indexes[0].with_suffix(".1.nbc")
    for path in data, indexes[1]:
        os.truncate(path, path.stat().st_size // 2)
    os.truncate(indexes[2], 0)
    assert fit_and_report_compiling()
    assert not fit_and_report_compiling()


def test_disabled_jit_is_named_and_least_squares_still_works():
    script = """
        import pytest
        from mlnotes import *
        X, y = [[0], [1], [2]], [1, 3, 5]
        LinearRegression().fit(X, y)
        for model in XGBRegressor(), GradientDescentRegressor():
            with pytest.raises(RuntimeError, match="NUMBA_DISABLE_JIT"):
                model.fit(X, y)
    """
    result = run_script(script, NUMBA_DISABLE_JIT="1")
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    "schedule",
    [
        "import mlnotes.boosting.estimators; Thread(target=fit_later).start()",
        "import mlnotes; Thread(target=fit_later).start()",
        "fit(); Thread(target=fit_later).start()",
        "fit(); Thread(target=fit, args=[300]).start()",
        "import mlnotes; atexit.register(fit)",
        "fit(); atexit.register(fit)",
    ],
)
def test_fit_during_interpreter_shutdown(schedule):
    script = f"""
        import atexit
        from threading import Thread, main_thread
        import numpy as np

        def fit(round_count=5):
            from mlnotes import LinearRegression, XGBRegressor
            X = np.random.default_rng(0).normal(size=(60_000, 12))
            booster = XGBRegressor(n_estimators=round_count)
            for model in booster, LinearRegression():
                assert model.fit(X, X[:, 0]).score(X, X[:, 0]) > 0.9
            print("finished")

        def fit_later():
            main_thread().join()
            fit()

        {schedule}
    """
    result = run_script(script)
    assert result.stdout.count("finished") == 1 + ("fit()" in schedule), (
        result.stderr
    )


def fit_and_predict():
    X = np.random.default_rng(0).normal(size=(30_000, 12))
    return XGBRegressor(n_estimators=20, n_jobs=2).fit(X, X[:, 0]).predict(X)


def test_fit_when_no_thread_can_start(monkeypatch):
    def refuse_task(*arguments):
        raise RuntimeError("can't start new thread")

    expected = fit_and_predict()
    monkeypatch.setattr(ThreadPoolExecutor, "submit", refuse_task)
    assert_array_equal(fit_and_predict(), expected)


@pytest.mark.skipif(threads.core_count() < 2, reason="needs two cores")
def test_contention_stops_the_workers_and_changes_no_tree(monkeypatch):
    class BusyMonitor(ContentionMonitor):
        measured_calls = 0

        def measure_call(self, call, thread_count):
            self.measured_calls += 1
            self.backoff = 1000
            self.update_limit(1, thread_count)
            return call()

    def submit_and_record(*arguments):
        assert not monitor.measured_calls
        tasks.append(threads.submit_task(*arguments))
        return tasks[-1]

    expected, monitor, tasks = fit_and_predict(), BusyMonitor(), []
    monkeypatch.setattr(grow, "CONTENTION_MONITOR", monitor)
    monkeypatch.setattr(grow, "submit_task", submit_and_record)
    assert_array_equal(fit_and_predict(), expected)
    assert monitor.measured_calls == 1
    assert tasks and all(task.result(timeout=10) is False for task in tasks)
