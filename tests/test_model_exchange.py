"""A model predicts the same in mlnotes and in xgboost, on new rows."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xgboost
from model_exchange import CASES, check_case, record_case
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import mlnotes

pytestmark = pytest.mark.filterwarnings(
    "error::UserWarning",
    "ignore:.*not seen in training",
    "ignore:.*no usable names",
    "ignore:(?s).*Parameters.*are not used",
)

FIXTURES = Path(__file__).with_name("saved_models")
UNSUPPORTED = {
    "dart": "'dart'",
    "dropout": "'dart'",
    "forest": "num_parallel_tree",
    "vector leaves": "vector leaves",
}
XGBOOST_ONLY = {*UNSUPPORTED, "approx", "logistic"}


def check_or_expect_error(case, record, **options):
    if case not in UNSUPPORTED:
        return check_case(mlnotes, case, record, **options)
    with pytest.raises(ValueError, match=f"uses .*{UNSUPPORTED[case]}"):
        check_case(mlnotes, case, record)


def list_fixtures(library_name):
    return [
        pytest.param(case, record, id=f"{path.stem}: {case}")
        for path in sorted(FIXTURES.glob(f"{library_name}-*.json"))
        for case, record in json.loads(path.read_text()).items()
    ]


@pytest.mark.parametrize("case, record", list_fixtures("xgboost"))
def test_file_from_another_xgboost_release(case, record):
    check_or_expect_error(case, record)


@pytest.mark.parametrize("case, record", list_fixtures("mlnotes"))
def test_file_from_an_earlier_mlnotes_release(case, record):
    check_case(mlnotes, case, record, tolerance=0)


@pytest.mark.parametrize("case", sorted(CASES.keys() - {"labels", "dropout"}))
def test_file_from_xgboost(case):
    check_or_expect_error(case, record_case(xgboost, case))


@pytest.mark.parametrize("case", sorted(CASES.keys() - XGBOOST_ONLY))
def test_file_for_xgboost(case):
    record = record_case(mlnotes, case)
    check_case(xgboost, case, record)
    # Releases before 3.1 need these two, and misread a list without an error.
    learner = json.loads(record["file"])["learner"]
    assert np.isfinite(float(learner["learner_model_param"]["base_score"]))
    assert len(learner["objective"]) == 2


def test_missing_is_restored_from_an_xgboost_1_file(tmp_path):
    records = json.loads((FIXTURES / "xgboost-1.7.6.json").read_text())
    (tmp_path / "model.json").write_text(records["missing"]["file"])
    model = mlnotes.XGBRegressor().load_model(tmp_path / "model.json")
    assert model.missing == -999.9


LABELS = ["größe", "年龄", "a b", 'say "x"', "dir\\user", "tab\t", 7, 2.5, "é"]
NAMES = [
    "Bern",
    "zug",
    "Zürich",
    "café",
    "Sion",
    "teas",
    "Ölten",
    "Thun",
    "water",
]


def make_random_data(rng, container):
    """Training rows, a signal, and new rows that reach outside the training."""
    row_count, is_new = 900, np.arange(900) >= 600
    X = rng.uniform(0, 10, (row_count, 4))
    X[is_new] = np.where(
        rng.random((300, 4)) < 0.5, X[is_new], 7 * X[is_new] - 30
    )
    is_absent = rng.random(X.shape) < rng.uniform(0.05, 0.7, 4)
    is_absent[~is_new, 3] = False
    signal = X[:, 0] - X[:, 1] + 6 * is_absent[:, 2] + X[:, 3] / 2
    X[is_absent] = 0 if container == "sparse" else np.nan
    if container == "sparse":
        X[is_new & (rng.random(row_count) < 0.1), 0] = np.nan
        X = sparse.csr_matrix(X)
        X.data[X.indptr[600] :: 9] = 0  # stored zeros
    elif container == "frame":
        labels = [LABELS[j] for j in rng.permutation(len(LABELS))]
        X = pd.DataFrame(X, columns=labels[:4])
        for label, names in zip(
            labels[4:], [NAMES, range(-20, 20)], strict=False
        ):
            categories = rng.permutation(names)[
                : rng.integers(3, len(names) + 1)
            ]
            if categories.dtype.kind == "i":
                categories = categories.astype(f"int{8 << rng.integers(4)}")
            seen = np.r_[
                -1, rng.permutation(len(categories))[len(categories) // 3 :]
            ]
            codes = rng.choice(seen[rng.integers(2) :], row_count)
            codes[is_new] = rng.integers(-1, len(categories), 300)
            signal += 4 * rng.normal(size=len(categories) + 1)[codes]
            X[label] = pd.Categorical.from_codes(codes, categories)
    return X[:600], signal[:600], X[600:]


@pytest.mark.parametrize("container", ["array", "sparse", "frame"])
@pytest.mark.parametrize(
    "writer, reader",
    [(mlnotes, xgboost), (xgboost, mlnotes)],
    ids=["to xgboost", "from xgboost"],
)
@pytest.mark.parametrize("seed", range(12))
def test_random_model_predicts_the_same(
    seed, writer, reader, container, tmp_path
):
    rng, path = np.random.default_rng(seed), tmp_path / "model.json"
    X, y, X_new = make_random_data(rng, container)
    class_name = "XGBClassifier" if seed % 3 else "XGBRegressor"
    if seed % 3:
        y = np.digitize(y, np.quantile(y, [0.5, 0.8][: seed % 3]))
    can_be_exact = writer is mlnotes or container != "frame"
    tree_method = "exact" if seed % 2 and can_be_exact else "hist"
    model = getattr(writer, class_name)(
        n_estimators=8,
        tree_method=tree_method,
        enable_categorical=container == "frame",
    ).fit(X, y)
    expected = model.predict(X_new, output_margin=True)
    # Each library in turn loads what the other saved.
    for library in reader, writer, reader:
        model.save_model(path)
        model = getattr(library, class_name)()
        model.load_model(path)
        actual = model.predict(X_new, output_margin=True)
        assert_allclose(actual, expected, atol=2e-5)


def test_xgboosts_model_explains_sparse_rows_as_xgboost_does(tmp_path):
    X, y, X_new = make_random_data(np.random.default_rng(0), "sparse")
    source = xgboost.XGBRegressor(n_estimators=5).fit(X, y)
    source.save_model(tmp_path / "model.json")
    model = mlnotes.XGBRegressor().load_model(tmp_path / "model.json")
    assert_array_equal(model.apply(X_new), source.apply(X_new))
    expected = source.get_booster().predict(
        xgboost.DMatrix(X_new), pred_contribs=True
    )
    assert_allclose(model.predict_contributions(X_new), expected, atol=1e-5)
    for estimator in model, source:
        estimator.set_params(missing=0)
    assert_allclose(model.predict(X_new), source.predict(X_new), atol=1e-5)


@pytest.mark.parametrize("missing", [np.nan, 0])
def test_xgboosts_model_reads_an_array_as_codes(missing, tmp_path):
    codes = np.arange(90) % 3
    X = pd.DataFrame({"rooms": pd.Categorical.from_codes(codes, [1, 2, 3])})
    source = xgboost.XGBRegressor(enable_categorical=True, missing=missing)
    source.fit(X, 100 * codes).save_model(tmp_path / "model.json")
    model = mlnotes.XGBRegressor(missing=missing).load_model(
        tmp_path / "model.json"
    )
    for rows in X, codes[:, None]:
        assert_allclose(model.predict(rows), source.predict(rows), atol=1e-4)


def test_a_category_of_zero_weight_is_missing_in_xgboost_too(tmp_path):
    codes = np.arange(120) % 6
    X = pd.DataFrame({"town": np.array(list("abcdef"))[codes]})
    model = mlnotes.XGBRegressor(n_estimators=5)
    model.fit(X, codes**2, sample_weight=codes != 2)
    model.save_model(tmp_path / "model.json")
    loaded = xgboost.XGBRegressor()
    loaded.load_model(tmp_path / "model.json")
    assert_allclose(
        loaded.predict(X.astype("category")), model.predict(X), atol=1e-5
    )


def test_tuple_labels_in_a_flat_index(tmp_path):
    labels = pd.Index([("a", 1), ("b", 2)], tupleize_cols=False)
    X = pd.DataFrame(np.arange(40.0).reshape(20, 2), columns=labels)
    model = mlnotes.XGBRegressor(monotone_constraints={("a", 1): 1})
    model.fit(X, np.arange(20)).save_model(tmp_path / "model.json")
    loaded = xgboost.XGBRegressor()
    loaded.load_model(tmp_path / "model.json")
    assert_allclose(loaded.predict(X), model.predict(X), atol=2e-5)
