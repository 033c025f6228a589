"""The boosting races: fitting, predicting and explaining."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import xgboost
from sklearn.metrics import log_loss, root_mean_squared_error

from benchmarks.boosters import FITTERS, Job, limited
from benchmarks.data import Split, flights, generated, hastie
from benchmarks.race import OURS, Race

Maker = Callable[[], Split]


def table(n: int, p: int, **options: Any) -> Maker:
    return partial(generated, n, p, **options)


CASES: dict[str, tuple[Maker, Job]] = {
    "hastie": (hastie, Job()),
    "tiny": (table(1000, 10, dtype="float64"), Job()),
    "tiny-shallow": (table(1000, 10, classes=2), Job(depth=3)),
    "tiny-wide": (table(1000, 200, container="pandas"), Job()),
    "tiny-stopping": (
        table(2000, 20, classes=2, container="pandas", levels=(5, 30)),
        Job(depth=3, patience=20),
    ),
    "tiny-categories": (
        table(2500, 24, container="pandas", levels=(3, 12, 50, 200)),
        Job(),
    ),
    "tiny-classes": (table(1200, 11, classes=7, gaps=0.1), Job(depth=3)),
    "small-shallow": (table(15_000, 12, dtype="float64"), Job(depth=3)),
    "small-deep": (table(10_000, 30, gaps=0.1), Job(depth=10)),
    "small-classes": (table(10_000, 50, classes=7), Job()),
    "one-thread": (table(100_000, 28, classes=2), Job(threads=1)),
    "wide": (table(50_000, 200, dtype="float64"), Job()),
    "wide-shallow": (table(100_000, 200, container="polars"), Job(depth=3)),
    "wide-deep": (table(30_000, 120, classes=2), Job(depth=10, trees=50)),
    "gaps": (table(200_000, 40, classes=2, gaps=0.2, dtype="float64"), Job()),
    "categories": (
        table(200_000, 20, container="pandas", levels=(3, 12, 50, 200)),
        Job(),
    ),
    "sampling": (table(300_000, 40), Job(sampling=0.7)),
    "stopping": (table(200_000, 30, classes=2), Job(patience=10)),
    "classes": (
        table(100_000, 20, classes=7, container="polars"),
        Job(trees=50),
    ),
    "deep": (table(500_000, 20), Job(depth=10, trees=50)),
    "million": (table(1_000_000, 28, classes=2), Job()),
    "two-million": (table(2_000_000, 10), Job(depth=3)),
    "flights": (partial(flights, late=False), Job()),
    "flights-late": (partial(flights, late=True), Job(depth=10, trees=50)),
}


def describe(data: Split, job: Job) -> str:
    n, p = data.X.shape
    facts = [f"{n:,} × {p}", type(data.X).__module__.split(".")[0]]
    facts += [f"{data.classes} classes"] * bool(data.classes)
    facts += [f"{job.trees} rounds", f"depth {job.depth}"]
    return ", ".join(facts + ["one thread"] * (job.threads == 1))


def held_out_loss(data: Split, model: Any) -> float:
    if data.classes:
        return log_loss(data.y_test, model.predict_proba(data.X_test))
    return root_mean_squared_error(data.y_test, model.predict(data.X_test))


def fit_race(make: Maker, job: Job) -> Race:
    data, exact = make(), job.tree_method == "exact"
    names = [OURS, "xgboost"] if exact else list(FITTERS)
    return Race(
        "Exact fit" if exact else "Histogram fit",
        describe(data, job),
        {name: partial(FITTERS[name], data, job) for name in names},
        loss=partial(held_out_loss, data),
    )


def predict_race(make: Maker, job: Job, one_row: bool = False) -> Race:
    data = make()
    # Full-grown trees need fewer rows than the big tables have.
    few = replace(data, X=data.X[:200_000], y=data.y[:200_000])
    X, method = data.X[: 1 if one_row else None], "predict"
    if data.classes:
        method = "predict_proba"
    calls: dict[str, Callable[[], Any]] = {
        name: partial(getattr(fit(few, job), method), X)
        for name, fit in FITTERS.items()
    }
    calls["scikit-learn"] = partial(limited, job, calls["scikit-learn"])
    group = "One-row predict" if one_row else "Batch predict"
    return Race(group, describe(data, job), calls, 4.0 if one_row else 2.0)


def explain_race(make: Maker, job: Job) -> Race:
    data = make()
    X = data.X[: 200 if job.depth > 6 else 2000]
    ours = FITTERS[OURS](data, job)
    theirs = FITTERS["xgboost"](data, job).get_booster()

    def xgboost_contributions() -> np.ndarray:
        rows = xgboost.DMatrix(X, enable_categorical=True)
        return theirs.predict(rows, pred_contribs=True)

    calls: dict[str, Callable[[], Any]] = {
        OURS: partial(ours.predict_contributions, X),
        "xgboost": xgboost_contributions,
    }
    return Race("TreeSHAP", f"{len(X):,} rows of {describe(data, job)}", calls)


EXACT = {
    "hastie": (hastie, Job()),
    "tiny": (table(1000, 10), Job(depth=3)),
    "gaps": (table(50_000, 30, gaps=0.1), Job(trees=20)),
    "deep": (table(200_000, 10, classes=2), Job(depth=10, trees=10)),
}
ONE_ROW = "hastie tiny-wide tiny-stopping small-deep classes flights".split()
EXPLAINED = "hastie tiny-shallow small-deep flights".split()

WORKLOADS: dict[str, Callable[[], Race]] = {
    **{f"fit-{name}": partial(fit_race, *CASES[name]) for name in CASES},
    **{
        f"exact-{name}": partial(
            fit_race, make, replace(job, tree_method="exact")
        )
        for name, (make, job) in EXACT.items()
    },
    **{
        f"predict-{name}": partial(predict_race, *CASES[name]) for name in CASES
    },
    **{
        f"row-{name}": partial(predict_race, *CASES[name], one_row=True)
        for name in ONE_ROW
    },
    **{
        f"shap-{name}": partial(explain_race, *CASES[name])
        for name in EXPLAINED
    },
}
