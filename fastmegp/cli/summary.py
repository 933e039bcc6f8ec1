"""A model in words and tables: the same content goes to the terminal and to the report."""

import textwrap
from collections.abc import Sequence
from typing import Any

from sklearn.base import is_classifier

from ..model.columns import Input, given
from . import equations, scores, verdict
from .digits import percent, score
from .monotonic import promise
from .output import aligned, counted, listing, printable, row_ranges
from .record import Record
from .section import Chapter, Section, Topic

_TERMINAL_ROWS = 30
_WIDTH = 100


def chapters(parts: Sequence[tuple[Any, Record]], terms: int | None, size: int | None) -> list[Chapter]:
    """Describe the model of each target. Several get a table of their scores first."""
    found = [Chapter(headline(model, record), sections(model, record, terms, size)) for model, record in parts]
    if len(parts) == 1:
        return found
    rows = [["target", "rows", "loss", "R²", "formula's R²", "straight line's R²"]]
    for model, record in parts:
        line = record.assessment.line.score if record.assessment else float("nan")
        own = (score(x, record.rows) for x in (model.cv_score_, model.formula(terms, size).cv_score, line))
        rows.append([record.target, f"{record.rows:,}", model.loss_, *own])
    rows = rows if record.rows else [[row[0], *row[2:-1]] for row in rows]
    title = f"Regression of {len(parts)} targets: {listing([record.target for _, record in parts])}"
    return [Chapter(title, [Section(Topic.SCORES, "Cross-validated scores", rows)]), *found]


def headline(model: Any, record: Record) -> str:
    """Say what the model predicts, and from what."""
    kind = "Classification" if is_classifier(model) else "Regression"
    target = f" of {record.target}" if record.target else ""
    target += f" per unit of {record.exposure}" if record.exposure else ""
    rows = f" on {counted(record.rows, 'row')}" if record.rows else ""
    return f"{kind}{target} from {counted(len(given(model.inputs_)), 'input')}{rows}"


def sections(model: Any, record: Record, terms: int | None, size: int | None) -> list[Section]:
    """Give the verdict, and then what it rests on."""
    if is_classifier(model):
        found = model.formula(terms, size) if model.fronts_ else {}
        by_label = found if isinstance(found, dict) else {model.classes_[1]: found}
        formula, written = None if isinstance(found, dict) else found, equations.of_classifier(by_label, record)
    else:
        formula = model.formula(terms, size)
        written = equations.of_regressor(model, formula, record)
    parts = [*verdict.sections(model, formula, record), *written, *_effects(model, record)]
    parts += [*scores.sections(model, formula, record), _columns(model, record), *_outliers(record)]
    return sorted(parts, key=lambda part: part.topic.value)


def _effects(model: Any, record: Record) -> list[Section]:
    subject = f"predicted {record.target}"
    if is_classifier(model) and record.assessment:
        subject = f"chance of {record.assessment.rarest if len(model.classes_) == 2 else 'the class that moves most'}"
    rows = [["input", subject], *map(list, record.effects.items())]
    remark = (
        "Each line changes one input over the middle nine tenths of its values, and leaves the others as they are. "
        "It shows what the whole model does, which need not be cause and effect."
        + " Inputs that move together share one effect between them."
        * (len(record.effects) > 1)
    )
    return [Section(Topic.EFFECTS, "Effects", rows, remark=remark)] * bool(record.effects)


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
        lines += [_wrapped(sentence, "  - ") for sentence in part.sentences]
        lines += [f"  {printable(part.formula)}"] if part.formula else []
        lines += [aligned(table)] if table else []
        lines += [_wrapped(part.remark, "  ")] if part.remark else []
        blocks.append("\n".join(lines))
    return "\n\n".join(blocks)


def _wrapped(text: str, start: str) -> str:
    indent = " " * len(start)
    return textwrap.fill(
        printable(text), _WIDTH, initial_indent=start, subsequent_indent=indent, break_on_hyphens=False
    )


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
    rows += [[entry.name, percent(share), _understood(entry, record)] for share, entry in ranked]
    rows += [[name, "left out", why] for name, why in record.left_out.items()]
    return Section(Topic.DATA, "Columns", rows, remark=promise(model))


def _outliers(record: Record) -> list[Section]:
    rows = [[name, row_ranges(numbers)] for name, numbers in record.outliers.items()]
    remark = "These cells are far from all the others, so their rows were set aside; --keep-outliers fits them."
    return [Section(Topic.DATA, "Outliers", [["column", "rows of the file"], *rows], remark=remark)] if rows else []
