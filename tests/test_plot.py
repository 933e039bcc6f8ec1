import io
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.exceptions import NotFittedError

from fastmegp import (
    Categorical,
    Integer,
    MEGPClassifier,
    MEGPRegressor,
    Optimizer,
    Ordinal,
    Real,
    SymbolicRegressor,
    load,
    minimize,
    plot,
)

NAMES = [r"$\nonsense{$", "_cost in $ or $", "noise"]
X = pd.DataFrame(np.random.default_rng(0).uniform(1, 2, (120, 3)), columns=NAMES)
y = (5 * X[NAMES[1]] + X[NAMES[0]] ** 2 + np.random.default_rng(1).normal(0, 0.1, 120)).rename("$y^$")


@pytest.fixture(scope="module")
def model():
    return MEGPRegressor(generations=5, random_state=0).fit(X, y)


@pytest.fixture(scope="module")
def result():
    return minimize(lambda x: (x[0] - 1) ** 2, [(-5, 5)], n_calls=12, random_state=0)


@pytest.fixture
def ax():
    return Figure().subplots()


def drawn(ax, label):
    return next(artist for artist in ax.get_children() if str(artist.get_label()).startswith(label))


def texts(ax):
    """Render the figure, and return the text that a reader sees."""
    content = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(content, format="svg")
    return [node.text for node in ElementTree.fromstring(content.getvalue()).findall(".//{*}text")]


def test_grid(model, ax):
    assert plot.grid(model, ax=ax) is ax
    np.testing.assert_array_equal(ax.collections[0].get_array().filled(np.nan), model.grid_.T)


def test_learning_curves(model, ax):
    plot.learning_curves(model, ax=ax)
    losses = model.history_["validation_loss"]
    np.testing.assert_array_equal(drawn(ax, "ensemble, held-out").get_ydata(), losses[~np.isnan(losses)])
    np.testing.assert_array_equal(drawn(ax, "best").get_ydata(), model.history_["best_loss"])


def test_predictions_band_is_the_interval(model, ax):
    plot.predictions(model, X, y, coverage=0.5, ax=ax)
    np.testing.assert_array_equal(ax.collections[0].get_offsets(), np.c_[y, model.predict(X)])
    corners = drawn(ax, "50% interval").get_paths()[0].vertices
    predicted, ends = model.predict(X), model.predict_interval(X, 0.5)
    lowest = np.argsort(predicted)[:30]  # one of four bins
    assert set(corners[corners[:, 1] == np.median(predicted[lowest]), 0]) == set(np.median(ends[lowest], axis=0))
    assert "actual $y^$" in texts(ax)


def test_importances_are_sorted_and_names_stay_text(model, ax):
    plot.importances(model, top=2, ax=ax)
    assert [bar.get_width() for bar in ax.patches] == model.feature_importances_[[1, 0]].tolist()
    assert [text for text in texts(ax) if text in NAMES] == [NAMES[1], NAMES[0]]


def test_front_of_a_loaded_model(model, ax, tmp_path):
    model.save(tmp_path / "model.json")
    plot.front(load(tmp_path / "model.json"), ax=ax)
    assert drawn(ax, "formulas").get_xydata().tolist() == [[f.size, f.cv_score] for f in model.formulas()]
    assert (np.diff(ax.lines[0].get_xydata(), axis=0) >= 0).all()
    assert drawn(ax, "whole model").get_ydata()[0] == model.cv_score_


def test_a_curve_and_a_band_for_each_level(ax):
    table = pd.DataFrame({"x": np.linspace(1, 9, 40), "kind": ["$a$", "b"] * 20})
    target = np.sqrt(table.x) * np.where(table.kind == "b", 3.3, 1.4) + np.random.default_rng(0).normal(0, 0.05, 40)
    law = SymbolicRegressor(effort=0.02, random_state=0).fit(table, target)
    plot.curve(law, table, target, coverage=0.8, ax=ax)
    for line, band, level in zip(ax.lines, ax.collections[:2], ["$a$", "b"], strict=True):
        sweep = pd.DataFrame({"x": line.get_xdata(), "kind": level})
        np.testing.assert_array_equal(line.get_ydata(), law.predict(sweep))
        assert set(band.get_paths()[0].vertices[:, 1]) == set(law.predict_interval(sweep, 0.8).ravel())
    np.testing.assert_array_equal(ax.collections[2].get_offsets(), np.c_[table.x, target])
    assert " $a$" in texts(ax)
    assert len(plot.predictions(law, table, target, ax=Figure().subplots()).collections) == 2
    assert len(plot.front(law, ax=Figure().subplots()).lines) == 2
    plain = X.set_axis(list("abc"), axis=1)
    three = SymbolicRegressor(template="k * a * b * c + d").fit(plain, plain.prod(axis=1))
    with pytest.raises(ValueError, match="one numeric input"):
        plot.curve(three, plain, y)


def test_one_fold_has_no_held_out_curve_band_or_front():
    single = MEGPRegressor(generations=2, n_folds=1, random_state=0).fit(X, y)
    first, second, third = Figure().subplots(3)
    assert len(plot.learning_curves(single, ax=first).lines) == 2
    assert len(plot.predictions(single, X, y, ax=second).collections) == 1
    with pytest.raises(ValueError, match="n_folds"):
        plot.front(single, ax=third)


def test_confusion(ax):
    labels = np.where(y > y.median(), "$high^$", "low")
    classifier = MEGPClassifier(generations=2, random_state=0).fit(X, labels)
    plot.confusion(classifier, X, np.full(len(X), "low"), ax=ax)
    high = int(np.sum(classifier.predict(X) != "low"))
    assert [int(text.get_text()) for text in ax.texts] == [0, 0, high, len(X) - high]
    assert texts(ax).count("$high^$") == 2
    with pytest.raises(ValueError, match="use confusion"):
        plot.predictions(classifier, X, labels)


def test_without_axes_a_pyplot_figure_is_made(model):
    matplotlib.use("agg")
    from matplotlib import pyplot

    assert plot.importances(model).figure is pyplot.gcf()
    pyplot.close()


@pytest.mark.parametrize(("maximize", "best"), [(False, [3, 3, 1, 1]), (True, [3, 3, 3, 5])])
def test_convergence_passes_over_failures(ax, maximize, best):
    optimizer = Optimizer([(0, 1)], maximize=maximize, random_state=0)
    for x, value in enumerate([3, None, 1, 5]):
        optimizer.tell([x / 4], value)
    plot.convergence(optimizer, ax=ax)
    assert drawn(ax, "best so far").get_ydata().tolist() == best
    assert list(drawn(ax, "failed").get_xdata()) == [2]


def test_convergence_counts_only_feasible_readings_and_closes_on_a_target(ax):
    optimizer = Optimizer([(0, 1)], objectives={"pH": 7}, limits={"cost": (None, 1)})
    for x, (pH, cost) in enumerate([(7, 2), (9, 0), (6, 0), (4, 0), (7.5, 1)]):
        optimizer.tell([x / 5], {"pH": pH, "cost": cost})
    plot.convergence(optimizer, ax=ax)
    np.testing.assert_array_equal(drawn(ax, "best so far").get_ydata(), [np.nan, 9, 6, 6, 7.5])
    assert drawn(ax, "not feasible").get_xydata().tolist() == [[1, 7]]


def test_pareto_sorts_the_trials_into_front_beaten_and_infeasible(ax):
    optimizer = Optimizer([(0, 1)], objectives={"$y^$": "max", "cost": "min"}, limits={"z": (None, 1)})
    for x, readings in enumerate([(1, 1, 0), (3, 4, 0), (2, 5, 0), (9, 0, 2), (5, None, 0), (None,) * 3]):
        optimizer.tell([x / 6], dict(zip(["$y^$", "cost", "z"], readings, strict=True)))
    plot.pareto(optimizer, ax=ax)
    assert drawn(ax, "front").get_xydata().tolist() == [[3, 4], [1, 1]]
    assert drawn(ax, "other trials").get_xydata().tolist() == [[2, 5]]
    assert drawn(ax, "not feasible").get_xydata().tolist() == [[9, 0]]
    assert {"$y^$ (higher is better)", "Pareto front: 2 of 5 trials"} <= set(texts(ax))
    other = plot.pareto(optimizer, y="z", ax=Figure().subplots())
    assert other.collections[0].get_array().tolist() == [4, 1] and drawn(other, "limit on z").get_ydata()[0] == 1
    with pytest.raises(ValueError, match="two outputs"):
        plot.pareto(optimizer, "yield")


def test_posterior_along_levels_that_switch_a_dimension_on(ax):
    space = {"n": Ordinal([1, 2, 8]), "x": Real(0, 1, when="n > 1")}
    run = minimize(lambda x: x["n"] + x.get("x", 0), space, n_calls=8, random_state=0)
    assert list(drawn(plot.posterior(run, "n", ax=ax), "estimate").get_xdata()) == [1, 2, 8]
    with pytest.raises(ValueError, match="switched off"):
        plot.posterior(run, "x")


def test_posterior_is_the_optimizers_prediction(result, ax):
    x, estimate = drawn(plot.posterior(result, ax=ax), "estimate").get_data()
    assert (x[0], x[-1]) == (-5, 5)
    np.testing.assert_array_equal(estimate, result.optimizer.predict(x[:, None]).value)


def test_posterior_along_each_kind_of_dimension():
    space = {"$r^$": Real(1e-3, 1, log=True), "n": Integer(1, 4), "s": Categorical(["$a^$", None])}
    run = minimize(lambda x: x["n"] + x["$r^$"] + (x["s"] is None), space, n_calls=8, random_state=0)
    rate, count, label = (plot.posterior(run, name, ax=Figure().subplots()) for name in space)
    assert rate.get_xscale() == "log" and "$r^$" in texts(rate)
    assert list(drawn(count, "estimate").get_xdata()) == [1, 2, 3, 4]
    assert {"$a^$", "None"} <= set(texts(label))
    with pytest.raises(ValueError, match="dimension must be one of"):
        plot.posterior(run)


def test_clusters_mark_the_query_and_record_nothing(result, ax):
    plot.clusters(result, ax=ax)
    step = result.optimizer.explain()
    assert drawn(ax, "query").get_xydata().tolist() == [[step.mean[step.query], step.std[step.query]]]
    assert len(drawn(ax, "chosen cluster").get_offsets()) == np.sum(step.labels == step.cluster)
    assert len(result.optimizer.trials) == 12


def test_nothing_to_draw():
    optimizer = Optimizer([(0, 1)] * 2, random_state=0)
    with pytest.raises(ValueError, match="no trial has a reading"):
        plot.convergence(optimizer)
    optimizer.tell([0.5, 0.5], 1)
    with pytest.raises(ValueError, match="initial design"):
        plot.clusters(optimizer)
    with pytest.raises(NotFittedError):
        plot.grid(MEGPRegressor())
