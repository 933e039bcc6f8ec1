"""Giving a run new targets and row weights between generations, so that least squares can follow another loss."""

import numpy as np

from .._runtime.jit import kernel
from . import ridge
from .allocation import State
from .state import Pool

_BATCH_VALUES = 4_000_000  # tree outputs copied at once


def elite_residuals(state: State, rows: int) -> np.ndarray:
    """Return the (rows, targets) mean leave-one-out residuals of the elites."""
    population = state.population
    heads = population.individuals["head"][population.elites[: state.controls[0]["elites"]]]
    values = state.heads.rows[heads, :, :rows]
    residuals = np.mean(values[:, :-1] / np.maximum(values[:, -1:], 1e-7), axis=0)
    return (residuals / state.table.root_weights[:rows]).T.astype(np.float64)


@kernel
def _restandardise(
    pool: Pool, trees: np.ndarray, old: np.ndarray, new: np.ndarray, weight: float, damping: float
) -> None:
    values = np.zeros(len(new), np.float32)
    for tree in trees:
        outputs = pool.outputs[tree]
        for i in range(len(new)):
            values[i] = outputs[i] / max(old[i], np.float32(1e-30))
        pool.deviation[tree] = ridge.standardise(values, new, weight, damping, outputs)[2]


def reweight(state: State, targets: np.ndarray, weights: np.ndarray, penalty: float) -> None:
    """Solve every elite's head again, for centred `targets` and `weights` of mean 1."""
    control, pool, heads, population = state.controls[0], state.pool, state.heads, state.population
    rows, roots, k = len(weights), state.table.root_weights, heads.members.shape[1]
    elites = population.elites[: control["elites"]]
    theirs = population.individuals["head"][elites]
    # An unused slot reads the pool's first tree, whose outputs are zeros.
    members = np.where(np.arange(k) < heads.used[theirs, None], heads.members[theirs], 0)
    members = members[:, : max(heads.used[theirs].max(), 1)]
    trees, old, used = np.unique(members), roots.copy(), members.shape[1]
    roots[:rows], control["penalty"] = np.sqrt(weights), penalty
    _restandardise(pool, trees[pool.cost[trees] > 0], old, roots, float(rows), float(control["damping"]))

    y = (targets.T * roots[:rows]).astype(np.float32)
    for part in np.array_split(np.arange(len(elites)), min(1 + members.size * rows // _BATCH_VALUES, len(elites))):
        head, z = theirs[part], pool.outputs[members[part], :rows]
        inverse = np.linalg.inv(z @ z.transpose(0, 2, 1) + penalty * np.eye(used))
        betas = (y @ z.transpose(0, 2, 1)) @ inverse
        heads.inverse[head] = 0
        heads.inverse[head[:, None], np.arange(k), np.arange(k)] = 1 / penalty
        heads.inverse[head, :used, :used], heads.inverse[head, k:, :used] = inverse, betas
        heads.rows[head, :-1, :rows] = y - betas.astype(np.float32) @ z
        leverage = np.einsum("ekr,ekr->er", inverse.astype(np.float32) @ z, z)
        heads.rows[head, -1, :rows] = 1 - weights / rows - leverage

    values, mapped = heads.rows[theirs, :, : len(roots)], control["mapped_rows"]
    errors = values[:, :-1] / np.maximum(values[:, -1:], 1e-7)
    population.errors[elites] = errors[:, :, :mapped].reshape(len(elites), -1)
    losses = np.einsum("etr,etr->e", errors, errors, dtype=np.float64) / rows
    heads.loss[theirs] = population.individuals["loss"][elites] = losses
    population.individuals["fitness"][elites] = np.log(losses + 1e-30) + control["price"] * heads.size[theirs]
