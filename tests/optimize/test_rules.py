import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fastmegp import Optimizer, minimize
from fastmegp.optimize import GrowingKappa, Strategy
from fastmegp.optimize.acquisition import UpperConfidenceBound
from fastmegp.optimize.candidates import is_near
from fastmegp.optimize.clusters import choose, lloyd

from . import oracles
from .helpers import MIXED, SEEDS, SQUARE, bowl, drive, recipe

RULES = ["gp-ucb", "cg-gpucb-nn", "cg-gpucb2"]


@given(SEEDS, st.integers(1, 30), st.integers(1, 5))
def test_a_kmeans_pass_equals_the_oracle_and_never_raises_inertia(seed, count, n_clusters):
    rng = np.random.default_rng(seed)
    plane, centers, labels = rng.random((count, 2)), rng.random((n_clusters, 2)), np.full(count, -1)
    for _ in range(3):
        before, expected = oracles.inertia(plane, centers), oracles.kmeans_pass(plane, centers)
        lloyd(plane, centers, labels, 1)
        assert_array_equal(labels, expected[0])
        assert_allclose(centers, expected[1])
        assert oracles.inertia(plane, centers) <= before + 1e-12


@given(SEEDS)
def test_nearness_equals_the_oracle(seed):
    candidates, points = np.random.default_rng(seed).integers(5, size=(2, 12, 3)) / 4
    reach = np.array([0, 0.25, 0.3])
    assert_array_equal(is_near(candidates, points, reach), oracles.is_near(candidates, points, reach))


@pytest.mark.parametrize(("rule", "query"), [("gp-ucb", 0), ("cg-gpucb-nn", 4), ("cg-gpucb2", 5)])
def test_each_rule_on_a_worked_example(rule, query):
    # The best single candidate lies in the cluster with the worse centre.
    mean, std = np.array([[0, 1, 1, 10, 10, 10], [1, 0, 0, 10, 10.2, 10.5]])
    choice = choose(mean, std, UpperConfidenceBound(1.0), Strategy(rule, n_clusters=2), np.random.default_rng(0))
    assert choice.query == query


@settings(max_examples=10)
@given(SEEDS)
def test_with_one_cluster_the_squared_rule_is_gp_ucb(seed):
    one, plain = (
        minimize(bowl, SQUARE, 15, strategy=strategy, random_state=seed).x_iters
        for strategy in (Strategy.published("cg-gpucb2", n_clusters=1), "gp-ucb")
    )
    assert_array_equal(one, plain)


@settings(max_examples=20)
@given(SEEDS, st.sampled_from(RULES), st.sampled_from(["kmeans", "mixture"]), st.integers(1, 6), st.integers(8, 17))
def test_the_query_lies_in_the_best_cluster_and_in_the_space(seed, rule, clustering, n_clusters, count):
    optimizer = Optimizer(
        MIXED, strategy=Strategy(rule, clustering=clustering, n_clusters=n_clusters), random_state=seed
    )
    drive(optimizer, recipe, count)
    seen = optimizer.explain()
    assert seen.labels[seen.query] == seen.cluster
    merit = seen.centers @ [-1, seen.kappa]
    assert merit[seen.cluster] == pytest.approx(merit[np.unique(seen.labels)].max())
    assert optimizer.ask() == seen.x
    for x in (trial.x for trial in optimizer.trials):
        assert x["T (°C)"] in np.arange(20, 80.5, 0.5)
        assert 1e-4 <= x["rate"] <= 1
        assert x["layers"] in range(1, 7) and type(x["layers"]) is int
        assert x["solvent"] in ("water", "ethanol", None)


@settings(max_examples=10)
@given(SEEDS, st.integers(-900, 900))
def test_rescaling_by_a_power_of_two_changes_no_suggestion(seed, power):
    plain = minimize(recipe, MIXED, 22, random_state=seed)
    assert minimize(lambda x: recipe(x) * 2.0**power, MIXED, 22, random_state=seed).x_iters == plain.x_iters


def test_published_rules_see_only_sobol_candidates_at_the_scheduled_kappa():
    optimizer = Optimizer(SQUARE, strategy=Strategy.published(kappa=GrowingKappa(5)), random_state=0)
    drive(optimizer, bowl, 29)
    seen = optimizer.explain()
    assert (seen.kind, len(seen.mean), len(seen.centers)) == ("global", 1024, 3)
    assert seen.kappa == pytest.approx(np.sqrt(2 * np.log(30**3 * np.pi**2 / 0.3)) / 5)


def test_a_bad_kappa_function_is_refused_and_loses_nothing():
    optimizer = Optimizer(SQUARE, strategy=Strategy(kappa=lambda step, n_dims: np.nan))
    drive(optimizer, bowl, 7)
    with pytest.raises(ValueError, match="kappa must be finite"):
        optimizer.ask(2)
    assert len(optimizer.trials) == 7


def test_a_converged_local_step_gives_way_to_a_global_one():
    kinds = []
    for restarts in (False, True):
        optimizer = Optimizer([(0, 1)], strategy=Strategy(restarts=restarts), random_state=0)
        for x in [*np.linspace(0, 1, 14), 0.299, 0.301, 0.3]:
            optimizer.tell(x, bowl(np.array(x)))
        kinds.append(optimizer.explain().kind)
    assert kinds == ["local", "global"]


def test_a_long_run_never_repeats_and_leaves_a_stalled_basin():
    crowding = []
    for restarts in (False, True):
        points = np.array(minimize(bowl, SQUARE, 130, strategy=Strategy(restarts=restarts), random_state=0).x_iters)
        assert len(np.unique(points, axis=0)) == 130
        crowding.append(np.mean(abs(points[60:] - 0.3).max(1) < 0.05))
    assert crowding[1] < 0.3 < crowding[0]


@pytest.mark.parametrize(
    "settings",
    [{"rule": "ucb"}, {"kappa": -1}, {"kappa": "2"}, {"n_clusters": 0}, {"n_candidates": 10**9}, {"warp": "no"}],
)
def test_bad_settings_are_refused_by_name(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        Strategy(**settings)
