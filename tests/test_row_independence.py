"""A row's prediction depends neither on the other rows nor on their number."""

from datetime import date, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from mlnotes import LinearRegression, XGBClassifier, XGBRegressor

pytestmark = pytest.mark.filterwarnings("ignore:.*not seen in training")

# Both sides of each row count at which reading or prediction changes path.
ROW_COUNTS = [1, 7, 8, 16, 17, 47, 48, 512, 513, 2000, 2001, 4096, 4097]
ROW_COUNTS += [16_384, 16_385]
MARKER = -999.9
EPOCH = pd.Timestamp("1969-12-20 00:00:00.000000999")

# Each turns integers from 0 to 9 into a pandas column.
COMPLETE_COLUMNS = {
    "float64": lambda k: k / 10,
    "float32": lambda k: (k / 10).astype("float32"),
    "int8": lambda k: k.astype("int8"),
    "int64": lambda k: k * 2**40 + 1,
    "uint64": lambda k: k.astype("uint64") * 2**60,
    "bool": lambda k: k > 4,
    "text": lambda k: "shop " + k.astype(str),
    "padded text": lambda k: " shop " + k.astype(str),
    "category": lambda k: ("shop " + k.astype(str)).astype("category"),
    "integer category": lambda k: (9 - k).astype("category"),
    "float32 category": lambda k: (k / 10).astype("float32").astype("category"),
    "date category": lambda k: pd.to_datetime(k, unit="D").astype("category"),
    "datetime": lambda k: EPOCH + pd.to_timedelta(k * 3, "D"),
    "zoned": lambda k: pd.to_datetime(k, unit="h", utc=True).dt.tz_convert(
        "Asia/Tokyo"
    ),
    "date": lambda k: k.map(lambda day: date(2024, 1, 1 + day)),
    "date text": lambda k: k.map(lambda day: f"2024-01-1{day}"),
    "duration": lambda k: pd.to_timedelta(k, "m"),
    "timedelta": lambda k: k.map(lambda s: timedelta(seconds=s)).astype(object),
    "time": lambda k: k.map(time),
    "decimal": lambda k: k.map(lambda digit: Decimal(digit) / 10),
}
INCOMPLETE_COLUMNS = {
    "marked float64": lambda k: (k / 10).mask(k == 5, MARKER),
    "marked float32": lambda k: (k / 10).mask(k == 5, MARKER).astype("float32"),
    "nullable float32": lambda k: (
        (k / 10).mask(k == 5, MARKER).mask(k == 2).astype("Float32")
    ),
    "nullable integer": lambda k: k.astype("Int16").mask(k == 5),
    "nullable boolean": lambda k: (k > 4).astype("boolean").mask(k == 5),
    "number text": lambda k: k.astype(str).mask(k == 5, "NA"),
    "text with nulls": lambda k: ("shop " + k.astype(str)).mask(k == 5),
    "category with nulls": lambda k: k.astype("category").mask(k == 5),
    "datetime with nulls": lambda k: pd.to_datetime(k, unit="D").mask(k == 5),
}
COLUMNS = COMPLETE_COLUMNS | INCOMPLETE_COLUMNS
CONTAINERS = {
    "pandas": lambda frame: frame,
    "pandas arrow": lambda frame: pa.table(frame).to_pandas(
        types_mapper=pd.ArrowDtype
    ),
    "polars": pl.from_pandas,
    "arrow": lambda frame: pa.Table.from_pandas(frame, preserve_index=False),
}


def make_frame(column_types, rng):
    digits = rng.integers(10, size=(len(column_types), ROW_COUNTS[-1]))
    columns = {
        f"{name} {j}": COLUMNS[name](pd.Series(digits[j]))
        for j, name in enumerate(column_types)
    }
    effects = rng.normal(size=10)
    return pd.DataFrame(columns), effects[digits].sum(axis=0)


def assert_rows_independent(predict, X, rng, tolerance=0):
    expected = predict(X)
    for row_count in ROW_COUNTS:
        start = int(rng.integers(len(expected) - row_count + 1))
        rows = slice(start, start + row_count)
        assert_allclose(
            predict(X[rows]), expected[rows], 0, tolerance, err_msg=row_count
        )


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("column_type", COLUMNS)
def test_each_column_type_in_a_booster(column_type, container):
    rng = np.random.default_rng(0)
    for others in [], ["text"], ["marked float32"] * 8:
        frame, y = make_frame([column_type, *others], rng)
        X = CONTAINERS[container](frame)
        model = XGBRegressor(n_estimators=4, missing=MARKER)
        model.fit(X[:500], y[:500])
        assert_rows_independent(model.predict, X, rng)


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("seed", range(5))
def test_random_columns_in_a_linear_model(seed, container):
    rng = np.random.default_rng(seed)
    frame, y = make_frame(rng.choice(list(COMPLETE_COLUMNS), 12), rng)
    X = CONTAINERS[container](frame)
    model = LinearRegression().fit(X[:500], y[:500])
    # BLAS adds the terms of a row in an order that depends on the row count.
    assert_rows_independent(model.predict, X, rng, tolerance=1e-9)


@pytest.mark.parametrize("dtype", ["float64", "float32", "float16", "int32"])
@pytest.mark.parametrize("layout", ["C", "F", "sparse"])
def test_arrays_in_a_classifier(layout, dtype):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(ROW_COUNTS[-1], 4)).round(1) * 3
    y = np.digitize(X[:, 0] + X[:, 1], [-1, 1])
    X[rng.random(X.shape) < 0.1] = MARKER
    X = X.astype(dtype, order=layout.replace("sparse", "C"))
    if layout == "sparse":
        X = sparse.csr_array(X.astype(dtype.replace("16", "32")))
    model = XGBClassifier(n_estimators=4, missing=MARKER).fit(X[:500], y[:500])
    assert_rows_independent(model.predict_proba, X, rng)
    assert_rows_independent(model.predict_contributions, X, rng, 1e-12)


@pytest.mark.parametrize("missing", [MARKER, np.float32(MARKER), 999_999_999])
@pytest.mark.parametrize("container", CONTAINERS)
def test_missing_is_matched_in_each_columns_precision(container, missing):
    digits = np.arange(400) % 10
    is_missing, y = digits == 5, np.where(digits == 5, 50.0, 0)

    def make_table(marker):
        values = np.where(is_missing, float(str(marker)), digits)
        columns = {"narrow": np.float32(values), "wide": values, "shop": "a"}
        return CONTAINERS[container](pd.DataFrame(columns))

    expected = XGBRegressor().fit(make_table(np.nan), y)
    actual = XGBRegressor(missing=missing).fit(make_table(missing), y)
    assert repr(actual.trees_) == repr(expected.trees_)
    for row_count in 6, 16, 17, 400:
        assert_array_equal(
            actual.predict(make_table(missing)[:row_count]),
            expected.predict(make_table(np.nan))[:row_count],
        )


def test_a_float64_neighbour_of_missing_is_a_known_value():
    X, y = np.array([[999_999_999], [1e9]] * 10), [0, 8] * 10
    model = XGBRegressor(missing=999_999_999).fit(X, y)
    assert_allclose(model.predict(X), y, atol=1e-3)
