"""The input layer: one result from any container, or an error with a cause."""

import copy
import datetime as dt
import io
import json
import pickle
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    check_estimator,
)
from sklearn.utils.validation import check_is_fitted

from mlnotes.practice import limits
from mlnotes.practice.tables import (
    UNSEEN,
    all_or_nothing,
    check_finite,
    labels_from_json,
    labels_to_json,
    learn_labels,
    learn_table,
    read_labels,
    read_table,
    read_target,
    read_weights,
    record_features,
    schema_from_json,
    schema_to_json,
)

pytestmark = pytest.mark.filterwarnings("error")
NAN = np.nan
# One size for each way in which a frame can be read.
SIZES = [1, 16, 17, 2001, 16_385]
READERS = {
    "pandas": pd.read_csv,
    "nullable": lambda f: pd.read_csv(f, dtype_backend="numpy_nullable"),
    "arrow": lambda f: pd.read_csv(f, dtype_backend="pyarrow"),
    "objects": lambda f: pd.read_csv(f).astype(object),
    "polars": pl.read_csv,
    "polars dates": lambda f: pl.read_csv(f, try_parse_dates=True),
    "pyarrow": lambda f: pl.read_csv(f).to_arrow(),
}


def column(values, dtype=None):
    return pd.DataFrame({"c": pd.Series(values, dtype=dtype)})


def csv(reader, cells):
    text = "c,k\n" + "".join(f"{cell},0\n" for cell in cells)
    return READERS[reader](io.BytesIO(text.encode()))


def dense(values):
    return values.toarray() if sparse.issparse(values) else values


BASE = np.random.default_rng(0).integers(0, 4, (30, 5))
CONTAINERS = {
    "list": np.ndarray.tolist,
    "tuples": lambda X: tuple(map(tuple, X)),
    "fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(X * 1.0, 2, axis=1)[:, ::2],
    "masked": np.ma.array,
    "matrix": lambda X: X.view(np.matrix),
    "decimals": np.vectorize(lambda x: Decimal(int(x))),
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
    "arrow table": lambda X: pl.DataFrame(X).to_arrow(),
    "csr_matrix": sparse.csr_matrix,
}
for t in ["u1", "i2", "u8", "f2", "f4", ">f8", "g", "O"]:
    CONTAINERS[t] = lambda X, t=t: X.astype(t)
for t in ["Int8", "Float32", "int64[pyarrow]", "Sparse[float]", "float16"]:
    CONTAINERS[t] = lambda X, t=t: pd.DataFrame(X).astype(t)
for t in [pl.UInt64, pl.Int128, pl.Int8, pl.Decimal(9, 2)]:
    CONTAINERS[f"pl {t}"] = lambda X, t=t: pl.DataFrame(X).cast(t)
for t in ["csc", "coo", "lil", "dok", "bsr", "dia"]:
    CONTAINERS[t] = lambda X, t=t: sparse.coo_array(X).asformat(t)


@pytest.mark.parametrize("name", CONTAINERS)
@pytest.mark.parametrize("n_rows", [2, 30])
def test_the_container_never_changes_the_values(name, n_rows):
    X = CONTAINERS[name](BASE[:n_rows])
    schema, learned = learn_table(X)
    plain_schema, _ = learn_table(BASE)
    for values in learned, read_table(X, schema), read_table(X, plain_schema):
        assert values.dtype in (np.float32, np.float64)
        assert type(values) in (np.ndarray, sparse.csr_array)
        assert_array_equal(dense(values), BASE[:n_rows])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_floats_are_neither_copied_nor_widened(dtype):
    X = np.random.default_rng(0).normal(size=(20_000, 20)).astype(dtype)
    schema, values = learn_table(X)
    assert values is X and read_table(X, schema) is X
    frame = pd.DataFrame(X, copy=False)
    assert np.shares_memory(learn_table(frame)[1], X)
    assert np.shares_memory(read_table(frame, schema), X)
    mixed = frame.add_prefix("x").assign(shop="a")
    for table in pl.DataFrame(X), mixed, pl.from_pandas(mixed):
        schema, values = learn_table(table)
        assert values.dtype == read_table(table, schema).dtype == dtype
        assert read_table(table[:100], schema).dtype == dtype


@pytest.mark.parametrize("dtype", ["f8", "i8", "?", "O", "m8[s]", "M8[s]"])
def test_masked_entries_are_gaps(dtype):
    X = np.ma.array(np.ones((2, 2), int).astype(dtype), mask=[[0, 1], [0, 0]])
    assert_array_equal(learn_table(X)[1], [[1, NAN], [1, 1]])


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_matrix])
def test_sparse_duplicates_are_summed_in_a_copy(form):
    X = form(([1.0, 2.0, 4.0], [1, 0, 1], [0, 3, 3]), shape=(2, 2))
    _, values = learn_table(X)
    assert values.has_canonical_format and values.nnz == 2
    assert X.data.tolist() == [1, 2, 4] and X.indices.tolist() == [1, 0, 1]
    assert_array_equal(values.toarray(), X.toarray())


def test_a_sparse_index_out_of_range_is_refused():
    with pytest.raises(ValueError, match="indices must be < 2"):
        learn_table(sparse.csr_array(([1.0], [7], [0, 1]), shape=(1, 2)))


def test_sparse_and_float_rows_are_matched_to_categories_by_value():
    schema, _ = learn_table(column([0, 10, 20], "category"))
    X = np.array([[20.0], [0.0]])
    for table in X, sparse.csr_array(X), X.tolist():
        assert_array_equal(read_table(table, schema), [[2], [0]])


def sales(n_rows):
    """The text of a file with every kind of column, and its true values."""
    rng = np.random.default_rng(0)
    town, sold, day = rng.integers(0, [[3], [2], [10**9]], (3, n_rows))
    numbers = rng.integers(-99, 99, (4, n_rows)) / [[1], [1], [4], [8]]
    values = np.column_stack([town, sold, day, *numbers])
    cells = np.array(
        [
            np.array(["Ayr", "Bath ", "年"])[town],
            np.array(["False", "True"])[sold],
            day.astype("M8[s]").astype(str),
            *numbers[:2].astype(int).astype(str),
            *numbers[2:].astype(str),
        ]
    ).T
    gaps = rng.random(values.shape) < [0.1, 0.1, 0.1, 0, 0.1, 0, 0.1]
    values[gaps], cells[gaps] = NAN, ""
    cells[gaps[:, 6], 6] = "NA"
    lines = ["town,sold,day,m[kg],<b>,$x$,年龄", *map(",".join, cells)]
    return lines, values


@pytest.mark.parametrize("reader", READERS)
def test_any_reader_and_any_number_of_rows_give_the_true_values(reader):
    lines, expected = sales(max(SIZES))

    def load(reader, lines):
        return READERS[reader](io.BytesIO("\n".join(lines).encode()))

    table = load(reader, lines)
    before = copy.deepcopy(table)
    schema, values = learn_table(table)
    assert schema == learn_table(load("pandas", lines))[0]
    assert schema.names == lines[0].split(",")
    assert_array_equal(values, expected)
    assert table.equals(before)
    for size in SIZES:
        part = load(reader, lines[: size + 1])
        assert_array_equal(read_table(part, schema), expected[:size])
    for i in range(30):
        row = load(reader, [lines[0], lines[i + 1]])
        assert_array_equal(read_table(row, schema), expected[i : i + 1])


@pytest.mark.parametrize("frame", [pd.DataFrame.copy, pl.from_pandas])
def test_wide_mixed_frames_are_read_in_bulk_to_the_same_values(frame):
    lines, expected = sales(100)
    table = pd.read_csv(io.StringIO("\n".join(lines)))
    extra = np.random.default_rng(0).integers(0, 100, (100, 24))
    for j, dtype in enumerate(["i1", "i4", "i8", "u8", "f4", "f8"] * 4):
        table[f"extra {j}"] = extra[:, j].astype(dtype)
    table["town"] = table["town"].astype("category")
    schema, _ = learn_table(table)
    expected = np.column_stack([expected, extra])
    assert_array_equal(read_table(frame(table), schema), expected)


def test_float_labels_stay_floats():
    assert learn_labels(np.float32([2, 0]), 2)[0].dtype == np.float32


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("repeats", [1, 20])
@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (["True", "False"], ["TRUE", "", "false"], [1, NAN, 0]),
        (["True", ""], ["False", "True"], [0, 1]),
        (["true", "false", "maybe"], ["True", "False"], [2, 0]),
        (["a", "b"], ["", ""], [NAN, NAN]),
        (["2024-01-01"], ["", ""], [NAN, NAN]),
        (["", ""], ["a", "b"], [NAN, NAN]),
        (["", ""], ["2024-01-01"], [NAN]),
        (["1", "a", "b", "02", "c"], ["2", ""], [0, NAN]),
        (["a", "b"], [" b", "a  ", " "], [1, 0, NAN]),
        (["ö", "o\u0308", "ü"], ["u\u0308", "ö"], [1, 0]),
        (["a", "NA", "b"], ["NA", "", "b"], [NAN, NAN, 1]),
        ([" 1.5", " 2"], ["3 ", "N/A"], [3, NAN]),
        ([""] * 100 + ["1", "2"], ["3"], [3]),
    ],
)
def test_a_second_file_is_read_as_the_first_was(
    reader, repeats, first, second, expected
):
    schema, _ = learn_table(csv(reader, first))
    values = read_table(csv(reader, second * repeats), schema)
    assert_array_equal(values[:, 0], expected * repeats)


@pytest.mark.parametrize("repeats", [1, 700])
def test_categories_are_matched_by_value_and_keep_a_declared_order(repeats):
    sizes, order = ["L", "S", None, "M"] * repeats, ["S", "M", "XL", "L"]
    ordered = column(sizes, pd.CategoricalDtype(order, ordered=True))
    arrow = pa.Table.from_pandas(ordered)
    tables = [
        ordered,
        pl.DataFrame({"c": sizes}, schema={"c": pl.Enum(order)}),
        arrow,
        arrow.to_pandas(types_mapper=pd.ArrowDtype),
        column(sizes, "category"),
        pl.DataFrame({"c": sizes}, schema={"c": pl.Categorical}),
        column(sizes),
    ]
    for k, table in enumerate(tables):
        schema, _ = learn_table(table)
        levels = ("S", "M", "L") if k < 4 else ("L", "M", "S")
        assert schema.columns[0].levels == levels
        assert schema.columns[0].ordered == (k < 4)
        expected = [levels.index(s) if s else NAN for s in sizes]
        for other in tables:
            assert_array_equal(read_table(other, schema)[:, 0], expected)


@pytest.mark.parametrize(
    "values",
    [
        [3, 10],
        [0.5, np.inf],
        [False, True],
        ["01", "1"],
        [" a", "a"],
        ["", "NA"],
        [2**60, 2**60 + 1],
        [Decimal("0.1"), Decimal("2")],
        pd.to_datetime(["2024-01-01", "2024-02-01"], utc=True),
        pd.to_timedelta([1, 2], unit="D"),
        pd.cut([1, 9], [0, 5, 10]),
        pd.period_range("2024-01", periods=2, freq="M"),
    ],
)
def test_a_declared_category_is_taken_at_its_word_and_survives_json(values):
    table = column(values, "category")
    schema, codes = learn_table(table)
    saved = json.dumps(schema_to_json(schema), allow_nan=False)
    assert schema_from_json(json.loads(saved)) == schema
    assert_array_equal(codes, [[0], [1]])
    assert_array_equal(read_table(table, schema), codes)


@pytest.mark.parametrize("dtype", [pl.Categorical, pl.Enum(["a", "b"])])
def test_a_polars_category_of_gaps_only(dtype):
    schema, _ = learn_table(column(["a", "b"]))
    gaps = pl.DataFrame({"c": [None] * 20}, schema={"c": dtype})
    assert np.isnan(read_table(gaps, schema)).all()


def test_integer_categories_match_floats_and_text():
    schema, _ = learn_table(column([10, 20], "category"))
    for values in [20.0, NAN], ["20", None], ["20.0", "NA"]:
        assert_array_equal(read_table(column(values), schema), [[1], [NAN]])


def test_text_levels_that_spell_one_number_stay_apart():
    schema, _ = learn_table(column(["1.1", "1.10", "2.0"], "category"))
    with pytest.warns(UserWarning, match="'2'"):
        values = read_table(column(["1.10 ", "2"]), schema)
    assert_array_equal(values, [[1], [UNSEEN]])
    with pytest.raises(ValueError, match="'c', 1.1 could be any of"):
        read_table(column([1.1]), schema)


def test_a_gap_word_beside_true_gaps_is_a_level():
    schema, values = learn_table(column(["EU", "NA", None]))
    assert schema.columns[0].levels == ("EU", "NA")
    assert_array_equal(values[:, 0], [0, 1, NAN])


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_an_unseen_category_warns_with_column_and_value(frame, size):
    unused = pd.CategoricalDtype(["a", "b", "z"])
    schema, _ = learn_table(column(["a", "b"], unused))
    with pytest.warns(UserWarning, match="Column 'c' .* 'z'") as caught:
        assert (read_table(frame({"c": ["z"] * size}), schema) == UNSEEN).all()
    assert caught[0].filename == __file__


@pytest.mark.parametrize("size", [3, 300])
def test_one_instant_is_one_value(size):
    micros = np.random.default_rng(0).integers(-(10**15), 2 * 10**15, size)
    naive = pd.Series(micros.astype("M8[us]")).mask(np.arange(size) == 1)
    zoned = naive.dt.tz_localize("UTC").dt.tz_convert("America/New_York")
    schema, expected = learn_table(column(naive))
    assert_array_equal(
        expected[:, 0], np.where(naive.isna(), NAN, micros / 1e6)
    )
    for dates in [
        naive.dt.as_unit("ns"),
        naive.dt.as_unit("ns") + pd.Timedelta(999, "ns"),
        naive.astype("timestamp[us][pyarrow]"),
        naive.astype(str),
        zoned,
        zoned.astype("timestamp[ns, tz=Asia/Tokyo][pyarrow]"),
        zoned.astype(str),
        zoned.astype(object),
    ]:
        for table in (
            column(dates),
            pl.from_pandas(column(dates)),
            pa.table(column(dates)),
        ):
            assert_array_equal(learn_table(table)[1], expected)
            assert_array_equal(read_table(table, schema), expected)


def test_days_months_and_far_dates():
    days = [dt.date(1500, 3, 1), None, dt.date(9999, 12, 1)]
    array = np.array(days, "M8[D]")[:, None]
    schema, expected = learn_table(array)
    for table in [
        array.astype("M8[M]"),
        column(days),
        column(days, "date32[pyarrow]"),
        column(["1500-03", None, "9999/12/1"]),
        column(["1500-03-01 00:00:00 UTC", "", "9999-12-01 01:00:00 +0100"]),
        column(["1500-03", None, "9999-12"], "period[M]"),
        pl.DataFrame({"c": days}),
    ]:
        assert_array_equal(learn_table(table)[1], expected)
        assert_array_equal(read_table(table, schema), expected)


def test_durations_and_times_of_day_are_seconds():
    spans = [dt.timedelta(seconds=90.5), None]
    for table in [
        column(spans, "m8[ms]"),
        column(spans, "m8[ns]"),
        column(spans, object),
        column(spans, "duration[us][pyarrow]"),
        pl.DataFrame({"c": spans}),
        pl.DataFrame({"c": [dt.time(0, 1, 30, 500_000), None]}),
    ]:
        schema, values = learn_table(table)
        assert_array_equal(values, [[90.5], [NAN]])
        assert_array_equal(read_table(table, schema), values)


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (["1,234", "12"], "numbers: row 0 holds '1,234'"),
        (["12%", "7%"], "numbers"),
        (["$5", "€6"], "numbers"),
        (["1.5", "2", "?"], r"numbers: row 2 holds '\?'"),
        ([1.5, 2, "?"], r"numbers: row 2 holds '\?'"),
        (["0"] * 50 + ["?", "-"], "numbers: row 50"),
        (["02134", "10001", "NA"], "numbers"),
        (["1", "2"], "numbers"),
        (["01/02/2024", "03/04/2024"], "dates.*ambiguous"),
        (["1.2.2024 10:00", "3.4.2024 11:00"], "dates"),
        (["Mar 1, 2024", "2-Apr-24"], "dates"),
        (["2024-01-01", "2024-02-30"], "dates: row 1"),
        ([f"id{i}" for i in range(20)], "identifier"),
        ([f"id{i}" for i in range(257)] * 9, "257 different"),
    ],
)
def test_doubtful_text_is_refused_until_declared(values, cause):
    with pytest.raises(ValueError, match=f"'c'.*{cause}.*astype.'category'"):
        learn_table(column(values))
    schema, _ = learn_table(column(values, "category"))
    assert len(schema.columns[0].levels) == len(set(values))


@pytest.mark.parametrize("size", [1, 20])
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        (1.0, "?"),
        (1.0, "1,5"),
        (1.0, dt.datetime(2024, 1, 1)),
        (1.0, dt.date(2024, 1, 1)),
        ("2024-01-01", "01/02/2024"),
        ("2024-01-01", 1_700_000_000),
    ],
)
def test_a_column_cannot_change_its_kind(frame, size, first, second):
    schema, _ = learn_table(frame({"c": [first], "k": [1.0]}))
    with pytest.raises(ValueError, match="Expected .* in column 'c'"):
        read_table(frame({"c": [second] * size, "k": [1.0] * size}), schema)


def test_integers_that_float64_would_merge_are_refused():
    close = [2**60 + k for k in range(50)]
    for table in [
        np.array(close)[:, None],
        -np.array(close)[:, None],
        sparse.csr_array(np.array(close)[:, None]),
        [[k, 0.5] for k in close],
        [[k * 1000 + 2**90] for k in range(50)],
        column(close).assign(k=0.5),
        column([*close, None], "Int64"),
        pl.DataFrame({"c": [*close, None]}),
    ]:
        with pytest.raises(ValueError, match="too large for float64"):
            learn_table(table)
    with pytest.raises(ValueError, match="in y, .* too large"):
        read_target(close, 50)
    with pytest.raises(ValueError, match="overflows"):
        learn_table([[10**400]])
    nanoseconds = 17 * 10**17 + 10**9 * np.arange(50)[:, None]
    assert_array_equal(learn_table(nanoseconds)[1], nanoseconds.astype(float))


@pytest.mark.parametrize(
    "names", ["abc", [2020, 2021, "x"], [(1, 2), (1, 3), (2, 2)]]
)
def test_columns_must_keep_their_names_and_order(names):
    table = pd.DataFrame(np.eye(3), columns=list(names))
    schema, values = learn_table(table)
    assert_array_equal(read_table(table, schema), values)
    assert_array_equal(read_table(np.eye(3), schema), values)
    for other, cause in [
        (table.iloc[:, ::-1], "same order"),
        (table.iloc[:, :2], "now missing"),
        (table.iloc[:, [0, 1, 2, 2]], "has 4 features"),
        (table.set_axis([*names[:2], "new"], axis=1), "unseen.*\n- new"),
        (np.eye(2), "has 2 features"),
    ]:
        with pytest.raises(ValueError, match=cause):
            read_table(other, schema)


def test_numbered_duplicate_and_padded_names():
    table = pd.DataFrame(np.eye(2))
    with pytest.raises(ValueError, match="same order"):
        read_table(table[[1, 0]], learn_table(table)[0])
    with pytest.raises(ValueError, match=r"duplicate column names: \['1'\]"):
        learn_table(table.set_axis([1, "1"], axis=1))
    schema, values = learn_table(table.set_axis(["a", " b"], axis=1))
    assert_array_equal(
        read_table(table.set_axis(["a", "b"], axis=1), schema), values
    )
    twins = table.set_axis(["a", "a "], axis=1)
    with pytest.raises(ValueError, match="same order"):
        read_table(twins.iloc[:, ::-1], learn_table(twins)[0])


@pytest.mark.parametrize(
    ("X", "cause"),
    [
        ([[1, 2], [3]], "differ in length"),
        ({"a": [1]}, "must be a data frame"),
        (pd.Series([1.0]), "Reshape"),
        (np.ones((2, 2, 2)), r"shape \(2, 2, 2\)"),
        (pl.DataFrame({"a": [1]}).lazy(), "collect"),
        (column([1j]), "Complex.*'c'"),
        (column([], float), "0 sample"),
        (sparse.csr_array((1, limits.MAX_SPARSE_WIDTH + 1)), "limit"),
        (column(range(limits.MAX_CATEGORIES + 1), "category"), "'c' is 65,536"),
    ],
)
def test_what_is_no_usable_table_is_refused(X, cause):
    with pytest.raises(ValueError, match=cause):
        learn_table(X)


@pytest.mark.parametrize(
    "form", [np.array, np.asfortranarray, sparse.csr_array]
)
def test_check_finite_names_the_place(form):
    X = np.full((400_000, 3), 1e308)
    X[:9] = 0
    schema, _ = learn_table(X)
    check_finite(form(X), schema, allow_gaps=False)
    X[399_998, 1] = NAN
    check_finite(form(X), schema, allow_gaps=True)
    with pytest.raises(ValueError, match="NaN in column 'x1', row 399998"):
        check_finite(form(X), schema, allow_gaps=False)
    X[399_999, 0] = -np.inf
    with pytest.raises(ValueError, match="infinity in column 'x0', row 399999"):
        check_finite(form(X), schema, allow_gaps=True)


def test_a_gap_among_categories_is_always_allowed():
    schema, values = learn_table(column(["a", None]).assign(k=[1, NAN]))
    with pytest.raises(ValueError, match="column 'k'"):
        check_finite(values, schema, allow_gaps=False)


@pytest.mark.parametrize(
    "container",
    [list, np.array, pd.Series, pl.Series, pd.Categorical, pd.Index, pa.array]
    + [
        lambda y: pd.Series(y).convert_dtypes(),
        lambda y: pa.chunked_array([y]),
    ],
)
@pytest.mark.parametrize(
    "names",
    [(-1, 1), ("no", "yes"), (False, True), (2**60, 2**60 + 1)],
)
def test_labels_come_back_as_given(container, names):
    y = [names[k] for k in (1, 0, 1)]
    classes, codes = learn_labels(container(y), 3)
    assert codes.tolist() == read_labels(y, classes, 3).tolist() == [1, 0, 1]
    assert repr(classes[codes].tolist()) == repr(y)
    loaded = labels_from_json(json.loads(json.dumps(labels_to_json(classes))))
    assert loaded.dtype == classes.dtype and loaded.tolist() == list(names)


@pytest.mark.parametrize(
    ("read", "y", "cause"),
    [
        (read_target, pl.Series([1, None]), "NaN in row 1"),
        (read_target, np.ma.array([1, 2], mask=[0, 1]), "NaN in row 1"),
        (read_target, [np.inf, 1], "infinity in row 0"),
        (read_target, ["1", "a"], "row 1 holds 'a'"),
        (read_target, [1, 2, 3], "2 rows"),
        (read_target, np.ones((2, 2)), "1d array"),
        (read_weights, [1, -1], "-1 in row 1"),
        (read_weights, [0, 0], "zero"),
        (read_weights, [1, NAN], "sample_weight contains NaN"),
        (learn_labels, ["a", "a"], "one class"),
        (learn_labels, pd.Series(["a", None]), "NaN.* row 1"),
        (learn_labels, ["a", " "], "empty label in row 1"),
        (learn_labels, [1, "a"], "mixes"),
        (learn_labels, ["a", "a "], "only in spaces"),
        (learn_labels, [1, 0.5], "continuous"),
    ],
)
def test_bad_targets_labels_and_weights_are_refused(read, y, cause):
    with pytest.raises(ValueError, match=cause):
        read(y, 2)


def test_several_targets_from_a_frame():
    for frame in pd.DataFrame, pl.DataFrame:
        y = frame({"a": [1, 2], "b": [True, False]})
        assert_array_equal(read_target(y, 2, several=True), [[1, 1], [2, 0]])


def mutate(data, rng):
    """`data` with one part, chosen at random, replaced by rubbish."""
    rubbish = [
        None,
        True,
        -1,
        10**400,
        0.5,
        NAN,
        "",
        "date",
        "U9",
        [],
        [[]],
        {},
    ]
    if not isinstance(data, dict | list) or not data or rng.random() < 0.1:
        return rubbish[rng.integers(len(rubbish))]
    keys = list(data) if isinstance(data, dict) else range(len(data))
    key, data = keys[rng.integers(len(keys))], copy.copy(data)
    data[key] = mutate(data[key], rng)
    return data


def test_damaged_json_is_refused_or_is_sound():
    rng = np.random.default_rng(0)
    table = column(["a", "b"]).assign(k=1.0, day="2024-01-01")
    cases = [
        (schema_to_json, schema_from_json, learn_table(X)[0])
        for X in (table, BASE)
    ]
    for classes in [0, 1], ["a", "b"], [0.0, 1.0], np.array([0, 1], "M8[D]"):
        cases.append((labels_to_json, labels_from_json, np.array(classes)))
    for save, load, original in cases:
        assert save(load(save(original))) == save(original)
        for _ in range(300):
            damaged = mutate(save(original), rng)
            try:
                assert save(load(damaged)) == damaged
            except ValueError as error:
                assert "damaged" in str(error)


class Mean(RegressorMixin, BaseEstimator):
    """The least that an estimator can do with the input layer."""

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        (tags.regressor_tags or tags.classifier_tags).poor_score = True
        return tags

    def _learn(self, X, sample_weight):
        self.schema_, values = learn_table(X)
        record_features(self, self.schema_)
        check_finite(values, self.schema_, allow_gaps=False)
        return values.shape[0], read_weights(sample_weight, values.shape[0])

    @all_or_nothing
    def fit(self, X, y, sample_weight=None):
        n_rows, weights = self._learn(X, sample_weight)
        self.answer_ = np.average(read_target(y, n_rows), weights=weights)
        return self

    def predict(self, X):
        check_is_fitted(self)
        values = read_table(X, self.schema_)
        check_finite(values, self.schema_, allow_gaps=False)
        return np.full(values.shape[0], self.answer_)


class Commonest(ClassifierMixin, Mean):
    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.regressor_tags, tags.classifier_tags.poor_score = None, True
        return tags

    @all_or_nothing
    def fit(self, X, y, sample_weight=None):
        n_rows, weights = self._learn(X, sample_weight)
        self.classes_, codes = learn_labels(y, n_rows)
        self.answer_ = self.classes_[np.bincount(codes, weights).argmax()]
        return self


@pytest.mark.parametrize("estimator", [Mean(), Commonest()])
def test_an_estimator_on_the_layer_passes_scikit_learns_checks(estimator):
    results = check_estimator(estimator, on_fail=None, on_skip=None)
    failed = {
        r["check_name"]: r["exception"]
        for r in results
        if r["status"] == "failed"
    }
    assert results and not failed
    check_dataframe_column_names_consistency("estimator", estimator)


def test_an_interrupted_fit_changes_nothing():
    class Interrupt:
        def __array__(self, *args, **kwargs):
            raise KeyboardInterrupt

    for model in Mean(), Mean().fit(column([1, 2]), [1, 2]):
        before = pickle.dumps(model)
        with pytest.raises(KeyboardInterrupt):
            model.fit(BASE, Interrupt())
        assert pickle.dumps(model) == before
    assert not hasattr(model.fit(BASE, BASE[:, 0]), "feature_names_in_")


def test_control_group_caps_are_found_in_parents_and_both_versions(tmp_path):
    (tmp_path / "self").write_text("0::/pod/job\n4:memory:/old\n")
    for name, cap in [
        ("pod/job/memory.max", "max"),
        ("pod/memory.max", "1000"),
        ("memory/old/memory.limit_in_bytes", "2000"),
    ]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{cap}\n")
    caps = limits._container_limits(tmp_path, tmp_path / "self")
    assert sorted(caps) == [1000, 2000]


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS")
def test_a_request_over_the_address_space_cap_is_refused():
    script = """
import resource, sys, numpy, psutil
from mlnotes.practice.tables import learn_table
assert not {"numba", "matplotlib", "polars"} & set(sys.modules)
cap = psutil.Process().memory_info().vms + 2**28
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
learn_table(numpy.ones((10**6, 5), "int8"))
learn_table(numpy.ones((10**6, 50), "int8"))
"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True
    )
    assert "Not enough memory for X as float64: it needs 400 MB" in done.stderr


def make_text_column(template, numbers):
    return pd.DataFrame({"v": [template.format(k) for k in numbers] * 5})


@pytest.mark.parametrize(
    "template",
    ["{} ml", "{}kg", "{}.5 m²", "-{}°C", "{} km/h", "{} L/100km", "{}毫升"]
    + [
        "USD {}",
        "EUR{}",
        "Rs. {}",
        "R$ {}",
        "zł {}",
        "约{}",
        "about {} ml",
        "${}/month",
    ]
    + [
        "Rp{}",
        "NOK {}",
        "USD ${}",
        "Rs.{}/-",
        "weight: {} kg",
        "{}+ km",
    ],
)
def test_numbers_with_a_unit_raise(template):
    X = make_text_column(template, range(1000, 2000, 10))
    with pytest.raises(ValueError, match="'v' is text that looks like numbers"):
        learn_table(X)
    assert len(learn_table(X.astype("category"))[0].columns[0].levels) == 100


@pytest.mark.parametrize(
    "template, numbers",
    [
        ("{} months", [36, 60]),
        ("{} years", range(1, 11)),
        ("shop {}", range(100)),
        ("lot {}", range(100)),
        ("store {}", range(1000, 2000, 10)),
        ("SKU-{}", range(1000, 2000, 10)),
        ("FR{}", range(10, 50)),
        ("BIO {}", range(100, 900, 20)),
        ("{0} to {0}9", range(1, 30)),
        ("UA{}", range(1000, 2000, 10)),
        ("{0}-{0}9 years", range(1, 30)),
    ],
)
def test_numbered_names_and_a_few_quantities_are_categories(template, numbers):
    schema, _ = learn_table(make_text_column(template, numbers))
    assert len(schema.columns[0].levels) == len(numbers)
