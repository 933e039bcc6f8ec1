"""What `fit` keeps in a model's `metadata_`, so that later commands describe it and read tables as it did."""

from dataclasses import asdict, dataclass, field, fields
from typing import Any

from .._runtime.schema import Field

_KEY = "command_line"


@dataclass(frozen=True)
class Record:
    """How a table became a model. It holds no cells. The defaults stand for a model that was fitted in Python."""

    target: str = ""
    rows: int = 0
    baseline: float = 0.0  # the linear model's cross-validated score
    gaps: dict[str, int] = field(default_factory=dict)  # by input
    units: dict[str, str] = field(default_factory=dict)  # of columns that were numbers written as text
    left_out: dict[str, str] = field(default_factory=dict)  # why, by column
    outliers: dict[str, list[int]] = field(default_factory=dict)  # the file's rows that were set aside, by column
    missing: list[str] = field(default_factory=list)  # the user's own words for a gap
    not_missing: list[str] = field(default_factory=list)  # and those that only look like one
    decimal: str | None = None  # the mark, if the table or the user settled it
    delimiter: str | None = None
    date_orders: dict[str, str] = field(default_factory=dict)  # by column, where the table or the user settled one
    time: str | None = None  # the column that ordered the rows, so that the scores are of forecasts
    exposure: str | None = None  # the column that the target was divided by
    overdispersion: float = 0.0  # of the counts, given their exposures
    template: str | None = None  # the user's own equation, which then stands for the model

    def attach(self, model: Any) -> None:
        """Store it in a model."""
        model.metadata_ = {_KEY: asdict(self)}

    @classmethod
    def of(cls, model: Any) -> "Record":
        """Return the one that is stored in a model."""
        stored = Field((getattr(model, "metadata_", None) or {}).get(_KEY, {}), _KEY)
        given = [entry for entry in fields(cls) if entry.name in stored.of(dict)]
        return cls(**{entry.name: stored[entry.name].typed(entry.type) for entry in given})
