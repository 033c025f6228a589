"""Metrics and early stopping, through the estimators and beside xgboost's."""

import pickle
from functools import partial

import numpy as np
import pytest
import xgboost
from numpy.testing import assert_allclose
from sklearn.metrics import mean_pinball_loss, r2_score

import mlnotes
from mlnotes import XGBClassifier, XGBRegressor
from mlnotes.boosting.metrics import rmse
from mlnotes.boosting.stopping import Metric

rng = np.random.default_rng(0)
X = rng.normal(size=(800, 4)).round(1)
amount = X[:, 0] * X[:, 1] + X[:, 2] + rng.normal(size=800)
binary, classes = amount > 0, np.digitize(amount, [-1, 0.5])
count, share = rng.poisson(np.exp(amount / 3)), 1 / (1 + np.exp(-amount))
weight = rng.uniform(0.5, 2, 400)


def fit(library, y, eval_weight=None, **settings):
    is_class = y is binary or y is classes
    kind = library.XGBClassifier if is_class else library.XGBRegressor
    model = kind(**dict(n_estimators=4, max_depth=3, n_jobs=1) | settings)
    return model.fit(
        X[:400],
        y[:400],
        eval_set=[(X[400:], y[400:])],
        sample_weight_eval_set=None if eval_weight is None else [eval_weight],
        verbose=False,
    )


def last_column(y, prediction, sample_weight=None):
    column = prediction.reshape(len(y), -1)[:, -1]
    return np.average(column * (1 + y), weights=sample_weight)


def logistic(y, F):
    p = 1 / (1 + np.exp(-F))
    return p - y, p * (1 - p)


@pytest.mark.parametrize("eval_weight", [None, weight])
@pytest.mark.parametrize(
    ("y", "settings"),
    [
        (amount, {}),
        (binary, {}),
        (classes, {}),
        (count, dict(objective="count:poisson")),
        (share, dict(objective="binary:logistic")),
        (amount, dict(objective="reg:absoluteerror")),
        (amount, dict(objective="reg:quantileerror", quantile_alpha=0.25)),
        (
            amount,
            dict(objective="reg:pseudohubererror", huber_slope=2, base_score=0),
        ),
        (amount, dict(eval_metric=["mae", "mphe"], huber_slope=3)),
        (
            binary,
            dict(eval_metric=["error", "error@0.7", "auc", "aucpr", "rmse"]),
        ),
        (classes, dict(eval_metric=["merror", "auc", "aucpr"])),
        (amount, dict(eval_metric=last_column)),
        (binary, dict(eval_metric=["auc", last_column])),
        (classes, dict(eval_metric=last_column)),
        (binary, dict(eval_metric=last_column, objective=logistic)),
    ],
)
def test_history_equals_xgboosts(y, settings, eval_weight):
    ours, theirs = (
        fit(library, y, eval_weight, **settings).evals_result()["validation_0"]
        for library in (mlnotes, xgboost)
    )
    assert list(ours) == list(theirs)
    assert_allclose(list(ours.values()), list(theirs.values()), atol=2e-6)


@pytest.mark.parametrize(
    ("y", "metric"),
    [
        (amount, "mae"),
        (binary, "error"),
        (binary, ["logloss", "aucpr"]),
        (classes, "auc"),
    ],
)
def test_early_stopping_equals_xgboosts(y, metric):
    settings = dict(n_estimators=200, early_stopping_rounds=5)
    ours, theirs = (
        fit(library, y, eval_metric=metric, **settings)
        for library in (mlnotes, xgboost)
    )
    assert ours.best_iteration == theirs.best_iteration
    assert ours.best_score == pytest.approx(theirs.best_score, abs=1e-6)
    assert ours.ensemble_.n_rounds == theirs.get_booster().num_boosted_rounds()
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-5)


def minus_rmse(y, prediction, weight):
    return -rmse(y, prediction, weight)


@pytest.mark.parametrize(
    ("metric", "same_as"),
    [
        (r2_score, "rmse"),
        (Metric("minus", minus_rmse, higher_is_better=True), "rmse"),
        (partial(mean_pinball_loss, alpha=0.5), "mae"),
    ],
)
def test_stopping_knows_which_way_is_up(metric, same_as):
    settings = dict(n_estimators=200, early_stopping_rounds=5)
    given, named = (
        fit(mlnotes, amount, eval_metric=each, **settings).best_iteration
        for each in (metric, same_as)
    )
    assert given == named > 0


@pytest.mark.parametrize(
    ("y", "metric", "message"),
    [
        (amount, "rsme", "must be one of .* not 'rsme'"),
        (amount, 3, "must be one of .* not 3"),
        (amount, "auc", "'auc' needs targets from 0 to 1"),
        (amount, "poisson-nloglik", "needs targets from 0 to inf"),
        (amount, ["mae", "mae"], "'mae' twice"),
        (amount, lambda y, p: y - p, "must return one number"),
        (binary, "error@high", "not 'error@high'"),
        (classes, "error@0.5", "With multi:softprob"),
        (classes, "mae", "With multi:softprob"),
    ],
)
def test_an_unsuitable_metric_is_refused(y, metric, message):
    with pytest.raises(ValueError, match=message):
        fit(mlnotes, y, eval_metric=metric)


def test_stopping_on_a_metric_that_is_always_nan_is_refused():
    model = XGBClassifier(eval_metric="auc", early_stopping_rounds=3)
    with pytest.raises(ValueError, match="NaN"):
        model.fit(X, binary, eval_set=[(X[binary], binary[binary])])


def test_a_model_pickles_after_fitting_with_a_lambda():
    model = XGBRegressor(n_estimators=20, early_stopping_rounds=2)
    model.fit(X, amount, eval_metric=lambda y, p: abs(y - p).max())
    again = pickle.loads(pickle.dumps(model))
    assert again.evals_result() == model.evals_result()
    assert again.best_iteration == model.best_iteration
