"""Random tables and parameters: training, prediction and TreeSHAP agree.

For a longer hunt, with every index checked:
    SWEEP=2000 NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=$(mktemp -d) pytest THIS_FILE
"""

import os

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mlnotes import XGBClassifier, XGBRegressor
from mlnotes.boosting import fitting

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
OPTIONS = {
    "learning_rate": [0, 0.1, 1],
    "max_depth": [0, 1, 2, 9, 40],
    "max_leaves": [1, 2, 3, 17, 300],
    "grow_policy": ["lossguide"],
    "tree_method": ["exact"],
    "max_bin": [2, 3, 16, 255, 257, 65_535],
    "gamma": [0.1, 5],
    "reg_lambda": [0, 50],
    "reg_alpha": [0.5, 20],
    "min_child_weight": [0, 0.01, 30],
    "max_delta_step": [0.05, 2],
    "subsample": [0.01, 0.5, 0.95],
    "colsample_bytree": [0.01, 0.6],
    "colsample_bylevel": [0.01, 0.6],
    "colsample_bynode": [0.01, 0.6],
    "max_cat_to_onehot": [1, 1000],
}
OBJECTIVES = [
    "reg:squarederror",
    "reg:absoluteerror",
    "reg:quantileerror",
    "reg:pseudohubererror",
    "count:poisson",
]


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def random_column(rng, n):
    x = rng.normal(size=n)
    gaps = rng.random(n) < pick(rng, [0, 0, 0.1, 0.9, 1])
    if rng.random() < 0.2:
        levels = pick(rng, [1, 2, 3, 8, 9, 70, 255, 256, 257, 900])
        codes = np.where(gaps, -1, rng.integers(levels, size=n))
        return pd.Categorical.from_codes(codes, range(levels)), np.sin(codes)
    shapes = [x, x.round(), x > 1, 0 * x, 1.7e9 + x, 1e-300 * x, 1e300 * x]
    shapes += [np.exp(20 * x), np.maximum(x, 0), 1 + 2e-16 * x.round()]
    return np.where(gaps, np.nan, pick(rng, shapes)), x


def random_problem(seed):
    rng = np.random.default_rng(seed)
    n = pick(rng, [2, 3, 7, 33, 200, 513, 1500, 5000, 21_000])
    p = pick(rng, [1, 2, 5, 9, 33] if n < 5000 else [1, 3, 9])
    columns, effects = zip(
        *(random_column(rng, n) for _ in range(p)), strict=True
    )
    X = pd.DataFrame(dict(enumerate(columns))).add_prefix("c")
    y = sum(effects[:4]) + rng.normal(size=n)
    params = {k: pick(rng, v) for k, v in OPTIONS.items() if rng.random() < 0.3}
    params |= {"n_estimators": 3, "random_state": seed}
    if rng.random() < 0.3:
        numbers = X.select_dtypes("number")
        signs = {name: pick(rng, [-1, 0, 1]) for name in numbers}
        params["monotone_constraints"] = signs
    if rng.random() < 0.4:
        model = XGBClassifier(**params)
        y = y.argsort().argsort() * pick(rng, [2, 2, 3, 5]) // n
    else:
        model = XGBRegressor(objective=pick(rng, OBJECTIVES), **params)
        y = np.abs(y).round(pick(rng, [0, 9]))
    weight = pick(rng, [None, None, np.exp(3 * rng.normal(size=n))])
    return model, X, y, weight


@pytest.fixture
def training_margins(monkeypatch):
    """The margins of the latest fit, which it goes on updating in place."""
    seen, boost = [], fitting.boost

    def spy(rows, loss, start, grower, *rest):
        seen[:] = [grower.growth.margins, loss.residual_only]
        return boost(rows, loss, start, grower, *rest)

    monkeypatch.setattr(fitting, "boost", spy)
    return seen


@pytest.mark.parametrize("seed", range(int(os.environ.get("SWEEP", 60))))
def test_a_random_fit_is_consistent(seed, training_margins):
    model, X, y, weight = random_problem(seed)
    model.set_params(n_jobs=2).fit(X, y, weight)
    F, centred = training_margins
    F = F.T + (model.ensemble_.start if centred else 0)
    margin = model.predict(X, output_margin=True)
    assert np.isfinite(margin).all()
    close = {"rtol": 1e-9, "atol": 1e-9 * max(1, np.abs(margin).max())}
    assert_allclose(margin, F.reshape(margin.shape), **close)
    phi = model.predict_contributions(X[:20])
    assert_allclose(phi.sum(axis=-1), margin[:20], **close)

    for tree in model.trees_:
        assert tree.nodes["depth"].max() <= (model.max_depth or len(X))
        assert tree.n_leaves <= (model.max_leaves or len(X))
    model.set_params(n_jobs=1).fit(X, y, weight)
    assert_array_equal(model.predict(X, output_margin=True), margin)
