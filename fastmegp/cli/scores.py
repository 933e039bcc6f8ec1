"""The sections on held-out scores: the model beside its baselines, and the thresholds for classes."""

import math
from typing import Any

from sklearn.base import is_classifier

from ..model.formula import Formula
from .digits import percent, rough, score, to_place
from .output import counted, listing
from .record import Assessment, Record, Score
from .section import Section, Topic
from .verdict import formula_score

_LOG_LINK = ("poisson", "gamma")


def sections(model: Any, formula: Formula | None, record: Record) -> list[Section]:
    """Return the table of scores, and for classes that of thresholds."""
    found, classes = record.assessment, is_classifier(model)
    if found is None:
        table, remarks = _unassessed(model, formula, record), []
    elif classes:
        table = _of_classes(formula, found)
        remarks = ["AUC is 1 for a perfect ranking and 0.5 for a coin. Log loss judges the chances: lower is better."]
    else:
        table = _of_numbers(formula, found)
        remarks = ["The typical error is the root mean square. R² is 1 for no error, and 0 for that of the average."]
    if hasattr(model, "loss_"):  # A SymbolicRegressor has no choice of loss.
        link, chosen = (
            ", with a log link" * (model.loss_ in _LOG_LINK),
            ", chosen from the data" * (model.loss == "auto"),
        )
        remarks.append(f"Loss: {model.loss_}{link}{chosen}.")
    if record.time:
        remarks.append(
            f"These are forecasts: the later half of the rows by {record.time}, each part from those before."
        )
        remarks += ["The formula's shape was chosen on all the rows, which flatters it."] * (formula is not None)
    title = f"Scores on {counted(found.rows, 'held-out row')}" if found else "Cross-validated score"
    scores = Section(Topic.SCORES, title, table, remark=" ".join(remarks))
    return [scores, _thresholds(found, len(model.classes_))] if classes and found and found.thresholds else [scores]


def _name(formula: Formula) -> str:
    return f"formula of {counted(formula.n_terms, 'term')}"


def _unassessed(model: Any, formula: Formula | None, record: Record) -> list[list[str]]:
    classes = is_classifier(model)
    rows = [["", "accuracy" if classes else "R²"], ["whole model", score(model.cv_score_, record.rows)]]
    rows += [[_name(formula), score(formula.cv_score, record.rows)]] if formula and not classes else []
    return rows if record.baseline is None else [*rows, ["linear model", score(record.baseline, record.rows)]]


def _of_numbers(formula: Formula | None, found: Assessment) -> list[list[str]]:
    own = {_name(formula): formula_score(formula, found)} if formula else {}
    named = {"whole model": found.model, **own, "straight line": found.line, f"always {found.guess}": found.naive}
    return [["", "R²", "typical error"]] + [
        [name, score(each.score, found.specimens), "" if math.isnan(each.error) else rough(each.error)]
        for name, each in named.items()
    ]


def _of_classes(formula: Formula | None, found: Assessment) -> list[list[str]]:
    def loss(each: Score) -> str:
        return to_place(each.error, each.error / (10 if found.specimens * found.rarest_share >= 1000 else 1))

    rows = [["", "accuracy", "AUC", "log loss"]]
    named = {"whole model": found.model, "linear model": found.line, f"always {listing([found.guess])}": found.naive}
    for name, each in named.items():
        area = "" if each.auc is None else score(each.auc, found.specimens * found.rarest_share)
        rows.append([name, percent(each.score, found.rows), area, loss(each)])
    if formula is not None and math.isfinite(formula.cv_score):
        rows.insert(2, [_name(formula), "", "", loss(formula_score(formula, found))])
    return rows


def _thresholds(found: Assessment, classes: int) -> Section:
    label = listing([found.rarest])
    rows = [
        [
            f"{100 * each.least:g}%" if each.least else "any",
            percent(each.flagged, found.rows),
            percent(each.precision),
            percent(each.recall),
        ]
        for each in found.thresholds
    ]
    if classes > 2:
        table = [["least chance of the likeliest class", "rows answered", "right"], *(row[:-1] for row in rows)]
        return Section(Topic.SCORES, "Thresholds", table, remark="Passing over the unsure rows leaves fewer mistakes.")
    header = [f"least chance of {label}", "rows flagged", f"flagged that are {label}", f"of all {label} found"]
    remark = (
        "Choose a low threshold if a miss costs more than a false alarm. The last columns are precision and recall."
    )
    return Section(Topic.SCORES, "Thresholds", [header, *rows], remark=remark)
