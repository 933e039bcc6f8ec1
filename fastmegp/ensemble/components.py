"""A few distinct trees of a fit, as standardised features."""

from dataclasses import replace

import numpy as np

from ..model.model import Model
from ..model.selection import forward
from ..trees.layout import column_node
from .fitting import Fit

CANDIDATES = 1000
_ROWS = 5000
_BARE_COLUMNS = 200


def choose(fit: Fit, count: int) -> Model:
    """Return a model with one output for each of at most `count` linearly independent trees, the most useful first."""
    design, problem = fit.design, fit.search.problem
    table, weights = design.table[fit.sample[:_ROWS]], problem.data.weights[:_ROWS]
    # The latest elites' trees first, then the bare columns in case those are few.
    stages = [stage for track in fit.search.tracks for stage in enumerate(track.archives[::-1])]
    archives = [archive for _, folds in sorted(stages, key=lambda stage: stage[0]) for archive in folds]
    spare = [pair for archive in archives for pair in zip(archive.trees, archive.bounds, strict=True)]
    bare = problem.features[0].values(problem.data.table)[:_BARE_COLUMNS]
    spare += [(np.array([column_node(i)]), (values.min(), values.max())) for i, values in enumerate(bare)]
    pairs = list({tree.tobytes(): (tree, bounds) for tree, bounds in spare[::-1]}.values())[::-1][:CANDIDATES]
    trees, bounds = tuple(tree for tree, _ in pairs), np.array([bounds for _, bounds in pairs], np.float64)
    values = design.program(trees, bounds).terms(table)
    # The ensemble's predictions are the target with most of its noise taken out.
    chosen = forward(values, design.view(fit.model).predict(table), weights, count) or [0]
    means, deviations = values[chosen].mean(axis=1), values[chosen].std(axis=1)
    scales = 1 / np.where(deviations > 0, deviations, 1)
    features = Model(fit.model.inputs, design.recipes, trees, bounds, np.zeros((len(trees), 0)), np.zeros(0))
    return replace(features.subset(np.array(chosen)), weights=np.diag(scales), intercept=-means * scales)
