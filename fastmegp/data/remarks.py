"""What a fit tells the user about the data."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..model.calendar import written
from .dataset import Dataset
from .outliers import Outlier, gap_marker

_NAMED = 5


def _named(cell: Outlier, data: Dataset) -> str:
    if any(entry.is_date and entry.name == cell.column for entry in data.inputs):
        return f"{cell.column!r} = {written(cell.value)} in row {cell.row}"
    return str(cell)


def remarks(data: Dataset, wild: Sequence[Outlier], measured_target: bool) -> Iterator[str]:
    """Name the `wild` cells that were set aside, and numbers in `data` that were fitted but look like gaps."""
    if wild:
        more = f" and {len(wild) - _NAMED:,} more" if len(wild) > _NAMED else ""
        yield (
            f"set aside {len({cell.row for cell in wild}):,} row(s) with a value far from all the others: "
            f"{', '.join(_named(cell, data) for cell in wild[:_NAMED])}{more} (counting from 0; see `outliers_`). "
            "If the values are right, pass drop_outliers=False"
        )
    low, high = np.fmin.reduce(data.table), np.fmax.reduce(data.table)
    # Only a column with a whole negative number or a run of nines at one end can hold a marker.
    suspect = ((low < -1) & (low == np.round(low))) | (np.fmax(-low, high) % 100 >= 99)
    suspects = [i for i in np.flatnonzero(suspect) if data.inputs[i].levels is None and not data.inputs[i].is_date]
    columns = [(f"X column {data.inputs[i].name!r}", data.table[:, i]) for i in suspects]
    fitted = ~np.isin(data.rows, [cell.row for cell in wild])
    for name, values in columns + [("y", data.targets[:, 0])] * measured_target:
        if (marker := gap_marker(values[fitted])) is not None:
            yield (
                f"{name} holds {marker:g} in {np.count_nonzero(values == marker):,} rows, far from its other values. "
                "It was fitted as a number; if it marks gaps, replace it with NaN"
            )
