"""Importances and Shapley values: against xgboost, and on extreme trees."""

import numpy as np
import pandas as pd
import pytest
import xgboost
from numpy.testing import assert_allclose, assert_array_equal

import mlnotes
from mlnotes.boosting.ensemble import Ensemble
from mlnotes.boosting.explain import IMPORTANCE_TYPES, contributions
from mlnotes.boosting.losses import SquaredError
from mlnotes.boosting.tree import NODE, Tree


def problem(seed, n=1500):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 6)).round(1)
    group = rng.integers(20, size=n)
    y = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + group % 3 + rng.normal(size=n)
    X[rng.random(X.shape) < 0.1] = np.nan
    frame = pd.DataFrame(X, columns=list("abcdef"))
    group[:100] = -1
    return frame.assign(g=pd.Categorical.from_codes(group, range(20))), y


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("depth", [1, 3, 10])
def test_xgboosts_own_trees_are_explained_as_it_does(classes, depth, tmp_path):
    X, y = problem(depth)
    kind = "XGBClassifier" if classes else "XGBRegressor"
    y = np.digitize(y, [1, 2][: classes - 1]) if classes else y
    theirs = getattr(xgboost, kind)(
        n_estimators=8, max_depth=depth, enable_categorical=True, n_jobs=1
    ).fit(X, y)
    theirs.save_model(tmp_path / "model.json")
    ours = getattr(mlnotes, kind)().load_model(tmp_path / "model.json")
    rows = xgboost.DMatrix(X[:200], enable_categorical=True)
    expected = theirs.get_booster().predict(rows, pred_contribs=True)
    assert_allclose(ours.predict_contributions(X[:200]), expected, atol=1e-5)
    for name in IMPORTANCE_TYPES:
        ours.importance_type = theirs.importance_type = name
        assert_allclose(
            ours.feature_importances_, theirs.feature_importances_, atol=1e-6
        )


def test_a_rows_values_do_not_depend_on_its_company_or_the_threads():
    X, y = problem(0)
    X = pd.concat([X, X.add_suffix("2")[::-1].reset_index(drop=True)], axis=1)
    model = mlnotes.XGBRegressor(n_estimators=3, max_depth=0, n_jobs=1).fit(
        X, y
    )
    together = model.predict_contributions(X[:99])
    model.set_params(n_jobs=3)
    for n in (1, 2, 9, 99):
        assert_array_equal(model.predict_contributions(X[:n]), together[:n])


def test_a_refit_is_explained_afresh():
    X, y = problem(0)
    model = mlnotes.XGBRegressor(n_estimators=3)
    before = model.fit(X, y).predict_contributions(X)
    assert_allclose(model.fit(X, 2 * y).predict_contributions(X), 2 * before)


def chain(features, share):
    """A tree that gives 1 if x >= 0 in all of `features`, and 0 if not."""
    depth = len(features)
    nodes = np.zeros(2 * depth + 1, NODE)
    nodes["left"] = nodes["feature"] = nodes["category_set"] = -1
    nodes["left"][:-1:2], nodes["feature"][:-1:2] = (
        2 * np.arange(depth) + 1,
        features,
    )
    nodes["depth"] = (np.arange(len(nodes)) + 1) // 2
    nodes["cover"][::2] = share ** np.arange(depth + 1)
    nodes["cover"][1::2] = (1 - share) * nodes["cover"][:-1:2]
    nodes["value"][-1] = 1
    tree = Tree(nodes, np.zeros((0, 0), np.uint8))
    return Ensemble(SquaredError(), np.zeros(1), [tree])


@pytest.mark.parametrize(
    "depth, p, share",
    [(1200, 1200, 0.999), (200, 200, 0.5), (10_000, 4, 0.9999), (6, 3, 0.0)],
)
def test_equal_features_of_a_very_deep_tree_get_equal_shares(depth, p, share):
    model = chain(np.arange(depth) % p, share)
    phi = contributions(model, np.ones((1, p)), range(1), 1)[0]
    if share:
        assert_allclose(phi[-1], share**depth)
        assert_allclose(phi[:-1], (1 - phi[-1]) / p, rtol=1e-7)
    assert_allclose(phi.sum(), 1)
