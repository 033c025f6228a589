"""Our trees against xgboost's, node by node.

`python tests/test_parity.py FIRST STOP` runs every case on those seeds, and
prints the share that agree throughout.
"""

import json
import sys
from collections import Counter
from copy import deepcopy
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
import xgboost

import mlnotes

CLASSES = ("binary", "classes")
RECIPE = dict(n_estimators=20, max_depth=4, n_jobs=1)


class Case(NamedTuple):
    target: str = "amount"
    settings: dict = {}
    weighted: bool = False
    levels: tuple = ()  # of each category column to add
    methods: tuple = ("hist", "exact")
    rows: int = 2000  # half of them for training


def hist(*args, **kwargs):
    """A case that xgboost's exact search ignores, or treats differently."""
    return Case(*args, **kwargs, methods=("hist",))


def asymmetric(y, F):
    cost = np.where(F < y, 3.0, 1.0)
    return cost * (F - y), cost


def softmax(y, F):
    p = np.exp(F) / np.exp(F).sum(axis=1, keepdims=True)
    return p - np.eye(3)[y.astype(int)], 2 * p * (1 - p)


MONOTONE = dict(monotone_constraints=(1, 0, -1, 1, 0, 0))
LOSSGUIDE = dict(grow_policy="lossguide", max_leaves=12, max_depth=0)
HUBER = dict(objective="reg:pseudohubererror", huber_slope=2, base_score=0)
QUANTILE = dict(objective="reg:quantileerror", quantile_alpha=0.25)
CASES = {
    "amount": Case(),
    "binary": Case("binary"),
    "classes": Case("classes"),
    "lambda": Case("amount", dict(reg_lambda=20)),
    "no lambda": Case("binary", dict(reg_lambda=0)),
    "alpha": Case("amount", dict(reg_alpha=2)),
    "gamma": Case("amount", dict(gamma=6)),
    "min_child_weight": Case("binary", dict(min_child_weight=5)),
    "max_delta_step": Case("amount", dict(max_delta_step=0.5)),
    "alpha, bounded": Case("binary", dict(max_delta_step=0.7, reg_alpha=1)),
    "scale_pos_weight": Case("binary", dict(scale_pos_weight=0.5)),
    "weights": Case(weighted=True),
    "weights, classes": Case("classes", weighted=True),
    "monotone": Case("amount", MONOTONE),
    "monotone, binary": Case("binary", MONOTONE),
    "depthwise leaves": hist("amount", dict(max_leaves=11)),
    "lossguide": hist("amount", LOSSGUIDE),
    "lossguide, binary": hist("binary", LOSSGUIDE | dict(max_depth=5)),
    "one-hot": hist(levels=(3,)),
    "partition": hist(levels=(4, 30)),
    "partition, binary": hist("binary", levels=(12,)),
    "wide one-hot": hist("amount", dict(max_cat_to_onehot=50), levels=(30,)),
    "thousands of levels": hist(
        "amount", dict(n_estimators=5), levels=(3000,), rows=8000
    ),
    "poisson": Case("count", dict(objective="count:poisson")),
    "regressed share": Case("share", dict(objective="binary:logistic")),
    "pseudo-huber": Case("amount", HUBER),
    "absolute": hist("amount", dict(objective="reg:absoluteerror")),
    "quantile": hist("amount", QUANTILE),
    "quantile, weights": hist("amount", QUANTILE, weighted=True),
    "callable": Case("amount", dict(objective=asymmetric)),
    "callable, classes": Case("classes", dict(objective=softmax)),
}
RUNS = [
    (name, method, gaps)
    for name, case in CASES.items()
    for method in case.methods
    for gaps in (False, True)
]


def make_table(case, gaps, seed):
    """Few distinct values, so that both libraries have the same bins."""
    rng, n = np.random.default_rng(seed), case.rows
    X = rng.normal(size=(n, 6)).round(1)
    s = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + X[:, 3]
    s += rng.normal(size=n)
    if gaps:
        X[rng.random(X.shape) < 0.1] = np.nan
    if case.levels:
        X = pd.DataFrame(X, columns=list("abcdef"))
    for levels in case.levels:
        drawn = rng.integers(levels, size=n)
        s += rng.normal(size=levels)[drawn]
        if gaps:
            drawn[rng.random(n) < 0.1] = -1
        # Unseen levels are a deliberate difference, so make them gaps.
        seen = pd.Index(np.setdiff1d(drawn[: n // 2], [-1]))
        codes = seen.get_indexer(drawn)
        X[f"of {levels}"] = pd.Categorical.from_codes(codes, seen)
    y = {
        "amount": s,
        "binary": s > 0,
        "classes": np.digitize(s, [-1, 1]),
        "count": rng.poisson(np.exp(s / 3)),
        "share": 1 / (1 + np.exp(-s)),
    }[case.target]
    return X, y, rng.uniform(0.5, 3, n // 2) if case.weighted else None


def their_question(tree, i, has_gaps):
    if tree["left_children"][i] < 0:
        return None
    j, test = tree["split_indices"][i], np.float32(tree["split_conditions"][i])
    if tree["split_type"][i]:
        k = tree["categories_nodes"].index(i)
        start = tree["categories_segments"][k]
        test = tree["categories"][start : start + tree["categories_sizes"][k]]
    return j, test, has_gaps[j] and bool(tree["default_left"][i])


def our_question(tree, i, has_gaps):
    node = tree.nodes[i]
    if node["left"] < 0:
        return None
    field = "edge" if np.isinf(node["threshold"]) else "threshold"
    j, test = node["feature"], np.float32(node[field])
    if node["category_set"] >= 0:
        test = tree.codes_going_right(i).tolist()
    return j, test, has_gaps[j] and bool(node["default_left"])


def first_difference(ours, theirs, has_gaps):
    """None, or the two gains at the first node whose questions differ."""
    pairs = [(0, 0)]
    for i, k in pairs:
        node, left = ours.nodes[i], theirs["left_children"][k]
        question = our_question(ours, i, has_gaps)
        their_gain = theirs["loss_changes"][k] if left >= 0 else 0.0
        if question != their_question(theirs, k, has_gaps):
            return node["gain"], their_gain
        assert node["cover"] == pytest.approx(theirs["sum_hessian"][k], 1e-5)
        if question:
            pairs += [(node["left"], left), (node["left"] + 1, left + 1)]
        else:
            leaf = theirs["split_conditions"][k]
            assert node["value"] == pytest.approx(leaf, abs=1e-6), f"leaf {i}"
    return None


def find_rows_beyond_edges(model, X):
    """Rows that xgboost's finite threshold sends with the missing values."""
    finite = deepcopy(model)
    for nodes in (tree.nodes for tree in finite.trees_):
        is_infinite = np.isinf(nodes["threshold"])
        nodes["threshold"][is_infinite] = nodes["edge"][is_infinite]
    return (finite.apply(X) != model.apply(X)).any(axis=1)


def compare(name, method, gaps, seed):
    """Return "same" or "near-tie"; fail at any other difference."""
    case = CASES[name]
    X, y, weight = make_table(case, gaps, seed)
    train = slice(0, case.rows // 2)
    kind = "XGBClassifier" if case.target in CLASSES else "XGBRegressor"
    settings = RECIPE | case.settings | dict(tree_method=method)
    ours, theirs = (
        getattr(library, kind)(
            enable_categorical=bool(case.levels), **settings
        ).fit(X[train], y[train], sample_weight=weight)
        for library in (mlnotes, xgboost)
    )
    saved = json.loads(theirs.get_booster().save_raw("json"))
    their_trees = saved["learner"]["gradient_booster"]["model"]["trees"]
    # Where training had no gaps, their side is a deliberate difference.
    has_gaps = np.asarray(pd.isna(X[train])).any(axis=0)
    for t, pair in enumerate(zip(ours.trees_, their_trees, strict=True)):
        if gains := first_difference(*pair, has_gaps):
            assert gains[0] == pytest.approx(gains[1], 1e-6, 1e-6), f"tree {t}"
            return "near-tie"
    foreseen = ~np.asarray(pd.isna(X))[:, ~has_gaps].any(axis=1)
    is_beyond_edge = find_rows_beyond_edges(ours, X)
    assert is_beyond_edge.mean() < 0.05
    foreseen &= ~is_beyond_edge
    np.testing.assert_allclose(
        ours.predict(X[foreseen], output_margin=True),
        theirs.predict(X[foreseen], output_margin=True),
        atol=1e-5,
    )
    return "same"


def test_trees_equal_xgboosts():
    outcomes = Counter(compare(*run, seed) for seed, run in enumerate(RUNS))
    assert outcomes["same"] >= 0.95 * len(RUNS)


def test_the_comparison_notices_a_different_tree(monkeypatch):
    monkeypatch.setattr(
        mlnotes, "XGBRegressor", partial(mlnotes.XGBRegressor, reg_lambda=1.01)
    )
    with pytest.raises(AssertionError):
        compare("amount", "hist", gaps=False, seed=0)


if __name__ == "__main__":
    outcomes = Counter()
    for run in RUNS:
        for seed in range(*map(int, sys.argv[1:])):
            try:
                outcome = compare(*run, seed)
            except AssertionError as failure:
                outcome = "different"
                print(run, seed, " ".join(str(failure).split())[:150])
            outcomes[outcome] += 1
            if outcome == "near-tie":
                print(run, seed, outcome)
    print(dict(outcomes), f"{outcomes['same'] / outcomes.total():.1%} agree")
