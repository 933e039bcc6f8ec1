import json
import math
import threading

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from joblib import parallel_config
from numpy.testing import assert_allclose
from scipy import stats
from scipy.spatial.distance import pdist

from fastmegp import Categorical, Integer, Optimizer, Ordinal, Real, minimize
from fastmegp.optimize import Strategy, next_point, pareto
from fastmegp.optimize.improvement import expected_volume, log_chance
from scripts.optimizer import fronts

from . import oracles
from .helpers import SEEDS, SQUARE, bowl, drive, snapshot

GOALS = {"objectives": {"yield": "max", "cost": "min"}, "limits": {"impurity": (None, 0.5)}}


def reaction(x):
    return {"yield": 100 * x[0] - 50 * (x[1] - 0.4) ** 2, "cost": x[0] ** 2, "impurity": 0.6 * x[0]}


def disc(x):
    return {"sum": x.sum(), "radius": np.hypot(*(x - 0.6))}


@given(SEEDS, st.integers(1, 4), st.integers(1, 12))
def test_the_front_equals_the_oracle(seed, n_objectives, count):
    losses = np.random.default_rng(seed).integers(4, size=(count, n_objectives))
    assert sorted(pareto.front(losses)) == oracles.front(losses)


@settings(max_examples=15)
@given(SEEDS, st.integers(1, 4))
def test_the_expected_gain_in_hypervolume_equals_the_oracle(seed, n_objectives):
    rng = np.random.default_rng(seed)
    losses, reference = rng.integers(1, 9, (5, n_objectives)) / 8, np.full(n_objectives, 0.95)
    mean, std = rng.uniform([[[-0.3]], [[0.05]]], [[[0.8]], [[0.3]]], (2, 1, n_objectives))
    folded, volume = rng.random(n_objectives) < 0.4, np.empty(1)
    expected_volume(mean, std, folded, *pareto.open_boxes(losses, reference, 500), volume)
    assert volume[0] == pytest.approx(oracles.expected_gain(losses, reference, mean[0], std[0], folded), 1e-5, 1e-9)


def test_a_front_too_intricate_to_divide_is_thinned():
    losses = np.random.default_rng(0).dirichlet(np.ones(5), 80)
    assert 20 < len(pareto.open_boxes(losses, np.ones(5), 200)[1]) <= 200


def test_the_chance_of_meeting_a_limit_is_right_and_still_slopes_far_away():
    mean, std = np.array([-1.0, 0.4, 3, 60, 70]), np.ones(5)
    for low, high in [(0, 1), (-math.inf, 1), (0, math.inf)]:
        expected = stats.norm.cdf(high, mean) - stats.norm.cdf(low, mean)
        assert_allclose(np.exp(log_chance(mean, std, low, high)), expected, atol=1e-12)
    assert -math.inf < log_chance(mean, std, 0, 1)[4] < log_chance(mean, std, 0, 1)[3]


def test_an_optimum_on_a_limit_is_found():
    result = minimize(disc, SQUARE, 35, objectives={"sum": "min"}, limits={"radius": (None, 0.15)}, random_state=0)
    assert result.outputs["radius"] <= 0.15 and result.fun == pytest.approx(1.2 - 0.15 * 2**0.5, abs=2e-3)
    assert result.func_vals.min() < result.fun and [trial.id for trial in result.pareto] == [result.optimizer.best.id]
    advice = result.optimizer.recommend()
    assert advice.outputs["radius"].value <= 0.15 and advice.value == pytest.approx(result.fun, abs=0.01)


@pytest.mark.parametrize("constraints", [[], ["a + b + c + d == 1"]])
def test_a_corner_where_three_limits_meet_is_found(constraints):
    def measure(x):
        a, b, c, d = x.values()
        return {"f": a + b + c - d / 10, "p": a * a + a * b, "q": b * b + b * c, "r": c * c + a * c}

    space, limits = dict.fromkeys("abcd", Real(0, 1)), dict.fromkeys("pqr", (0.08, None))
    goals = {"objectives": {"f": "min"}, "limits": limits, "constraints": constraints}
    result = minimize(measure, space, 40, **goals, random_state=0)
    assert result.fun == pytest.approx(0.56 if constraints else 0.5, abs=1e-3)


def test_nothing_is_best_until_a_trial_meets_the_limits():
    result = minimize(disc, SQUARE, 12, objectives={"sum": "min"}, limits={"radius": (2, 3)}, random_state=0)
    assert (result.x, result.success, result.pareto, result.optimizer.recommend()) == (None, False, [], None)
    assert "no trial is feasible" in result.message and "outputs" in repr(result)


def test_a_target_is_hit():
    result = minimize(lambda x: 14 * x[0] * x[1], SQUARE, 22, objectives={"pH": 7.0}, random_state=0)
    assert result.fun == pytest.approx(7, abs=0.01) == result.optimizer.recommend().value


def test_the_front_is_traced_within_the_limit():
    optimizer = minimize(reaction, SQUARE, 35, **GOALS, random_state=0).optimizer
    front = np.array([trial.x for trial in optimizer.pareto])
    assert len(front) >= 15 and (np.diff(front[:, 0]) < 0).all() and np.median(abs(front[:, 1] - 0.4)) < 0.05
    assert 0.8 < front[0, 0] <= 0.5 / 0.6 and front[-1, 0] < 0.15
    assert 0.3 < optimizer.best.x[0] < 0.7 and 0.3 < optimizer.recommend().x[0] < 0.7
    assert optimizer.predict([[0.5, 0.4]], output="cost").value[0] == pytest.approx(0.25, abs=0.01)


def test_a_piece_of_the_front_in_a_far_corner_is_found():
    found = 0
    for seed in range(3):
        optimizer = Optimizer([(0, 1)] * 5, objectives=dict.fromkeys("abc", "min"), random_state=seed)
        drive(optimizer, lambda x: dict(zip("abc", fronts.vehicle_safety(x), strict=True)), 60)
        found += any(trial.x[1:3].min() > 0.9 for trial in optimizer.pareto)
    assert found == 3


def test_outputs_may_be_missing_and_come_late():
    optimizer, rng = Optimizer(SQUARE, **GOALS, random_state=0), np.random.default_rng(0)
    drive(optimizer, lambda x: {name: y for name, y in reaction(x).items() if rng.random() < 0.7}, 30)
    assert len(optimizer.pareto) > 3 and not any(
        np.isnan([*trial.outputs.values()]).any() for trial in optimizer.pareto
    )
    trial = optimizer.tell([0.5, 0.5], {"yield": 500, "cost": 0.0, "impurity": None})
    assert (trial.status, trial.feasible) == ("done", False)
    assert optimizer.amend(trial.id, {"impurity": 0.1}).outputs == {"yield": 500, "cost": 0, "impurity": 0.1}
    assert optimizer.best.id == trial.id
    assert [optimizer.tell([0, 0], value).status for value in (None, {}, math.nan)] == ["failed"] * 3


def test_a_reading_within_a_limit_by_luck_is_not_recommended():
    optimizer = Optimizer([(0, 1)], objectives={"y": "max"}, limits={"z": (None, 0.5)})
    noise = np.random.default_rng(0).normal(0, 0.1, 40)
    optimizer.tell_many(([x], {"y": x, "z": x + e}) for x, e in zip(np.linspace(0, 1, 40), noise, strict=True))
    optimizer.tell([0.8], {"y": 0.8, "z": 0.49})
    advice = optimizer.recommend()
    assert optimizer.best.x == 0.8 and 0.4 < advice.x[0] < 0.56
    assert advice.doubtful == (("z",) if advice.outputs["z"].high > 0.5 else ())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"objectives": {"y": "maximum"}}, '"min", "max" or a number'),
        ({"objectives": ["y"]}, "must be a dict"),
        ({"objectives": {"y": "max"}, "maximize": True}, "leave maximize out"),
        ({"limits": {"z": (0, 1)}}, "name the objective too"),
        ({"objectives": {"y": "max"}, "limits": {"z": 0.5}}, "must be a pair"),
        ({"objectives": {"y": "max"}, "limits": {"z": (1, 0)}}, "low below high"),
        ({"objectives": {"y": "max"}, "limits": {"z": (7, 7)}}, "make 7.0 its target"),
    ],
)
def test_bad_goals_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        Optimizer(SQUARE, **settings)


def test_many_results_are_told_together_or_not_at_all():
    optimizer = Optimizer(SQUARE, **GOALS, random_state=0)
    results = [(x, reaction(x)) for x in [*optimizer.ask(2), np.zeros(2)]]
    before = snapshot(optimizer)
    for bad, message in [({"yeild": 1}, "result 4: .*yeild"), (3.0, "result 4: .*must be a dict")]:
        with pytest.raises(ValueError, match=message):
            optimizer.tell_many([*results, ([0, 1], bad)])
    with pytest.raises(ValueError, match="no trial 9"), optimizer.transaction():
        optimizer.tell_many(results)
        optimizer.remove(9)
    assert snapshot(optimizer) == before
    assert [trial.id for trial in optimizer.tell_many(results[::-1])] == [3, 2, 1] and not optimizer.pending


def test_a_point_can_be_asked_for_without_keeping_an_optimizer():
    optimizer = Optimizer(SQUARE, **GOALS, random_state=3)
    results = [(x, reaction(x)) for x in drive(optimizer, reaction, 12)]
    pending = [optimizer.reserve([0.5, 0.5]).x]
    assert_allclose(next_point(SQUARE, results, pending, **GOALS, random_state=3), optimizer.ask(), rtol=0)
    ragged = [({"a": i / 11} | ({"b": 1} if i % 2 else {}), (i - 3) ** 2) for i in range(12)]
    assert set(next_point({"a": Real(0, 1), "b": Integer(0, 3)}, ragged, [{"b": 2}])) == {"a", "b"}


def test_bounds_and_goals_change_in_mid_campaign():
    optimizer = Optimizer({"T": Real(20, 80), "s": Categorical(["a", "b"])}, maximize=True, random_state=0)
    drive(optimizer, lambda x: -abs(x["T"] - 100), 16)
    optimizer.revise({"T": Real(20, 130)})
    drive(optimizer, lambda x: -abs(x["T"] - 100), 16)
    assert optimizer.best.value > -2
    optimizer.revise({"T": Real(30, 60), "s": Categorical(["c", "b", "a"])}, constraints=["s != 'a'"])
    assert all(30 <= x["T"] <= 60 and x["s"] != "a" for x in drive(optimizer, lambda x: -abs(x["T"] - 100), 8))
    assert 55 < optimizer.recommend().x["T"] <= 60
    optimizer.revise(objectives={"y": "max"}, limits={"z": (0, 1)})
    assert all(trial.value == trial.outputs["y"] for trial in optimizer.trials) and len(optimizer.trials) == 40
    before = snapshot(optimizer)
    for change, message in [
        ({"space": {"s": Categorical(["a", "c"])}}, "does not fit the new settings: 's' must be one of"),
        ({"space": {"T": Real(30, 60, when="s == 'c'")}}, "would lose its value of 'T'"),
        ({"space": {"pH": Real(0, 1)}}, "some of the keys"),
        ({"constraints": ["T > 70"]}, "found no point"),
        ({"objectives": {"w": "min"}}, "would lose its reading of 'y'"),
    ]:
        with pytest.raises(ValueError, match=message):
            optimizer.revise(**change)
    assert snapshot(optimizer) == before


@pytest.mark.parametrize("table", [False, True])
def test_everything_survives_a_file(tmp_path, table):
    space = {
        "s": Categorical(["a", "b", None], descriptors=[[1, 5], [2, 3], [4, 4]]),
        "c": Ordinal([1, 2.5, 10]),
        "T": Real(0, 1, when="s != 'a'"),
    }
    candidates = Optimizer(space, random_state=1).ask(40) if table else None
    goals = {"objectives": {"y": "max", "pH": 7}, "limits": {"z": (None, 5), "y": (0.1, None)}}
    optimizer = Optimizer(space, constraints=["c * T <= 6"], candidates=candidates, **goals, random_state=0)
    drive(optimizer, lambda x: {"y": x.get("T"), "pH": x["c"], "z": x["c"] * x.get("T", 0)}, 11)
    optimizer.tell(optimizer.ask(2)[0], None)
    optimizer.save(path := tmp_path / "c.json")
    loaded = Optimizer.load(path)
    assert snapshot(loaded) == snapshot(optimizer) and json.loads(path.read_text())["format"] == 2
    for name in ("space", "constraints", "objectives", "limits", "candidates"):
        assert getattr(loaded, name) == getattr(optimizer, name)


@pytest.mark.parametrize("goals", [{}, GOALS])
def test_a_batch_spreads_out(goals):
    for seed in range(3):
        optimizer = Optimizer([(0, 1)] * 3, **goals, random_state=seed)
        drive(optimizer, reaction if goals else bowl, 24)
        assert pdist(optimizer.ask(8), "chebyshev").min() > 0.05


def test_replicates_follow_noise():
    def repeats(noise, roughness, **options):
        rng = np.random.default_rng(0)
        bumps = rng.normal(0, roughness, (6, 6))
        space = {"a": Integer(0, 5), "b": Integer(0, 5)}

        def loss(x):
            return (x["a"] - 2) ** 2 / 4 + abs(x["b"] - 4) + bumps[x["a"], x["b"]] + rng.normal(0, noise)

        points = minimize(loss, space, 34, random_state=0, **options).x_iters
        return len(points) - len({repr(x) for x in points})

    assert repeats(1, 0) >= 5 and repeats(0, 1) <= 1 and repeats(0, 0) == 0
    assert repeats(1, 0, strategy=Strategy(replicates=False)) == repeats(1, 0, strategy="cg-gpucb2") == 0


def test_a_slow_evaluation_holds_up_no_other_worker():
    started, others_done = [], threading.Event()

    def loss(x):
        started.append(x)
        if x is started[0]:
            assert others_done.wait(30)
        return bowl(x)

    with parallel_config("threading"):
        result = minimize(loss, SQUARE, 20, n_jobs=2, callback=lambda so_far: so_far.nfev == 19 and others_done.set())
    assert result.nfev == len(started) == 20 and not result.optimizer.pending
    assert_allclose(result.func_vals, [bowl(x) for x in result.x_iters])


def test_an_error_in_a_worker_process_loses_no_finished_trial():
    with pytest.raises(ZeroDivisionError) as caught:
        minimize(lambda x: 1 / int(x["n"] != 3), {"n": Integer(1, 9)}, 9, n_jobs=2, x0=[{"n": n} for n in (1, 2, 4, 3)])
    assert caught.value.partial_result.nfev >= 2


def test_a_trial_beyond_revised_bounds_is_not_the_best():
    optimizer = Optimizer({"T": Real(0, 200)}, objectives={"yield": "max", "cost": "min"})
    optimizer.tell({"T": 180.0}, {"yield": 95.0, "cost": 1.0})
    optimizer.revise({"T": Real(0, 150)})
    assert optimizer.best.x == {"T": 180.0}  # There is no other.
    optimizer.tell({"T": 120.0}, {"yield": 80.0, "cost": 2.0})
    assert [trial.x for trial in (optimizer.best, *optimizer.pareto)] == [{"T": 120.0}] * 2
