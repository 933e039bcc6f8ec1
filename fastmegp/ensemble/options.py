"""What the user asks of a fit, and the limit on its memory."""

from dataclasses import dataclass, field
from typing import Any

from .plan import Style

MAX_BYTES = 8e9  # the most memory that the search may plan to use


@dataclass(frozen=True, kw_only=True)
class Options:
    """An estimator's parameters, checked."""

    settings: dict[str, Any] = field(default_factory=dict)  # those of `plan.TABLE_1` that are not None
    variation: str = "greedy"
    descriptor: Any = "kpca-cosine"
    reference_alpha: float | None = 0.1
    n_folds: int = 5
    effort: float = 1.0
    bumps: bool = True  # whether they may join the trees
    drop_outliers: bool
    min_level_rows: int | None
    deadline: float  # by `clock.TIME`
    threads: int
    seed: int
    verbose: bool


def check_memory(styles: list[Style], rows: int, columns: int, targets: int, n_folds: int) -> None:
    """Refuse settings that would need more than `MAX_BYTES`, before any of it is taken."""
    needed = n_folds * sum(style.settings.memory(rows, columns, targets) for style in styles)
    if needed > MAX_BYTES:
        raise ValueError(
            f"these settings need about {needed / 1e9:.1f} GB on {rows:,} rows, and the limit is "
            f"{MAX_BYTES / 1e9:.0f} GB; lower population_size, grid_size, n_trees or n_folds, or sample the rows"
        )
