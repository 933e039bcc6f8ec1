"""Reasons to doubt a table or its score, each as a sentence for the verdict."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from .digits import percent
from .held_out import HeldOut
from .output import counted, listing, word
from .record import Assessment
from .training import TrainingData

_FEW_ROWS, _FEW_OF_A_CLASS = 30, 20
_PERFECT, _DOMINANT = 0.99, 0.9  # a score, and one input's importance, that together suggest a leak
_MATTERS, _GAPPY = 0.1, 0.2  # an input's importance, and its share of gaps
_WORST, _THEIR_SHARE = 0.01, 0.5  # of the rows, and of the squared error
_DRIFT = 1.5  # the last block's error over the earlier ones'


def of_table(data: TrainingData, model: Any, looks_like_series: bool) -> Iterator[str]:
    """Yield what is wrong with the rows themselves."""
    if looks_like_series:
        yield (
            "The rows look like a series in time, so this score may flatter forecasts. "
            "If they are one, fit again with --time COLUMN."
        )
    for name, why in data.left_out.items():
        if why.startswith("identifiers that repeat") and data.groups is None:
            yield f"Rows that share a value of {name} may flatter the score; --groups {word(name)} tests on new ones."
    if wild := {cell.row for cell in model.outliers_}:
        yield f"The fit set aside {counted(len(wild), 'row')} with a value far from the rest. See Outliers."
    if (lacking := len(data.table.rows) - len(data.rows)) > _GAPPY * len(data.table.rows):
        yield f"{percent(lacking / len(data.table.rows))} of the rows have no {data.target}, and may differ from these."
    for (name, gaps), share in zip(data.X.isna().mean().items(), model.feature_importances_, strict=True):
        if share >= _MATTERS and gaps >= _GAPPY:
            yield f"The input {name} matters, but is missing in {percent(gaps)} of the rows."
    if data.classify and (rare := [name for name, count in Counter(data.y).items() if count < _FEW_OF_A_CLASS]):
        yield f"There are under {_FEW_OF_A_CLASS} rows of {listing(sorted(rare), 4)}, too few to learn or judge well."


def of_scores(data: TrainingData, model: Any, held: HeldOut, found: Assessment) -> Iterator[str]:
    """Yield what the held-out rows give away."""
    if round(found.specimens) < _FEW_ROWS:
        yield f"The scores rest on only {counted(round(found.specimens), 'distinct row')}, so they are rough."
    elif data.groups is not None and (count := len(set(data.groups))) < _FEW_ROWS // 3:
        yield f"The scores rest on only {count} groups, so they are rough."
    shares, best = model.feature_importances_, found.model.auc or found.model.score
    if len(shares) > 2 and best >= _PERFECT and shares.max() >= _DOMINANT:
        name = data.X.columns[shares.argmax()]
        yield (
            f"The input {name} almost gives {data.target} away. If it is worked out from {data.target}, "
            f"or known only afterwards, fit again with --drop {word(name)}."
        )
    if data.classify or not found.model.error > 1e-6 * found.spread:
        return
    squares = ((held.predicted - data.y[held.rows]) / found.model.error) ** 2
    worst = np.argsort(-squares * held.weights)[: int(_WORST * len(squares))]
    if squares[worst] @ held.weights[worst] > _THEIR_SHARE * held.weights.sum():
        rows = listing([str(row) for row in data.rows[held.rows[worst[:3]]]])
        yield f"One row in a hundred makes over half of the error. Check the worst in the file, by row: {rows}."
    if held.times is not None and not (last := held.folds == held.folds.max()).all():
        late, early = (np.average(squares[part], weights=held.weights[part]) ** 0.5 for part in (last, ~last))
        if late > _DRIFT * early > 0:
            yield f"The latest forecasts were {late / early:.1f} times as far off as the earlier ones."
