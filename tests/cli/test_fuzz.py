"""Whatever is typed or saved is either understood or refused with a message. Nothing else may be raised."""

import csv
import shlex
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from fastmegp import Categorical, Integer, Optimizer, Ordinal, Real
from fastmegp.cli import main
from fastmegp.cli.tables import dates as written_dates
from fastmegp.data import dates
from fastmegp.expressions.expression import evaluate, leaves_of, substitute
from fastmegp.symbolic.equation import UNKNOWN
from fastmegp.symbolic.rounding import with_numbers
from fastmegp.symbolic.templates import Template
from fastmegp.symbolic.units import Units

from ..symbolic.test_templates import INPUTS, ROW
from .test_reading import column
from .test_sheets import NEW

pytestmark = pytest.mark.filterwarnings("ignore")

NUMBERS = "0", "1", "-1", "2.5", "1e308", "1e999", "1e-320", "9" * 400, "1j", "0x1f", "1_0", "nan", "inf", "٣", "²"
SIGNS = (*"+-*/^%()[]{},.:=~<>!#@\\'\"` \n\0é", "**", "==", "<=", " if ", " in ", " not ", "lambda", "None", "True")


def mangled(examples, words=()):
    """Draw a sound example with up to three stretches replaced by words of its language, numbers or signs."""
    piece = st.sampled_from([*words, ""]) | st.sampled_from(NUMBERS) | st.sampled_from(SIGNS)

    def edit(text, edits):
        for place, length, new in edits:
            start = place % (len(text) + 1)
            text = text[:start] + new + text[start + length :]
        return text

    edits = st.lists(st.tuples(st.integers(0, 60), st.integers(0, 4), piece), max_size=3)
    return st.builds(edit, st.sampled_from(examples), edits)


def arithmetic(names):
    """Draw text that is nearly always good syntax, and so gets past the parser."""
    return st.recursive(
        st.sampled_from(names) | st.sampled_from(NUMBERS[:7]),
        lambda inner: (
            st.builds("({} {} {})".format, inner, st.sampled_from(["+", "-", "*", "/", "**"]), inner)
            | st.builds("{}({})".format, st.sampled_from(["-", "log", "exp", "sqrt", "abs", "max", "f"]), inner)
        ),
        max_leaves=4,
    )


TEMPLATES = "y = V[state] * conc / (K + conc)", "a * e^(-b / T) + f(conc, `flow rate`)", 'k * (state == "treated") + T'


@settings(max_examples=200)
@given(mangled(TEMPLATES, ["conc", "state", "f(", "ln(", "_0_", "π"]) | arithmetic(["conc", "T", "K", "K[state]"]))
def test_a_template_is_refused_or_can_be_evaluated(text):
    try:
        template = Template.parse(text, INPUTS)
    except ValueError as error:
        assert len(str(error)) > 20
        return
    shape = substitute(template.shape, {UNKNOWN: ("input", 0)})
    expression = with_numbers(shape, dict.fromkeys(template.constants, 1.5))
    assert np.asarray(evaluate(expression, leaves_of(ROW, INPUTS)), float).size == 1


UNITS = mangled(["m/s**2", "mg/L", "degC", "kg*m^2/(s*K)", "1/min", "%"], ["degF", "dB", "pH", "µm", "delta_", "°"])


@settings(max_examples=100)
@given(UNITS, UNITS)
@example("dB/km", "dB")
def test_a_unit_is_refused_or_has_dimensions(unit, target):
    try:
        units = Units.parse({"T": unit}, target, INPUTS)
    except ValueError as error:
        assert "is not a unit" in str(error)
        return
    assert np.isfinite(units.dimensions[[1, -1]]).all() and set(units.absolute_zeros) <= {1}


SPACE = {"a": Real(0, 10), "n": Integer(1, 6), "c": Ordinal([0.1, 0.5, 2]), "s": Categorical(["water", "oil", None])}
RULES = "a + 2 * n <= 9", "a <= 7 or s != 'oil'", "not (1 < n <= 3 and s in ['water', None])", "a * c == 2"
CONDITIONS = mangled(RULES, ["a", "n", "s", "_0", "_9", "x[0]", "`a`", "'oil'", " or ", "log("]) | st.builds(
    "{} {} {}".format, arithmetic(list(SPACE)), st.sampled_from(["<", ">=", "==", "!="]), arithmetic(["a", "n"])
)


@settings(max_examples=100)
@given(CONDITIONS)
def test_a_constraint_is_refused_or_met(text):
    try:
        optimizer = Optimizer(SPACE, constraints=[text], random_state=0)
    except ValueError as error:
        assert "constraint" in str(error) or text[:10] in str(error) or repr(text)[:10] in str(error)
        return
    space = optimizer._history.space
    assert space.broken(space.check(optimizer.ask())) == []


@settings(max_examples=100)
@given(CONDITIONS)
def test_a_condition_is_refused_or_gives_points_that_can_be_told(text):
    try:
        optimizer = Optimizer(SPACE | {"dose": Real(0, 1, when=text)}, random_state=0)
    except ValueError as error:
        assert "dose" in str(error) or repr(text)[:10] in str(error)
        return
    assert optimizer.tell(optimizer.ask(), 1.0).status == "done"


MOMENTS = "2020-03-09", "2020-03-09T14:30:00+01:00", "13/03/20 2:30 pm", "Mon, 9 March 2020", "2020W53", "0001-01-01"
DATES = mangled([*MOMENTS, "9999-12-31 23:59:59Z"], ["00", "31", "99", "24:00", "Feb", "Q4", "+23:59", "-99", "Z"])


@settings(max_examples=100)
@given(st.lists(DATES, min_size=1, max_size=2), st.sampled_from(MOMENTS[:4]))
def test_a_files_dates_are_refused_or_read(cells, usual):
    assert all(isinstance(written_dates.parse(cell, "dmy", 2000), datetime | None) for cell in cells)
    try:
        table = column([usual] * 6 + cells, name="date").X
    except ValueError as error:
        assert ".csv" in str(error)
        return
    assert len(table) == 6 + len(cells)


@settings(max_examples=100)
@given(DATES, st.sampled_from([None, "UTC", "Europe/Oslo", "-0800"]))
@example("9999-12-31 23:59:59Z", "Europe/Oslo")
def test_a_frames_dates_are_refused_or_read(cell, zone):
    try:
        (days,), _ = dates.of_cells("day", [cell], dates.Input("day", is_date=True, zone=zone))
    except ValueError as error:
        assert "'day'" in str(error)
        return
    assert not cell or abs(days - (datetime.fromisoformat(cell[:10]) - datetime(1970, 1, 1)).days) < 3


SHEET = [
    ["campaign trial", "T", "solvent", "yield", "cost", "impurity"],
    ["1", "30", "water", "50", "2", "0.1"],
    ["", "40.5", "ethanol", "70", "", "0.2"],
    ["", "70", "water", "failed", "", ""],
]
CELLS = st.sampled_from([*NUMBERS, *SIGNS, *sum(SHEET, []), "85%", "1,5", "<0.1", "n/a", "=A1", "2020-03-09", "5 °C"])


def is_refused(line, capsys):
    """Run a command on c.json. If it is refused, that must be in one line and leave the file as it was."""
    before, status = Path("c.json").read_bytes(), main(line)
    message = capsys.readouterr().err
    if status:
        assert status == 1 and message.splitlines()[-1].startswith("fastmegp: error: ")
        assert Path("c.json").read_bytes() == before
    return bool(status)


def test_a_run_sheet_is_refused_whole_or_recorded_once(cli, capsys):
    cli(NEW)
    cli("campaign ask c.json")
    start, tell = Path("c.json").read_bytes(), shlex.split("campaign tell c.json --from t.csv")

    @settings(max_examples=50)
    @given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 5), CELLS), max_size=2))
    def check(edits):
        rows = [list(row) for row in SHEET]
        for row, place, cell in edits:
            rows[row][place] = cell
        with open("t.csv", "w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(rows)
        Path("c.json").write_bytes(start)
        if is_refused(tell, capsys):
            assert edits
            return
        recorded = Path("c.json").read_bytes()
        assert not is_refused(tell, capsys) and Path("c.json").read_bytes() == recorded
        assert len(Optimizer.load("c.json").trials) <= 4

    check()


OPTIONS = {
    "--real": ["T=20:80:0.5", "T=1:100:log"],
    "--integer": ["T=20:80:5"],
    "--levels": ["T=20,35.5,80"],
    "--choice": ['solvent=water,"1,4-dioxane"'],
    "--limit": ["6 <= pH <= 8", "yield >= 80%"],
    "--target": ["pH=7"],
}


def test_a_typed_range_or_goal_is_refused_or_gives_a_campaign_that_loads(cli, capsys):
    cli(NEW)
    start = Path("c.json").read_bytes()

    @settings(max_examples=50)
    @given(st.one_of(mangled(specs).map(f"{option}={{}}".format) for option, specs in OPTIONS.items()))
    def check(option):
        Path("c.json").write_bytes(start)
        if not is_refused(["campaign", "change", "c.json", option], capsys):
            assert set(Optimizer.load("c.json").ask()) == {"T", "solvent"}

    check()
