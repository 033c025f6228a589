"""Pass model files between mlnotes and any release of xgboost.

    python tests/model_exchange.py record LIBRARY FILE [CASE ...]
    python tests/model_exchange.py check LIBRARY FILE

`record` fits each case, and stores its model file with what LIBRARY predicts
after reloading it. `check` loads those models and compares the predictions.
Each command imports only its LIBRARY, so it can run in its own environment.
"""

import json
import sys
import warnings
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy import sparse

TRAINING_ROWS, NEW_ROWS = 400, 40
LABELS = ["low", "mid", "high"]
TOWNS = ["Sion", "absent", "Bern", "Chur", "Aarau", "unused", "Zug", "Thun"]
DRINKS = ["café", "tea", "absent", "water", "Zürich", "Zug", "thé", "Öl"]

# Each case is (input, target, parameters).
CASES = {
    "squared": ("array", "amount", {}),
    "exact": ("array", "amount", {"tree_method": "exact", "gamma": 20}),
    "approx": ("array", "amount", {"tree_method": "approx"}),
    "lossguide": ("array", "amount", {"grow_policy": "lossguide"}),
    "base_score": ("array", "binary", {"base_score": 0.2}),
    "binary": ("array", "binary", {"scale_pos_weight": 0.5}),
    "multiclass": ("array", "classes", {}),
    "softmax": ("array", "classes", {"objective": "multi:softmax"}),
    "labels": ("array", "labels", {}),
    "early stopping": ("array", "classes", {"early_stopping_rounds": 2}),
    "missing": ("marked", "amount", {"missing": -999.9}),
    "poisson": ("array", "count", {"objective": "count:poisson"}),
    "logistic": ("array", "fraction", {"objective": "reg:logistic"}),
    "huber": ("array", "count", {"objective": "reg:pseudohubererror"}),
    "absolute": ("array", "amount", {"objective": "reg:absoluteerror"}),
    "quantile": (
        "array",
        "amount",
        {"objective": "reg:quantileerror", "quantile_alpha": 0.3},
    ),
    "sparse": ("sparse", "binary", {}),
    "column labels": ("labelled", "amount", {}),
    "tuple labels": ("multiindex", "amount", {}),
    "categories": ("towns", "amount", {}),
    "one-hot": ("towns", "classes", {"max_cat_to_onehot": 20}),
    "integer categories": ("integers", "binary", {}),
    "accented categories": ("drinks", "amount", {}),
    "dart": ("array", "amount", {"booster": "dart", "rate_drop": 0.5}),
    "dropout": ("array", "amount", {"rate_drop": 0.5, "one_drop": 1}),
    "forest": ("array", "amount", {"num_parallel_tree": 2}),
    "vector leaves": (
        "array",
        "classes",
        {"multi_strategy": "multi_output_tree"},
    ),
}


def make_data(input_kind, target_kind):
    """Training rows, their targets, and new rows with a wider range."""
    # Unlike Generator, RandomState gives the same numbers in every numpy.
    rng, count = np.random.RandomState(0), TRAINING_ROWS + NEW_ROWS
    X = rng.uniform(0, 10, (count, 3))
    codes = rng.choice([-1, 0, 2, 3, 4, 6, 7], count)
    signal = X[:, 0] - X[:, 1] + rng.normal(size=count)
    X[TRAINING_ROWS::2] = 7 * X[TRAINING_ROWS::2] - 30
    codes[TRAINING_ROWS:] = rng.randint(-1, 8, NEW_ROWS)
    is_missing = rng.uniform(size=X.shape) < 0.25
    signal += 9 * is_missing[:, 2]
    marker = {"sparse": 0, "marked": -999.9}.get(input_kind, np.nan)
    X[is_missing] = marker
    categories = {
        "towns": TOWNS,
        "drinks": DRINKS,
        "integers": [30, 1, 20, -5, 7, 99, 4, 0],
    }.get(input_kind)
    if categories:
        signal += 8 * (codes % 3)
        X = pd.DataFrame(X, columns=["a", "b", "c"])
        if input_kind == "integers":
            categories = pd.Series(categories, dtype="int16")
        X["kind"] = pd.Categorical.from_codes(codes, categories)
    elif input_kind == "labelled":
        X = pd.DataFrame(X, columns=["größe", 'domain\\user "年"', 7])
    elif input_kind == "multiindex":
        labels = pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("b", 1)])
        X = pd.DataFrame(X, columns=labels)
    elif input_kind == "sparse":
        X = sparse.csr_matrix(X)
    signal = signal[:TRAINING_ROWS] - np.median(signal)
    classes = np.digitize(signal, [-1, 6])
    y = {
        "amount": signal + 100,
        "binary": (signal > 1).astype(int),
        "classes": classes,
        "labels": np.array(LABELS)[classes],
        "count": classes,
        "fraction": classes / 2,
    }[target_kind]
    return X[:TRAINING_ROWS], y, X[TRAINING_ROWS:]


def get_estimator_class(library, case):
    is_classifier = CASES[case][1] in ("binary", "classes", "labels")
    return library.XGBClassifier if is_classifier else library.XGBRegressor


def fit_case(library, case):
    input_kind, target_kind, parameters = CASES[case]
    X, y, _ = make_data(input_kind, target_kind)
    defaults = {"n_estimators": 3, "max_depth": 3, "tree_method": "hist"}
    parameters, options = {**defaults, **parameters}, {}
    if "kind" in getattr(X, "columns", ()):
        parameters["enable_categorical"] = True
    if "early_stopping_rounds" in parameters:
        parameters["n_estimators"] = 20
        options = {"eval_set": [(X, y[::-1])], "verbose": False}
        if library.__version__.startswith("1.5"):
            name = "early_stopping_rounds"
            options[name] = parameters.pop(name)
    return get_estimator_class(library, case)(**parameters).fit(X, y, **options)


def predict_from_file(library, case, content):
    """The margins and predictions for the new rows, from a file's `content`."""
    input_kind, target_kind, parameters = CASES[case]
    X = make_data(input_kind, target_kind)[2]
    missing = parameters.get("missing", np.nan)
    model = get_estimator_class(library, case)(missing=missing)
    with TemporaryDirectory() as directory:
        path = Path(directory, "model.json")
        path.write_text(content, "utf-8")
        model.load_model(path)
    predictions = model.predict(X)
    if predictions.dtype.kind in "OU":  # most releases know only class indices
        predictions = np.searchsorted(sorted(LABELS), predictions)
    return {
        "margins": model.predict(X, output_margin=True).tolist(),
        "predictions": predictions.tolist(),
    }


def record_case(library, case):
    with TemporaryDirectory() as directory:
        path = Path(directory, "model.json")
        fit_case(library, case).save_model(path)
        content = path.read_text("utf-8")
    return {"file": content, **predict_from_file(library, case, content)}


def check_case(library, case, record, tolerance=1e-5):
    """Assert that `library` gives the predictions in `record` from its file."""
    actual = predict_from_file(library, case, record["file"])
    for name, values in actual.items():
        np.testing.assert_allclose(
            values, record[name], tolerance / 10, tolerance
        )


def run_command(command, library_name, path, *cases):
    warnings.simplefilter("ignore")
    library, path = import_module(library_name), Path(path)
    records = json.loads(path.read_text()) if command == "check" else {}
    passed = 0
    for case in cases or list(records) or CASES:
        try:
            if command == "check":
                check_case(library, case, records[case])
            else:
                records[case] = record_case(library, case)
            passed += 1
        except (AssertionError, TypeError, ValueError, AttributeError) as error:
            summary = " ".join(str(error).split())[:150]
            print(f"  {case}: {type(error).__name__}: {summary}")
    print(f"{command}: {passed} cases, {library_name} {library.__version__}")
    if command == "record":
        path.write_text(json.dumps(records) + "\n")


if __name__ == "__main__":
    run_command(*sys.argv[1:])
