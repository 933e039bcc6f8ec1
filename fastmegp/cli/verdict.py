"""The verdict: how far to trust a model and its formula, in words that need no statistics."""

import math
from typing import Any

from sklearn.base import is_classifier

from ..estimators.symbolic import LEAST_SCORE
from ..model.formula import Formula
from .digits import percent, rough, score
from .record import Assessment, Record, Score
from .section import Section, Topic

_LEAST_MARGIN = 0.02  # Errors that differ by less are alike, however many rows there are.
_WILL_DO, _ROUGH = 1.05, 1.25  # a formula's error over the model's
_RARE = 0.2
_UNEXPLAINED = "No short formula explains these data."


def sections(model: Any, formula: Formula | None, record: Record) -> list[Section]:
    """Return the verdict and any doubts. `formula` is a regressor's, or that of two classes."""
    if (found := record.assessment) is None:
        sentences = _unassessed(model, formula)
    elif is_classifier(model):
        sentences = [*_on_classes(found, len(model.classes_)), *_on_log_odds(formula, found)]
    else:
        assert formula is not None
        sentences = _on_numbers(formula, found, record)
    if found and found.horizon:
        sentences.append(f"These forecasts looked up to {found.horizon} ahead, and nothing here tests longer ones.")
    doubts = record.doubts + ["The time limit cut the search short."] * (model.stop_reason_ == "max_time")
    if found and not doubts:
        sentences.append("The checks for outliers, gaps, leaks and too few rows raised no doubt about the data.")
    doubted = [Section(Topic.VERDICT, "Doubts", sentences=doubts)] * bool(doubts)
    return [Section(Topic.VERDICT, "Verdict", sentences=sentences), *doubted]


def formula_score(formula: Formula, found: Assessment) -> Score:
    """Return the error that a formula's own score implies: it is a share of the variance, or of the deviance."""
    left = max(1 - formula.cv_score, 0) if math.isfinite(formula.cv_score) else math.nan
    return Score(found.spread * (left if found.rarest else math.sqrt(left)), formula.cv_score)


def _ratio(first: Score, second: Score, found: Assessment) -> float:
    """Return one error over another, or 1 if the rows cannot tell them apart. Log loss counts as a squared error."""
    floor = 1e-9 * found.spread + 1e-300
    ratio = ((first.error + floor) / (second.error + floor)) ** (0.5 if found.rarest else 1)
    margin = max(_LEAST_MARGIN, max(found.specimens, 1) ** -0.5)
    return 1.0 if abs(math.log(ratio)) < margin else ratio


def _standing(own: Score, found: Assessment, subject: str, line: str) -> str:
    if _ratio(own, found.naive, found) >= 1:
        if _ratio(found.line, found.naive, found) < 1 and _ratio(own, found.line, found) > 1:
            return f"{subject} is no better than a naive guess, but {line} is: use that instead."
        return f"{subject} is little or no better than a naive guess, so do not rely on it."
    if (ratio := _ratio(own, found.line, found)) < 1:
        return f"{subject} is {'far ' * (ratio < 0.5)}better than both a naive guess and {line}."
    if ratio > 1:
        return f"{subject} beats a naive guess, but {line} does better still."
    return f"{subject} beats a naive guess, and is about as good as {line}."


def _on_numbers(formula: Formula, found: Assessment, record: Record) -> list[str]:
    if not found.spread:
        return [f"Every held-out row has the same {record.target}, so there is nothing to judge the model by."]
    unit = record.units.get(record.target, "").replace("%", "")  # Per cent was read as a fraction.
    per = f" per unit of {record.exposure}" * bool(record.exposure)

    def amount(value: float) -> str:
        return f"{rough(value)} {unit}".strip()

    own = formula_score(formula, found)
    ratio = _ratio(own, found.model, found)
    leads = not math.isnan(ratio) and (
        record.template is not None or ratio < 1 and bool(formula.inputs) and not record.time
    )
    subject = "The model" if not leads else "The formula" if record.template is None else "Your equation"
    best, verb = own if leads else found.model, "forecasts of" if record.time else "predictions of"
    errors = (
        f"On rows that it had not seen, its {verb} {record.target}{per} are typically off by {amount(best.error)}. "
        f"Always guessing {found.guess} is off by {amount(found.naive.error)}, "
        f"and a straight line by {amount(found.line.error)}."
    )
    sentences = [_standing(best, found, subject, "a straight line"), errors]
    if leads:
        use = ". Predictions use your equation" if record.template else ", so predict and export with --formula"
        return [*sentences, f"The whole model is typically off by {amount(found.model.error)}{use}."]
    share = "" if found.half_within_share is None else f" (or {percent(found.half_within_share)} of the true value)"
    sentences.append(
        f"Half of its errors are within {amount(found.half_within)}{share}, "
        f"and nine in ten within {amount(found.most_within)}."
    )
    if math.isnan(ratio):
        return [*sentences, "The rows are too few to judge the formula."]
    if not formula.inputs or formula.cv_score < LEAST_SCORE and (ratio > 1 or found.model.score < LEAST_SCORE):
        return [*sentences, _UNEXPLAINED]
    flattered = ", though its shape was chosen with hindsight" * bool(record.time)
    return [*sentences, f"{_in_place(ratio)}. It is typically off by {amount(own.error)}{flattered}."]


def _in_place(ratio: float) -> str:
    if ratio <= _WILL_DO:
        return "The formula will do in place of the model"
    if ratio <= _ROUGH:
        return "The formula will do in place of the model only for rough work"
    return "The formula will not do in place of the model"


def _on_classes(found: Assessment, classes: int) -> list[str]:
    right, naive = (percent(each.score, found.rows) for each in (found.model, found.naive))
    sentences = [
        _standing(found.model, found, "Judged by the chances that it gives, the model", "a linear model"),
        f"On rows that it had not seen, its likeliest answer is right for {right}. "
        f"Always answering {found.guess} is right for {naive}, "
        f"and a linear model for {percent(found.line.score, found.rows)}.",
    ]
    if classes > 2 or found.model.auc is None:
        return sentences
    rare, share = found.rarest, percent(found.rarest_share, found.rows)
    if found.rarest_share < _RARE:
        sentences[-1] += f" Only {share} of the rows are {rare}, so judge it by how it ranks them, not by this."
    sentences.append(
        f"Given one row of {rare} and one of {found.guess}, it gives the first the higher chance of {rare} "
        f"{percent(found.model.auc)} of the time; a coin would manage 50%."
    )
    if found.thresholds and _ratio(found.model, found.naive, found) < 1:
        best = max(found.thresholds, key=lambda x: x.precision * x.recall / (x.precision + x.recall or 1))  # by F1
        sentences.append(
            f"Flagging each row whose chance of {rare} is {100 * best.least:g}% or more flags "
            f"{percent(best.flagged, found.rows)} of the rows and finds {percent(best.recall)} of {rare}. "
            f"Of those flagged, {percent(best.precision)} are {rare}."
        )
    return sentences


def _on_log_odds(formula: Formula | None, found: Assessment) -> list[str]:
    if formula is None:
        return ["With more than two classes, formulas only summarise the model, and will not do in its place."]
    if not formula.inputs:
        return [_UNEXPLAINED]
    if math.isnan((own := formula_score(formula, found)).error):
        return []
    lost = (own.error - found.model.error) / max(found.naive.error - found.model.error, 1e-9)
    ratio = _ratio(own, found.model, found)
    # Where little can be predicted, a small rise in log loss is most of what the model knows.
    return [f"{_in_place(max(ratio, 1 + lost / 2) if found.model.error < found.naive.error else ratio)}."]


def _unassessed(model: Any, formula: Formula | None) -> list[str]:
    """Say what can be said of a model that keeps only its score, such as one that was fitted in Python."""
    if math.isnan(model.cv_score_):
        return ["No rows were held out of this fit, so its accuracy is not known."]
    if is_classifier(model):
        return [f"On rows that it had not seen, the model's likeliest answer is right for {percent(model.cv_score_)}."]
    assert formula is not None
    sentences = [
        f"On rows that it had not seen, the model's R² is {score(model.cv_score_)}: 1 is perfect, and 0 useless."
    ]
    if formula.cv_score < LEAST_SCORE:
        return [*sentences, _UNEXPLAINED]
    ratio = math.sqrt((1 - formula.cv_score + 1e-12) / (1 - model.cv_score_ + 1e-12))
    return sentences + [f"{_in_place(ratio)}."] * (hasattr(model, "model_") and not math.isnan(ratio))
