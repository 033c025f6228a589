"""The boosters as scikit-learn estimators, and what each parameter does."""

import doctest
import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectFromModel
from sklearn.inspection import partial_dependence
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import GridSearchCV
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_html_repr
from sklearn.utils.estimator_checks import parametrize_with_checks

from mlnotes import XGBClassifier, XGBRegressor
from mlnotes.boosting import estimators

each_booster = pytest.mark.parametrize("kind", [XGBRegressor, XGBClassifier])
each_method = pytest.mark.parametrize("method", ["hist", "exact"])


def noisy(n=1000, p=4, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    return X, X[:, 0] + 2 * np.sin(2 * X[:, 1]) + rng.normal(size=n)


def features_of(tree, depth=None):
    nodes = tree.nodes[tree.nodes["left"] >= 0]
    at_depth = nodes if depth is None else nodes[nodes["depth"] == depth]
    return set(at_depth["feature"])


# scikit-learn


@parametrize_with_checks(
    [XGBRegressor(n_estimators=10), XGBClassifier(n_estimators=10)]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@each_booster
def test_clones_and_pickles_are_the_same_model(kind):
    X, y = noisy()
    X = pd.DataFrame(X).add_prefix("c").assign(group=list("abcde") * 200)
    model = kind(
        subsample=0.5,
        seed=3,
        early_stopping_rounds=3,
        eval_metric=lambda y, p: ((y - p) ** 2).mean(),
    )
    model.fit(X, y > 0).predict_contributions(X)
    refitted = clone(model).fit(X, y > 0)
    unpickled = pickle.loads(pickle.dumps(model.set_params(eval_metric=None)))
    for other in (refitted, unpickled):
        assert other.evals_result() == model.evals_result()
        assert_array_equal(
            other.predict_contributions(X), model.predict_contributions(X)
        )
    assert "subsample" in estimator_html_repr(model)


def test_early_stopping_works_in_a_searched_pipeline():
    X, y = noisy()
    steps = make_pipeline(
        StandardScaler(), XGBRegressor(early_stopping_rounds=5)
    )
    grid = {"xgbregressor__learning_rate": [1e-4, 0.3]}
    search = GridSearchCV(steps, grid, cv=3, error_score="raise").fit(X, y)
    best = search.best_estimator_[-1]
    assert best.learning_rate == 0.3 and len(best.trees_) < 50


def test_calibration_mends_an_overconfident_classifier():
    (X, y), (X_new, y_new) = noisy(), noisy(seed=1)
    labels, truth = (np.where(v > 0, "up", "down") for v in (y, y_new))
    raw = XGBClassifier(learning_rate=1)
    before, after = (
        log_loss(truth, model.fit(X, labels).predict_proba(X_new))
        for model in (raw, CalibratedClassifierCV(raw, cv=3))
    )
    assert after < 0.8 * before


def test_other_tools_of_scikit_learn_accept_a_booster():
    X, y = noisy()
    model = XGBRegressor(n_estimators=20, max_depth=2)
    chosen = SelectFromModel(model).fit(X, y).get_support()
    assert chosen.tolist() == [True, True, False, False]
    both = MultiOutputRegressor(model).fit(X, np.c_[y, -y]).predict(X)
    assert_allclose(both[:, 0], -both[:, 1])
    curve = partial_dependence(model.fit(X, y), X, [0], grid_resolution=5)
    assert (np.diff(curve["average"][0]) > 0).all()


# Names and documents


@each_booster
def test_an_unknown_name_is_refused_with_the_right_one(kind):
    for wrong, right in [
        ("eta", "learning_rate"),
        ("lambda", "reg_lambda"),
        ("alpha", "reg_alpha"),
        ("max_dept", "max_depth"),
    ]:
        with pytest.raises(TypeError, match=f"'{wrong}'.*'{right}'"):
            kind(**{wrong: 1})
        with pytest.raises(ValueError, match=f"'{wrong}'.*'{right}'"):
            kind().set_params(**{wrong: 1})


@each_booster
def test_the_manual_gives_the_true_defaults(kind):
    manual = inspect.getdoc(kind).splitlines()
    for name, default in kind().get_params().items():
        (entry,) = [line for line in manual if line.startswith(f"{name} : ")]
        if "default=" in entry:
            stated = eval(entry.split("default=")[1], {"nan": np.nan})
            np.testing.assert_equal(stated, default)
        else:
            assert default is None or f'"{default}"' in kind.__doc__


def test_the_examples_in_the_manual_run():
    failed, attempted = doctest.testmod(estimators)
    assert attempted and not failed


def test_two_spellings_of_a_parameter_must_agree():
    X, y = noisy()
    with pytest.raises(ValueError, match="seed and random_state"):
        XGBRegressor(seed=1, random_state=2).fit(X, y)


@each_booster
def test_an_unfitted_booster_says_so(kind, tmp_path):
    model = kind()
    for ask in [
        lambda: model.apply([[0]]),
        lambda: model.predict_contributions([[0]]),
        lambda: model.feature_importances_,
        lambda: model.best_score,
        lambda: model.save_model(tmp_path / "model.json"),
        model.evals_result,
    ]:
        with pytest.raises(NotFittedError):
            ask()


@each_booster
def test_a_saved_booster_loads_into_a_new_one(kind, tmp_path):
    X, y = noisy()
    model = kind(early_stopping_rounds=3).fit(X, np.digitize(y, [-1, 1]))
    model.save_model(tmp_path / "model.json")
    loaded = kind().load_model(tmp_path / "model.json")
    assert_array_equal(loaded.predict(X), model.predict(X))
    assert_array_equal(loaded.feature_importances_, model.feature_importances_)
    assert_array_equal(
        loaded.predict_contributions(X), model.predict_contributions(X)
    )


# Rounds and early stopping


def test_predictions_stop_at_the_best_round():
    (X, y), watched = noisy(), noisy(seed=1)
    model = XGBRegressor(early_stopping_rounds=4).fit(X, y, eval_set=[watched])
    best, scores = model.best_iteration, model.evals_result()["validation_0"]
    assert best == np.argmin(scores["rmse"]) == len(model.trees_) - 5
    error = root_mean_squared_error(watched[1], model.predict(watched[0]))
    assert_allclose(model.best_score, error)
    shorter = XGBRegressor(n_estimators=best + 1).fit(X, y)
    for method in ("predict", "apply", "predict_contributions"):
        assert_array_equal(
            getattr(model, method)(X), getattr(shorter, method)(X)
        )
    model.set_params(early_stopping_rounds=None).fit(X, y)
    assert not hasattr(model, "best_iteration") and model.evals_result() == {}


def test_ranges_of_rounds_add_up():
    X, y = noisy()
    model = XGBClassifier(n_estimators=9).fit(X, np.digitize(y, [-1, 1]))
    start, early, late, whole = (
        model.predict(X, output_margin=True, iteration_range=rounds)
        for rounds in [(4, 4), (0, 4), (4, 9), (0, 0)]
    )
    assert_allclose(early + late - start, whole)
    assert_allclose(model.predict_contributions(X, (4, 9)).sum(axis=2), late)
    for rounds in [(0, 10), (-1, 3), (5, 2), (0, 2.5), 3, (1, 2, 3)]:
        with pytest.raises(ValueError, match="iteration_range.*9 rounds"):
            model.predict(X, iteration_range=rounds)


@pytest.mark.parametrize("fraction", [0.1, 0.25, 0.9])
def test_validation_fraction_holds_out_each_class_and_trains_on_the_rest(
    fraction,
):
    X, _ = noisy()
    y, seen = np.repeat([0, 1], [980, 20]), {}

    def objective(y, F):
        seen["trained"] = np.bincount(y.astype(int))
        return F - y, np.ones(len(y))

    def metric(y, p):
        seen["held"] = np.bincount(y.astype(int))
        return 0.0

    model = XGBClassifier(objective=objective, early_stopping_rounds=1)
    model.set_params(validation_fraction=fraction).fit(X, y, eval_metric=metric)
    assert_allclose(seen["held"], fraction * np.array([980, 20]), atol=1)
    assert (seen["trained"] + seen["held"]).tolist() == [980, 20]


def test_too_few_rows_to_hold_out_is_an_error():
    with pytest.raises(ValueError, match="validation_fraction"):
        XGBRegressor(early_stopping_rounds=2).fit(*noisy(5))


def test_weights_of_an_eval_set_weigh_its_score():
    (X, y), (X_new, y_new) = noisy(), noisy(seed=1)
    weight = np.abs(X_new[:, 3])
    model = XGBRegressor(n_estimators=3).fit(
        X,
        y,
        eval_set=[(X, y), (X_new, y_new)],
        sample_weight_eval_set=[None, weight],
    )
    expected = root_mean_squared_error(
        y_new, model.predict(X_new), sample_weight=weight
    )
    assert_allclose(model.evals_result()["validation_1"]["rmse"][-1], expected)


def test_scores_are_printed_only_when_asked_for(capsys):
    data = noisy()
    for silent, verbose, rounds in [
        (None, None, []),
        (None, False, []),
        (1, True, []),
        (0, 2, ["[0]", "[2]", "[3]"]),
    ]:
        model = XGBRegressor(n_estimators=4, silent=silent)
        model.fit(*data, eval_set=[data], verbose=verbose)
        lines = capsys.readouterr().out.splitlines()
        assert [line.split()[0] for line in lines] == rounds


# Sampling


@each_method
def test_subsample_flips_a_coin_for_each_row_and_tree(method):
    model = XGBRegressor(subsample=0.3, max_depth=1, tree_method=method)
    sizes = [tree.nodes["cover"][0] for tree in model.fit(*noisy()).trees_]
    assert abs(np.mean(sizes) - 300) < 5
    assert 0.7 < np.std(sizes) / np.sqrt(1000 * 0.3 * 0.7) < 1.3


@each_method
def test_columns_are_sampled_by_tree_then_level_then_node(method):
    X, y = noisy(p=8)

    def trees(**shares):
        return (
            XGBRegressor(n_estimators=60, tree_method=method, **shares)
            .fit(X, y)
            .trees_
        )

    used = [features_of(tree) for tree in trees(colsample_bytree=0.5)]
    assert max(map(len, used)) == 4 and len(set().union(*used)) == 8
    nested = trees(colsample_bytree=0.5, colsample_bylevel=0.5)
    assert max(len(features_of(tree)) for tree in nested) == 4
    assert max(len(features_of(t, d)) for t in nested for d in range(6)) == 2
    by_node = trees(colsample_bynode=0.01)
    assert len(set().union(*(features_of(tree, 0) for tree in by_node))) == 8
    assert max(len(features_of(tree, 4)) for tree in by_node) > 4


def test_the_seed_decides_the_sample():
    X, y = noisy()

    def predictions(**seed):
        return (
            XGBRegressor(n_estimators=3, subsample=0.5, **seed)
            .fit(X, y)
            .predict(X)
        )

    assert_array_equal(predictions(), predictions(random_state=0))
    assert_array_equal(
        predictions(seed=5), predictions(random_state=np.int8(5))
    )
    assert (predictions(seed=5) != predictions(seed=6)).any()
    for generator in (np.random.default_rng, np.random.RandomState):
        assert_array_equal(
            predictions(seed=generator(1)), predictions(seed=generator(1))
        )


# Constraints, bins and categories


@each_method
@pytest.mark.parametrize(
    "params",
    [
        {},
        {"objective": "reg:absoluteerror"},
        {"objective": "reg:quantileerror", "quantile_alpha": 0.9},
        {"objective": "reg:pseudohubererror", "huber_slope": 0.1},
        {"objective": "count:poisson"},
        {"subsample": 0.5, "reg_alpha": 1, "max_delta_step": 0.3},
        {"grow_policy": "lossguide", "max_leaves": 20, "max_depth": 0},
        {"gamma": 3, "reg_lambda": 0},
    ],
    ids=str,
)
def test_monotone_constraints_hold_everywhere(method, params):
    X, y = noisy()
    X[::9, 0] = X[::7, 2] = np.nan
    model = XGBRegressor(
        n_estimators=20,
        tree_method=method,
        monotone_constraints={0: -1, 1: 1},
        **params,
    )
    model.fit(X, np.abs(y + 2))
    for j, sign in [(0, -1), (1, 1)]:
        lines = np.repeat(X[:100, None], 200, axis=1)
        lines[:, :, j] = np.linspace(-9, 9, 200)
        along = model.predict(lines.reshape(-1, 4)).reshape(100, 200)
        steps = sign * np.diff(along)
        assert steps.min() >= 0 and steps.max() > 0


@pytest.mark.parametrize("max_bin", [2, 3, 255, 256, 257, 1000])
def test_max_bin_gives_that_many_equal_bins(max_bin):
    x = np.arange(4.0 * max_bin)
    model = XGBRegressor(
        n_estimators=1,
        learning_rate=1,
        reg_lambda=0,
        max_depth=0,
        max_bin=max_bin,
    )
    counts = np.unique(
        model.fit(x[:, None], x).predict(x[:, None]), return_counts=True
    )[1]
    assert 0.95 * max_bin <= len(counts) <= max_bin and counts.max() <= 3 * 4


@pytest.mark.parametrize("value", [0, 256, 32_768, 65_534])
def test_the_most_bins_can_single_out_any_of_that_many_values(value):
    X = np.append(np.arange(65_535.0), np.nan)[:, None]
    y = X[:, 0] == value
    model = XGBRegressor(
        n_estimators=1, learning_rate=1, reg_lambda=0, max_bin=65_535
    )
    assert_allclose(model.fit(X, y).predict(X), y, atol=1e-9)


def test_a_tree_of_unlimited_depth_can_isolate_every_row():
    X, y = noisy()
    model = XGBRegressor(
        n_estimators=1,
        learning_rate=1,
        reg_lambda=0,
        max_depth=0,
        tree_method="exact",
    )
    assert_allclose(model.fit(X, y).predict(X), y, atol=1e-5)


def test_thousands_of_categories_are_learnt():
    rng = np.random.default_rng(0)
    effect, codes = rng.normal(size=3000), rng.integers(3000, size=30_000)
    X = pd.DataFrame({"shop": pd.Categorical([f"shop {c}" for c in codes])})
    assert XGBRegressor().fit(X, effect[codes]).score(X, effect[codes]) > 0.99
