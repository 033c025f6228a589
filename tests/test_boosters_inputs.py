"""Units, containers, labels, gaps and refusals, for both boosters."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.model_selection import cross_val_score

from mlnotes import XGBClassifier, XGBRegressor

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
each_method = pytest.mark.parametrize("method", ["hist", "exact"])


def base(n=1000, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 3))
    return X, X @ [1, 2, 3] + 0.1 * rng.normal(size=n), rng


def table(n=600):
    X, y, rng = base(n)
    town = rng.choice(["b", "a", "c", "d", "e", None], n)
    y += 4 * (town == "a") - 3 * (town == "c") + 8 * pd.isna(town)
    frame = pd.DataFrame({"m[kg]": X[:, 0], "town": town, "<b>$x$": X[:, 1]})
    frame["年龄"] = pd.to_datetime((1.7e9 + 1000 * X[:, 2]).round(), unit="s")
    frame["new"] = rng.random(n) < 0.5
    return frame, y + frame["new"].to_numpy()


def fit(X, y, weight=None, **params):
    return XGBRegressor(**{"n_estimators": 20} | params).fit(X, y, weight)


def fitted_values(X, y, weight=None, **params):
    return fit(X, y, weight, **params).predict(X)


# Units and offsets


@each_method
@pytest.mark.parametrize(
    "scale, offset", [(1e7, 0), (1, 1.7e9), (20, 100), (1e-200, 0), (1e200, 0)]
)
def test_the_units_of_a_column_change_nothing(method, scale, offset):
    X, y, _ = base()
    X = X.round(4)
    assert_array_equal(
        fitted_values(
            X * [scale, 1, 1] + [offset, 0, 0], y, tree_method=method
        ),
        fitted_values(X, y, tree_method=method),
    )


@each_method
@pytest.mark.parametrize("kind", ["int64", "float64", "datetime64[s]"])
def test_timestamps_a_second_apart_are_told_apart(method, kind):
    s = np.arange(60)
    X = pd.DataFrame({"when": (1_700_000_000 + s).astype(kind)})
    model = XGBRegressor(tree_method=method).fit(X, np.sin(s / 10))
    assert model.score(X, np.sin(s / 10)) > 0.999


@each_method
@pytest.mark.parametrize(
    "objective", ["reg:squarederror", "reg:absoluteerror", "reg:quantileerror"]
)
@pytest.mark.parametrize(
    "scale, offset", [(1, 1e9), (1e-6, 0), (1e-30, 0), (1e30, 0)]
)
def test_the_units_of_the_target_change_nothing(
    method, objective, scale, offset
):
    X, y, _ = base()
    y = (y + 1e9) - 1e9  # so that the offset loses no digits of y itself
    params = {"tree_method": method, "objective": objective}
    moved = fitted_values(X, y * scale + offset, **params)
    expected = fitted_values(X, y, **params)
    assert_allclose((moved - offset) / scale, expected, atol=1e-6 * y.std())


def test_one_wild_target_does_not_blind_the_rest():
    X, y, _ = base()
    wild = np.append(y, 1e9)
    model = XGBRegressor(n_estimators=300).fit(np.vstack([X, [9, 9, 9]]), wild)
    assert model.score(X, y) > 0.99


# Weights


@pytest.mark.parametrize("weight", [1e-300, 0.001, 1])
def test_small_equal_weights_give_the_unweighted_fit(weight):
    X, y, _ = base()
    assert_array_equal(
        fitted_values(X, y, np.full(len(y), weight)), fitted_values(X, y)
    )


@each_method
def test_weights_count_rows(method):
    X, y, rng = base()
    X, counts = X.round(1), rng.integers(0, 4, len(y))
    params = {"tree_method": method, "max_depth": 3}
    repeated = fit(X.repeat(counts, axis=0), y.repeat(counts), **params)
    assert_allclose(
        fitted_values(X, y, counts, **params), repeated.predict(X), atol=1e-5
    )


def test_rows_of_weight_zero_leave_no_trace():
    X, y, rng = base()
    kept = rng.random(len(y)) < 0.7
    spoilt = fit(
        np.where(kept[:, None], X, np.nan), np.where(kept, y, 1e12), kept
    )
    probes = np.where(rng.random(X.shape) < 0.2, np.nan, X)
    assert_array_equal(
        spoilt.predict(probes), fit(X[kept], y[kept]).predict(probes)
    )


def test_a_category_with_only_weightless_rows_is_as_good_as_unseen():
    frame, y = table()
    kept = (frame["town"] != "d").to_numpy()
    declared = frame.astype({"town": "category"})
    models = [
        fit(frame[kept], y[kept]),
        fit(frame, y, kept),
        fit(declared[kept], y[kept]),
    ]
    with pytest.warns(UserWarning, match="town.*'d'"):
        dropped, *others = (model.predict(frame) for model in models)
    for other in others:
        assert_array_equal(other, dropped)


# Containers

CONTAINERS = {
    "lists": np.ndarray.tolist,
    "fortran": np.asfortranarray,
    "strided": lambda X: X.repeat(2, axis=1)[::-1, ::2][::-1],
    "float32": lambda X: X.astype(np.float32),
    "float16": lambda X: X.astype(np.float16),
    "int8": lambda X: X.astype(np.int8),
    "big-endian": lambda X: X.astype(">f8"),
    "objects": lambda X: X.astype(object),
    "pandas": pd.DataFrame,
    "nullable": lambda X: pd.DataFrame(X).astype("Int64"),
    "polars": lambda X: pl.DataFrame(X, orient="row"),
    "csr": sparse.csr_array,
    "csc": sparse.csc_matrix,
    "coo": sparse.coo_array,
}


@pytest.mark.parametrize("name", CONTAINERS)
def test_the_container_changes_nothing(name):
    X, y, _ = base()
    X = (2 * X).round()
    held, plain = CONTAINERS[name](X), fit(X, y)
    assert_array_equal(fit(held, y).predict(X), plain.predict(X))
    assert_array_equal(plain.predict(held), plain.predict(X))
    assert_array_equal(plain.apply(held), plain.apply(X))
    assert_array_equal(
        plain.predict_contributions(held), plain.predict_contributions(X)
    )


def test_exact_search_reads_sparse_zeros_as_zeros():
    X, y, _ = base()
    X = X.round()
    model = fit(sparse.csr_array(X), y, tree_method="exact")
    assert_array_equal(
        model.predict(X), fitted_values(X, y, tree_method="exact")
    )


def test_inputs_are_not_modified():
    frame, y = table()
    X, _, rng = base(len(y))
    X[::7] = -999
    weight = rng.random(len(y)) / 2
    before = frame.copy(), X.copy(), y.copy(), weight.copy()
    stored = sparse.csr_array(X)
    for given in (frame, X, stored):
        fit(given, y, weight, missing=-999).predict(given)
    pd.testing.assert_frame_equal(frame, before[0])
    for now, then in zip((X, y, weight), before[1:], strict=True):
        assert_array_equal(now, then)
    assert_array_equal(stored.toarray(), X)


def test_a_raw_frame_fits_and_keeps_its_names():
    frame, y = table()
    model = fit(frame, y)
    assert model.score(frame, y) > 0.99
    assert model.feature_names_in_.tolist() == list(frame)
    assert_array_equal(
        fitted_values(pl.from_pandas(frame), y), model.predict(frame)
    )
    assert not hasattr(model.fit(*base()[:2]), "feature_names_in_")


def test_categories_and_dates_are_matched_by_value():
    frame, y = table()
    model, when = fit(frame, y), frame["年龄"]
    for column, same in [
        ("town", pd.Categorical(frame["town"], list("zedcba"))),
        ("年龄", when.astype("datetime64[ms]")),
        ("年龄", when.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")),
        ("年龄", when.dt.strftime("%Y-%m-%dT%H:%M:%S")),
    ]:
        other = frame.assign(**{column: same})
        assert_array_equal(model.predict(other), model.predict(frame))
    one_by_one = [model.predict(frame[i : i + 1])[0] for i in range(30)]
    assert_array_equal(one_by_one, model.predict(frame)[:30])


# Labels


@pytest.mark.parametrize(
    "labels",
    [
        (-1, 1),
        ("no", "yes"),
        (False, True),
        (2.0, 7.0),
        ("a", "b", "c"),
        (-5, 0, 10**12),
    ],
)
def test_the_names_of_the_classes_change_nothing(labels):
    X, y, _ = base()
    codes = np.digitize(y, [0, 3][: len(labels) - 1])
    named = np.array(labels)[codes]
    a, b = (
        XGBClassifier(n_estimators=20).fit(X, c, eval_set=[(X[:9], c[:9])])
        for c in (codes, named)
    )
    assert_array_equal(a.predict_proba(X), b.predict_proba(X))
    assert_array_equal(b.predict(X), np.array(labels)[a.predict(X)])
    assert b.predict(X).dtype == named.dtype and b.score(X, named) > 0.99
    assert a.evals_result() == b.evals_result()


def test_scale_pos_weight_weighs_the_second_class_and_names_a_majority():
    X, y, _ = base()
    X, labels = X.round(1), np.where(y > 4, "fraud", "ok")
    model = XGBClassifier(n_estimators=5, scale_pos_weight=4, base_score=0.5)
    with pytest.warns(UserWarning, match="'ok'.*majority") as caught:
        scaled = model.fit(X, labels).predict_proba(X)
    assert caught[0].filename == __file__
    model.set_params(scale_pos_weight=1).fit(
        X, labels, 1 + 3 * (labels == "ok")
    )
    assert_array_equal(scaled, model.predict_proba(X))


# Gaps, and what training did not see


@each_method
def test_a_first_gap_follows_the_heavier_child(method):
    X, y, _ = base()
    model = XGBRegressor(tree_method=method).fit(X + 100, y)
    assert abs(model.predict([[100, 100, np.nan]])[0]) < 1


@each_method
def test_a_gap_can_carry_information(method):
    X, y, rng = base()
    gap = rng.random(len(y)) < 0.2
    X[gap, 0], y[gap] = np.nan, 50
    assert_allclose(fitted_values(X, y, tree_method=method)[gap], 50, atol=1)


@pytest.mark.parametrize("marker", [-999.9, 0, np.inf])
@pytest.mark.parametrize("name", ["lists", "float32", "csr"])
def test_missing_names_another_kind_of_gap(marker, name):
    X, y, rng = base()
    X, gap = X.astype(np.float32).astype(float), rng.random(X.shape) < 0.2
    marked = CONTAINERS[name](np.where(gap, marker, X))
    assert_array_equal(
        fitted_values(marked, y, missing=np.float64(marker)),
        fitted_values(np.where(gap, np.nan, X), y),
    )


def test_missing_spares_category_codes_and_holds_until_the_next_fit():
    frame, y = table()
    frame = frame.drop(columns="new")
    model = fit(frame, y, missing=0)
    assert_array_equal(model.predict(frame), fitted_values(frame, y))
    zero, gap = (frame.assign(**{"m[kg]": x}) for x in (0.0, np.nan))
    model.set_params(missing=np.nan)
    assert_array_equal(model.predict(zero), model.predict(gap))


def test_a_new_category_is_a_gap_with_a_warning():
    frame, y = table()
    model = fit(frame, y)
    for method in (model.predict, model.apply, model.predict_contributions):
        with pytest.warns(UserWarning, match="(?s)(?=.*town).*Atlantis"):
            answer = method(frame.assign(town="Atlantis"))
        assert_array_equal(answer, method(frame.assign(town=None)))


@pytest.mark.filterwarnings("ignore:Column")
def test_cross_validation_survives_a_rare_category():
    frame, y = table()
    frame.loc[0, "town"] = "only here"
    assert cross_val_score(XGBRegressor(), frame, y, cv=3).min() > 0.8


# Edges of the possible


@each_method
def test_with_nothing_to_split_on_the_mean_is_predicted(method):
    _, y, _ = base()
    useless = np.tile([7.0, np.nan, 0.0], (len(y), 1))
    model = fit(useless, y, tree_method=method)
    assert_allclose(model.predict([[1, 2, 3]]), y.mean())
    assert not model.feature_importances_.any()
    assert_allclose(
        model.predict_contributions([[1, 2, 3]]), [[0, 0, 0, y.mean()]]
    )


@each_method
def test_useless_columns_change_nothing(method):
    X, y, _ = base()
    padded = np.column_stack([np.full(len(y), np.nan), X, np.ones(len(y))])
    assert_array_equal(
        fitted_values(padded, y, tree_method=method),
        fitted_values(X, y, tree_method=method),
    )


@each_method
def test_one_row_or_one_target_is_predicted_back(method):
    X, _, _ = base()
    assert (fit(X[:1], [4.5], tree_method=method).predict(X) == 4.5).all()
    assert_allclose(
        fitted_values(X, np.full(len(X), 0.1), tree_method=method), 0.1
    )


def test_no_rounds_predict_the_prior():
    X, y, _ = base()
    assert_allclose(fitted_values(X, y, n_estimators=0), y.mean())
    labels = np.digitize(y, [0, 3])
    model = XGBClassifier(n_estimators=0).fit(X, labels, eval_set=[(X, labels)])
    prior = np.bincount(labels) / len(y)
    assert_allclose(model.predict_proba(X[:1])[0], prior, atol=1e-5)
    assert model.apply(X).shape == (len(X), 0) and model.trees_ == []
    assert model.predict_contributions(X).shape == (len(X), 3, 4)
    assert not model.feature_importances_.any()


# Refusals


def spoil(values, where, value):
    values = np.array(values, float)
    values[where] = value
    return values


X0, y0, _ = base(100)
ONES, SIGN = np.ones(100), y0 > 0


@pytest.mark.parametrize(
    "arguments, message",
    [
        ({"y": spoil(y0, 17, np.nan)}, "NaN in row 17"),
        ({"y": spoil(y0, 17, np.inf)}, "infinity in row 17"),
        ({"y": y0[1:]}, "100 rows"),
        ({"y": X0}, "1d"),
        ({"X": X0[:0], "y": []}, "0 sample"),
        ({"sample_weight": spoil(ONES, 17, -1)}, "-1 in row 17"),
        ({"sample_weight": 0 * ONES}, "is zero"),
        ({"eval_set": (X0, y0)}, "list of pairs"),
        ({"eval_set": 3}, "list of pairs"),
        ({"eval_set": [(X0[:, :2], y0)]}, r"eval_set\[0\].*2 features"),
        ({"eval_set": [(X0, y0), (X0, y0 * np.nan)]}, r"eval_set\[1\].*NaN"),
        ({"eval_set": [(X0, y0)], "sample_weight_eval_set": ONES}, "one entry"),
        ({"eval_metric": "rsme"}, "'rsme'"),
        ({"verbose": "yes"}, "verbose"),
        ({"X": pd.DataFrame({"a": ["1,234", "5"] * 50})}, "'a'"),
    ],
)
def test_bad_data_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        XGBRegressor().fit(**{"X": X0, "y": y0} | arguments)


@pytest.mark.parametrize("name", ["lists", "csr"])
@pytest.mark.parametrize("value", [np.inf, -np.inf])
def test_infinity_is_refused_by_its_place_in_the_callers_table(name, value):
    X = CONTAINERS[name](spoil(X0, (57, 1), value))
    model = fit(X0, y0)
    for call in [
        lambda: fit(X, y0),
        lambda: fit(X, y0, tree_method="exact"),
        lambda: fit(X, y0, spoil(ONES, slice(9), 0)),
        lambda: fit(X, y0, early_stopping_rounds=2),
        lambda: model.predict(X),
        lambda: model.predict_contributions(X),
    ]:
        with pytest.raises(ValueError, match="infinity.*'x1', row 57"):
            call()


@pytest.mark.parametrize(
    "params, arguments, message",
    [
        ({}, {"y": ONES}, "one class"),
        ({}, {"y": y0}, "continuous"),
        ({}, {"sample_weight": SIGN}, "one class"),
        ({}, {"eval_set": [(X0, 7 * ONES)]}, r"eval_set\[0\].*7"),
        ({"num_class": 3}, {}, "num_class is 3.*2 classes"),
        ({"base_score": 2}, {}, "base_score"),
        ({"objective": "reg:squarederror"}, {}, "objective"),
        ({"scale_pos_weight": 2}, {"y": np.arange(100) % 3}, "two classes"),
    ],
)
def test_bad_classes_are_refused(params, arguments, message):
    with pytest.raises(ValueError, match=message):
        XGBClassifier(**params).fit(**{"X": X0, "y": 1 * SIGN} | arguments)


@pytest.mark.parametrize("objective", ["count:poisson", "binary:logistic"])
def test_a_target_outside_the_objectives_range_is_refused(objective):
    with pytest.raises(ValueError, match=f"{objective}.*-1 in row 17"):
        fit(X0, spoil(ONES, 17, -1), objective=objective)


@pytest.mark.parametrize(
    "name, values",
    {
        "n_estimators": [-1, 2.5, "9"],
        "learning_rate": [-0.1, np.nan, np.inf],
        "max_depth": [-1, 10**6],
        "max_bin": [1, 65_536],
        "subsample": [0, 1.01],
        "colsample_bynode": [0, [0.5]],
        "reg_lambda": [-1],
        "validation_fraction": [0, 1],
        "tree_method": ["gpu_hist", np.ones(2)],
        "booster": ["dart"],
        "importance_type": ["shap"],
        "objective": ["rank:pairwise", 3, int],
        "base_score": [np.nan, "high", [1, 2]],
        "missing": ["?"],
        "n_jobs": [1.5],
        "random_state": ["7", 0.5],
        "monotone_constraints": [(1, 0), (2, 0, 0), {"age": 1}, {3: 1}, "up"],
    }.items(),
)
def test_a_parameter_out_of_range_is_refused_by_name(name, values):
    for value in values:
        with pytest.raises(ValueError, match=name):
            fit(X0, y0, **{name: value})


def test_a_diverging_fit_names_the_learning_rate():
    with pytest.raises(ValueError, match="learning_rate"):
        fit(X0, y0, learning_rate=1e6, n_estimators=100)


def test_other_columns_are_refused_at_predict():
    frame, y = table()
    model = fit(frame, y)
    for other, message in [
        (frame.iloc[:, ::-1], "same order"),
        (frame.rename(columns={"town": "city"}), "city"),
        (frame.drop(columns="town"), "town"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.predict(other)


@each_method
@pytest.mark.parametrize("container", [pd.DataFrame, pl.from_pandas])
@pytest.mark.parametrize(
    "params", [{}, {"missing": 0}, {"early_stopping_rounds": 2}]
)
def test_a_long_frame_read_in_pieces_fits_as_an_array_does(
    method, container, params
):
    X, y, _ = base(20_000)
    X = X.round(1)
    frame = container(pd.DataFrame(X).add_prefix("x"))
    params = params | {"tree_method": method, "n_estimators": 3}
    expected = fitted_values(X, y, **params)
    assert_array_equal(fit(frame, y, **params).predict(X), expected)


def test_infinity_in_a_long_frame_is_refused_with_its_place():
    frame, y = table(20_000)
    frame.loc[19_000, "m[kg]"] = np.inf
    with pytest.raises(ValueError, match=r"'m\[kg\]', row 19000"):
        fit(frame, y)


@each_method
@pytest.mark.parametrize("offset", [0, -20, 1000])
def test_a_value_far_outside_training_is_not_taken_for_a_gap(
    method, offset, tmp_path
):
    x = np.random.default_rng(0).uniform(0, 10, 500)
    y = x.copy()
    x[:100], y[:100] = np.nan, -50
    model = fit(x[:, None] + offset, y, tree_method=method, n_estimators=60)
    new = np.c_[[-1e300, -1e6, -30, 25, 1e6, 1e300, np.nan]] + offset
    assert_allclose(model.predict(new), [0, 0, 0, 10, 10, 10, -50], atol=0.2)
    assert_allclose(model.predict_contributions(new).sum(1), model.predict(new))

    model.save_model(tmp_path / "model.json")
    loaded = XGBRegressor().load_model(tmp_path / "model.json")
    assert_array_equal(loaded.predict(new), model.predict(new))


@pytest.mark.parametrize("width", [3, 70])
@pytest.mark.parametrize(
    "stored",
    [np.array, np.asfortranarray, np.float32, sparse.csr_array, pd.DataFrame],
)
def test_prediction_refuses_infinity_even_in_an_unused_column(stored, width):
    X = np.zeros((3000, width))
    X[:, 0] = np.arange(3000)
    model = fit(X, X[:, 0], n_estimators=50)
    for row in (0, 545, 2999):
        spoilt = X.copy()
        spoilt[row, -1] = -np.inf
        for rounds in (None, (1, 1)):
            with pytest.raises(ValueError, match=f"infinity.*, row {row}"):
                model.predict(stored(spoilt), iteration_range=rounds)
