"""Default settings, from the shape of the table alone.

No one kind of tree suits every table, so each fold runs a few styles of search and the held-out
rows decide how much each counts. A parameter that the user sets holds for every style.
"""

from dataclasses import dataclass, replace
from typing import Any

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


@dataclass(frozen=True)
class Style:
    name: str
    views: tuple[str, ...]  # of `features.Features`, and "effects"
    settings: Settings


def _odds(**odds: int) -> tuple[str, ...]:
    return tuple(name for name, count in odds.items() for _ in range(count))


def pilot(rows: int, given: dict[str, Any]) -> Style:
    """Return a brief search of the smooth style, with the user's functions and depth."""
    kept = {name: given[name] for name in {"functions", "max_depth"} & set(given)}
    smooth = styles("greedy", rows, 1, 1, 1, kept)[0]
    brief = replace(smooth.settings, population_size=1, grid_size=1, generations=10, steps=16)
    return replace(smooth, settings=brief)


def styles(variation: str, rows: int, inputs: int, targets: int, folds: int, given: dict[str, Any]) -> list[Style]:
    """Return the styles to run, with the `given` settings in place of the defaults."""
    if variation == "blind":
        return [Style("blind", ("centred", "effects"), Settings(**TABLE_1 | given))]

    outputs = max(targets - 1, 1)  # Class indicators sum to 1. A tree serves them all, so each pays part of its price.

    def by_rows(*values: float) -> float:
        """Interpolate between values for 40, 200, 1,000, 3,000, 10,000 and 40,000 rows."""
        return float(np.exp(np.interp(np.log(rows), np.log([40, 200, 1000, 3000, 10_000, 40_000]), np.log(values))))

    # A few deep, smooth expressions, for laws and trends. A wide population finds their structure.
    population = round(by_rows(16, 48, 48, 12, 3, 2))
    smooth = Settings(
        population_size=population,
        generations=round(by_rows(16, 24, 24, 30, 50, 50)),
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
        generations=round(by_rows(16, 24, 40, 100, 140, 100)),
        n_trees=round(by_rows(24, 40, 80, 200, 360, 400)),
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
