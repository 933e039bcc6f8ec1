import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist
from threadpoolctl import threadpool_info

from fastmegp import Categorical, Integer, Optimizer, Real, minimize
from fastmegp.optimize import SpaceExhausted, Strategy

from .helpers import MIXED, SQUARE, bowl, drive, recipe, snapshot

POINT = {"T (°C)": 50, "rate": 0.1, "layers": 2, "solvent": None}


def told(readings, space=((0, 1),), **options):
    optimizer = Optimizer(space, random_state=0, **options)
    for x, value in readings:
        optimizer.tell(x, value)
    return optimizer


def test_a_mixed_optimum_is_found():
    optimizer = Optimizer(MIXED, random_state=0)
    drive(optimizer, recipe, 50)
    assert optimizer.best.x == {"T (°C)": 61, "rate": pytest.approx(1e-3, rel=0.1), "layers": 4, "solvent": "ethanol"}


def test_maximising_mirrors_minimising():
    low, high = Optimizer(SQUARE, random_state=1), Optimizer(SQUARE, maximize=True, random_state=1)
    assert_array_equal(drive(low, bowl, 20), drive(high, lambda x: -bowl(x), 20))
    assert high.best.value == -low.best.value
    assert_allclose(high.recommend().interval, np.negative(low.recommend().interval[::-1]))


@pytest.mark.parametrize("failure", [np.nan, np.inf, -np.inf, None])
def test_failures_are_recorded_and_never_best(failure):
    optimizer = told([(0.1, 1.0), (0.5, failure), (0.9, 2.0)])
    assert [trial.status for trial in optimizer.trials] == ["done", "failed", "done"]
    assert optimizer.best.value == 1.0
    assert abs(optimizer.ask()[0] - 0.5) > 0.15


def test_with_only_failures_asking_still_spreads_out():
    optimizer = Optimizer(SQUARE, random_state=0)
    assert pdist(drive(optimizer, lambda x: np.nan, 20)).min() > 0.1
    assert optimizer.best is None and optimizer.recommend() is None
    with pytest.raises(ValueError, match="no trial has succeeded"):
        optimizer.predict([[0, 0]])


def test_a_failing_region_is_avoided_even_when_the_slope_leads_into_it():
    optimizer = Optimizer(SQUARE, random_state=0)
    points = np.array(drive(optimizer, lambda x: np.nan if x[0] < 0.5 else x[0] + (x[1] - 0.5) ** 2, 50))
    assert np.mean(points[15:, 0] < 0.4) < 0.15
    assert optimizer.best.value < 0.52


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda o: o.tell(POINT, "93"), "value must be a number"),
        (lambda o: o.tell(o.pending[0].x, [1, 2]), "value must be a number"),
        (lambda o: o.tell(POINT, 1j), "value must be a number"),
        (lambda o: o.tell([50, 0.1, 2, None], 1), "dict"),
        (lambda o: o.tell(POINT | {"pH": 7}, 1), "unknown .'pH'"),
        (lambda o: o.tell({"rate": 0.1}, 1), "missing.*layers"),
        (lambda o: o.tell(POINT | {"rate": 0}, 1), "'rate'.*above zero"),
        (lambda o: o.tell(POINT | {"rate": np.nan}, 1), "'rate'.*finite"),
        (lambda o: o.tell(POINT | {"layers": 2.5}, 1), "'layers'.*whole"),
        (lambda o: o.tell(POINT | {"solvent": "oil"}, 1), "'solvent'.*oil"),
        (lambda o: o.tell(POINT | {"T (°C)": 1e200}, 1), "outside"),
        (lambda o: o.amend(1, "x", x=POINT), "value must be a number"),
        (lambda o: o.amend(1, 5, x={"pH": 7}), "unknown"),
        (lambda o: o.amend(1), "needs a value"),
        (lambda o: o.remove(99), "no trial 99"),
        (lambda o: o.ask(0), "n must"),
        (lambda o: o.recommend(coverage=90), "coverage"),
        (lambda o: o.predict(POINT), "list"),
    ],
)
def test_a_refused_call_changes_nothing(call, message):
    optimizer = Optimizer(MIXED, random_state=0)
    drive(optimizer, recipe, 9)
    optimizer.ask()
    before = snapshot(optimizer)
    with pytest.raises(ValueError, match=message):
        call(optimizer)
    assert snapshot(optimizer) == before


def test_amending_and_removing_equal_never_having_erred():
    readings = [(x, 100 - 50 * (x - 0.6) ** 2) for x in np.linspace(0, 1, 9)]
    optimizer = told([(0.2, 930), (0.05, 500), *readings], maximize=True)
    assert optimizer.best.value == 930
    mistaken = optimizer.explain().x
    optimizer.amend(1, 93.0)
    assert optimizer.remove(2).value == 500
    assert (optimizer.best.id, optimizer.best.x) == (8, 0.625)
    assert optimizer.ask() == told([(0.2, 93.0), *readings], maximize=True).ask() != mistaken
    assert optimizer.remove(12).status == "pending"
    assert optimizer.tell(0.3, 1).id == 13


def test_a_pending_trial_is_finished_by_rounded_values_or_by_id():
    optimizer = Optimizer(MIXED, random_state=0)
    first, second, _ = optimizer.ask(3)
    assert optimizer.tell(second | {"rate": float(f"{second['rate']:.2e}")}, 1.0).id == 2
    assert optimizer.amend(1, x={"T (°C)": 61.3}).status == "pending"
    assert optimizer.amend(1, 2.0).x == first | {"T (°C)": 61.3}
    assert [trial.id for trial in optimizer.pending] == [3]


def test_replicates_are_kept_and_inform_the_noise():
    others = [(x, 3 * x) for x in (0, 0.2, 0.8, 1)]
    widths = []
    for replicates in ([1.0, 1.0, 1.0], [1.0, 1.2, 0.9]):
        optimizer = told(others + [(0.5, value) for value in replicates])
        assert [trial.value for trial in optimizer.trials[4:]] == replicates
        value, low, high = optimizer.predict([0.5])
        assert low < np.mean(replicates) < high
        widths.append(high - low)
    assert widths[1] > 3 * widths[0]


def test_points_off_the_step_or_out_of_bounds_inform_the_model():
    readings = [({"T": T}, -T) for T in (20, 30, 40, 50)]
    optimizer = told([*readings, ({"T": 85}, -200), ({"T": 61.3}, -10)], {"T": Real(20, 80, step=0.5)})
    high, low = optimizer.predict([{"T": 61.5}, {"T": 80}]).value
    assert low < -80 and high > -50
    assert optimizer.best.x == {"T": 85}
    assert optimizer.recommend().x["T"] <= 80
    assert {x["T"] for x in drive(optimizer, lambda x: -x["T"], 25)} <= set(np.arange(20, 80.5, 0.5))


@pytest.mark.parametrize("n_initial", [2, 8])
def test_a_finite_space_gives_each_point_once(n_initial):
    space = {"n": Integer(1, 3), "c": Categorical(["a", "b"])}
    optimizer = Optimizer(space, strategy=Strategy(n_initial=n_initial), random_state=0)
    points = drive(optimizer, lambda x: x["n"] + (x["c"] == "a") / 2, 4)
    with pytest.raises(SpaceExhausted, match="asked for 3 points, 2 left"):
        optimizer.ask(3)
    points += [optimizer.ask(), optimizer.ask()]
    assert len({(x["n"], x["c"]) for x in points}) == 6
    with pytest.raises(SpaceExhausted, match="exhausted: all 6"):
        optimizer.ask()


def test_a_batch_is_spread_out_and_equals_single_asks():
    optimizer = Optimizer(SQUARE, random_state=0)
    drive(optimizer, bowl, 12)
    twin = pickle.loads(pickle.dumps(optimizer))
    batch = optimizer.ask(6)
    assert pdist(batch).min() > 0.02
    assert_array_equal(batch, [twin.ask() for _ in range(6)])


def test_the_best_reading_and_the_recommendation_are_apart():
    optimizer = told([(0.2, value) for value in (1, 7, 7, 7)] + [(0.7, 3)] * 3)
    assert (optimizer.best.x, optimizer.best.value) == (0.2, 1)
    advice = optimizer.recommend()
    assert (advice.x, advice.id) == (0.7, 5)
    assert 0 < advice.interval[0] < 3 < advice.interval[1] < 7


def test_intervals_cover_a_noisy_function():
    rng, covered = np.random.default_rng(0), []
    for _ in range(20):
        points, queries = rng.random((2, 30))
        _, low, high = told(zip(points, np.sin(6 * points) + rng.normal(0, 0.2, 30), strict=True)).predict(queries)
        covered.append((low < np.sin(6 * queries)) & (np.sin(6 * queries) < high))
    assert 0.82 < np.mean(covered) < 0.97


def test_one_reading_gives_an_unbounded_interval():
    advice = told([(0.5, 2.0)]).recommend()
    assert (advice.value, advice.interval) == (2.0, (-np.inf, np.inf))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "objective",
    [
        lambda x: 1.0,
        lambda x: float(x[0] > 0.1),
        lambda x: 1e308 * (2 * x[0] - 1),
        lambda x: 5e-324 * round(9 * x[0]),
        lambda x: 1e300 if x[0] > 0.6 else bowl(x),
        lambda x: -1e300 if x[0] > 0.8 else bowl(x),
    ],
)
def test_extreme_values_give_distinct_points_in_the_box(objective):
    optimizer = Optimizer(SQUARE, random_state=0)
    points = np.array(drive(optimizer, objective, 30))
    assert points.min() >= 0 and points.max() <= 1 and pdist(points).min() > 0
    assert np.isfinite(optimizer.recommend().value)


def squares(x):
    return np.sum((x - 1) ** 2)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "objective",
    [
        lambda x: np.exp(squares(x)),
        lambda x: np.exp(squares(x)) - 50,
        lambda x: (1 + squares(x)) ** 8,
        lambda x: -np.exp(-squares(x)),
        lambda x: 1e6 if x[0] + x[1] < 0 else 1 + squares(x),
        lambda x: 1e6 if abs(x[:2]).max() > 2.3 else 1 + squares(x),
        lambda x: 1 + squares(x) + 1e6 * max(0, -x[0] - x[1]),
    ],
)
def test_steep_objectives_and_penalties_are_solved_and_estimated(objective):
    for seed in (20, 21):
        result = minimize(objective, [(-5, 5)] * 4, random_state=seed)
        assert result.fun < objective(np.ones(4)) + 0.01
    assert result.optimizer.recommend().value == pytest.approx(result.fun, abs=0.01)


@pytest.mark.parametrize(
    ("objective", "noise"), [(lambda x: 0.0, 1.0), (bowl, 0.1), (lambda x: np.sin(5 * x[0]) + x[1], 0.4)]
)
def test_early_recommendations_cover_the_truth(objective, noise):
    rng, covered, widths = np.random.default_rng(0), np.zeros((30, 2)), np.zeros((30, 2))
    for seed, stage in np.ndindex(covered.shape):
        if stage == 0:
            optimizer = Optimizer([(0, 1)] * 3, random_state=seed)
        drive(optimizer, lambda x: objective(x) + noise * rng.normal(), 8)
        advice = optimizer.recommend()
        covered[seed, stage] = advice.interval[0] < objective(advice.x) < advice.interval[1]
        widths[seed, stage] = np.ptp(advice.interval)
    assert covered.mean(axis=0).min() >= 0.8
    assert np.median(widths[:, 1]) < 4 * noise


@pytest.mark.parametrize(
    ("failures", "expected"),
    [([75, 75], (40, 0)), ([74.9, 75.1], (40, 0)), ([75, 75, 75, 40], (40, 1)), ([75], (75, 1)), ([79, 79], (75, 0))],
)
def test_a_point_that_mostly_fails_is_not_recommended(failures, expected):
    advice = told([(75, 86), (40, 70), *((T, None) for T in failures)], [(20, 80)], maximize=True).recommend()
    assert (advice.x[0], advice.n_failed) == expected


def test_nothing_is_recommended_when_every_point_mostly_fails():
    assert told([(0.5, 1), (0.5, None), (0.5, None)]).recommend() is None


def ask_and_tell(optimizer, value, _):
    optimizer.tell(optimizer.ask(), value)


def ask_two_and_drop_one(optimizer, value, _):
    kept, dropped = (optimizer.tell(x, -1) for x in optimizer.ask(2))
    optimizer.remove(dropped.id)
    optimizer.amend(kept.id, value)


def tell_and_save(optimizer, value, path):
    optimizer.tell([value / 60, 0.5], value)
    optimizer.save(path)
    assert value in [trial.value for trial in Optimizer.load(path).trials]


@pytest.mark.parametrize("job", [ask_and_tell, ask_two_and_drop_one, tell_and_save])
def test_threads_lose_no_reading(job, tmp_path):
    optimizer = Optimizer(SQUARE, random_state=0)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda value: job(optimizer, value, tmp_path / "c.json"), range(60)))
    assert sorted(trial.value for trial in optimizer.trials) == list(range(60))
    assert len({trial.id for trial in optimizer.trials}) == 60


def test_thousands_of_earlier_readings_are_used():
    points = np.random.default_rng(0).random((1500, 4))
    optimizer = told([(x, bowl(x)) for x in points], [(0, 1)] * 4)
    before = optimizer.best.value
    drive(optimizer, bowl, 6)
    assert optimizer.best.value < before / 10


def test_the_callers_points_random_state_and_threads_are_left_alone():
    before = pickle.dumps(np.random.get_state()), threadpool_info()  # noqa: NPY002
    optimizer = Optimizer(SQUARE, strategy=Strategy(clustering="mixture"))
    points = drive(optimizer, bowl, 10)
    points[0][:] = optimizer.trials[0].x[:] = 9
    assert optimizer.trials[0].x.max() <= 1
    assert pickle.dumps(np.random.get_state()) == before[0]  # noqa: NPY002
    assert all(pool in threadpool_info() for pool in before[1])


def test_the_optimiser_does_not_load_scikit_learn():
    code = "import sys; from fastmegp import minimize; minimize(sum, [(0, 1)], 9); print('sklearn' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
