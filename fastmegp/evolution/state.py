"""The arrays that make up a run. Kernels allocate nothing: they work in these."""

from typing import NamedTuple

import numpy as np

TERM_COST = 2  # nodes charged for a tree's weight and its place in the sum
RESUMING, BREEDING = -2, -1

CONTROL = np.dtype(
    [
        ("seed", np.int64),
        ("generation", np.int64),
        ("half", np.int64),  # half-generations finished
        ("bred", np.int64),  # jobs done of the half in hand
        ("stop", np.int64),  # the half-generation at which to pause
        ("quota", np.int64),  # offspring still to breed before pausing
        ("stage", np.int64),  # RESUMING, BREEDING, or the number of a pass of the cosine map
        ("tasks", np.int64),  # in this stage
        ("breed_until", np.int64),  # the job at which this stage ends
        ("batch", np.int64),  # jobs in each of its tasks
        ("placed", np.int64),  # the elites that there will be after it
        ("population", np.int64),
        ("grid", np.int64),
        ("steps", np.int64),  # greedy changes tried per offspring; 0 for the paper's blind variation
        ("brood", np.int64),  # trees screened for each greedy change
        ("keep", np.int64),  # whether every offspring keeps its head; if not, new elites are bred again
        ("mirrored", np.int64),  # whether the cosine map is fitted to reference points
        ("own_map", np.int64),  # whether the caller supplies the coordinates
        ("rows", np.int64),  # training rows, padded
        ("mapped_rows", np.int64),  # the first rows, whose residuals describe an individual
        ("stride", np.int64),  # distance between columns in the arena
        ("stacks", np.int64),  # offset in the arena of the first worker's stack
        ("stack_size", np.int64),
        ("elites", np.int64),  # entries in use of `People.elites`
        ("listed", np.int64),  # of `People.shortlist`
        ("jobs", np.int64),  # of `People.jobs`
        ("weight", np.float64),  # sum of the row weights, which average 1
        ("penalty", np.float64),
        ("damping", np.float64),  # see `ridge.standardise`
        ("price", np.float64),  # fitness is loss * exp(price * size)
        ("temperature", np.float64),  # a greedy change may raise log fitness by about this much
        ("crossover", np.float64),
        ("mutation", np.float64),
    ],
    align=True,
)

# Columns of a run's history. Losses are leave-one-out, on the training rows.
HISTORY = ("best_loss", "mean_loss", "ensemble_loss", "diversity", "elites", "mean_size")


class Tasks(NamedTuple):
    """Atomic counters of the tasks in the stage in hand."""

    unclaimed: np.ndarray
    unfinished: np.ndarray


class Table(NamedTuple):
    """The rows that a run works on."""

    arena: np.ndarray  # float32: columns, each its training then its validation rows; then stacks
    root: np.ndarray  # (rows,) float32 roots of the row weights


class Pool(NamedTuple):
    """Trees and their standardised outputs, shared by the heads that name them."""

    nodes: np.ndarray  # (trees, MAX_NODES)
    length: np.ndarray  # (trees,)
    cost: np.ndarray  # (trees,) size in nodes; 0 for a flat tree
    deviation: np.ndarray  # (trees,) of the outputs
    outputs: np.ndarray  # (trees, rows) float32
    taken: np.ndarray  # (trees + heads,) which trees, then which heads, belong to elites


class People(NamedTuple):
    """Elites and offspring, each in one seat of these arrays."""

    errors: np.ndarray  # (seats, targets * mapped rows) float32 leave-one-out residuals
    scores: np.ndarray  # (seats, 2) loss and fitness
    links: np.ndarray  # (seats, 3) HEAD, PARENT and BIRTH
    spare: np.ndarray  # (seats + workers, changes) pool rows that an offspring may write
    elites: np.ndarray  # seats of the elites, best first
    parents: np.ndarray  # heads of the elites that the offspring descend from
    shortlist: np.ndarray  # seats of the better half, best first
    jobs: np.ndarray  # seats to breed
    keys: np.ndarray  # (4, max(seats, 257)) int64 scratch for sorting and marking


HEAD, PARENT, BIRTH = range(3)  # an individual's head or -1, its parent's head, and its index in its generation


class Scratch(NamedTuple):
    """Work space, one row per worker."""

    rng: np.ndarray  # (workers, 16) uint64, padded to keep workers off each other's cache lines
    drafts: np.ndarray  # (workers, 2, DRAFT_NODES): a tree and the stack machine's operands
    small: np.ndarray  # (workers, 8, max(k, targets) padded) float64
    partial: np.ndarray  # (workers, 2, rows) float32
    trial: np.ndarray  # (workers, targets + 1, rows) float32
