"""Errors, scores and intervals against textbook formulas, real refits and simulation."""

import math
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.optimize import curve_fit

from fastmegp.expressions.expression import evaluate, leaves_of
from fastmegp.expressions.notation import Text
from fastmegp.expressions.parsing import parse
from fastmegp.model.columns import Input
from fastmegp.symbolic.inference import describe
from fastmegp.symbolic.problem import Candidate, Problem

INPUTS = (Input("x"), Input("z"))


def shape(text, **leaves):
    leaves = {"x": ("input", 0), "z": ("input", 1)} | leaves
    return parse(text, lambda name: leaves.get(name, ("constant", name)))


def problem_of(x, y, z=None, **more):
    table = np.column_stack([x, x if z is None else z]).astype(float)
    return Problem(**{"table": table, "inputs": INPUTS, "y": y, "weights": np.ones(len(y))} | more)


def line(x, y, **more):
    slope, intercept = np.polyfit(x, y, 1, w=np.sqrt(more.get("weights", np.ones(len(y)))))
    return describe(problem_of(x, y, **more), Candidate(shape=shape("a*x + b"), values={"a": slope, "b": intercept}))


def saturation(x, y, **more):
    values, covariance = curve_fit(lambda x, v, k: v * x / (k + x), x, y, [200, 0.1], xtol=1e-14, ftol=1e-14, **more)
    return Candidate(shape=shape("v*x/(k + x)"), values=dict(zip("vk", values, strict=True))), covariance


def at(x):
    return leaves_of(np.column_stack([x, x]).astype(float), INPUTS)


def text(entry):
    return Text(INPUTS)(entry.expression)


def test_standard_errors_equal_scipys_with_weights_of_any_scale():
    rng, x = np.random.default_rng(0), np.geomspace(0.02, 1.1, 15)
    sigma = rng.uniform(3, 9, 15)
    y = 212.7 * x / (0.064 + x) + sigma * rng.normal(size=15)
    candidate, covariance = saturation(x, y, sigma=sigma)
    entry = describe(problem_of(x, y, weights=1e9 / sigma**2), candidate)
    assert_allclose([c.standard_error for c in entry.constants], np.sqrt(np.diag(covariance)), rtol=1e-5)
    first = entry.constants[0]
    assert_allclose([first.low, first.high], stats.t.interval(0.95, 13, first.value, first.standard_error))


@pytest.mark.parametrize("kind", [np.float64, np.float32])
def test_exact_rows_give_the_laws_own_digits(kind):
    x = np.geomspace(0.02, 1.1, 40)
    y = (212.7 * x / (0.064 + x)).astype(kind).astype(float)
    entry = describe(problem_of(x, y), saturation(x, y)[0])
    assert text(entry) == "212.7*x/(0.064 + x)" and entry.cv_score == pytest.approx(1)


def test_a_fit_that_stopped_early_is_still_printed_short():
    x = np.linspace(1, 2, 30)
    candidate = Candidate(shape=shape("a*x + b"), values={"a": 212.70000001, "b": -3.00000001})
    assert text(describe(problem_of(x, 212.7 * x - 3), candidate)) == "212.7*x - 3"


def test_correlated_constants_keep_the_digits_that_the_fit_needs():
    rng, x = np.random.default_rng(1), np.linspace(2000, 2010, 30)
    y = 3.14159 * (x - 2000) + rng.normal(size=30)
    best, far = np.polyfit(x, y, 1, full=True)[1][0], line(x, y)
    assert np.square(y - evaluate(far.expression, at(x))).sum() < 1.004 * best
    assert len(text(line(x - 2005, y))) <= len("3.14*x + 15.7") < len(text(far)) + 1


def test_rounding_keeps_a_proved_trend():
    x = np.linspace(0, 3.002, 30)
    y = 9 - (x - 3.003) ** 2 + np.resize([1.0, -1, -1, 1], 30)
    candidate = Candidate(shape=shape("-(x - a)**2 + b"), values={"a": 3.003, "b": 9.0})
    assert text(describe(problem_of(x, y), candidate)) == "-(x - 3)**2 + 9"
    assert text(describe(problem_of(x, y, monotonic={0: 1}), candidate)) == "-(x - 3.003)**2 + 9"


def test_a_product_rounded_to_cents_scores_one():
    a, b = np.random.default_rng(2).uniform(1, 30, (2, 80))
    y = np.round(a * b, 2)
    candidate = Candidate(shape=shape("c*x*z"), values={"c": y @ (a * b) / np.square(a * b).sum()}, choices=8)
    entry = describe(problem_of(a, y, b), candidate)
    assert (text(entry), entry.n_terms, round(entry.cv_score, 6)) == ("x*z", 1, 1)


@pytest.mark.parametrize("grouped", [False, True])
def test_the_score_equals_that_of_real_refits(grouped):
    rng = np.random.default_rng(3)
    x, weights, groups = rng.normal(size=30), rng.uniform(1, 4, 30), rng.integers(0, 9, 30) * 2
    y, held = 2 * x + rng.normal(size=30), groups if grouped else np.arange(30)
    entry = line(x, y, weights=weights, groups=groups if grouped else None)

    def refit(kept):
        return np.polyval(np.polyfit(x[kept], y[kept], 1, w=np.sqrt(weights[kept])), x)

    errors = y - np.array([refit(held != held[i])[i] for i in range(30)])
    errors += refit(held >= 0) - evaluate(entry.expression, at(x))
    assert entry.cv_score == pytest.approx(1 - weights @ errors**2 / (weights @ (y - y @ weights / weights.sum()) ** 2))


def test_choosing_the_shape_costs_score():
    x = np.arange(20.0)
    problem, candidate = problem_of(x, x + np.sin(x)), Candidate(shape=shape("x"), values={})
    plain, chosen = (describe(problem, replace(candidate, choices=choices)).cv_score for choices in (0, 5))
    assert (1 - chosen) / (1 - plain) == pytest.approx(math.exp(0.5))


def test_constants_that_the_rows_cannot_tell_apart_have_infinite_errors():
    x = np.arange(1.0, 21)
    y = 6 * x + 1 + np.sin(7 * x)
    slope, intercept = np.polyfit(x, y, 1)
    candidate = Candidate(shape=shape("a*b*x + c"), values={"a": 2.0, "b": slope / 2, "c": intercept})
    entry, plain = describe(problem_of(x, y), candidate), line(x, y)
    errors = [c.standard_error for c in entry.constants]
    assert errors == [math.inf, math.inf, pytest.approx(plain.constants[1].standard_error)]
    assert_allclose(
        np.diff(entry.interval(at([35]), 0.9), axis=0), np.diff(plain.interval(at([35]), 0.9), axis=0), 0.05
    )


def test_a_lookups_values_count_as_fitted_and_a_new_level_is_less_certain():
    rng, inputs = np.random.default_rng(4), (Input("x"), Input("z", tuple("pqrst")))
    x, z = rng.normal(size=21), np.append(np.arange(20) % 4, 4)
    y = 2 * x + 3 * z + 0.3 * rng.normal(size=21)
    design = np.column_stack([x, np.eye(5)[z]])
    values, (loss,), *_ = np.linalg.lstsq(design, y, rcond=None)
    table = ("lookup", 1, tuple(enumerate(values[1:] - 6)), 0.0)
    candidate = Candidate(shape=shape("a*x + z + b", z=table), values={"a": values[0], "b": 6.0})
    entry = describe(problem_of(x, y, z, inputs=inputs), candidate)
    slope, intercept = (c.standard_error for c in entry.constants)
    assert slope == pytest.approx(math.sqrt(loss / 15 * np.linalg.inv(design.T @ design)[0, 0])) and intercept < 0.2
    assert 0.8 < entry.cv_score < 0.95  # The level with one row cannot be predicted without it.
    low, high = entry.interval(leaves_of(np.array([[0.0, 1], [0, 6]]), inputs), 0.8)
    assert high[1] - low[1] > 3 * (high[0] - low[0])


def test_confidence_intervals_allow_for_groups():
    rng, groups, covered = np.random.default_rng(5), np.arange(120) // 10, np.zeros(2)
    for _ in range(200):
        x = rng.normal(size=12)[groups] + 0.2 * rng.normal(size=120)
        y = 2 * x + rng.normal(size=12)[groups] + 0.2 * rng.normal(size=120)
        covered += [c.low < 2 < c.high for c in (line(x, y, groups=groups).constants[0], line(x, y).constants[0])]
    assert 0.91 < covered[0] / 200 < 0.99 and covered[1] / 200 < 0.6


@pytest.mark.parametrize(
    ("rows", "noise", "per_group"),
    [(6, "normal", 1), (25, "normal", 1), (200, "heavy", 1), (200, "skewed", 1), (80, "normal", 8)],
)
def test_prediction_intervals_hold_their_coverage(rows, noise, per_group):
    rng, groups, covered = np.random.default_rng(6), np.arange(rows) // per_group, []
    draw = {"normal": rng.standard_normal, "heavy": lambda n: rng.standard_t(2, n), "skewed": rng.standard_exponential}
    for _ in range(200):
        x, new = rng.uniform(0, 1, rows), rng.uniform(0, 1, 100)
        entry = line(x, 3 * x + draw[noise](rows)[groups], groups=groups)
        y = 3 * new + draw[noise](100)
        covered.append(
            [np.mean((low < y) & (y < high)) for low, high in (entry.interval(at(new), c) for c in (0.5, 0.9))]
        )
    half, most = np.mean(covered, axis=0)
    assert 0.47 < half < 0.62 and 0.885 < most < 0.945


@pytest.mark.parametrize("weighted", [False, True])
def test_relative_errors_give_intervals_in_proportion(weighted):
    rng, x = np.random.default_rng(7), np.linspace(0, 10, 300)
    y = np.exp(x) * (1 + 0.05 * rng.normal(size=300))
    candidate = Candidate(shape=shape("a*exp(x)"), values={"a": np.mean(y / np.exp(x))}, relative=not weighted)
    entry = describe(problem_of(x, y, weights=y**-2 if weighted else np.ones(300)), candidate)
    low, high = entry.interval(at([1, 9]), 0.9)
    assert_allclose((high - low) / 2 / np.exp([1, 9]), 1.645 * 0.05, rtol=0.12)
    assert entry.constants[0].standard_error == pytest.approx(0.05 / math.sqrt(300), rel=0.12)


def test_intervals_widen_away_from_the_rows_and_are_unbounded_without_support():
    x = np.arange(6.0)
    entry = line(x, x + np.sin(5 * x))
    low, high = entry.interval(at([2.5, 9]), 0.95)
    assert high[1] - low[1] > 5 * (high[0] - low[0]) > 0
    assert entry.interval(at([2.5]), 0.999) == (-math.inf, math.inf)
    two = line(x[:2], np.array([1.0, 3.5]))
    assert two.interval(at([1]), 0.5) == (-math.inf, math.inf) and math.isnan(two.cv_score)
    assert text(two) == "2.5*x + 1" and two.constants[0].standard_error == math.inf


def test_an_exact_law_over_many_decades_scores_one():
    x = np.linspace(0, 300, 12)
    candidate = Candidate(shape=shape("a*exp(b*x)"), values={"a": 2.5, "b": 1 + 2e-16})
    entry = describe(problem_of(x, 2.5 * np.exp(x)), candidate)
    assert entry.cv_score == pytest.approx(1) and text(entry) == "2.5*exp(x)"


@pytest.mark.parametrize("value", [0.0, 4.2])
def test_a_constant_target(value):
    entry = describe(problem_of(np.arange(9), np.full(9, value)), Candidate(shape=shape("c"), values={"c": value}))
    assert (entry.expression, entry.n_terms, entry.cv_score) == (("number", value), 0, 1)
    assert_allclose(entry.interval(at([1, 2]), 0.8), value, atol=1e-299)


def test_errors_of_a_factor_get_intervals_of_a_factor():
    rng, x = np.random.default_rng(0), np.geomspace(0.01, 1000, 400)
    y = 9 * x**0.75 * np.exp(0.7 * rng.normal(size=400))
    entry = describe(problem_of(x, y), Candidate(shape=shape("a*x**0.75"), values={"a": 9.0}, relative=True))
    ends = np.transpose(entry.interval(at(x), 0.9)) / (9 * x**0.75)[:, None]
    assert_allclose(ends, np.exp([[-1.645 * 0.7, 1.645 * 0.7]] * 400), rtol=0.25)
    assert_allclose(np.median(ends, axis=0), np.exp([-1.645 * 0.7, 1.645 * 0.7]), rtol=0.15)


def test_an_interval_stops_at_zero_only_if_the_target_does():
    rng, x = np.random.default_rng(0), np.linspace(0, 10, 100)
    y = x + rng.normal(size=100)
    assert line(x, y.clip(0)).interval(at(x), 0.9)[0].min() == 0
    assert line(x, y).interval(at(x), 0.9)[0].min() < -1
    assert line(x, y + 4).interval(at([-6.0]), 0.9)[0] < -3  # Outside the rows, the law itself may cross zero.


@pytest.mark.parametrize("decimals", [17, 6])
def test_a_constant_that_is_zero_but_for_rounding_is_not_printed(decimals):
    x = np.linspace(1, 5, 20)
    entry = line(x, (2.7 * x).round(decimals))
    assert text(entry) == "2.7*x"
    assert abs(entry.constants[1].value) < 3 * entry.constants[1].standard_error
