"""Constants' units against pint's own arithmetic."""

import subprocess
import sys

import numpy as np
import pint
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fastmegp.expressions.expression import leaves_of, walk
from fastmegp.model.columns import Input
from fastmegp.model.entry import Entry
from fastmegp.symbolic.inference import describe
from fastmegp.symbolic.problem import Candidate, Problem
from fastmegp.symbolic.templates import Template
from fastmegp.symbolic.units import Units

from ..expressions.test_analysis import dimension
from ..oracles import mathematics

REGISTRY = pint.UnitRegistry()
UNITS = {"m": "kg", "v": "m/s", "t": "s", "r": "m", "far": "km", "conc": "mmol/L", "T": "degC", "angle": "deg"}
INPUTS = (*map(Input, UNITS), Input("other"), Input("g", ("p", "q")))
TABLE = np.column_stack([np.random.default_rng(0).uniform(1, 2, (20, 9)), np.arange(20) % 2])


def entry_of(text):
    template = Template.parse(text, INPUTS)
    problem = Problem(table=TABLE, inputs=INPUTS, y=TABLE[:, 0], weights=np.ones(20))
    return describe(problem, Candidate(shape=template.shape, values=dict.fromkeys(template.constants, 1.5)))


@pytest.mark.parametrize(
    ("text", "target", "expected"),
    [
        ("Vm * conc / (K + conc)", "umol/min", {"Vm": "umol/min", "K": "mmol/L"}),
        ("Vm[g] * conc^n / (K^n + conc^n)", "1/s", {"Vm[p]": "1/s", "Vm[q]": "1/s", "n": "", "K": "mmol/L"}),
        ("k * m^2 / r^2", "N", {"k": "N*m**2/kg**2"}),
        ("c * m * v^2", "J", {"c": ""}),
        ("c * m * v", "J", {"c": "m/s"}),
        ("c * m * v^2", "kJ", {"c": "kJ*s**2/(kg*m**2)"}),
        ("A * exp(-E / (T - T0))", "Hz", {"A": "Hz", "E": "degC", "T0": "degC"}),
        ("a * T + b", "degF", {"a": "°F/°C", "b": "degF"}),
        ("a * t^b", "m", {"a": "m/s**1.5", "b": ""}),
        ("a * other + b * t", "m", {"a": None, "b": "m/s"}),
        ("a * sin(w * t)", None, {"a": None, "w": "1/s"}),
        ("v * t", "m", {}),
        ("r + t", "m", {"c1": "m/s"}),
        ("r + far", "m", {"c1": "m/km"}),
        ("2 * (t + r / v)", "m", {"c1": "m/s"}),
        ("a + b * log(conc)", "V", {"a": "V", "b": "V", "c1": "l/mmol"}),
        ("max(r, 0) * sin(angle)", "m", {"c1": "1/deg"}),
    ],
)
def test_constants_get_their_units_in_the_users_own(text, target, expected):
    entry = Units.parse(UNITS, target, INPUTS).label(entry_of(text))
    assert {constant.name: constant.unit for constant in entry.constants} == expected


def test_a_number_that_needs_a_unit_becomes_an_exact_constant_and_changes_nothing_else():
    before, leaves = entry_of("a * r + t / 3 + m"), leaves_of(TABLE, INPUTS)
    after = Units.parse(UNITS, "m", INPUTS).label(before)
    assert [(c.value, c.standard_error, c.unit) for c in after.constants[1:]] == [(3, 0, "s/m"), (1, 0, "m/kg")]
    assert after.expression == before.expression
    assert_allclose(after.interval(leaves, 0.9), before.interval(leaves, 0.9))


@settings(max_examples=150)
@given(mathematics(max_leaves=5), st.lists(st.sampled_from(["1", "m", "s", "m/s"]), min_size=3, max_size=3))
def test_every_labelled_formula_is_consistent(shape, given):
    def exponents(unit):
        dimensions = REGISTRY.Unit(unit).dimensionality
        return np.array([dimensions["[length]"], dimensions["[time]"]], float)

    units = Units.parse(dict(zip("ab", given, strict=False)), given[2], (Input("a"), Input("b")))
    entry = units.label(Entry(shape, 1, 1.0, shape))
    known = {("constant", c.name): c.unit for c in entry.constants} | {("input", i): given[i] for i in (0, 1)}
    # The oracle takes no zero for a length, and no exponent that is itself worked out.
    if not any(node == ("number", 0) or (node[0] == "^" and node[2][0] != "number") for node in walk(shape)):
        assert_allclose(
            dimension(entry.shape, lambda leaf: exponents(known.get(leaf, ""))), exponents(given[2]), atol=1e-7
        )


def test_dimensions_for_the_search():
    units = Units.parse({"v": REGISTRY.Unit("km/h"), "t": "min"}, "m", (Input("v"), Input("t"), *INPUTS[-2:]))
    assert_array_equal(units.dimensions, [[1, -1], [0, 1], [np.nan, np.nan], [0, 0], [1, 0]])


@pytest.mark.parametrize("text", ["0.5 * m * v^2", "9.81 * m * r", "a * log(conc) / (T + 273.15)", "m * f(v)", "m*v^n"])
def test_a_template_may_leave_out_what_people_do(text):
    assert Units.parse(UNITS, "J", INPUTS).check(Template.parse(text, INPUTS)) is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0.5 * m * v", r"0.5\*m\*v would need a factor in m/s"),
        ("a * exp(-t)", "-t would need a factor in 1/s"),
        ("a * (r + t)", "would need a factor in (m/s|s/m)"),
        ("K * conc / (K + conc)", "units do not agree"),
        ("a * sin(angle)", "angle would need a factor in 1/deg"),
    ],
)
def test_an_inconsistent_template_is_refused(text, message):
    with pytest.raises(ValueError, match=message):
        Units.parse(UNITS, "J", INPUTS).check(Template.parse(text, INPUTS))


@pytest.mark.parametrize(
    ("units", "message"),
    [({"v": unit}, "given for v, is not a unit") for unit in ("blorps", "m/", "2 m", "m + s", "(m", "m**9**9**9", 3)]
    + [({"speed": "m/s"}, "'speed', which is not an input"), ({"g": "m"}, "g is a category"), ("m", "must map")],
)
def test_wrong_units_are_refused_by_name(units, message):
    with pytest.raises(ValueError, match=message):
        Units.parse(units, "m", INPUTS)


def test_pint_is_imported_only_for_units():
    code = "import sys, fastmegp.symbolic.units; assert 'pint' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
