"""The sections on formulas: the equation, its constants, the ranges where it holds, and shorter and longer ones."""

import math
from typing import Any

from ..expressions.expression import GAP, Expression, Pairs, is_indicator, walk
from ..expressions.notation import Text
from ..model import calendar
from ..model.formula import Formula
from . import digits
from .mathml import MathML
from .output import listing
from .record import Record
from .section import Section, Topic

_WIDTH = 80  # of a formula in the table of sizes


class _Outline(Text):
    """Leaves out the values of lookups, which the formula itself has just given."""

    def lookup(self, index: int, pairs: Pairs, default: float) -> str:
        brief = f"lookup({self.input(index)}, ...)"
        return super().lookup(index, pairs, default) if is_indicator(pairs, default) else brief


def of_regressor(model: Any, formula: Formula, record: Record) -> list[Section]:
    """Describe the formula that is printed, and the others on the front."""
    subject = (record.target or "y") + (f" / {record.exposure}" if record.exposure else "")
    known = formula._entry.uncertainty
    ends = {model.inputs_[each.input].name: [each.low, each.high] for each in known.ranges} if known else {}
    found = [_equation("Formula", subject, formula), *_constants(subject, formula), *_ranges([formula], ends, record)]
    if len(front := model.formulas()) > 1:
        rows = [
            [str(f.n_terms), str(f.size), digits.score(f.cv_score, record.rows), listing([str(f)], length=_WIDTH)]
            for f in front
        ]
        table, remark = [["terms", "size", "R²", "formula"], *rows], "--terms N or --size N chooses among these."
        found.append(Section(Topic.SEARCH, "Size against accuracy", table, remark=remark))
    return found


def of_classifier(formulas: dict[Any, Formula], record: Record) -> list[Section]:
    """Describe the formula for the log-odds of each label."""
    found = []
    for label, formula in formulas.items():
        remark = f"The chance of {label} is 1 / (1 + exp(-log-odds))."
        if len(formulas) > 1:
            remark = f"It explains {max(formula.cv_score, 0):.0%} of the deviance of {label} against the rest."
        found.append(_equation(f"Formula for {label}", "log-odds", formula, remark))
        found += _constants("log-odds", formula) if len(formulas) == 1 else []
    return found + _ranges(list(formulas.values()), record.ranges, record)


def _equation(title: str, subject: str, formula: Formula, remark: str = "") -> Section:
    writer, expression = MathML(formula._inputs), formula._entry.expression
    dated = "days(" in str(formula) and any(entry.is_date for entry in formula._inputs)
    tests = any(node[0] == "gap" or node[0] == "lookup" and is_indicator(*node[2:]) for node in walk(expression))
    remarks = ["days() counts from 1970-01-01."] * dated + [
        "A test in brackets is 1 if it holds, and 0 if not."
    ] * tests
    return Section(
        Topic.FORMULA,
        title,
        formula=f"{subject} = {formula}",
        typeset=writer.equation(subject, expression),
        lookups={name: _lookup(formula, name, lookup) for lookup, name in writer.tables.items()},
        remark=" ".join([*remarks, remark]).strip(),
    )


def _lookup(formula: Formula, name: str, lookup: Expression) -> list[list[str]]:
    (_, index, pairs, default), text = lookup, Text(formula._inputs)
    entry = formula._inputs[index]
    labels = dict(enumerate(entry.levels or ())) | {GAP: "(a gap)"}
    rows = [[labels.get(level, "(rare or new)"), text.number(value)] for level, value in pairs]
    return [[entry.name, name], *rows, ["(any other)", text.number(default)]]


def _constants(subject: str, formula: Formula) -> list[Section]:
    constants = formula.constants.values()
    rows = [["constant", "value", "standard error", "95% interval", "unit"]]
    for constant in constants:
        value, error, low, high = (
            digits.to_place(x, constant.standard_error, grouped=False)
            for x in (constant.value, constant.standard_error, constant.low, constant.high)
        )
        spread = [error, f"{low} to {high}"] if math.isfinite(constant.standard_error) else ["not determined", ""]
        rows.append([constant.name, value, *spread, "?" if constant.unit is None else constant.unit or "none"])
    table = rows if any(constant.unit is not None for constant in constants) else [row[:-1] for row in rows]
    shape = formula._written(named=True)
    text, typeset = f"{subject} = {_Outline(formula._inputs)(shape)}", MathML(formula._inputs).equation(subject, shape)
    section = Section(Topic.FORMULA, "Constants", table, formula=text, typeset=typeset)
    return [section] * bool(constants)


def _ranges(formulas: list[Formula], ends: dict[str, list[float]], record: Record) -> list[Section]:
    rows, read = [["input", "from", "to"]], {name for formula in formulas for name in formula.inputs}
    for entry in formulas[0]._inputs if formulas else ():
        if entry.name in read and len(own := ends.get(entry.name, [])) == 2:
            span, unit = own[1] - own[0], f" {record.units.get(entry.name, '')}".rstrip("% ")
            texts = [calendar.written(x) if entry.is_date else digits.measured(x, span / 100) + unit for x in own]
            rows.append([entry.name, *texts])
    remark = "The formula was fitted within these ranges, and nothing here tests it beyond them."
    return [Section(Topic.FORMULA, "Where it holds", rows, remark=remark)] * (len(rows) > 1)
