"""What `fit` keeps in a model's `metadata_`, so that later commands describe it and read tables as it did."""

from dataclasses import asdict, dataclass, field
from typing import Any

from .._runtime.schema import Field

_KEY = "command_line"


@dataclass(frozen=True)
class Score:
    """How well something predicted the held-out rows."""

    error: float  # the root mean square, or for classes the log loss
    score: float  # R², or accuracy
    auc: float | None = None


@dataclass(frozen=True, kw_only=True)
class Threshold:
    """The held-out rows that reach a probability: of the rarer of two classes, or else of their likeliest class."""

    least: float
    flagged: float  # their share of all the rows
    precision: float
    recall: float


@dataclass(frozen=True, kw_only=True)
class Assessment:
    """The model beside its baselines, on the rows that its folds held out."""

    rows: int
    specimens: float  # the rows, with repeats counted once
    spread: float  # the target's standard deviation, or the classes' entropy
    model: Score
    line: Score
    naive: Score
    guess: str  # what the naive guess always answers
    half_within: float = 0.0  # the median error
    most_within: float = 0.0  # the error that nine rows in ten stay within
    half_within_share: float | None = None  # the median error as a share of the target, if that spans a wide range
    horizon: str = ""  # how far ahead the furthest forecast looked, in words
    rarest: str = ""  # of the classes
    rarest_share: float = 0.0
    thresholds: list[Threshold] = field(default_factory=list)

    def __post_init__(self) -> None:
        if min(self.spread, self.model.error, self.line.error, self.naive.error) < 0:
            raise ValueError("an error or a spread is negative")


@dataclass(frozen=True)
class Record:
    """How a table became a model. It holds no rows. The defaults stand for a model that was fitted in Python."""

    target: str = ""
    rows: int = 0
    baseline: float | None = None  # the linear model's score, in files of format 1, which have no assessment
    assessment: Assessment | None = None
    doubts: list[str] = field(default_factory=list)  # sentences
    effects: dict[str, str] = field(default_factory=dict)  # in words, by input
    ranges: dict[str, list[float]] = field(default_factory=dict)  # of the inputs that formulas of log-odds read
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
        return Field((getattr(model, "metadata_", None) or {}).get(_KEY, {}), _KEY).typed(cls)
