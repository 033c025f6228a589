"""Objectives given as functions, and pseudo-Huber far from its scale."""

import pickle

import numpy as np
import pytest
import xgboost
from numpy.testing import assert_allclose, assert_array_equal

from mlnotes import XGBClassifier, XGBRegressor

rng = np.random.default_rng(0)
X = rng.normal(size=(400, 3)).round(1)
y = X @ [1, 2, 3] + 0.1 * rng.normal(size=400)
weight = rng.uniform(0.5, 2, 400)
SMALL = dict(n_estimators=5, max_depth=3, n_jobs=1)


def squared(y, F):
    return F - y, np.ones_like(F)


def weighted_squared(y, F, sample_weight):
    return sample_weight * (F - y), sample_weight


def logistic(y, F):
    p = 1 / (1 + np.exp(-F))
    return p - y, p * (1 - p)


def softmax(y, F):
    p = np.exp(F) / np.exp(F).sum(axis=1, keepdims=True)
    return p - np.eye(3)[y.astype(int)], 2 * p * (1 - p)


@pytest.mark.parametrize("objective", [squared, weighted_squared])
def test_weights_count_once_whether_or_not_the_function_takes_them(objective):
    ours = XGBRegressor(objective=objective, **SMALL)
    theirs = xgboost.XGBRegressor(objective=weighted_squared, **SMALL)
    assert_allclose(
        ours.fit(X, y, sample_weight=weight).predict(X),
        theirs.fit(X, y, sample_weight=weight).predict(X),
        atol=1e-5,
    )


@pytest.mark.parametrize("base_score", [None, 0.3])
@pytest.mark.parametrize(
    ("objective", "labels"),
    [(logistic, y > 1), (softmax, np.digitize(y, [-1, 3]))],
)
def test_a_classifier_starts_where_xgboost_does(objective, labels, base_score):
    ours, theirs = (
        kind(objective=objective, base_score=base_score, **SMALL).fit(X, labels)
        for kind in (XGBClassifier, xgboost.XGBClassifier)
    )
    reloaded = pickle.loads(pickle.dumps(ours))
    assert_allclose(
        reloaded.predict_proba(X), theirs.predict_proba(X), atol=1e-6
    )


def scribbling(y, F):
    F -= y
    y[:] = 1
    return F, y


@pytest.mark.parametrize(
    "objective",
    [
        lambda y, F: (F - y, 1),
        lambda y, F: [list(F - y), np.ones((len(y), 1), int)],
        scribbling,
    ],
)
def test_other_ways_to_return_the_same_numbers(objective):
    assert_array_equal(
        XGBRegressor(objective=objective, **SMALL).fit(X, y).predict(X),
        XGBRegressor(objective=squared, **SMALL).fit(X, y).predict(X),
    )


@pytest.mark.parametrize(
    ("objective", "message"),
    [
        (lambda y, F: None, r"pair \(g, h\)"),
        (lambda y, F: F - y, r"pair \(g, h\)"),
        (lambda y, F: (F[1:], 1), r"g in the shape .*\(400,\), not \(399,\)"),
        (lambda y, F: (F, np.where(y == y[7], np.nan, 1)), "h = nan for row 7"),
        (lambda y, F: (np.sign(F - y), 0), "no h above 0"),
        (lambda y, F: (y - F, -1), "no h above 0"),
    ],
)
def test_a_bad_return_is_refused(objective, message):
    with pytest.raises(ValueError, match=message):
        XGBRegressor(objective=objective).fit(X, y)


def test_classes_on_the_wrong_axis_are_refused():
    model = XGBClassifier(objective=lambda y, F: (F.T, F.T))
    with pytest.raises(ValueError, match=r"\(400, 3\), not \(3, 400\)"):
        model.fit(X, np.digitize(y, [-1, 1]))


@pytest.mark.parametrize("scale", [1e-6, 0.1, 0.3, 0.5, 0.7, 1, 3, 100, 1e9])
def test_pseudo_huber_fits_targets_of_any_spread(scale):
    model = XGBRegressor(objective="reg:pseudohubererror")
    model.fit(X[:300], scale * y[:300])
    assert model.score(X[300:], scale * y[300:]) > 0.9


def test_pseudo_huber_recovers_from_a_distant_base_score():
    model = XGBRegressor(objective="reg:pseudohubererror", base_score=0.5)
    assert model.fit(X, 1000 + y / 10).score(X, 1000 + y / 10) > 0.9
