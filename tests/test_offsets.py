"""Adding a constant to the features changes no booster's predictions."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from mlnotes import XGBClassifier, XGBRegressor

OFFSETS = [1000, -1000, 100_000, 10_000_000, 1_700_000_000]


def make_data(rng, spacing):
    """Training rows, targets, and new rows both in range and far outside it."""
    X = rng.normal(size=(2500, 4))
    y = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + rng.normal(size=len(X)) / 3
    is_missing = rng.random(X.shape) < 0.15
    y += 2 * is_missing[:, 3]
    X[1500:] *= rng.choice([3, 30, 3000], size=(1000, 1))
    # On a binary grid, adding an offset rounds nothing.
    X = np.rint(X / spacing) * spacing
    X[is_missing] = np.nan
    return X[:500], y[:500], X[500:]


@pytest.mark.parametrize("tree_method", ["hist", "exact"])
@pytest.mark.parametrize("spacing", [1, 2**-4, 2**-20])
@pytest.mark.parametrize("seed", range(4))
def test_offsets_change_no_prediction(seed, spacing, tree_method):
    X, y, X_new = make_data(np.random.default_rng(seed), spacing)
    estimator_class = XGBClassifier if seed % 2 else XGBRegressor

    def predict_with_offset(offset):
        model = estimator_class(n_estimators=15, tree_method=tree_method)
        model.fit(X + offset, y > 0 if seed % 2 else y)
        return model.predict(X_new + offset, output_margin=True)

    expected = predict_with_offset(0)
    for offset in OFFSETS:
        assert_array_equal(predict_with_offset(offset), expected, str(offset))


@pytest.mark.parametrize("tree_method", ["hist", "exact"])
def test_values_outside_the_range_predict_as_its_ends(tree_method):
    X, y, X_new = make_data(np.random.default_rng(0), 2**-20)
    model = XGBRegressor(n_estimators=30, tree_method=tree_method).fit(X, y)
    clipped = X_new.clip(np.nanmin(X, axis=0), np.nanmax(X, axis=0))
    assert_array_equal(model.predict(X_new), model.predict(clipped))
