"""A robust statistic is NaN wherever its covariance is singular."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from mlnotes import LinearRegression

pytestmark = pytest.mark.parametrize("cov_type", ["HC0", "HC1", "HC2", "HC3"])


def make_noise(rare_levels):
    rng = np.random.default_rng(0)
    shop = rng.choice(["a", "b"], 300).astype(object)
    shop[: len(rare_levels)] = rare_levels
    X = pd.DataFrame({"x": rng.normal(size=300), "shop": shop})
    return X, rng.normal(size=300)


@pytest.mark.parametrize("rare_levels", [["p"], ["p", "q", "r"]])
def test_one_row_levels_leave_f_undefined(rare_levels, cov_type):
    X, y = make_noise(rare_levels)
    model = LinearRegression().fit(X, y)
    summary = model.summary(X, y, cov_type)
    assert np.isnan(summary.f_stat) and model.summary().f_stat < 3
    assert np.isnan(summary.std_err).sum() == len(rare_levels)


def test_levels_with_constant_targets_leave_f_undefined(cov_type):
    X = pd.DataFrame({"shop": ["a"] * 20 + ["b"] * 5 + ["c"] * 10})
    y = np.r_[np.zeros(20), np.ones(5), np.arange(10) % 2]
    summary = LinearRegression().fit(X, y).summary(X, y, cov_type)
    assert np.isnan(summary.f_stat)
    assert np.isnan(summary.p_value).tolist() == [True, True, False]


def test_two_row_levels_give_statsmodels_f(cov_type):
    X, y = make_noise(["p", "p", "q", "q"])
    design = sm.add_constant(pd.get_dummies(X, drop_first=True, dtype=float))
    expected = sm.OLS(y, design).fit(cov_type=cov_type).fvalue
    summary = LinearRegression().fit(X, y).summary(X, y, cov_type)
    assert summary.f_stat == pytest.approx(expected, rel=1e-9)
