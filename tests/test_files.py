"""Model files: our round trip, xgboost in both directions, and damage."""

import copy
import json
import os
import pickle
import random
import subprocess
import sys
import warnings
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError

from mlnotes import XGBClassifier, XGBRegressor
from mlnotes.boosting.losses import Loss
from mlnotes.practice import limits
from mlnotes.practice.limits import MAX_DEPTH, MAX_MODEL_BYTES

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

rng = np.random.default_rng(0)
N = 400
NUMBERS = rng.normal(size=(N, 4)).round(1)
SIGNAL = NUMBERS[:, 0] * NUMBERS[:, 1] + NUMBERS[:, 2] + rng.normal(size=N) / 3
NUMBERS[rng.random(NUMBERS.shape) < 0.1] = np.nan
FRAME = pd.DataFrame(NUMBERS, columns=list("abcd")).assign(
    town=pd.Categorical.from_codes(
        rng.integers(-1, 11, N), [f"town {k}" for k in range(11, 0, -1)]
    ),
    size=pd.Categorical(rng.choice([300, -5, 7], N)),
)
SIGNAL += FRAME["town"].cat.codes.to_numpy() % 3 + (FRAME["size"] == 7).values
THREE = np.digitize(SIGNAL, [0.5, 2])

CASES = {
    "squared": ("XGBRegressor", {}, SIGNAL),
    "poisson": ("XGBRegressor", {"objective": "count:poisson"}, THREE),
    "absolute": ("XGBRegressor", {"objective": "reg:absoluteerror"}, SIGNAL),
    "huber": (
        "XGBRegressor",
        {"objective": "reg:pseudohubererror", "huber_slope": 2.5},
        SIGNAL,
    ),
    "quantile": (
        "XGBRegressor",
        {"objective": "reg:quantileerror", "quantile_alpha": 0.25},
        SIGNAL,
    ),
    "shares": ("XGBRegressor", {"objective": "binary:logistic"}, THREE / 2),
    "two": ("XGBClassifier", {}, THREE // 2),
    "three": ("XGBClassifier", {}, THREE),
    "two as softmax": (
        "XGBClassifier",
        {"objective": "multi:softmax", "num_class": 2},
        THREE // 2,
    ),
    "lossguide": (
        "XGBRegressor",
        {"grow_policy": "lossguide", "max_leaves": 20, "max_depth": 0},
        SIGNAL,
    ),
    "no trees": ("XGBRegressor", {"n_estimators": 0}, SIGNAL),
}
OURS = {"XGBRegressor": XGBRegressor, "XGBClassifier": XGBClassifier}
each_case = pytest.mark.parametrize("case", CASES)
each_table = pytest.mark.parametrize("X", [NUMBERS, FRAME], ids=["array", "df"])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


def fit_ours(case, X=FRAME):
    kind, parameters, y = CASES[case]
    return OURS[kind](**{"n_estimators": 6} | parameters).fit(X, y)


def fit_theirs(case, X=FRAME, **more):
    kind, parameters, y = CASES[case]
    usual = {"n_estimators": 6, "enable_categorical": True, "n_jobs": 1}
    return getattr(xgboost, kind)(**usual | parameters | more).fit(X, y)


def load_ours(like, path):
    model = OURS[type(like).__name__]()
    model.load_model(path)
    return model


def load_theirs(like, path):
    model = getattr(xgboost, type(like).__name__)(n_jobs=1)
    model.load_model(path)
    return model


def round_trip(model, path):
    model.save_model(path)
    return load_ours(model, path)


def margin(model, X):
    return model.predict(X, output_margin=True)


def assert_identical(loaded, model, X):
    assert np.array_equal(margin(loaded, X), margin(model, X))
    assert np.array_equal(loaded.predict(X), model.predict(X))
    assert loaded.predict(X).dtype == model.predict(X).dtype
    assert loaded.schema_ == model.schema_
    for ours, read in zip(model.trees_, loaded.trees_, strict=True):
        for name in set(ours.nodes.dtype.names) - {"category_set"}:
            np.testing.assert_array_equal(ours.nodes[name], read.nodes[name])


def assert_agree(ours, theirs, X):
    for rows in X, X[:1], X[7:8], X[-1:]:
        np.testing.assert_allclose(
            margin(ours, rows), margin(theirs, rows), atol=1e-5
        )
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-5)


def rewrite(path, change):
    document = json.loads(path.read_text())
    change(document["learner"])
    path.write_text(json.dumps(document))


def trees_of(learner):
    return learner["gradient_booster"]["model"]["trees"]


# Our own files


@each_case
@each_table
def test_our_file_is_exact_and_xgboost_agrees(case, X, path):
    model = fit_ours(case, X)
    loaded = round_trip(model, path)
    assert_identical(loaded, model, X)
    assert repr(loaded) == repr(model)
    assert_agree(model, load_theirs(model, path), X)
    first = path.read_bytes()
    loaded.save_model(path)
    assert path.read_bytes() == first


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["no", "sí"]),
        np.array(["a", "<b>", "年龄"], object),
        np.array([-1, 1], np.int8),
        np.array([False, True]),
        np.array([2.0, 5.0, 2.0**60]),
        np.array(["2024-01-01", "2025-01-01"], "datetime64[D]"),
    ],
    ids=lambda labels: labels.dtype.name,
)
def test_labels_come_back(labels, path):
    y = labels[THREE % len(labels)]
    model = XGBClassifier(n_estimators=3).fit(NUMBERS, y)
    assert_identical(round_trip(model, path), model, NUMBERS)


def awkward_frame():
    codes = np.arange(N) % 5
    return pd.DataFrame(
        {
            "m[kg]": np.arange(N) % 7 / 10,
            "年龄": np.array(["é", "年龄", "x", '"\\', "zz"])[codes],
            "<b>": pd.Categorical(np.arange(N) % 3 == 0),
            "$x$": pd.Categorical(np.arange(N) % 4 / 2),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(THREE, "D"),
            "blank": np.nan,
        }
    ), SIGNAL + np.arange(N) % 3 + np.arange(N) % 4 + codes % 2


def test_awkward_columns_come_back(path):
    X, y = awkward_frame()
    model = XGBRegressor(n_estimators=8).fit(X, y)
    loaded = round_trip(model, path)
    assert_identical(loaded, model, X)
    assert list(loaded.feature_names_in_) == list(X)


def test_xgboost_agrees_given_text_categories_and_seconds(path):
    X, y = awkward_frame()
    X = X[["<b>", "$x$", "day"]].set_axis(["flag", "half", "day"], axis=1)
    model = XGBRegressor(n_estimators=8).fit(X, y)
    model.save_model(path)
    converted = X.assign(
        flag=X["flag"].astype(str).astype("category"),
        half=X["half"].map("{:g}".format),
        day=(X["day"] - pd.Timestamp(0)).dt.total_seconds(),
    )
    theirs = load_theirs(model, path).predict(converted)
    np.testing.assert_allclose(theirs, model.predict(X), atol=1e-5)


def test_xgboost_matches_our_names_that_are_not_ascii(path):
    X, y = awkward_frame()
    X = pl.DataFrame({"name": X["年龄"].tolist()}).cast(
        pl.Enum(X["年龄"].unique().tolist())
    )
    model = XGBRegressor(n_estimators=4).fit(X, y)
    model.save_model(path)
    assert_agree(model, load_theirs(model, path), X)


def test_history_and_best_round_come_back(path):
    model = XGBRegressor(early_stopping_rounds=3, eval_metric=["rmse"])
    held = [(FRAME[300:], SIGNAL[300:])]
    model.fit(FRAME[:300], SIGNAL[:300], eval_set=held)
    loaded = round_trip(model, path)
    assert loaded.best_iteration == model.best_iteration < len(model.trees_) - 1
    assert loaded.best_score == model.best_score
    assert loaded.evals_result() == model.evals_result()
    assert_identical(loaded, model, FRAME)
    assert_agree(model, load_theirs(model, path), FRAME)


def test_parameters_come_back_but_not_the_thread_count(path):
    model = XGBRegressor(
        n_estimators=np.int64(4),
        subsample=np.float32(0.7),
        random_state=5,
        monotone_constraints={"c": 1},
        n_jobs=2,
    ).fit(FRAME, SIGNAL)
    loaded = round_trip(model, path)
    assert loaded.n_jobs is None
    assert_identical(clone(loaded).fit(FRAME, SIGNAL), model, FRAME)


def test_wide_sparse_model_makes_a_small_file(path):
    X = sparse.random_array((50, 5000), density=0.01, rng=0, format="csr")
    model = XGBRegressor(n_estimators=2).fit(X, SIGNAL[:50])
    assert_identical(round_trip(model, path), model, X)
    assert path.stat().st_size < 10_000


def squared(y, F):
    return F - y, np.ones_like(F)


def logistic(y, F):
    p = 1 / (1 + np.exp(-F))
    return p - y, p * (1 - p)


class Gamma(Loss):
    def derivatives(self, y, F):
        return 1 - y / np.exp(F), y / np.exp(F)

    def predict(self, F):
        return np.exp(F)

    def margin(self, prediction):
        return np.log(prediction)


@pytest.mark.parametrize(
    "kind, objective, y",
    [
        (XGBRegressor, squared, SIGNAL),
        (XGBClassifier, logistic, THREE // 2),
        (XGBRegressor, Gamma(), THREE + 1),
    ],
)
def test_custom_objective_predicts_the_same(kind, objective, y, path):
    model = kind(n_estimators=4, objective=objective).fit(NUMBERS, y)
    loaded = round_trip(model, path)
    assert_identical(loaded, model, NUMBERS)
    assert_agree(model, load_theirs(model, path), NUMBERS)
    with pytest.raises(ValueError, match="not saved in the model file"):
        loaded.fit(NUMBERS, y)
    given = kind(objective=objective)
    given.load_model(path)
    assert_identical(given.fit(NUMBERS, y), model, NUMBERS)


def test_a_prediction_that_is_code_is_refused(path):
    class Capped(Gamma):
        def predict(self, F):
            return np.minimum(np.exp(F), 1e6)

    model = XGBRegressor(n_estimators=1, objective=Capped())
    with pytest.raises(ValueError, match="cannot hold code"):
        model.fit(NUMBERS, THREE + 1).save_model(path)
    assert not path.exists()


SECONDS = 1_700_000_000.0 + np.arange(N)[:, None] % 60


@pytest.mark.parametrize(
    "X, y, parameters, reason",
    [
        (SECONDS, np.sin(SECONDS[:, 0] / 10), {}, "thresholds on 'x0'"),
        (NUMBERS * 1e60, SIGNAL, {}, "thresholds on 'x0'"),
        (NUMBERS * 1e-60, SIGNAL, {}, "thresholds on 'x0'"),
        (NUMBERS, SIGNAL + 1e9, {}, "digits of the predictions"),
        (NUMBERS, SIGNAL * 1e60, {}, "digits of the predictions"),
        (NUMBERS, SIGNAL * 1e-60, {}, "digits of the predictions"),
        (
            NUMBERS + np.random.default_rng(1).random(NUMBERS.shape) + 1000,
            SIGNAL,
            {},
            "thresholds on 'x0'",
        ),
        (sparse.csr_array(NUMBERS), SIGNAL, {}, "cannot tell 0 from NaN"),
        (FRAME, SIGNAL, {"missing": 0}, "missing=0 to category codes"),
    ],
)
def test_saving_says_when_xgboost_will_differ(X, y, parameters, reason, path):
    model = XGBRegressor(n_estimators=5, **parameters).fit(X, y)
    with pytest.warns(
        UserWarning, match=f"xgboost will read.*{reason}"
    ) as caught:
        model.save_model(path)
    assert caught[0].filename == __file__
    assert_identical(load_ours(model, path), model, X)
    json.loads(path.read_text(), parse_constant=pytest.fail)
    assert load_theirs(model, path).n_features_in_ == X.shape[1]


@pytest.mark.parametrize("method", ["hist", "exact"])
def test_xgboost_takes_our_side_of_every_threshold(method, path):
    X = rng.normal(size=(2000, 5)) * [1e-20, 1e-3, 1, 1e9, 1e25]
    y = np.sin(X / X.std(axis=0)).sum(axis=1)
    model = XGBRegressor(n_estimators=10, tree_method=method).fit(X, y)
    model.save_model(path)
    edges = hard_rows(model)
    assert np.array_equal(
        model.apply(edges), load_theirs(model, path).apply(edges)
    )


def hard_rows(model):
    """Rows whose values lie on the model's thresholds, or just under."""
    nodes = np.concatenate([tree.nodes for tree in model.trees_])
    columns = [
        rng.choice(nodes["threshold"][nodes["feature"] == j], 2000)
        for j in range(model.n_features_in_)
    ]
    on = np.transpose(columns)
    return np.where(rng.random(on.shape) < 0.5, on, np.nextafter(on, -np.inf))


def test_format_1_still_opens():
    model = XGBClassifier()
    model.load_model(Path(__file__).with_name("model_format_1.json"))
    X = pd.DataFrame(
        {
            "âge": [20.0, 70.0, np.nan],
            "town": ["Zürich", "Bern", None],
            "joined": ["2024-01-05", "2024-09-01", "2024-03-01"],
        }
    )
    assert model.predict(X).tolist() == ["leaves", "stays", "leaves"]
    assert margin(model, X).tolist() == [
        -1.4326303294468863,
        1.529974908807138,
        -1.01392956603419,
    ]
    assert (model.max_depth, model.best_iteration) == (2, 2)
    assert len(model.evals_result()["validation_0"]["logloss"]) == 3


# The disk


def test_a_failed_save_leaves_the_old_file(path, monkeypatch):
    path.write_text("last month")

    def full(descriptor):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        fit_ours("squared").save_model(path)
    with pytest.raises(NotFittedError):
        XGBRegressor().save_model(path)
    assert path.read_text() == "last month"
    assert list(path.parent.iterdir()) == [path]


def test_saving_keeps_links_and_permissions(path):
    path.touch(0o600)
    link = path.with_name("latest.json")
    link.symlink_to(path)
    model = fit_ours("squared")
    model.save_model(str(link))
    assert link.is_symlink() and path.stat().st_mode & 0o777 == 0o600
    assert_identical(load_ours(model, path), model, FRAME)


def test_bad_places_to_save(tmp_path):
    model = fit_ours("squared")
    with pytest.raises(FileNotFoundError, match="no folder"):
        model.save_model(tmp_path / "absent" / "model.json")
    with pytest.raises(ValueError, match="not a file"):
        model.save_model(tmp_path)
    with pytest.raises(ValueError, match=r"\.json"):
        model.save_model(tmp_path / "model.ubj")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_from_an_editor_loads(encoding, path):
    X, y = awkward_frame()
    model = XGBRegressor(n_estimators=3).fit(X, y)
    model.save_model(path)
    # JavaScript's tools write 2.0 as 2.
    document = json.loads(
        path.read_text(),
        parse_float=lambda s: int(float(s)) if s.endswith(".0") else float(s),
    )
    text = json.dumps(document, indent="\t", sort_keys=True, ensure_ascii=False)
    path.write_text(f"\n{text}\n\n", encoding, newline="\r\n")
    assert_identical(load_ours(model, path), model, X)


# xgboost's files


@pytest.mark.parametrize("case", sorted(CASES.keys() - {"no trees"}))
@each_table
def test_we_predict_as_xgboost_from_its_file(case, X, path):
    theirs = fit_theirs(case, X)
    theirs.save_model(path)
    ours = load_ours(theirs, path)
    assert_agree(ours, theirs, X)
    assert_identical(round_trip(ours, path), ours, X)
    assert_agree(ours, load_theirs(ours, path), X)
    assert np.array_equal(ours.apply(X), theirs.apply(X))


def test_we_take_xgboosts_side_of_every_threshold(path):
    theirs = fit_theirs("squared", NUMBERS)
    theirs.save_model(path)
    ours = load_ours(theirs, path)
    edges = hard_rows(ours)
    assert np.array_equal(ours.apply(edges), theirs.apply(edges))


def test_xgboosts_best_iteration_is_used(path):
    theirs = xgboost.XGBClassifier(early_stopping_rounds=3, n_jobs=1)
    held = [(NUMBERS[300:], THREE[300:])]
    theirs.fit(NUMBERS[:300], THREE[:300], eval_set=held, verbose=False)
    theirs.save_model(path)
    ours = load_ours(theirs, path)
    assert ours.best_iteration == theirs.best_iteration
    assert ours.best_score == theirs.best_score
    assert_agree(ours, theirs, NUMBERS)


def test_missing_comes_from_the_estimator_for_xgboosts_file(path):
    theirs = fit_theirs("squared", NUMBERS, missing=0.0)
    theirs.save_model(path)
    ours = XGBRegressor(missing=0)
    ours.load_model(path)
    assert_agree(ours, theirs, NUMBERS)
    refitted = fit_ours("squared").load_model(path).set_params(missing=0)
    assert_agree(refitted, theirs, NUMBERS)


def test_pruned_nodes_are_skipped(path):
    theirs = fit_theirs(
        "squared",
        NUMBERS,
        tree_method="exact",
        gamma=8,
        enable_categorical=False,
    )
    theirs.save_model(path)
    trees = trees_of(json.loads(path.read_text())["learner"])
    assert any(tree["tree_param"]["num_deleted"] != "0" for tree in trees)
    ours = load_ours(theirs, path)
    assert_agree(ours, theirs, NUMBERS)
    assert_identical(round_trip(ours, path), ours, NUMBERS)


def number_depth_first(tree):
    left, right = tree["left_children"], tree["right_children"]

    def below(node):
        children = [] if left[node] < 0 else [left[node], right[node]]
        return [node] + [k for child in children for k in below(child)]

    order = below(0)
    new = {-1: -1} | {old: k for k, old in enumerate(order)}
    for key, values in tree.items():
        if isinstance(values, list) and values:
            tree[key] = [values[old] for old in order]
    for key in "left_children", "right_children":
        tree[key] = [new[old] for old in tree[key]]


def test_depth_first_numbering(path):
    theirs = fit_theirs("squared", NUMBERS)
    theirs.save_model(path)
    rewrite(path, lambda file: [*map(number_depth_first, trees_of(file))])
    assert_agree(load_ours(theirs, path), theirs, NUMBERS)


@pytest.mark.parametrize("case", ["squared", "two", "three", "poisson"])
def test_the_layout_of_older_releases(case, path):
    def make_old(learner):
        learner["learner_model_param"]["base_score"] = "3E-1"
        learner["attributes"] = {}
        del learner["learner_model_param"]["num_target"]
        del learner["feature_names"], learner["feature_types"]
        forest = learner["gradient_booster"]["model"]
        del forest["cats"], forest["iteration_indptr"]
        for tree in forest["trees"]:
            tree["tree_param"]["size_leaf_vector"] = "0"
            tree["default_left"] = list(map(bool, tree["default_left"]))
            for key in [k for k in tree if k.startswith("categories")]:
                del tree[key]
            del tree["split_type"]

    theirs = fit_theirs(case, NUMBERS, base_score=0.3)
    theirs.save_model(path)
    rewrite(path, make_old)
    assert_agree(load_ours(theirs, path), theirs, NUMBERS)


def test_category_codes_without_names(path):
    X = np.c_[NUMBERS[:, 0], FRAME["town"].cat.codes.replace(-1, np.nan)]
    theirs = fit_theirs("squared", X, feature_types=["q", "c"])
    theirs.save_model(path)
    with pytest.warns(UserWarning, match="no usable names.*'x1'") as caught:
        ours = load_ours(theirs, path)
    assert caught[0].filename == __file__
    X[:6, 1] = [11, 15, 16, 1e6, -1, 2.5]
    assert_agree(ours, theirs, X)
    ours.save_model(path)
    assert_agree(ours, load_theirs(ours, path), X)


@pytest.mark.parametrize(
    "names", [["é", "年龄", "x"], ["Bern", "Genève", "Zürich"]]
)
def test_names_that_xgboost_scrambled_fall_back_to_codes(names, path):
    X = pd.DataFrame({"name": pd.Categorical.from_codes(THREE, names)})
    theirs = fit_theirs("squared", X)
    theirs.save_model(path)
    with pytest.warns(UserWarning, match="no usable names"):
        ours = load_ours(theirs, path)
    assert_agree(ours, theirs, X)
    with pytest.raises(ValueError, match="Expected numbers"):
        ours.predict(X.astype(str))
    reordered = X["name"].cat.reorder_categories(names[::-1]).to_frame()
    with pytest.raises(ValueError, match="same categories as in training"):
        ours.predict(reordered)
    ours.save_model(path)
    with pytest.warns(UserWarning, match="no usable names"):
        assert_identical(load_ours(ours, path), ours, X)
    assert_agree(ours, load_theirs(ours, path), X)
    codes = pd.DataFrame({"name": THREE})
    assert np.allclose(ours.predict(codes), theirs.predict(X), atol=1e-5)


def test_our_file_after_xgboost_saved_it_again(path):
    y = np.array(["high", "low", "mid"])[THREE]
    model = XGBClassifier(n_estimators=3).fit(FRAME, y, eval_set=[(FRAME, y)])
    model.save_model(path)
    load_theirs(model, path).save_model(path)
    assert_identical(load_ours(model, path), model, FRAME)

    more = xgboost.XGBClassifier(n_estimators=2, enable_categorical=True)
    more.fit(
        FRAME, THREE, xgb_model=load_theirs(model, path).get_booster()
    ).save_model(path)
    with pytest.warns(UserWarning, match="changed since mlnotes saved it"):
        loaded = load_ours(model, path)
    assert len(loaded.trees_) == 15 and loaded.evals_result() == {}
    assert np.allclose(margin(loaded, FRAME), margin(more, FRAME), atol=1e-5)
    assert (loaded.predict(FRAME) == model.classes_[more.predict(FRAME)]).all()


def test_columns_renamed_in_xgboost_keep_their_kinds(path):
    X, y = awkward_frame()
    model = XGBRegressor(n_estimators=3).fit(X, y)
    model.save_model(path)
    booster = xgboost.Booster(model_file=path)
    booster.feature_names = list("uvwxyz")
    booster.save_model(path)
    renamed = X.set_axis(list("uvwxyz"), axis=1)
    loaded = load_ours(model, path)
    assert np.array_equal(loaded.predict(renamed), model.predict(X))


def test_an_edited_leaf_wins_over_our_copy(path):
    def edit(learner):
        trees_of(learner)[0]["split_conditions"][-1] = 50.0

    model = fit_ours("squared")
    model.save_model(path)
    rewrite(path, edit)
    with pytest.warns(UserWarning, match="changed since"):
        loaded = load_ours(model, path)
    assert_agree(loaded, load_theirs(model, path), FRAME)


# Refusals


@pytest.mark.parametrize("fit", [fit_ours, fit_theirs])
@pytest.mark.parametrize("case", ["squared", "shares", "two", "three"])
def test_the_wrong_kind_is_refused_and_changes_nothing(fit, case, path):
    saved = fit(case)
    saved.save_model(path)
    other = fit_ours("squared" if is_classifier(saved) else "two")
    before = pickle.dumps(other)
    with pytest.raises(ValueError, match="cannot be loaded into"):
        other.load_model(path)
    assert pickle.dumps(other) == before


@pytest.mark.parametrize(
    "parameters, named",
    [
        ({"booster": "dart"}, "dart"),
        ({"booster": "gblinear"}, "gblinear"),
        ({"objective": "rank:pairwise"}, "rank:pairwise"),
        ({"objective": "reg:tweedie"}, "reg:tweedie"),
        ({"objective": "binary:logitraw"}, "binary:logitraw"),
        ({"num_parallel_tree": 2}, "num_parallel_tree"),
        (
            {"objective": "reg:quantileerror", "quantile_alpha": [0.1, 0.9]},
            "several targets or quantiles",
        ),
    ],
)
def test_what_we_lack_is_named(parameters, named, path):
    rows = xgboost.DMatrix(NUMBERS, THREE // 2)
    xgboost.train(parameters, rows, 2).save_model(path)
    with pytest.raises(ValueError, match=f"{named}.*mlnotes does not have"):
        XGBRegressor().load_model(path)


def dump_model(booster, path, dump_format):
    booster.dump_model(path, dump_format=dump_format)
    return path.read_bytes()


def test_files_that_are_not_json_models(path):
    booster = fit_theirs("squared").get_booster()
    whole = bytes(booster.save_raw("json"))
    for content, message in [
        (booster.save_raw("ubj"), r"UBJSON.*ends in \.json"),
        (whole[: len(whole) // 2], "cut short"),
        (b"", "cut short"),
        (pickle.dumps(fit_ours("squared")), "is a pickle"),
        (zlib.compress(pickle.dumps(booster)), "is compressed"),
        (dump_model(booster, path, "text"), "output of dump_model"),
        (dump_model(booster, path, "json"), "output of dump_model"),
        (whole.replace(b'"tree_info"', b'"future":1,"tree_info"'), "'future'"),
        (b'{"a": 1}', "not a model"),
        (booster.save_config().encode(), "output of save_config"),
        (b"[1, 2]", "not a JSON object"),
        (b"[" * 10**6, "as JSON"),
        (b'{"learner":' * 10**5, "as JSON"),
        (b'{"learner":' + b"9" * 10**6 + b"}", "as JSON"),
    ]:
        path.write_bytes(content)
        with pytest.raises(ValueError, match=message):
            XGBRegressor().load_model(path)


def test_a_file_past_the_limit_is_not_read(path):
    with path.open("wb") as file:
        file.truncate(MAX_MODEL_BYTES + 1)
    with pytest.raises(ValueError, match="the limit is"):
        XGBRegressor().load_model(path)


def test_a_later_format_is_refused(path):
    fit_ours("squared").save_model(path)
    path.write_text(path.read_text().replace(r"format\": 1", r"format\": 2"))
    with pytest.raises(ValueError, match="format 2.*Upgrade"):
        XGBRegressor().load_model(path)


@pytest.mark.parametrize(
    "key, node, value, message",
    [
        ("left_children", 1, 0, "cycle"),
        ("right_children", 0, 1, "twice"),
        ("left_children", 0, 900, "node 900"),
        ("right_children", 0, -1, "node -1"),
        ("left_children", 0, -1, "nothing links to"),
        ("split_indices", 0, 6, "column outside"),
        ("split_indices", 0, 2**32, "column outside"),
        ("split_conditions", -1, float("nan"), "not finite"),
        ("categories", 0, 2**31, "out of range"),
        ("categories_sizes", 0, 10**6, "do not fit"),
    ],
)
def test_a_bad_tree_is_named(key, node, value, message, path):
    def damage(learner):
        trees_of(learner)[2][key][node] = value

    fit_theirs("squared").save_model(path)
    rewrite(path, damage)
    with pytest.raises(ValueError, match=f"tree 2 .*{message}"):
        XGBRegressor().load_model(path)


def chain(depth):
    """A tree in which every right child but the last splits again."""
    n = 2 * depth + 1
    left = [k + 1 if k % 2 == 0 and k < n - 1 else -1 for k in range(n)]
    return {
        "tree_param": {"num_nodes": str(n), "size_leaf_vector": "1"},
        "left_children": left,
        "right_children": [k + (k > 0) for k in left],
        "split_conditions": list(range(n)),
        "sum_hessian": [1 if k % 2 else (n + 1 - k) / 2 for k in range(n)],
    } | dict.fromkeys(
        ["split_indices", "default_left", "loss_changes"], [0] * n
    )


def test_depth_up_to_the_limit(path):
    theirs = fit_theirs("squared", NUMBERS, n_estimators=1, base_score=0)
    theirs.save_model(path)
    rewrite(path, lambda file: trees_of(file).__setitem__(0, chain(MAX_DEPTH)))
    far_right = np.full((1, 4), 1e9)
    assert load_ours(theirs, path).predict(far_right) == 2 * MAX_DEPTH
    rewrite(path, lambda file: trees_of(file)[0].update(chain(MAX_DEPTH + 1)))
    with pytest.raises(ValueError, match="depth of tree 0"):
        load_ours(theirs, path)


def test_a_small_file_that_needs_much_memory_is_refused(path, monkeypatch):
    splits = list(range(0, 10_000, 2))
    wide_sets = chain(len(splits)) | {
        "split_type": [1, 0] * len(splits) + [0],
        "categories_nodes": splits,
        "categories_segments": list(range(len(splits))),
        "categories_sizes": [1] * len(splits),
        "categories": [65_534] * len(splits),
    }
    fit_theirs("squared", NUMBERS, n_estimators=1).save_model(path)
    rewrite(path, lambda file: trees_of(file)[0].update(wide_sets))
    monkeypatch.setattr(limits, "available_memory", lambda: 10**8)
    with pytest.raises(MemoryError, match="sets of categories"):
        XGBRegressor().load_model(path)
    path.write_bytes(b"[" + b"[]," * 10**6)
    with pytest.raises(MemoryError, match="reading"):
        XGBRegressor().load_model(path)


# Random damage

JUNK = [
    *[None, True, -1, -2, 0, 1, 2, 3, 7, 64, 65534, 2**31, 2**63, 10**400],
    *[0.5, -1e300, float("nan"), float("inf"), [], {}, [[]], [-1], {"": 0}],
    *["", "0", "1", "2", "-1", "16777216", "9" * 30, "[]", "[nan]", "²"],
    *["\ud800", "__import__('os').abort()", "multi:softprob", "category"],
]


def mutate(data, chance):
    """Replace, drop or repeat one thing, anywhere inside `data`."""
    key = chance.choice(
        list(data) if isinstance(data, dict) else range(len(data))
    )
    inner = data[key]
    if key == "mlnotes" and str(inner).startswith('{"'):
        extras = json.loads(inner)
        mutate(extras, chance)
        data[key] = json.dumps(extras)
    elif inner and isinstance(inner, dict | list) and chance.random() < 0.95:
        mutate(inner, chance)
    elif chance.random() < 0.15:
        del data[key]
    elif isinstance(data, list) and chance.random() < 0.3:
        data[key] = copy.deepcopy(chance.choice(data))
    else:
        data[key] = copy.deepcopy(chance.choice(JUNK))


def damaged(content, chance):
    if chance.random() < 0.25:
        flipped = bytearray(content)
        flipped[chance.randrange(len(content))] = chance.choice(b'019-"e,\xff')
        return flipped
    document = json.loads(content)
    learner = document["learner"]
    tree = chance.choice(trees_of(learner))
    part = chance.choice([learner, learner, learner["attributes"], tree, tree])
    for _ in range(chance.choice([1, 1, 2])):
        if part:
            mutate(part, chance)
    return json.dumps(document).encode()


def assert_sound(model):
    """Check all that the compiled loops take on trust."""
    assert len(model.trees_) % len(model.ensemble_.start) == 0
    assert len({tree.category_sets.shape[1] for tree in model.trees_}) <= 1
    for tree in model.trees_:
        nodes = tree.nodes
        at = np.flatnonzero(nodes["left"] >= 0)
        left, feature = nodes["left"][at], nodes["feature"][at]
        assert sorted([0, *left, *left + 1]) == list(range(len(nodes)))
        assert (left > at).all()
        assert (
            nodes["depth"][[left, left + 1]] == nodes["depth"][at] + 1
        ).all()
        assert ((feature >= 0) & (feature < model.n_features_in_)).all()
        assert nodes["category_set"].max() < len(tree.category_sets)


def load_damaged_files(folder, seed, count):
    """Load and use damaged models; any error but a ValueError is a fault."""
    warnings.simplefilter("ignore")
    chance, path = random.Random(seed), Path(folder, "damaged.json")
    X, files = FRAME[:40], []
    ours = XGBClassifier(n_estimators=2, max_depth=3, early_stopping_rounds=2)
    for model in ours.fit(FRAME, THREE), fit_ours("poisson"):
        model.save_model(path)
        files.append((type(model), path.read_bytes()))
    fit_theirs("two", max_depth=3).save_model(path)
    files.append((XGBClassifier, path.read_bytes()))
    refused = 0
    for _ in range(count):
        kind, content = chance.choice(files)
        path.write_bytes(damaged(content, chance))
        model = kind()
        try:
            model.load_model(path)
        except ValueError:
            assert vars(model) == vars(kind())
            refused += 1
            continue
        assert_sound(model)
        try:
            assert len(model.predict(X)) == len(model.apply(X)) == len(X)
            assert len(model.predict_contributions(X)) == len(X)
        except ValueError as error:  # the damage was to a column's description
            assert "olumn" in str(error) or "eature" in str(error)
    return refused


def test_random_damage_never_crashes_or_hangs(tmp_path):
    """In a process of its own, so that a crash or a hang is a failure."""
    command = [sys.executable, "-X", "faulthandler", __file__, tmp_path]
    root = str(Path(__file__).parents[1])
    result = subprocess.run(
        command,
        capture_output=True,
        text=True,
        timeout=300,
        env=os.environ | {"PYTHONPATH": root},
    )
    assert result.returncode == 0, result.stderr
    assert 170 < int(result.stdout) < 460


if __name__ == "__main__":
    print(load_damaged_files(sys.argv[1], seed=0, count=500))
