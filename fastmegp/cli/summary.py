"""A model in words and tables: the same content goes to the terminal and to the report."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from sklearn.base import is_classifier

from ..estimators.symbolic import LEAST_SCORE
from ..model.columns import Input, given
from .monotonic import promise
from .output import aligned, counted, listing, printable, row_ranges
from .record import Record

_TERMINAL_ROWS = 30
_LOSSES = {
    "squared_error": "squared_error",
    "huber": "huber",
    "poisson": "poisson, with a log link",
    "gamma": "gamma, with a log link",
}
_WIDTH = 80  # of a formula in the table of sizes


@dataclass(frozen=True)
class Section:
    """A heading over a formula, a table whose first row is its header, and a remark; any may be absent."""

    title: str
    table: list[list[str]] = field(default_factory=list)
    formula: str = ""
    remark: str = ""


class Chapter(NamedTuple):
    title: str
    sections: list[Section]


def chapters(parts: Sequence[tuple[Any, Record]], terms: int | None, size: int | None) -> list[Chapter]:
    """Describe the model of each target. Several get a table of their scores first."""
    found = [Chapter(headline(model, record), sections(model, record, terms, size)) for model, record in parts]
    if len(parts) == 1:
        return found
    rows = [["target", "rows", "loss", "R²", "formula's R²", "linear baseline"]]
    for model, record in parts:
        scores = map(_score, (model.cv_score_, model.formula(terms, size).cv_score, record.baseline))
        rows.append([record.target, f"{record.rows:,}", model.loss_, *scores])
    rows = rows if record.rows else [[row[0], *row[2:-1]] for row in rows]
    title = f"Regression of {len(parts)} targets: {listing([record.target for _, record in parts])}"
    return [Chapter(title, [Section("Cross-validated scores", rows)]), *found]


def headline(model: Any, record: Record) -> str:
    """Say what the model predicts, and from what."""
    kind = "Classification" if is_classifier(model) else "Regression"
    target = f" of {record.target}" if record.target else ""
    target += f" per unit of {record.exposure}" if record.exposure else ""
    rows = f" on {counted(record.rows, 'row')}" if record.rows else ""
    return f"{kind}{target} from {counted(len(given(model.inputs_)), 'input')}{rows}"


def sections(model: Any, record: Record, terms: int | None, size: int | None) -> list[Section]:
    """Describe the columns, the scores and the formulas."""
    if is_classifier(model):
        return [
            _columns(model, record),
            _scores(model, record, None),
            *_outliers(record),
            *_log_odds(model, terms, size),
        ]
    formula = model.formula(terms, size)
    parts = [_columns(model, record), _scores(model, record, formula), *_outliers(record)]
    parts.append(Section("Formula", formula=f"{_subject(record)} = {formula}", remark=_verdict(model)))
    if "days(" in str(formula) and any(entry.is_date for entry in model.inputs_):
        parts[-1] = replace(parts[-1], remark=f"days() counts from 1970-01-01. {parts[-1].remark}".strip())
    if formula.constants:
        parts.append(_constants(formula, record))
    if len(front := model.formulas()) > 1:
        rows = [[str(f.n_terms), str(f.size), _score(f.cv_score), listing([str(f)], length=_WIDTH)] for f in front]
        remark = "--terms N or --size N chooses among these."
        parts.append(Section("Size against accuracy", [["terms", "size", "R²", "formula"], *rows], remark=remark))
    return parts


def _subject(record: Record) -> str:
    return (record.target or "y") + (f" / {record.exposure}" if record.exposure else "")


def _log_odds(model: Any, terms: int | None, size: int | None) -> list[Section]:
    found = model.formula(terms, size) if model.fronts_ else {}
    return [
        Section(
            f"Formula for {label}",
            formula=f"log-odds = {formula}",
            remark=f"It explains {max(formula.cv_score, 0):.0%} of the deviance.",
        )
        for label, formula in (found if isinstance(found, dict) else {model.classes_[1]: found}).items()
    ]


def _verdict(model: Any) -> str:
    """Say so if even the best formula falls well short."""
    front = model.formulas()
    best = front[-1].cv_score
    subject = "No short formula explains" if not front[0].inputs else "The template does not explain"
    if best < LEAST_SCORE:
        return f"{subject} these data."
    if best < model.cv_score_ - 0.1 and 1 - best > 1.5 * (1 - model.cv_score_):
        return f"{subject} these data nearly as well as the whole model does."
    return ""


def _constants(formula: Any, record: Record) -> Section:
    constants = formula.constants.values()
    rows = [["constant", "value", "standard error", "95% interval", "unit"]]
    for constant in constants:
        value, low, high = (
            _to_error(x, constant.standard_error) for x in (constant.value, constant.low, constant.high)
        )
        spread = [_to_error(constant.standard_error, constant.standard_error), f"{low} to {high}"]
        known = math.isfinite(constant.standard_error)
        unit = "?" if constant.unit is None else constant.unit or "none"
        rows.append([constant.name, value, *(spread if known else ["not determined", ""]), unit])
    with_units = any(constant.unit is not None for constant in constants)
    table = rows if with_units else [row[:-1] for row in rows]
    return Section("Constants", table, formula=f"{_subject(record)} = {formula.shape}")


def _to_error(value: float, error: float) -> str:
    """Write a number down to the second significant digit of its standard error."""
    if not (math.isfinite(value) and value and 0 < error < math.inf):
        return f"{value:.6g}"
    digits = min(max(math.floor(math.log10(abs(value))) - math.floor(math.log10(error)) + 2, 1), 12)
    text = f"{value:#.{digits}g}"  # with its trailing zeros
    return f"{float(text):.0f}" if 10 ** (digits - 1) <= abs(float(text)) < 1e7 else text.replace(".e", "e")


def as_text(summary: Sequence[Chapter]) -> str:
    """Lay a summary out for the terminal."""
    return f"\n\n{'=' * _WIDTH}\n".join(_as_text(*chapter) for chapter in summary)


def _as_text(title: str, parts: list[Section]) -> str:
    blocks = [printable(title)]
    for part in parts:
        lines, table = [part.title], part.table
        if len(table) > _TERMINAL_ROWS + 2:  # The first columns matter most, and the last were left out.
            half = _TERMINAL_ROWS // 2
            gap = [f"({len(table) - 2 * half - 1:,} more)"] + [""] * (len(table[0]) - 1)
            table = [*table[: half + 1], gap, *table[-half:]]
        lines += [f"  {printable(part.formula)}"] if part.formula else []
        lines += [aligned(table)] if table else []
        lines += [f"  {printable(part.remark)}"] if part.remark else []
        blocks.append("\n".join(lines))
    return "\n\n".join(blocks)


def _score(value: float) -> str:
    return "not measured" if math.isnan(value) else f"{value:z.{5 if 0.9995 <= value < 1 else 3}f}"


def _number(unit: str) -> str:
    return "number" + (", per cent as a fraction" if unit == "%" else f", in {unit}" if unit else "")


def _understood(entry: Input, record: Record) -> str:
    kind = _number(record.units.get(entry.name, ""))
    if entry.is_date:
        kind = "date" + "".join(f", {text}" for text in (record.date_orders.get(entry.name), entry.zone) if text)
    kind += "; orders the rows" * (entry.name == record.time)
    if entry.levels is not None:
        named = f": {listing(entry.levels, 4, 18)}" if entry.levels else ""
        rare = f"; {entry.n_rare:,} in too few rows to keep" if entry.n_rare else ""
        kind = f"category of {len(entry.levels) + entry.n_rare:,}{named}{rare}"
    gaps = record.gaps.get(entry.name)
    return kind + (f"; {counted(gaps, 'gap')}" if gaps else "")


def _columns(model: Any, record: Record) -> Section:
    rows = [["column", "importance", "read as"]]
    if is_classifier(model):
        labels = [str(label) for label in model.classes_]
        rows.append([record.target or "y", "target", f"{len(labels)} classes: {listing(labels, 6)}"])
    else:
        rows.append([record.target or "y", "target", _number(record.units.get(record.target, ""))])
    ranked = sorted(zip(model.feature_importances_, given(model.inputs_), strict=True), key=lambda pair: -pair[0])
    rows += [[entry.name, f"{share:6.1%}", _understood(entry, record)] for share, entry in ranked]
    rows += [[name, "left out", why] for name, why in record.left_out.items()]
    return Section("Columns", rows, remark=promise(model))


def _outliers(record: Record) -> list[Section]:
    rows = [[name, row_ranges(numbers)] for name, numbers in record.outliers.items()]
    remark = "These cells are far from all the others, so their rows were set aside; --keep-outliers fits them."
    return [Section("Outliers", [["column", "rows of the file"], *rows], remark=remark)] if rows else []


def _scores(model: Any, record: Record, formula: Any) -> Section:
    rows = [["model", "accuracy" if formula is None else "R²"], ["fastmegp", _score(model.cv_score_)]]
    remarks = []
    if formula is not None:
        rows.append([f"formula of {counted(formula.n_terms, 'term')}", _score(formula.cv_score)])
        if hasattr(model, "loss_"):  # A SymbolicRegressor has no choice of loss.
            remarks.append(f"Loss: {_LOSSES[model.loss_]}{', chosen from the data' * (model.loss == 'auto')}.")
        if model.cv_score_ < 0.05:
            remarks.append("The inputs say little about the target: a constant would score 0.")
    if record.rows:
        rows.append(["linear baseline", _score(record.baseline)])
    if record.time:
        remarks.append(
            f"These are forecasts: the later half of the rows by {record.time}, each part from those before."
        )
        remarks += ["The formula's shape was chosen on all the rows, which flatters it."] * (formula is not None)
    if model.stop_reason_ == "max_time":
        remarks.append("The search was stopped by its time limit.")
    return Section("Cross-validated score", rows, remark=" ".join(remarks))
