"""Races for least squares and stochastic descent."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from sklearn import linear_model

from benchmarks.race import OURS, Race
from mlnotes import GradientDescentRegressor, LinearRegression

HELD_OUT = 2000
CONTAINERS: dict[str, Callable[[np.ndarray], Any]] = {
    "float64": np.ascontiguousarray,
    "float32": lambda X: X.astype(np.float32),
    "pandas": lambda X: pd.DataFrame(X).add_prefix("x"),
    "polars": lambda X: pl.DataFrame(X, orient="row"),
}


def make_data(
    n: int, p: int, container: str = "float64", condition: float = 1.0
) -> tuple[Any, np.ndarray, Callable[[Any], float]]:
    """X, y, and a function that gives a model's held-out squared error."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n + HELD_OUT, p))
    y = X @ rng.standard_normal(p) + rng.standard_normal(len(X))
    if condition > 1:
        rotation = np.linalg.qr(rng.standard_normal((p, p)))[0]
        X = (X * np.geomspace(1, 1 / condition, p)) @ rotation
    train, test = (CONTAINERS[container](part) for part in (X[:n], X[n:]))
    return train, y[:n], lambda fit: np.mean((y[n:] - fit.predict(test)) ** 2)


def large(n: int, p: int, container: str = "float64") -> Race:
    """Against the quickest route in scikit-learn, Ridge by Cholesky."""
    X, y, loss = make_data(n, p, container)
    peer = linear_model.Ridge(1e-9, solver="cholesky")
    array = np.asarray(X)
    return Race(
        "Least squares",
        f"{n:,} × {p:,}, {container}",
        {
            OURS: lambda: LinearRegression().fit(X, y),
            "scikit-learn Ridge": lambda: peer.fit(X, y),
        },
        loss=loss,
        references={"X.T @ X": lambda: array.T @ array},
    )


def like_for_like(
    n: int, p: int, container: str = "float64", condition: float = 1.0
) -> Race:
    """Against scikit-learn's LinearRegression."""
    X, y, loss = make_data(n, p, container, condition)
    hard = condition > 1
    return Race(
        "Least squares",
        f"{n:,} × {p:,}, " + (f"κ = {condition:.0e}" if hard else container),
        {
            OURS: lambda: LinearRegression().fit(X, y),
            "scikit-learn": lambda: linear_model.LinearRegression().fit(X, y),
        },
        target=1.0 if hard else 2.0,
        loss=loss,
    )


def stochastic(n: int, p: int, container: str = "float64") -> Race:
    """Five epochs of one-row updates, against SGDRegressor."""
    X, y, loss = make_data(n, p, container)
    shared: dict[str, Any] = {"max_iter": 5, "tol": None, "random_state": 0}
    ours = GradientDescentRegressor(batch_size=1, **shared)
    peer = linear_model.SGDRegressor(penalty=None, **shared)
    return Race(
        "Stochastic descent",
        f"{n:,} × {p:,}, {container}, 5 epochs",
        {OURS: lambda: ours.fit(X, y), "scikit-learn": lambda: peer.fit(X, y)},
        loss=loss,
    )


WORKLOADS: dict[str, Callable[[], Race]] = {
    "ols-tall": partial(large, 1_000_000, 50),
    "ols-tall-float32": partial(large, 1_000_000, 50, "float32"),
    "ols-tall-pandas": partial(large, 1_000_000, 50, "pandas"),
    "ols-tall-polars": partial(large, 1_000_000, 50, "polars"),
    "ols-wide": partial(large, 20_000, 1000),
    "ols-wide-pandas": partial(large, 20_000, 1000, "pandas"),
    "ols-thin": partial(large, 3_000_000, 7),
    "ols-middle": partial(large, 130_000, 330),
    "ols-small": partial(like_for_like, 1000, 10),
    "ols-small-pandas": partial(like_for_like, 1000, 10, "pandas"),
    "ols-modest": partial(like_for_like, 7000, 35),
    "ols-ill-tall": partial(like_for_like, 500_000, 50, condition=1e8),
    "ols-ill-wide": partial(like_for_like, 10_000, 500, condition=1e8),
    "ols-ill-small": partial(like_for_like, 5000, 20, condition=1e8),
    "ols-ill-thin": partial(like_for_like, 50_000, 5, condition=1e8),
    "sgd": partial(stochastic, 200_000, 50),
    "sgd-float32": partial(stochastic, 200_000, 50, "float32"),
    "sgd-pandas": partial(stochastic, 200_000, 50, "pandas"),
    "sgd-thin": partial(stochastic, 500_000, 12),
    "sgd-small": partial(stochastic, 10_000, 10),
    "sgd-wide": partial(stochastic, 30_000, 400),
    "sgd-tiny": partial(stochastic, 1000, 10),
    "sgd-tiny-wide": partial(stochastic, 1000, 200),
}
