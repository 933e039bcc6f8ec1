"""Reading templates, and fitting them without help."""

import math
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import curve_fit

from fastmegp._runtime.clock import Clock
from fastmegp.expressions.expression import evaluate, leaves_of
from fastmegp.expressions.notation import Text
from fastmegp.model.columns import Input
from fastmegp.symbolic.inference import describe
from fastmegp.symbolic.problem import Budget, Problem
from fastmegp.symbolic.rounding import with_numbers
from fastmegp.symbolic.templates import Template, fit, on_complete_rows

NAMES = "conc", "T", "flow rate", "lambda", "µ", "Sepal.Length", "dry-mass"
INPUTS = (*map(Input, NAMES), Input("state", ("treated", "untreated")))
ROW = np.array([[0.5, 2, 3, 4, 5, 6, 7, 1]])


def problem_of(y, weights=None, monotonic=None, levels=None, **columns):
    inputs = tuple(Input(name, (levels or {}).get(name)) for name in columns)
    table, weights = np.column_stack(list(columns.values())), np.ones(len(y)) if weights is None else weights
    return Problem(table=table.astype(float), inputs=inputs, y=y, weights=weights, monotonic=monotonic or {})


def fitted(text, problem, initial=None, **budget):
    front, best = fit(Template.parse(text, problem.inputs, initial), problem, Budget(**budget))
    return front[best]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("rate = K * conc / (K + conc)", 1.5 / 3.5),
        ("y ~ -T^2 + 2^-1 * `flow rate`", -2.5),
        ("lambda·µ − Sepal.Length × `dry-mass`", -22),
        ("ln(T) + log10(1e3) + np.log2(lambda) + EXP(+0)", math.log(2) + 6),
        ("tan(conc) + arctan(T) / pi + cosh(conc)", math.tan(0.5) + math.atan(2) / math.pi + math.cosh(0.5)),
        ("e^(-K * conc)\n  + pow(T, K)", math.exp(-1.5) + 8),
        ("t * T + conc0", 9),
        ('K * (state == "untreated") + (state != treated) + 9 * (state == "treated")', 4),
        ("K[state] * T", 6),
    ],
)
def test_equations_as_people_type_them(text, value):
    template = Template.parse(text, INPUTS)
    expression = with_numbers(template.shape, dict.fromkeys(template.constants, 3.0))
    assert evaluate(expression, leaves_of(ROW, INPUTS)) == pytest.approx(value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Vm * Conc / (K + conc)", "'Conc' is not an input, but 'conc' is"),
        ("Vm * conc / (K + cnoc)", "'cnoc' is not an input, but 'conc' is"),
        ("A * exp(-E / t) * conc", "'t' is not an input, but 'T' is"),
        ("a * flow_rate + T", "write `flow rate`"),
        ("a * dry-mass + T", "write `dry-mass`"),
        ("a * `flow` + T", "'flow' is not an input"),
        ("a * T²", "'T²' is not an input"),
        ("a * x + b", "reads no input; the inputs are conc, T"),
        ("a * gamma(T)", "calls gamma, which is not a function"),
        ("__import__('os')", "cannot read"),
        ("log(T, 10)", "log takes 1 argument"),
        ("2 T", "write \\* for every product"),
        ("a * (T", "check its brackets"),
        ("a * T # + b", "cannot read"),
        ("a * T; b", "cannot read"),
        ("", "cannot read"),
        ("a * (T > 3)", "cannot read 'T > 3'"),
        ("1e999 * T", "cannot read"),
        ("log(y) = a * T", r"left side, log\(y\)"),
        ("y = a * T + y", "y is on both sides"),
        ("a * state", "state is a category"),
        ("a * (state == 'cured')", "no level 'cured'"),
        ("a[T]", "treats T as a category"),
        ("f(T / a)", "only the names of inputs, not T / a"),
        ("f(T) + f(conc)", "the same ones"),
        ("T + " * 300 + "T", "limit is 1000"),
        ("-" * 900 + "T", "more than 100 operations"),
        ("tan(" * 40 + "T" + ")" * 40, "limit of 2000 nodes"),
        ("+".join(f"a{i}" for i in range(61)) + "*T", "limit is 60"),
        (len, "must be text"),
    ],
)
def test_a_bad_template_is_refused_by_name(text, message):
    with pytest.raises(ValueError, match=message):
        Template.parse(text, INPUTS)


def test_a_level_too_rare_to_store_is_not_left_to_bias_the_others():
    with pytest.raises(ValueError, match="g has 1 level with too few rows.*min_level_rows=1"):
        Template.parse("V[g] * x", (Input("x"), Input("g", ("p", "q"), n_rare=1)))


def test_initial_is_checked_and_declares_a_constant():
    for initial, message in ({"T": 1}, "initial names 'T'"), ({"a": math.nan}, "finite"), ([1], "must map"):
        with pytest.raises(ValueError, match=message):
            Template.parse("a * T", INPUTS, initial)
    template = Template.parse("t * conc + K[state]", INPUTS, {"t": 1, "K": 2, "K[treated]": 3})
    assert template.initial == {"t": 1, "K[treated]": 3, "K[untreated]": 2}


@pytest.mark.parametrize(
    ("text", "values", "low", "high"),
    [
        ("Vm * x / (K + x)", [3e-7, 2e-9], 0, 3e-8),
        ("b + (t - b) / (1 + (x / c)^h)", [4, 98, 310, 1.7], 0, 3000),
        ("A * exp(-(x - m)^2 / (2 * s^2)) + b", [5, 1532.3, 1.2, 0.4], 1500, 1560),
        ("A * exp(-k * x) * sin(w * x + p)", [2, 0.004, 0.31, 0.8], 0, 300),
        ("L / (1 + exp(-k * (x - m)))", [-900, 0.2, 1987], 1950, 2020),
        ("A * sin(2 * pi * x / P + p) + b", [2, 3.1, 2.0, 300], 0, 89),
        ("A * sqrt(x - c)", [3, 99.5], 100, 120),
        ("a + b * max(x - c, 0)", [1, -2, -4.4], -10, 0),
    ],
)
def test_constants_are_found_with_no_starting_values(text, values, low, high):
    rng = np.random.default_rng(0)
    x = rng.permutation(np.linspace(low, high, 90))
    problem = problem_of(x, x=x)
    template = Template.parse(text, problem.inputs)

    def law(x, *values):
        return evaluate(with_numbers(template.shape, dict(zip(template.constants, values, strict=True))), lambda _: x)

    y = law(x, *values) + 0.01 * law(x, *values).std() * rng.normal(size=90)
    with np.errstate(divide="ignore"):
        expected = curve_fit(law, x, y, values, ftol=1e-14, xtol=1e-14)[0]
    assert_allclose(list(fitted(text, replace(problem, y=y)).values.values()), expected, rtol=1e-5)


def test_starting_values_choose_among_equal_fits_but_do_not_trap_the_fit():
    x = np.linspace(0, 9, 40)
    problem, text = problem_of(3 * np.exp(-2 * x) + np.exp(-0.2 * x), x=x), "a * exp(-p * x) + b * exp(-q * x)"
    for p, q, expected in (3, 0.1, 2), (0.1, 3, 0.2), (900, 800, 2), (800, 900, 0.2):
        assert fitted(text, problem, {"p": p, "q": q}).values["p"] == pytest.approx(expected)
    peak = problem_of(np.exp(-((x - 7) ** 2)), x=x)
    assert fitted("a * exp(-(x - m)^2)", peak, {"a": 1, "m": -50}).values["m"] == pytest.approx(7)


def test_errors_are_relative_only_when_that_is_overwhelmingly_likelier():
    rng = np.random.default_rng(1)
    T, noise = rng.uniform(280, 400, 40), rng.normal(size=40)
    law, text = 2e9 * np.exp(-7000 / T), "A * exp(-E / T)"
    y = law * (1 + 0.03 * noise)
    relative = fitted(text, problem_of(y, T=T))
    assert relative.relative and relative.values["E"] == pytest.approx(7000, rel=0.005)
    assert not fitted(text, problem_of(y, T=T, weights=y**-2)).relative
    assert not fitted(text, problem_of(law + 0.005 * noise, T=T)).relative


def test_a_constant_for_each_level_equals_separate_fits():
    rng, x, g = np.random.default_rng(2), np.tile(np.geomspace(0.02, 2, 12), 2), np.arange(24) // 12
    y = np.where(g, 160, 210) * x / (np.where(g, 0.5, 0.06) + x) + rng.normal(size=24)
    problem = problem_of(y, levels={"g": ("p", "q")}, x=x, g=g)
    values = fitted("V[g] * x / (K[g] + x)", problem).values
    for level, rows in ("p", g == 0), ("q", g == 1):
        alone = fitted("V * x / (K + x)", problem_of(y[rows], x=x[rows])).values
        assert_allclose([values[f"V[{level}]"], values[f"K[{level}]"]], list(alone.values()), rtol=1e-6)


def test_a_seed_fixes_the_fit_and_an_expired_clock_still_gives_one():
    x = np.linspace(1, 9, 30)
    problem = problem_of(3 * x**0.7 + np.sin(9 * x) / 9, x=x)
    assert fitted("a * x^b", problem, seed=3) == fitted("a * x^b", problem, seed=3)
    assert fitted("a * x^b", problem, clock=Clock(-math.inf)).values["b"] == pytest.approx(0.7, abs=0.1)
    assert fitted("3 * x^0.7", problem).values == {}


def test_a_template_that_cannot_hold_says_why():
    x = np.linspace(-1, 3, 20)
    problem = problem_of((x - 2) ** 2, x=x)
    with pytest.raises(ValueError, match="no finite value on 5 of 20 rows"):
        fitted("a * log(x)", problem)
    with pytest.raises(ValueError, match="rises as x rises, which monotonic_cst forbids"):
        fitted("a * x^2 + b * x + c", replace(problem, monotonic={0: -1}))
    assert fitted("a * exp(b * x)", replace(problem, monotonic={0: -1})).values["b"] < 0
    with pytest.raises(ValueError, match="3 constants, but there are only 2 rows"):
        fitted("a * x^2 + b * x + c", problem_of(x[:2], x=x[:2]))


@pytest.mark.parametrize("noise", [0, 0.01])
def test_the_unknown_part_is_found_without_a_redundant_constant(noise):
    rng = np.random.default_rng(3)
    T, conc, pH = rng.uniform([290, 0.1, 4], [360, 5, 9], (150, 3)).T
    y = 4e6 * np.exp(-5000 / T) * conc / (0.8 + conc) / pH * (1 + noise * rng.normal(size=150))
    problem = problem_of(y, T=T, conc=conc, pH=pH)
    entry = describe(problem, fitted("A * exp(-E / T) * f(conc, pH)", problem, effort=0.1))
    constants = {constant.name: constant for constant in entry.constants}
    assert list(constants) == ["A", "E", "c1"], Text(problem.inputs)(entry.expression)
    assert constants["E"].value == pytest.approx(5000, rel=noise + 1e-9) and entry.cv_score > 0.999
    assert all(constant.standard_error < 0.05 * abs(constant.value) for constant in entry.constants)


def test_an_unknown_part_that_averages_zero():
    x, z = np.random.default_rng(5).uniform(0.5, 3.5, (2, 100))
    problem = problem_of(np.sin(5.3 * x) * (z - 2.1), x=x, z=z)
    entry = describe(problem, fitted("sin(w * x) * f(z)", problem, effort=0.2))
    assert Text(problem.inputs)(entry.expression) == "sin(5.3*x)*(z - 2.1)"


def test_an_unknown_part_whose_level_the_template_already_has():
    rng = np.random.default_rng(6)
    x, z = rng.uniform(0.5, 4, (2, 200))
    problem = problem_of(2 * x + 3 + 1.7 * np.log(z) + 0.02 * rng.normal(size=200), x=x, z=z)
    values = fitted("a * x + b + f(z)", problem, effort=0.1).values
    assert_allclose(list(values.values()), [2, 3, 1.7], rtol=0.01)


def test_growth_by_calendar_year_needs_a_tiny_constant():
    year = np.arange(1990.0, 2020)
    values = fitted("A * exp(k * year)", problem_of(np.exp(0.25 * (year - 1990)), year=year)).values
    assert_allclose(list(values.values()), [math.exp(-0.25 * 1990), 0.25], rtol=1e-8)


def test_an_unknown_part_inside_a_function():
    x, z = np.random.default_rng(4).uniform(0.5, 3, (2, 100))
    problem = problem_of(7 * x / (0.6 + 2.37 * z**2 + x), x=x, z=z)
    entry = describe(problem, fitted("V * x / (K + f(z) + x)", problem, effort=0.1))
    assert Text(problem.inputs)(entry.expression) == "7*x/(0.6 + 2.37*z**2 + x)"


def test_levels_keep_their_constants_when_they_are_numbered_anew():
    x, g = np.tile(np.arange(1.0, 7), 2), np.arange(12) // 6
    problem = problem_of(np.where(g, 5, 2) * x + 4 * g, levels={"g": ("p", "q")}, x=x, g=g)
    template = Template.parse("V[g] * x + b * (g == 'q')", (Input("x"), Input("g", ("q", "p"))))
    entry = describe(problem, fit(template, problem, Budget())[0][0])
    assert {each.name: each.value for each in entry.constants} == pytest.approx({"V[p]": 2, "V[q]": 5, "b": 4})
    assert Text(problem.inputs)(entry.shape) == 'V[g]*x + b*(g == "q")'
    assert Text(problem.inputs)(entry.expression) == 'lookup(g, {"p": 2, "q": 5}, 3.5)*x + 4*(g == "q")'


def test_rows_with_a_gap_in_the_equation_are_left_out():
    x, gaps = np.arange(1.0, 9), np.array([np.nan, 0, 0, 0, 0, 0, 0, np.nan])
    problem = problem_of(3 * x, x=x + gaps, idle=np.roll(gaps, 3))
    with pytest.warns(UserWarning, match="6 of 8 rows that have no gap in x$"):
        assert_allclose(on_complete_rows(Template.parse("a * x", problem.inputs), problem).y, 3 * x[1:-1])
    assert on_complete_rows(Template.parse("a * f(x)", problem.inputs), problem) is problem


@pytest.mark.parametrize(
    ("text", "shape"), [("a*x*exp(f(x))", "a*x"), ("a*x + b + f(x)", "a*x + b"), ("a*x + b*f(x)", "a*x + b*0")]
)
def test_a_needless_unknown_part_leaves_no_trace(text, shape):
    problem = problem_of(3 * (x := np.linspace(1, 5, 20)), x=x)
    entry = describe(problem, fitted(text, problem, effort=0.01))
    assert [Text(problem.inputs)(each) for each in (entry.expression, entry.shape)] == ["3*x", shape]
