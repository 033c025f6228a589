"""Threads, forks, interruptions, progress and caps on memory."""

import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from textwrap import dedent

import numpy as np
import pytest
from joblib import Parallel, delayed
from numpy.testing import assert_array_equal

from mlnotes import XGBClassifier, XGBRegressor
from mlnotes.engine.threads import core_count, thread_count
from tools.project import ROOT

each_method = pytest.mark.parametrize("method", ["hist", "exact"])
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def data(n=30_000, p=12):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p))
    y = X[:, 0] * X[:, 1] + X[:, 2] + rng.normal(size=n)
    X[::11, :2] = np.nan
    return X, y


def run(script, **options):
    preamble = "import numpy as np\nfrom mlnotes import XGBRegressor\n"
    command = [sys.executable, "-c", preamble + dedent(script)]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    done = subprocess.run(command, cwd=ROOT, text=True, timeout=120, **options)
    assert done.returncode == 0, done.stderr
    return done


@each_method
@pytest.mark.parametrize("classes", [2, 3])
def test_any_number_of_threads_gives_the_same_bits(method, classes):
    X, y = data()
    y, results = np.digitize(y, [0, 1][: classes - 1]), []
    for n_jobs in (1, 2, 5):
        model = XGBClassifier(
            n_estimators=2,
            tree_method=method,
            n_jobs=n_jobs,
            subsample=0.8,
            colsample_bynode=0.8,
            early_stopping_rounds=9,
        )
        model.fit(X, y, np.abs(X[:, 5]))
        results.append(
            (
                model.predict_proba(X),
                model.feature_importances_,
                model.evals_result(),
            )
        )
    for result in results[1:]:
        np.testing.assert_equal(result, results[0])


def test_many_python_threads_can_share_one_model():
    X, y = data(3000)
    model = XGBRegressor(n_estimators=20).fit(X, y)

    def ask(i):
        rows, rounds = X[: 1 + 37 * i], (0, 1 + i % 5)
        return model.predict(
            rows, iteration_range=rounds
        ), model.predict_contributions(rows, rounds)

    with ThreadPoolExecutor(16) as threads:
        np.testing.assert_equal(
            list(threads.map(ask, range(64))), list(map(ask, range(64)))
        )


def fit_and_predict(X, y):
    return XGBRegressor(n_estimators=5).fit(X, y).predict(X), thread_count(None)


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_fits_in_joblib_workers_are_right_and_share_the_cores(backend):
    X, y = data()
    expected, _ = fit_and_predict(X, y)
    jobs = [delayed(fit_and_predict)(X, y) for _ in range(4)]
    for predictions, threads in Parallel(2, backend=backend)(jobs):
        assert_array_equal(predictions, expected)
        assert backend == "threading" or threads <= max(1, core_count() // 2)


@linux_only
def test_a_forked_child_can_fit_after_a_threaded_parent():
    done = run("""
        import os, signal
        X = np.random.default_rng(0).normal(size=(30_000, 12))
        def answer():
            model = XGBRegressor(n_estimators=5, n_jobs=2).fit(X, X[:, 0] ** 2)
            return model.predict(X).sum(), model.predict_contributions(X).std()
        expected = answer()
        if os.fork() == 0:
            signal.alarm(30)
            os._exit(0 if answer() == expected else 1)
        print(os.wait()[1])
    """)
    assert done.stdout.strip() == "0"


def seconds_to_stop(work):
    """Press Ctrl-C a little way into `work`, and time what follows."""
    timer = threading.Timer(0.3, signal.raise_signal, [signal.SIGINT])
    start = time.monotonic()
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            work()
    finally:
        timer.cancel()
    return time.monotonic() - start - 0.3


@each_method
@pytest.mark.usefixtures("default_sigint_handler")
def test_ctrl_c_stops_a_fit_and_leaves_the_old_model(method):
    X, y = data(300_000)
    model = XGBRegressor(n_estimators=2, tree_method=method, max_depth=0)
    before = model.fit(X[:5000, :3].copy(), y[:5000]).predict(X[:99, :3])
    model.set_params(n_estimators=10**6)
    assert seconds_to_stop(lambda: model.fit(X, y)) < 1
    assert_array_equal(model.predict(X[:99, :3]), before)
    model.set_params(n_estimators=2).fit(X[:5000, :3].copy(), y[:5000])
    assert_array_equal(model.predict(X[:99, :3]), before)


@pytest.mark.usefixtures("default_sigint_handler")
def test_ctrl_c_stops_an_explanation():
    X, y = data(300_000)
    model = XGBRegressor(n_estimators=10, max_depth=14).fit(
        X[:20_000], y[:20_000]
    )
    model.predict_contributions(X[:1])
    assert seconds_to_stop(lambda: model.predict_contributions(X)) < 1


def test_a_failed_fit_or_load_leaves_the_estimator_as_it_was(tmp_path):
    X, y = data(1000)

    def failing(y, F):
        return (F - y) * (1 / next(rounds)), np.ones(len(y))

    (tmp_path / "cut.json").write_text('{"learner": {')
    for model in (XGBClassifier(), XGBClassifier(n_estimators=2).fit(X, y > 0)):
        rounds = iter(range(3, -1, -1))
        before = dict(vars(model.set_params(objective=failing, n_estimators=9)))
        with pytest.raises(ZeroDivisionError):
            model.fit(X[:, :2].copy(), np.where(y > 0, "a", "b"))
        with pytest.raises(ValueError):
            model.load_model(tmp_path / "cut.json")
        assert vars(model).keys() == before.keys()
        assert all(vars(model)[name] is before[name] for name in before)


@linux_only
def test_a_long_fit_shows_progress_in_a_terminal_and_not_in_a_log():
    import pty
    import termios

    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    script = """
        import time
        def slow(y, F):
            time.sleep(0.1)
            return F - y, np.ones(len(y))
        X = np.arange(20.0).reshape(10, 2)
        XGBRegressor(objective=slow, n_estimators=25).fit(X, X[:, 0])
    """
    XGBRegressor(n_estimators=1).fit(*data(10, 3))  # compile it out of sight
    with ThreadPoolExecutor() as threads:
        logged = threads.submit(run, script)
        run(script, stderr=terminal)
    os.set_blocking(screen, False)
    shown = os.read(screen, 10**5)
    os.close(screen)
    os.close(terminal)
    assert b"25/25" in shown
    assert logged.result().stdout == logged.result().stderr == ""


@linux_only
def test_huge_requests_are_served_or_refused_under_a_cap_on_memory():
    done = run("""
        import resource, psutil
        from scipy import sparse
        from mlnotes import XGBClassifier

        rng = np.random.default_rng(0)
        def scattered(n, p):
            X = sparse.random_array((n, p), density=3 / p, rng=rng)
            return X.tocsr(), rng.normal(size=n)
        def attempt(name, work):
            try:
                work()
                print(name, "served")
            except MemoryError as error:
                assert "Not enough memory for" in str(error), (name, error)
                print(name, "refused")

        X = rng.normal(size=(50_000, 3))
        few = XGBRegressor(n_estimators=2).fit(*scattered(20, 50_000))
        small = XGBRegressor(n_estimators=1).fit(X, X[:, 0])
        small.predict(X), small.predict_contributions(X[:1])
        huge = scattered(200_000, 50_000)
        cap = psutil.Process().memory_info().vms + 1_500_000_000
        resource.setrlimit(resource.RLIMIT_AS, (cap, cap))

        hist = XGBRegressor(n_estimators=2)
        exact = XGBRegressor(n_estimators=2, tree_method="exact")
        attempt("fit", lambda: hist.fit(*huge))
        attempt("exact", lambda: exact.fit(*scattered(10_000, 50_000)))
        attempt("widest", lambda: hist.fit(*scattered(20, 2**24)))
        attempt("predict", lambda: few.predict(huge[0]))
        attempt("explain", lambda: few.predict_contributions(huge[0]))
        deep = XGBRegressor(n_estimators=1, max_depth=10_000, reg_lambda=0)
        attempt("deep", lambda: deep.fit(X, rng.normal(size=len(X))).predict(X))
        attempt("deep-explain", lambda: deep.predict_contributions(X[:50]))
        labels = np.arange(len(X)) % 10_000
        attempt("classes", lambda: XGBClassifier().fit(X, labels))
    """)
    outcomes = dict(line.split() for line in done.stdout.splitlines())
    assert len(outcomes) == 8 and outcomes["explain"] == "refused"
    for name in ("predict", "deep", "deep-explain"):
        assert outcomes[name] == "served"
