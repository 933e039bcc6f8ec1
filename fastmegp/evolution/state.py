"""The arrays that make up a run. Kernels allocate nothing: they work in these."""

from typing import NamedTuple

import numpy as np

from .ridge import Update

TERM_COST = 2  # nodes charged for a tree's weight and its place in the sum
RESUMING, BREEDING = -2, -1

CONTROL = np.dtype(
    [
        ("seed", np.int64),
        ("workers", np.int64),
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
        ("elites", np.int64),  # entries in use of `Population.elites`
        ("listed", np.int64),  # of `Population.shortlist`
        ("jobs", np.int64),  # of `Population.jobs`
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

INDIVIDUAL = np.dtype(
    [
        ("loss", np.float64),
        ("fitness", np.float64),  # the log of it; lower is better
        ("sort_key", np.int64),  # fitness in fixed point
        ("head", np.int64),  # its row of `Heads`, or -1 if it keeps none
        ("parent", np.int64),  # its parent's row
        ("birth", np.int64),  # its place in its generation, which seeds its random numbers
        ("is_elite", np.int64),
    ]
)

# One generation's elites. Losses are leave-one-out, on the training rows.
HISTORY = ("best_loss", "mean_loss", "ensemble_loss", "diversity", "elites", "mean_size")
SUMMARY = np.dtype([(name, np.float64) for name in HISTORY])


class Tasks(NamedTuple):
    """Atomic counters of the tasks in the stage in hand."""

    unclaimed: np.ndarray
    unfinished: np.ndarray


class Table(NamedTuple):
    """The rows that a run works on."""

    arena: np.ndarray  # float32: columns, each its training then its validation rows; then the workers' stacks
    root_weights: np.ndarray  # (rows,) float32 roots of the row weights
    trends: np.ndarray  # of the columns, see `trees.trends`; empty if no input is constrained
    rules: np.ndarray


class Pool(NamedTuple):
    """Trees and their standardised outputs, shared by the heads that name them."""

    nodes: np.ndarray  # (trees, MAX_NODES)
    length: np.ndarray  # (trees,)
    cost: np.ndarray  # (trees,) size in nodes; 0 for a flat tree
    deviation: np.ndarray  # (trees,) of the outputs
    outputs: np.ndarray  # (trees, rows) float32
    in_use: np.ndarray  # (trees,) whether an elite holds the tree


class Population(NamedTuple):
    """Elites and offspring. The lists hold indices of `individuals`."""

    individuals: np.ndarray  # of `INDIVIDUAL`
    errors: np.ndarray  # (individuals, targets * mapped rows) float32 leave-one-out residuals
    spare_trees: np.ndarray  # (individuals, changes) pool rows that an offspring with a head of its own may write
    cells: np.ndarray  # (grid * grid,) each cell's elite, or -1
    elites: np.ndarray  # best first
    parents: np.ndarray  # the heads of the elites that the offspring descend from
    shortlist: np.ndarray  # the better half, best first
    jobs: np.ndarray  # those to breed
    buffer: np.ndarray  # scratch for sorting
    counts: np.ndarray  # (max(individuals, 257),) scratch for counting


class Scratch(NamedTuple):
    """One worker's own space."""

    rng: np.ndarray  # uint64
    stack: int  # offset in the arena of its stack machine's stack
    operands: np.ndarray  # (DRAFT_NODES,) the stack machine's operands
    draft: np.ndarray  # (DRAFT_NODES,) a tree on trial
    trial: np.ndarray  # (targets + 1, rows) float32 `Heads.rows` as they would be with that tree
    update: Update
    head: int  # the row of `Heads` for an offspring that keeps none
    spare_trees: np.ndarray  # (changes,) and the pool rows for its trees
