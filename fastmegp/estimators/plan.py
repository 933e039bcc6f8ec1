"""Default settings, from the shape of the table alone.

No one kind of tree suits every table, so each fold runs a few styles of search and the held-out
rows decide how much each counts. A parameter that the user sets holds for every style.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..evolution.run import Settings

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


@dataclass(frozen=True)
class Style:
    name: str
    views: tuple[str, ...]  # of `features.Features`, and "effects"
    settings: Settings


def _odds(**odds: int) -> tuple[str, ...]:
    return tuple(name for name, count in odds.items() for _ in range(count))


def styles(variation: str, rows: int, inputs: int, targets: int, given: dict[str, Any]) -> list[Style]:
    """Return the styles to run, with the `given` settings in place of the defaults."""
    if variation == "blind":
        return [Style("blind", ("centred", "effects"), Settings(**TABLE_1 | given))]
    big = rows > 2000
    base = Settings(
        population_size=1 if big else 16,
        generations=100 if big else 20,
        n_trees=int(np.clip(rows // 30, 20, 250)),
        max_depth=8,
        init_depth=1,
        crossover_rate=0.1,
        mutation_rate=0.9,
        grid_size=1 if big else 3,
        functions=_odds(add=2, sub=1, mul=3, sin=2, cos=2, square=1, affine=1),
        ridge_alpha=1.0,
        parsimony=1.0,
        steps=24 if big else 8,
        brood=12 if big else 6,
        temperature=1.0,
        habit_rate=0.5,
    )
    rules = replace(base, functions=_odds(mul=6, min=2, max=1, add=1, ramp=6), ridge_alpha=4.0)
    chosen = [Style("smooth", ("centred", "effects"), base), Style("rules", ("centred", "ranked", "effects"), rules)]
    return [replace(style, settings=replace(style.settings, **given)) for style in chosen]
