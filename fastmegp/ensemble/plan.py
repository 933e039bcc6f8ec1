"""Default settings, from the shape of the table and the effort alone.

No one kind of tree suits every table, so each fold runs a few styles of search and the held-out
rows decide how much each counts. A parameter that the user sets holds for every style.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..evolution.settings import Settings

TABLE_1: dict[str, Any] = {
    "population_size": 1000,
    "generations": 50,
    "n_trees": 10,
    "max_depth": 8,
    "init_depth": 2,
    "crossover_rate": 0.9,
    "mutation_rate": 0.1,
    "grid_size": 10,
    "functions": ("add", "sub", "mul", "aq", "sin", "cos", "abs", "max", "min", "neg"),
    "ridge_alpha": 1.0,
    "parsimony": 0.0,
}

_WIDE = 12
SAMPLE_ROWS, SAMPLE_ROWS_BESIDE_BUMPS = 40_000, 3000
_SAMPLE_CELLS = 20_000_000
_LEAST_BUMP_ROWS = 100
_CYCLES = (64, 400), (128, 1500), (256, 4000), (512, 10_000), (1024, 24_000)  # bumps and steps


@dataclass(frozen=True)
class Style:
    name: str
    views: tuple[str, ...]  # of `features.Features`, and "effects"
    settings: Settings


class Cycle(NamedTuple):
    """One stage in the growth of a sum of bumps."""

    bumps: int
    steps: int
    batch: int  # rows in a step


class Growth(NamedTuple):
    """The most that the bumps may get."""

    cycles: list[Cycle]
    copies: int  # in each fold, from different starts
    rows: int
    patience: float  # with small gains, and with a start behind the trees, which more effort makes stronger
    refitted: bool  # Whether the chosen sums go on to learn from their held-out rows. A tall table gains little by it.


def growth(rows: int, effort: float) -> Growth | None:
    """Return the plan for the bumps, unless the rows are too few for them."""
    if rows * min(effort, 1) < _LEAST_BUMP_ROWS:
        return None
    most, batch = 110 * effort * max(rows, 2000), 64 if rows * effort < 16_000 or rows < 4000 else 128
    cycles = [Cycle(bumps, steps, batch) for i, (bumps, steps) in enumerate(_CYCLES) if bumps * steps <= most or i < 2]
    visited = 100_000 + cycles[-1].steps * batch // 8  # A row that is seldom drawn is not worth its memory.
    copies = min(_count(effort**0.5), _count(3 * effort**0.5 * 3000 / rows), 8)  # Few rows gain most by averaging.
    return Growth(cycles, copies, visited, max(effort, 1), rows < 8000 * effort)


def sample_size(inputs: int, effort: float, bumps: bool) -> int:
    """Return the most rows that the trees evolve on. Where bumps take up the detail, they need fewer."""
    return int(min((SAMPLE_ROWS_BESIDE_BUMPS if bumps else SAMPLE_ROWS) * effort**0.5, _SAMPLE_CELLS / inputs))


def _count(value: float) -> int:
    return max(round(value), 1)


def _odds(**odds: int) -> tuple[str, ...]:
    return tuple(name for name, count in odds.items() for _ in range(count))


def pilot(rows: int, given: dict[str, Any]) -> Style:
    """Return a brief search of the smooth style, with the user's functions and depth."""
    kept = {name: given[name] for name in {"functions", "max_depth"} & set(given)}
    smooth = styles("greedy", rows, 1, 1, 1, kept)[0]
    brief = replace(smooth.settings, population_size=1, grid_size=1, generations=10, steps=16)
    return replace(smooth, settings=brief)


def styles(
    variation: str,
    rows: int,
    inputs: int,
    targets: int,
    folds: int,
    given: dict[str, Any],
    effort: float = 1.0,
    bumps: bool = False,
) -> list[Style]:
    """Return the styles to run, with the `given` settings in place of the defaults."""
    if variation == "blind":
        return [Style("blind", ("centred", "effects"), Settings(**TABLE_1 | given))]

    outputs = max(targets - 1, 1)  # Class indicators sum to 1. A tree serves them all, so each pays part of its price.

    def by_rows(*values: float) -> float:
        """Interpolate between values for 40, 200, 1,000, 3,000, 10,000 and 40,000 rows."""
        return float(np.exp(np.interp(np.log(rows), np.log([40, 200, 1000, 3000, 10_000, 40_000]), np.log(values))))

    # Bumps fit the detail of a tall table for less than rules do, so the rules are cut back, unless effort is high.
    economy = by_rows(1, 1, 1, 0.2, 0.2, 0.2) ** (1 / max(effort, 1) ** 0.5) if bumps else 1.0
    length = min(effort, effort**0.5)
    # A few deep, smooth expressions, for laws and trends. A wide population finds their structure.
    population = round(by_rows(16, 48, 48, 12, 3, 2))
    smooth = Settings(
        population_size=population,
        generations=_count(by_rows(16, 24, 24, 30, 50, 50) * economy**0.57 * length),
        n_trees=round(by_rows(16, 20, 24, 40, 64, 80)),
        max_depth=8,
        init_depth=1,
        crossover_rate=0.1,
        mutation_rate=0.9,
        grid_size=max(2, round((population / 2) ** 0.5)),
        functions=_odds(add=3, sub=1, mul=4, sin=2, cos=2, aq=1, square=1, exp=1, affine=1),
        ridge_alpha=0.4,
        parsimony=0.9 / outputs**0.5,
        steps=round(by_rows(8, 8, 8, 12, 16, 16)),
        brood=6,
        temperature=1.0,
        memory_rate=0.5,
        damping=0.25,
    )
    # Many shrunken products of ramps, for thresholds and interactions. Large tables need one long lineage.
    population = round(by_rows(4, 4, 3, 1, 1, 1))
    rules = replace(
        smooth,
        population_size=population,
        generations=_count(by_rows(16, 24, 40, 100, 140, 100) * economy * length),
        n_trees=_count(by_rows(24, 40, 80, 200, 360, 400) * economy**0.57),
        max_depth=round(by_rows(4, 4, 5, 8, 8, 8)),
        grid_size=3 if population > 1 else 1,
        functions=_odds(mul=6, min=2, max=1, add=1, sub=1, aq=1, ramp=round(by_rows(4, 4, 4, 8, 8, 8))),
        ridge_alpha=by_rows(1.5, 1.5, 3, 6, 10, 10),
        parsimony=0.25 / outputs**0.5,
        steps=round(by_rows(16, 16, 16, 24, 24, 24)),
        brood=round(by_rows(10, 10, 12, 16, 20, 20)),
        temperature=by_rows(2, 2, 2, 1, 1, 1),
        damping=0.5,
    )
    chosen = [Style("smooth", ("centred", "effects"), smooth), Style("rules", ("centred", "ranked", "effects"), rules)]
    # Wide tables often hold many small linear effects, more than the other styles have room for.
    if inputs >= _WIDE and folds > 1:  # With nothing held out, it could not be told when it does harm.
        terms = min(2 * inputs, max(rows // 2, 16), 256)
        linear = replace(
            smooth,
            population_size=round(by_rows(4, 4, 2, 1, 1, 1)),
            generations=10,
            n_trees=terms,
            max_depth=0,
            ridge_alpha=4.0,
            parsimony=0.1,
            steps=max(16, terms // 2),
            temperature=2.0,
            memory_rate=0.0,
            damping=0.5,
        )
        chosen.append(Style("linear", ("centred", "effects"), linear))
    return [replace(style, settings=replace(style.settings, **given)) for style in chosen]
