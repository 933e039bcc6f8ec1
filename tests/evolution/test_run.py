"""The search's kernels, checked through the state that a run is left in."""

import re
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.decomposition import KernelPCA
from sklearn.preprocessing import FunctionTransformer

from fastmegp import MEGPRegressor
from fastmegp._runtime import threads
from fastmegp._runtime.jit import kernel
from fastmegp.ensemble.plan import TABLE_1
from fastmegp.evolution import cosine, run
from fastmegp.evolution.allocation import _embedding
from fastmegp.evolution.descriptors import Descriptor
from fastmegp.evolution.run import Run
from fastmegp.evolution.settings import Settings
from fastmegp.trees.operators import FUNCTIONS
from fastmegp.trees.simd import padded
from tests import oracles

BLIND = Settings(**TABLE_1 | {"population_size": 40, "generations": 8, "n_trees": 4, "grid_size": 3})
GREEDY = replace(
    BLIND,
    population_size=6,
    n_trees=15,
    functions=("add", "mul", "min", "sin", "ramp", "affine"),
    parsimony=0.05,
    steps=8,
    brood=4,
    temperature=1.0,
    memory_rate=0.5,
    damping=0.5,
)
seeds = st.integers(0, 2**31)


class Case:
    """A run on data with a constant column and two equal ones, so that trees are often flat or collinear."""

    def __init__(self, rules, seed, rows=30, targets=1, weighted=False, workers=1, held=7):
        rng = np.random.default_rng(seed)
        a, b = rng.normal(size=(2, rows + held))
        self.columns = np.array([a, b, a, np.ones_like(a)], np.float32)
        self.targets = np.column_stack([a * b, np.sin(a), b])[:, :targets] + 0.3 * rng.normal(size=(len(a), targets))
        self.weights = rng.uniform(0.2, 3, len(a)) if weighted else np.ones(len(a))
        self.weights /= self.weights[:rows].mean()
        self.rows, self.rules = rows, rules
        parts = np.split(np.arange(len(a)), [rows])
        self.run = Run(rules, self.columns, self.targets, self.weights, *parts, np.arange(4), seed, workers)

    def values(self, archive, members):
        return [oracles.evaluate(oracles.nest(archive.trees[i]), self.columns) for i in members if i >= 0]

    def errors(self, listed):
        return self.run._state.population.errors[listed].reshape(len(listed), self.targets.shape[1], -1)[
            :, :, : self.rows
        ]

    def elites(self):
        return self.run._state.population.elites[: self.run._control["elites"]]

    def expected_errors(self, archive, members):
        weights = self.weights[: self.rows]
        trees = [
            oracles.standardised(x[: self.rows], weights, self.rules.damping) for x in self.values(archive, members)
        ]
        residuals = oracles.leave_one_out(trees, self.targets[: self.rows], weights, self.rules.ridge_alpha)
        return residuals.T * np.sqrt(weights)


@settings(max_examples=25)
@given(st.sampled_from([BLIND, GREEDY]), seeds, st.sampled_from([0, 1, 8]), st.integers(1, 3), st.booleans())
def test_leave_one_out_equals_refitting(rules, seed, generations, targets, weighted):
    """Generation 0 builds heads from nothing; later ones update a parent's."""
    case = Case(rules, seed, targets=targets, weighted=weighted)
    case.run.advance(generations)
    archive = case.run.archive()
    for members, errors in zip(archive.members, case.errors(case.elites()), strict=True):
        np.testing.assert_allclose(errors, case.expected_errors(archive, members), atol=2e-3, rtol=2e-3)


def test_rounding_does_not_pile_up_over_a_long_lineage():
    case = Case(replace(GREEDY, population_size=1, grid_size=1, generations=2000, n_trees=30, temperature=8.0), 0, 150)
    case.run.advance(2000)
    archive = case.run.archive()
    assert (archive.members >= 0).sum() > 12
    np.testing.assert_allclose(
        case.errors(case.elites())[0], case.expected_errors(archive, archive.members[0]), atol=1e-3
    )


@settings(max_examples=10)
@given(seeds)
def test_held_out_rows_get_the_average_of_clamped_heads_and_teach_nothing(seed):
    case = Case(BLIND, seed)
    case.run.advance(3)
    archive, predictions = case.run.archive(), []
    for members in archive.members:
        raw = []
        for i, x in zip(members[members >= 0], case.values(archive, members), strict=True):
            curved = re.search("mul|aq|sin|cos|abs|max|min", str(oracles.nest(archive.trees[i])))
            margin = np.ptp(x[:30]) * (0.3 if curved else 4)
            raw.append(np.clip(x, x[:30].min() - margin, x[:30].max() + margin))
        trees = [(x - x[:30].mean()) / x[:30].std() for x in raw]
        head = oracles.ridge([x[:30] for x in trees], case.targets[:30], np.ones(30), 1.0)
        predictions.append(np.vstack([np.ones(37), *trees])[:, 30:].T @ head)
    np.testing.assert_allclose(archive.held_out, np.mean(predictions, axis=0), atol=1e-3)
    case.targets[30:], case.columns[:, 30:] = 99, 5
    other = Run(BLIND, case.columns, case.targets, case.weights, np.arange(30), np.arange(30, 37), np.arange(4), seed)
    other.advance(3)
    np.testing.assert_array_equal(other.history, case.run.history)


@settings(max_examples=20)
@given(seeds, st.integers(1, 5))
def test_each_cell_holds_its_best_and_the_best_is_never_lost(seed, size):
    case = Case(replace(BLIND, grid_size=size), seed)
    population, control = case.run._state.population, case.run._control
    for generation in range(6):
        before = case.elites().copy()
        case.run._run(2 * generation + 1)
        pooled = np.sort(population.individuals["loss"][np.concatenate([before, population.jobs[: control["jobs"]]])])
        listed = population.shortlist[: control["listed"]]
        losses = population.individuals["loss"][listed]
        assert losses[0] == pytest.approx(pooled[0], rel=1e-6) and np.all(np.diff(losses) > -1e-6)
        distinct = 1 + np.sum(np.diff(pooled[np.isfinite(pooled)]) > 1e-4)
        assert distinct // 2 <= len(listed) <= (np.isfinite(pooled).sum() + 1) // 2
        errors = case.errors(listed)[:, 0]
        assert np.all(abs(errors[:, None] - errors).max(axis=2) + np.eye(len(listed)) > 1e-6)
        case.run._run(2 * generation + 2)
        expected = listed[oracles.grid_elites(case.run._state.embedding.points[: len(listed)], size)]
        np.testing.assert_array_equal(case.elites(), expected)
    assert np.all(np.diff(case.run.history["best_loss"]) <= 0)


@settings(max_examples=15)
@given(seeds)
def test_ensemble_loss_is_average_loss_less_ambiguity(seed):
    case = Case(BLIND, seed)
    case.run.advance(4)
    history, errors = case.run.history[-1], case.errors(case.elites())[:, 0]
    ambiguity = np.mean((errors - errors.mean(axis=0)) ** 2)
    assert history["mean_loss"] == pytest.approx(np.mean(errors**2), rel=1e-4)
    assert history["ensemble_loss"] == pytest.approx(history["mean_loss"] - ambiguity, rel=1e-4)
    units = errors / np.linalg.norm(errors, axis=1, keepdims=True)
    assert history["diversity"] == pytest.approx(-(units @ units.T)[np.triu_indices(len(units), 1)].mean(), abs=1e-4)


@settings(max_examples=10)
@given(st.sampled_from([BLIND, GREEDY]), seeds, st.sampled_from([2, 3, 7]))
def test_thread_count_never_changes_a_result(rules, seed, workers):
    rules = replace(rules, population_size=10 * rules.population_size)
    one, many = (Case(rules, seed, rows=300, workers=count).run for count in (1, workers))
    one.advance(8)
    with patch.object(threads, "_cores", lambda: workers):  # Often more than there are, so that workers lose theirs.
        many.advance(3)
        many.advance(8)
    np.testing.assert_array_equal(one.history, many.history)
    np.testing.assert_array_equal(one.archive().held_out, many.archive().held_out)


@pytest.mark.parametrize(("workers", "running"), [(2, 0), (2, 1), (8, 5)])
def test_no_worker_waits_for_one_that_gets_no_core(workers, running):
    alone, shared = (Case(BLIND, 0, workers=count).run for count in (1, workers))
    alone.advance(8)
    shared.clock.spread = lambda work, scratch, _: work(scratch[running])
    shared.advance(8)
    np.testing.assert_array_equal(alone.history, shared.history)


@pytest.mark.parametrize(("rows", "n_trees", "high"), [(30, 10, 1000), (200, 40, 1000), (12, 10, 300)])
def test_more_parsimony_gives_smaller_trees(rows, n_trees, high):
    X = np.random.default_rng(0).normal(size=(rows, 3))
    fixed = {"n_trees": n_trees, "population_size": 200, "n_jobs": 1, "random_state": 0}
    fits = (MEGPRegressor.from_paper(parsimony=p, **fixed).fit(X, X[:, 0] * X[:, 1] + X[:, 2]) for p in (0, 10, high))
    free, modest, strict = (fit.history_["mean_size"][-1] for fit in fits)
    assert strict <= modest + 3 < free


@pytest.mark.parametrize("rules", [BLIND, GREEDY, replace(BLIND, describe=Descriptor("pca", None, 0))])
def test_pausing_after_every_offspring_changes_nothing(rules, monkeypatch):
    whole, paused = Case(rules, 1).run, Case(rules, 1).run
    whole.advance(8)
    expected = whole.archive()
    monkeypatch.setattr(run, "_WORK_PER_CALL", 1)
    assert sum(iter(lambda: paused.step(8), False)) >= 8 * rules.population_size
    np.testing.assert_array_equal(whole.history, paused.history)
    np.testing.assert_array_equal(expected.held_out, paused.archive().held_out)
    np.testing.assert_array_equal(expected.bounds, paused.archive().bounds)


@settings(max_examples=25)
@given(st.sampled_from([BLIND, GREEDY]), st.integers(0, 50))
def test_a_generation_cut_short_leaves_sound_elites(rules, steps):
    case = Case(rules, 2)
    with patch.object(run, "_WORK_PER_CALL", 1):
        assert all(case.run.step(8) for _ in range(steps))
        case.run.clock.deadline = -np.inf
        assert sum(iter(lambda: case.run.step(8), False)) <= 1 + rules.cells
    assert case.run.late and len(case.run.history) > 0
    archive = case.run.archive()
    for errors, members in zip(case.errors(case.elites()), archive.members, strict=True):
        np.testing.assert_allclose(errors, case.expected_errors(archive, members), atol=2e-3, rtol=2e-3)


def test_breeding_elites_again_equals_keeping_their_heads(monkeypatch):
    kept = Case(GREEDY, 1).run
    monkeypatch.setattr("fastmegp.evolution.settings._KEEP_BYTES", 0)
    again = Case(GREEDY, 1).run
    kept.advance(8)
    again.advance(8)
    assert kept._control["keep"] and not again._control["keep"]
    np.testing.assert_array_equal(kept.history, again.history)


@pytest.mark.parametrize("rules", [BLIND, GREEDY])
def test_overflowing_trees_lose_quietly(rules):
    columns = np.random.default_rng(0).normal(size=(2, 50)).astype(np.float32) * np.float32([[1], [1e20]])
    rules = replace(rules, functions=FUNCTIONS + ("square", "mul") * 5, init_depth=5)
    search = Run(
        rules, columns, columns[:1].T.astype(float), np.ones(50), np.arange(40), np.arange(40, 50), np.arange(2), 0
    )
    search.advance(8)
    assert np.isfinite(search.history.tolist()).all() and np.isfinite(search.archive().held_out).all()


@kernel
def converge(errors, listed, embedding, scales, mirrored):
    for turn in range(12_000):
        step = turn % cosine.PASSES
        if step or scales:
            cosine.sweep(step, 0, 1, errors, listed, embedding)
            cosine.finish_pass(step, len(listed), mirrored, embedding)


def mapped(residuals, scales=None, mirrored=True):
    count, width = len(residuals), padded(residuals.shape[1])
    errors, axes = np.zeros((count, width), np.float32), np.random.default_rng(0).normal(size=(4, width))
    errors[:, : residuals.shape[1]] = residuals
    embedding = _embedding(count, width)
    embedding.axes[:] = axes[1:3]
    if scales is not None:
        embedding.scales[:] = scales
    converge(errors, np.arange(count), embedding, scales is None, mirrored)
    return embedding.points, embedding.scales


def planar_residuals(seed):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(25, 2)) * [3, 1.5] @ rng.normal(size=(2, 70)) + 0.5 * rng.normal(size=(25, 70))


@settings(max_examples=15)
@given(seeds, st.sampled_from([0.01, 0.1, 0.9]))
def test_converged_map_equals_kernel_pca_on_reference_points(seed, alpha):
    residuals = planar_residuals(seed)
    references = np.vstack([alpha * residuals, -alpha * residuals])
    spread = references.std(axis=0)
    expected = KernelPCA(2, kernel="cosine").fit(references / spread).transform(residuals / spread)
    points = mapped(residuals)[0]
    np.testing.assert_allclose(points * np.sign(np.sum(points * expected, axis=0)), expected, atol=1e-3)


@settings(max_examples=10)
@given(seeds)
def test_converged_map_without_references_equals_kernel_pca_on_the_individuals(seed):
    residuals = planar_residuals(seed) + 4
    expected = KernelPCA(2, kernel="cosine").fit_transform(residuals / residuals.std(axis=0))
    points = mapped(residuals, mirrored=False)[0]
    np.testing.assert_allclose(points * np.sign(np.sum(points * expected, axis=0)), expected, atol=1e-3)


@pytest.mark.parametrize("alpha", [0.1, None])
def test_other_descriptors_see_the_target_as_their_origin(alpha):
    residuals = planar_residuals(0)[:, :2] + 20
    points = Descriptor(FunctionTransformer(), alpha, seed=0)(residuals)
    spread = alpha * np.sqrt(np.mean(residuals**2, axis=0)) if alpha else residuals.std(axis=0)
    np.testing.assert_allclose(points, -residuals / spread)


@settings(max_examples=15)
@given(seeds)
def test_map_ignores_the_length_of_a_residual(seed):
    residuals = planar_residuals(seed)
    points, scales = mapped(residuals)
    stretched = mapped(residuals * np.random.default_rng(seed).uniform(0.1, 10, (25, 1)), scales)[0]
    np.testing.assert_allclose(abs(stretched), abs(points), atol=1e-3)
