"""The same boosting job, in each library's own words."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import lightgbm
import xgboost
from sklearn import ensemble
from threadpoolctl import threadpool_limits

import mlnotes
from benchmarks.data import Split
from benchmarks.race import OURS


@dataclass
class Job:
    """Settings that all four libraries understand."""

    depth: int = 6
    trees: int = 100
    threads: int | None = None
    sampling: float = 1.0  # of rows and of columns
    patience: int | None = None  # rounds of early stopping
    tree_method: str = "hist"


def fit_like_xgboost(library: Any, data: Split, job: Job) -> Any:
    kind = library.XGBClassifier if data.classes else library.XGBRegressor
    model = kind(
        n_estimators=job.trees,
        max_depth=job.depth,
        learning_rate=0.1 if job.patience else 0.3,
        subsample=job.sampling,
        colsample_bytree=job.sampling,
        early_stopping_rounds=job.patience,
        tree_method=job.tree_method,
        enable_categorical=job.tree_method == "hist",
        n_jobs=job.threads,
    )
    watched = [(data.X_test, data.y_test)] if job.patience else None
    return model.fit(data.X, data.y, eval_set=watched, verbose=False)


def fit_lightgbm(data: Split, job: Job) -> Any:
    kind = lightgbm.LGBMClassifier if data.classes else lightgbm.LGBMRegressor
    model = kind(
        n_estimators=job.trees,
        max_depth=job.depth,
        num_leaves=2**job.depth,
        learning_rate=0.1 if job.patience else 0.3,
        reg_lambda=1,
        min_child_weight=1,
        min_child_samples=1,
        subsample=job.sampling,
        subsample_freq=int(job.sampling < 1),
        colsample_bytree=job.sampling,
        n_jobs=job.threads,
        verbose=-1,
    )
    if not job.patience:
        return model.fit(data.X, data.y)
    stop = lightgbm.early_stopping(job.patience, verbose=False)
    return model.fit(
        data.X, data.y, eval_X=data.X_test, eval_y=data.y_test, callbacks=[stop]
    )


def fit_sklearn(data: Split, job: Job) -> Any:
    kind = ensemble.HistGradientBoostingRegressor
    if data.classes:
        kind = ensemble.HistGradientBoostingClassifier
    model = kind(
        max_iter=job.trees,
        max_depth=job.depth,
        max_leaf_nodes=None,
        learning_rate=0.1 if job.patience else 0.3,
        l2_regularization=1,
        # Its floor counts rows, and under logistic loss H = 1 takes at least 4.
        min_samples_leaf=4 if data.classes else 1,
        max_features=job.sampling,
        early_stopping=bool(job.patience),
        n_iter_no_change=job.patience or 10,
    )
    watched = {"X_val": data.X_test, "y_val": data.y_test}
    extra = watched if job.patience else {}
    return limited(job, partial(model.fit, data.X, data.y, **extra))


def limited(job: Job, call: Callable[[], Any]) -> Any:
    """Make `call` on the job's threads: scikit-learn has no `n_jobs` here."""
    if job.threads is None:
        return call()
    with threadpool_limits(job.threads, "openmp"):
        return call()


FITTERS: dict[str, Callable[[Split, Job], Any]] = {
    OURS: partial(fit_like_xgboost, mlnotes),
    "xgboost": partial(fit_like_xgboost, xgboost),
    "LightGBM": fit_lightgbm,
    "scikit-learn": fit_sklearn,
}
