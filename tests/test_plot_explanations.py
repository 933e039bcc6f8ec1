import numpy as np
import pandas as pd
import pytest
from matplotlib.dates import date2num
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

from fastmegp import MEGPClassifier, SymbolicRegressor, plot
from fastmegp.model.explanation import Explanation

from .test_plot import drawn, texts

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.uniform(-1, 1, (400, 3)), columns=["a", "b", "c"])
DAYS = pd.date_range("2020-01-01", periods=4).to_pydatetime()
CELLS = np.array([[1.0, 2.0, np.nan, 4.0], ["$p^$", "q", "q", np.nan], DAYS, [0.0] * 4], object).T
VALUES = np.array([[0.5, -2, 0.1, 0.2], [1, 1, 0.2, 0], [3, 2, 0.3, 0], [2, 5, 0.4, 0]])


def explanation(scale="target"):
    return Explanation(VALUES, np.full(4, 10.0), ["x", "kind", "day", "z"], CELLS, scale, [], {})


def new():
    return Figure().subplots()


def test_effects_of_a_number_a_category_and_a_date():
    number, category, date = (plot.effect(explanation(), name, ax=new()) for name in ("x", "kind", "day"))
    assert number.collections[0].get_offsets().tolist() == [[1, 0.5], [2, 1], [4, 2]]
    assert drawn(number, "rows with a gap").get_ydata()[0] == 3
    assert texts(category)[:3] == ["$p^$", "q", "(gap)"]
    assert [line[0, 1] for line in drawn(category, "mean").get_segments()] == [-2, 1.5, 5]
    assert_array_equal(date.collections[0].get_offsets()[:, 0], date2num(DAYS))
    with pytest.raises(ValueError, match="name must be one of"):
        plot.effect(explanation(), "y")


def test_the_effects_of_a_log_link_are_labelled_as_changes():
    for name, label, factor in ("day", "+20%", 1.2), ("x", "×5", 5):
        ax = plot.effect(explanation("log"), name, ax=new())
        assert {tick.get_text(): tick.get_position()[1] for tick in ax.get_yticklabels()}[label] == pytest.approx(
            np.log(factor)
        )


def test_a_breakdown_steps_from_the_reference_to_the_row():
    ax = plot.breakdown(explanation(), top=2, ax=new())
    assert_allclose([(bar.get_x(), bar.get_width()) for bar in ax.patches], [(10, -2), (8, 0.5), (8.5, 0.3)])
    assert {"typical row", "kind = $p^$", "x = 1", "2 other inputs", "+0.5", "8.8"} <= set(texts(ax))
    assert {"×2.72", "+22%", "day = 2020-01-02"} <= set(texts(plot.breakdown(explanation("log"), 1, ax=new())))
    with pytest.raises(ValueError, match="position below 4"):
        plot.breakdown(explanation(), 4)


def test_interactions_have_their_true_size_and_a_second_number_gets_curves():
    y = 2 * X.a * X.b + X.c
    law = SymbolicRegressor(template="k * a * b + c", random_state=0).fit(X, y)
    ax = plot.interactions(law, X, ax=new())
    assert [bar.get_width() for bar in ax.patches] == [pytest.approx((2 * X.a * X.b).std() / y.std(), rel=0.1)]
    assert {"a and b", "b and a"} & set(texts(ax))
    law = SymbolicRegressor(template="k * a + b", random_state=0).fit(X, y := 5 * X.a + X.b)
    assert "None: the inputs' effects add up" in texts(plot.interactions(law, X, ax=new()))
    ax = plot.curve(law, X, y, ax=new())
    for line, b in zip(ax.lines, np.quantile(X.b, [0.1, 0.5, 0.9], method="nearest"), strict=True):
        assert_allclose(line.get_ydata(), 5 * line.get_xdata() + b)
        assert line.get_label() == f" b = {b:.4g}"


def test_held_out_numbers():
    predicted = np.append(np.arange(100.0), np.nan)
    y = np.nan_to_num(predicted) + np.where(predicted < 50, 1, -3)
    assert drawn(plot.residuals(y=y, predicted=predicted, ax=new()), "mean").get_ydata().tolist() == [1, 1, -3, -3]
    ax = plot.predictions(y=y, predicted=predicted, interval=predicted[:, None] + [-2, np.inf], ax=new())
    assert "(holds 50% of these)" in texts(ax)
    with pytest.raises(ValueError, match="or else y= and predicted="):
        plot.residuals(y=y)


def test_held_out_probabilities():
    chance = np.repeat([0.1, 0.8], [300, 100])
    y = np.repeat(["ill", "well", "ill", "well"], [60, 240, 70, 30])
    held_out = {"y": y, "predicted": np.c_[chance, 1 - chance]}
    assert_allclose(drawn(plot.calibration(**held_out, ax=new()), "observed").get_xydata(), [[0.1, 0.2], [0.8, 0.7]])
    ax = plot.precision_recall(**held_out, ax=new())
    assert_allclose(drawn(ax, "flagging").get_xydata(), [[70 / 130, 0.7], [1, 130 / 400]])
    assert "“well”" in plot.precision_recall(**held_out, positive="well", ax=new()).get_title()
    assert [int(text.get_text()) for text in plot.confusion(**held_out, ax=new()).texts] == [70, 60, 30, 240]
    with pytest.raises(ValueError, match="positive must be one of"):
        plot.calibration(**held_out, positive=1)
    with pytest.raises(ValueError, match="a probability for each"):
        plot.calibration(y=y, predicted=chance)


def test_three_classes():
    y = np.digitize(X.a, [-0.8, 0.2])
    model = MEGPClassifier(generations=2, effort=0.1, random_state=0).fit(X, y)
    assert "“0”" in plot.precision_recall(model, X, y, ax=new()).get_title()
    assert drawn(plot.calibration(model, X, y, ax=new()), "observed").get_ydata()[-1] == 1
    assert "change in logit of “2”" in texts(plot.effect(model.explain(X).of(2), "a", ax=new()))
    with pytest.raises(ValueError, match=r"explanation.of\(0\)"):
        plot.breakdown(model.explain(X))
