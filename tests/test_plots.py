"""The plots say what the model does, legibly, whatever the names."""

import io
from xml.etree import ElementTree

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError

from mlnotes import (
    GradientDescentRegressor,
    LinearRegression,
    XGBClassifier,
    XGBRegressor,
)
from mlnotes.plot import (
    plot_contributions,
    plot_importance,
    plot_learning_curve,
    plot_residuals,
    plot_tree,
)

matplotlib.use("agg")
# Whether 年龄 has glyphs depends on the fonts that are installed.
pytestmark = pytest.mark.filterwarnings("error", "ignore:Glyph.*missing")

rng = np.random.default_rng(0)
N = 2100
NAMES = ["$x$", "<b>", "年龄", r"$\nonsense_{$", "very_long_" * 12]
X = pd.DataFrame(
    rng.normal(size=(N, 200)), columns=NAMES + [f"f{j}" for j in range(195)]
).assign(
    town=rng.choice([f"$Town$ number {k}" for k in range(40)], N),
    day=pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(N) % 366, "D"),
)
Y = X[NAMES].sum(axis=1) + X["town"].str[-1].astype(int) / 3
Y += 3 * (X["day"] >= "2024-06-01")
LABELS = np.array(["$low$", "<mid>", "高"])[np.digitize(Y, [2, 5])]

PLOTS = {
    "tree": plot_tree,
    "importance": plot_importance,
    "curve": plot_learning_curve,
    "one row": lambda model, **more: plot_contributions(model, X[:1], **more),
    "many rows": lambda model, **more: plot_contributions(model, X, **more),
}
each_plot = pytest.mark.parametrize("plot", PLOTS.values(), ids=PLOTS)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def regressor():
    return XGBRegressor(n_estimators=4, early_stopping_rounds=2).fit(X, Y)


@pytest.fixture(scope="module")
def classifier():
    model = XGBClassifier(n_estimators=3, max_depth=3)
    return model.fit(X, LABELS, eval_set=[(X, LABELS)])


def boxes(ax):
    return [text for text in ax.texts if text.get_bbox_patch()]


def assert_legible(ax, smallest):
    """No label is tiny, off the figure or on top of another."""
    ax.figure.draw_without_rendering()
    labels = [*ax.texts, ax.xaxis.label]
    if not ax.lines or ax.collections or ax.patches:  # the lines have names
        labels += ax.get_yticklabels()
    extents = [label.get_window_extent() for label in labels]
    page = ax.figure.bbox.padded(1)
    for label, extent in zip(labels, extents, strict=True):
        assert label.get_fontsize() >= smallest, label
        assert page.contains(*extent.min) and page.contains(*extent.max), label
        assert extent.padded(-1).count_overlaps(extents) == 1, label


def svg_text(ax):
    file = io.StringIO()
    with plt.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(file, format="svg")
    drawn = ElementTree.fromstring(file.getvalue()).findall(".//{*}text")
    return "\n".join(element.text or "" for element in drawn)


@each_plot
def test_legible_and_literal_at_the_defaults(plot, regressor):
    before = dict(plt.rcParams)
    ax = plot(regressor)
    assert dict(plt.rcParams) == before
    assert_legible(ax, smallest=7.5)
    if plot is not plot_learning_curve:
        text = svg_text(ax)
        assert all(name in text for name in NAMES[:4])


@each_plot
def test_draws_on_the_axes_that_it_is_given(plot, classifier):
    figure, (left, right) = plt.subplots(1, 2)
    assert plot(classifier, ax=right) is right
    assert right.has_data() and not left.has_data()
    assert plt.get_fignums() == [figure.number]
    assert figure.get_size_inches().tolist() == plt.rcParams["figure.figsize"]


@each_plot
def test_wrong_models_are_refused_before_drawing(plot):
    with pytest.raises(NotFittedError):
        plot(XGBRegressor())
    with pytest.raises(TypeError, match="needs an XGBRegressor"):
        plot(LinearRegression().fit(X[NAMES], Y))
    assert not plt.get_fignums()


def test_a_default_tree_is_drawn_whole(regressor):
    assert regressor.trees_[0].nodes["depth"].max() == 6
    assert len(boxes(plot_tree(regressor))) == len(regressor.trees_[0].nodes)


def test_a_tree_is_cut_to_fit_and_its_branches_can_be_opened(regressor):
    ax = plot_tree(regressor, ax=plt.subplots()[1])
    assert_legible(ax, smallest=6)
    cut = [t.get_text() for t in boxes(ax) if t.get_text().startswith("node")]
    counts = {int(t.split()[1][:-1]): int(t.split()[2]) for t in cut}
    assert sum(counts.values()) == regressor.trees_[0].n_leaves
    node = min(counts)
    assert len(boxes(plot_tree(regressor, node=node))) == 2 * counts[node] - 1


def test_a_very_deep_tree_makes_a_figure_of_ordinary_size():
    model = XGBRegressor(n_estimators=1, max_depth=0, reg_lambda=0)
    model.fit(X[NAMES], Y)
    assert model.trees_[0].n_leaves > 1000
    assert plot_tree(model).figure.get_size_inches().max() < 20


@pytest.mark.parametrize(
    "values, question, yes",
    [
        ([0.1, 0.2, 0.3], "< 0.2", 0.1),
        (["2024-02-29", "2024-03-01"], "before 2024-03-01", "2024-02-29"),
        (
            ["2024-02-29 12:00:06", "2024-02-29 12:00:07"],
            "before 2024-02-29 12:00:07",
            "2024-02-29 12:00:06",
        ),
        (["a", "b", "c"], "is not a", "b"),
        (list("abcdef"), "is a", "a"),
    ],
)
def test_a_question_reads_as_the_model_answers_it(values, question, yes):
    table = pd.DataFrame({"v": values * 5})
    model = XGBRegressor(n_estimators=1, max_depth=1, base_score=0)
    model.fit(table, 10.0 * (table["v"] == values[0]))
    top_down = sorted(boxes(plot_tree(model)), key=lambda t: t.get_position())
    root, upper, _ = (text.get_text() for text in top_down)
    assert root == f"v\n{question}"
    prediction = model.predict(pd.DataFrame({"v": [yes]}))[0]
    assert float(upper) == pytest.approx(prediction, rel=1e-3)


@pytest.mark.parametrize("gap_value, starred", [(0, "yes*"), (9, "no*")])
def test_the_star_marks_where_gaps_go(gap_value, starred):
    model = XGBRegressor(n_estimators=1, max_depth=1)
    model.fit([[0], [1], [np.nan]] * 3, [0, 9, gap_value] * 3)
    assert starred in [text.get_text() for text in plot_tree(model).texts]


def test_a_tree_names_its_class(classifier):
    assert "Tree 3, for class $low$" in svg_text(plot_tree(classifier, 3))
    assert "Tree 8, for class 高" in svg_text(plot_tree(classifier, -1))


@each_plot
def test_a_model_with_no_splits(plot):
    flat = np.zeros(N)
    model = XGBRegressor(n_estimators=1).fit(X, flat, eval_set=[(X, flat)])
    assert_legible(plot(model), smallest=7.5)


def test_importance_bars_are_the_largest_shares(regressor):
    ax = plot_importance(regressor, max_features=8)
    shares = np.sort(regressor.feature_importances_)[::-1]
    assert [bar.get_width() for bar in ax.patches] == list(shares[:8])
    top = X.columns[regressor.feature_importances_.argmax()]
    assert ax.get_yticklabels()[0].get_text() == top
    assert ax.get_title("left") == "The top 8 of 202 features"


def test_curves_are_the_recorded_scores():
    held = [(X[NAMES], Y)]
    model = XGBRegressor(n_estimators=5, eval_metric=["mae", "rmse"])
    scores = model.fit(*held[0], eval_set=held).evals_result()["validation_0"]
    for metric, drawn in (None, "rmse"), ("mae", "mae"):
        ax = plot_learning_curve(model, metric=metric)
        assert list(ax.lines[0].get_ydata()) == scores[drawn]
        assert ax.get_ylabel() == drawn
    descent = GradientDescentRegressor().fit(*held[0])
    (line,) = plot_learning_curve(descent).lines
    assert np.array_equal(line.get_ydata(), descent.loss_curve_)


def last_step(ax):
    return ax.patches[-1].get_x() + ax.patches[-1].get_width()


def test_steps_end_at_the_margin_of_the_chosen_class(classifier):
    row = X[5:6]
    margins = classifier.predict(row, output_margin=True)[0]
    for label, margin in zip(classifier.classes_, margins, strict=True):
        ax = plot_contributions(classifier, row, label=label, max_features=2)
        assert last_step(ax) == pytest.approx(margin)
    ax = plot_contributions(classifier, row)
    assert ax.get_xlabel() == f"margin of class {classifier.predict(row)[0]}"

    binary = XGBClassifier(n_estimators=2).fit(X[NAMES], Y > 3)
    margin = binary.predict(row[NAMES], output_margin=True)[0]
    for label, sign in (None, 1), (True, 1), (False, -1):
        ax = plot_contributions(binary, row[NAMES], label=label)
        assert last_step(ax) == pytest.approx(sign * margin)


@pytest.mark.parametrize(
    "container",
    [np.array, np.ndarray.tolist, sparse.coo_array, pl.DataFrame, pd.DataFrame],
)
def test_dots_are_the_contributions_in_any_container(container):
    table = X[NAMES[:2]].to_numpy()
    model = XGBRegressor(n_estimators=2).fit(table, Y)
    dots = plot_contributions(model, container(table)).collections[0]
    drawn = np.asarray(dots.get_offsets())[:, 0]
    assert len(drawn) == 2 * 2000
    assert np.isin(drawn, model.predict_contributions(table)).all()


def test_gaps_and_new_categories_are_shown_as_missing(regressor):
    rows = X[:2].assign(town="Atlantis", day=pd.NaT)
    with pytest.warns(UserWarning, match="Atlantis"):
        one, many = (plot_contributions(regressor, r) for r in (rows[:1], rows))
    assert "town = missing" in svg_text(one) and "day = missing" in svg_text(
        one
    )
    assert len(many.collections[0].get_offsets()) == 2 * 12


def test_residuals_of_a_booster(regressor):
    dots = plot_residuals(regressor, X, Y).collections[0].get_offsets()
    assert np.allclose(dots[:, 1], Y - regressor.predict(X))


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda m: plot_tree(m, 9), "tree must be .* from -9 to 8"),
        (lambda m: plot_tree(m, node=99), "node must be"),
        (lambda m: plot_tree(m, max_depth=0), "max_depth must be"),
        (lambda m: plot_importance(m, max_features=0), "max_features must be"),
        (lambda m: plot_importance(m, importance_type="x"), "importance_type"),
        (lambda m: plot_learning_curve(m, metric="auc"), "mlogloss"),
        (lambda m: plot_contributions(m, X[:1], label="x"), "label must be"),
        (lambda m: plot_contributions(m, X.iloc[0]), "Reshape"),
        (
            lambda m: plot_learning_curve(XGBRegressor().fit([[0]], [0])),
            "eval_",
        ),
    ],
)
def test_mistakes_are_named(call, message, classifier):
    with pytest.raises(ValueError, match=message):
        call(classifier)
    assert not plt.get_fignums()
