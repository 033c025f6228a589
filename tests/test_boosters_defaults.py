"""Tied targets, a metric's direction, and parameters that have no effect."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics

from mlnotes import XGBClassifier, XGBRegressor

pytestmark = pytest.mark.filterwarnings("error")

rng = np.random.default_rng(0)
X = rng.random((1500, 3))
SIGNAL = 2 * X[:, 0] + X[:, 1] + 0.4 * rng.normal(size=len(X))
RATINGS = np.select([X[:, 0] < 0.1, X[:, 0] < 0.4], [1, 4], 5)


@pytest.mark.parametrize(
    "parameters",
    [
        {"objective": "reg:absoluteerror"},
        {"objective": "reg:quantileerror"},
        {"objective": "reg:quantileerror", "quantile_alpha": 0.1},
        {"objective": "reg:quantileerror", "quantile_alpha": 0.9},
        {"objective": "reg:quantileerror", "tree_method": "exact"},
        {"objective": "reg:quantileerror", "base_score": 7},
    ],
    ids=str,
)
@pytest.mark.parametrize("y", [RATINGS, -RATINGS], ids=["top", "bottom"])
@pytest.mark.parametrize("weight", [None, 1 + X[:, 2]], ids=["", "weighted"])
def test_tied_targets_are_fitted(weight, y, parameters):
    model = XGBRegressor(**parameters).fit(X, y, sample_weight=weight)
    centres = [[0.05, 0.5, 0.5], [0.25, 0.5, 0.5], [0.7, 0.5, 0.5]]
    assert_allclose(abs(model.predict(centres)), [1, 4, 5], atol=0.05)


def test_a_high_quantile_of_a_rarely_capped_target_is_fitted():
    y = np.minimum(SIGNAL, np.quantile(SIGNAL, 0.93))
    model = XGBRegressor(
        objective="reg:quantileerror", quantile_alpha=0.95, max_depth=2
    )
    predictions = model.fit(X, y).predict(X)
    assert np.mean(y <= predictions + 1e-9) == pytest.approx(0.95, abs=0.03)
    assert predictions[X[:, 0] < 0.2].mean() < y.max() - 0.5


def gini_score(y, p):
    return 2 * metrics.roc_auc_score(y, p) - 1


def auc_shortfall(y, p):
    return 1 - metrics.roc_auc_score(y, p)


def compute_log_likelihood(y, p):
    return np.mean(y * np.log(p) + (1 - y) * np.log(1 - p))


def compute_accuracy(y, p):
    return np.mean(p.argmax(axis=1) == y)


def compute_squared_correlation(y, prediction):
    return np.corrcoef(y, prediction)[0, 1] ** 2


def compute_logistic_derivatives(y, F):
    p = 1 / (1 + np.exp(-F))
    return p - y, p * (1 - p)


BINARY, CLASSES = SIGNAL > 1.5, np.digitize(SIGNAL, [1, 2])
COUNTS = rng.poisson(np.exp(SIGNAL - 1))


@pytest.mark.parametrize(
    "model, y, function, choose_best",
    [
        (XGBClassifier(), BINARY, gini_score, np.argmax),
        (XGBClassifier(), BINARY, auc_shortfall, np.argmin),
        (XGBClassifier(), BINARY, compute_log_likelihood, np.argmax),
        (XGBClassifier(), BINARY, metrics.brier_score_loss, np.argmin),
        (XGBClassifier(), CLASSES, compute_accuracy, np.argmax),
        (
            XGBClassifier(objective=compute_logistic_derivatives),
            BINARY,
            gini_score,
            np.argmax,
        ),
        (XGBRegressor(), SIGNAL, compute_squared_correlation, np.argmax),
        (XGBRegressor(), SIGNAL, lambda y, p: -np.abs(y - p).mean(), np.argmax),
        (XGBRegressor(), SIGNAL, lambda y, p: 1e6 - np.var(y - p), np.argmax),
        (XGBRegressor(), SIGNAL, metrics.max_error, np.argmin),
        (
            XGBRegressor(objective="count:poisson"),
            COUNTS,
            metrics.mean_poisson_deviance,
            np.argmin,
        ),
    ],
)
def test_early_stopping_keeps_a_functions_best_round(
    model, y, function, choose_best
):
    model.set_params(eval_metric=function, early_stopping_rounds=5, max_depth=1)
    model.fit(X[:1000], y[:1000], eval_set=[(X[1000:], y[1000:])])
    scores = model.evals_result()["validation_0"][function.__name__]
    assert model.best_iteration == choose_best(scores) > 0


@pytest.mark.parametrize(
    "name, value, context",
    [
        ("quantile_alpha", 0.95, {"objective": "reg:quantileerror"}),
        (
            "quantile_alpha",
            0.95,
            {"eval_metric": "quantile", "early_stopping_rounds": 1},
        ),
        ("huber_slope", 3, {"objective": "reg:pseudohubererror"}),
        ("max_bin", 16, {"tree_method": "hist"}),
        ("validation_fraction", 0.3, {"early_stopping_rounds": 1}),
    ],
)
def test_an_unused_parameter_warns(name, value, context):
    model = XGBRegressor(n_estimators=1, tree_method="exact", **{name: value})
    with pytest.warns(UserWarning, match=f"{name}={value} is not used") as log:
        model.fit(X, SIGNAL)
    assert [warning.filename for warning in log] == [__file__]
    model.set_params(**context).fit(X, SIGNAL)
