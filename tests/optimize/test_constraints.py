import itertools
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from fastmegp import Categorical, Integer, Optimizer, Ordinal, Real, minimize
from fastmegp.optimize import SpaceExhausted
from fastmegp.optimize.projection import project
from fastmegp.optimize.space import Space

from .helpers import SEEDS, drive

PARTS = {name: Real(0, 100) for name in "abcde"}
STEPPED = {"a": Real(0, 60, step=5), "b": Real(10, 50, step=0.1), "c": Integer(0, 40), "d": Ordinal([0, 1.5, 4, 12])}
PROCESS = {"T": Real(20, 120), "n": Integer(1, 9), "solvent": Categorical(["water", "ethanol", "1,4-dioxane"])}
SMALL = {
    "a": Integer(0, 4),
    "b": Ordinal([0.1, 0.2, 0.7]),
    "s": Categorical(["x", "y", None]),
    "t": Categorical(["y", "x"]),
}
KERNELS = {
    "gamma": Real(1e-4, 1, log=True, when="kernel in ['rbf', 'poly']"),
    "kernel": Categorical(["rbf", "linear", "poly"]),
    "degree": Integer(2, 5, when="kernel == 'poly'"),
    "offset": Real(0, 1, when="degree > 3"),
}


def wavy(x):
    return sum(
        math.sin(3 * i + value / 17) if isinstance(value, float | int) else len(value) / 9
        for i, value in enumerate(x.values())
    )


@pytest.mark.parametrize(
    ("space", "constraints", "holds"),
    [
        (PARTS, ["a + b + c + d + e == 100"], lambda **x: sum(x.values()) == pytest.approx(100, abs=1e-9)),
        (
            PARTS,
            ["a + b + c + d + e == 100", "3*a + 2*b + c == 150", "5 <= d / 2 < e"],
            lambda a, b, c, d, e: np.allclose([a + b + c + d + e, 3 * a + 2 * b + c], [100, 150]) and 5 <= d / 2 < e,
        ),
        (PARTS, ["a + b + c + d + e <= 3"], lambda **x: sum(x.values()) <= 3),
        (
            PARTS,
            ["a + b + c == 100", "a == 0 or b == 0"],
            lambda a, b, c, **_: a * b == 0 and np.isclose(a + b + c, 100),
        ),
        (
            PARTS,
            ["a**2 + b**2 == 2500", "c / d >= 20"],
            lambda a, b, c, d, e: np.isclose(math.hypot(a, b), 50) and c >= 20 * d,
        ),
        (
            STEPPED,
            ["a + b + c + d == 100"],
            lambda a, b, c, d: (
                round(a + b + c + d, 9) == 100 and a % 5 == 0 and b == round(b, 1) and d in (0, 1.5, 4, 12)
            ),
        ),
        (STEPPED, ["2*a + 3*c == 97"], lambda a, c, **_: 2 * a + 3 * c == 97),
        (
            PROCESS,
            ["T <= 78 or solvent != 'ethanol'", "n != 5"],
            lambda T, n, solvent: (T <= 78 or solvent != "ethanol") and n != 5,
        ),
        (
            PROCESS,
            ["not (solvent == '1,4-dioxane' and T * n > 90)"],
            lambda T, n, solvent: solvent[0] != "1" or T * n <= 90,
        ),
        ({"u": Real(1e-9, 1, log=True), "v": Real(1e-9, 1, log=True)}, ["u * v <= 1e-15"], lambda u, v: u * v <= 1e-15),
    ],
)
def test_every_suggestion_meets_the_constraints(space, constraints, holds):
    optimizer = Optimizer(space, constraints=constraints, random_state=0)
    points = drive(optimizer, wavy, 22) + optimizer.ask(4)
    assert [x for x in points if not holds(**x)] == []
    assert all(axis.low <= x[name] <= axis.high for x in points for name, axis in space.items() if name != "solvent")
    assert len({repr(x) for x in points}) == 26


@pytest.mark.parametrize(
    "text",
    [
        "a * b < 0.7",
        "not 1 < a <= 3",
        "a in (1, 4) or b not in [0.1, 0.7]",
        "s is None or s != t",
        "not (s == t or a >= 2 and b > 0.1)",
        "abs(a - 2) == 1 and 'x' == t",
        "max(a, 10 * b) / 2 - 1 >= -(-1)",
    ],
)
def test_a_condition_means_what_it_would_in_python(text):
    grid = [
        dict(zip(SMALL, row, strict=True))
        for row in itertools.product(range(5), [0.1, 0.2, 0.7], ["x", "y", None], "yx")
    ]
    expected = sorted(repr(x) for x in grid if eval(text, {}, x))  # noqa: S307  The oracle.
    optimizer = Optimizer(SMALL, constraints=[text], random_state=0)
    assert sorted(map(repr, optimizer.ask(len(expected)))) == expected
    with pytest.raises(SpaceExhausted):
        optimizer.ask()


@settings(max_examples=30)
@given(SEEDS, st.integers(0, 2), st.integers(1, 3))
def test_projection_reaches_a_polytope_and_takes_the_least_move_to_a_plane(seed, n_equal, n_unequal):
    rng = np.random.default_rng(seed)
    slopes, inside = rng.standard_normal((1, n_equal + n_unequal, 8)), rng.uniform(-0.5, 0.5, 8)
    excess = -slopes @ inside - np.append(np.zeros(n_equal), np.full(n_unequal, 0.3))
    moves = np.zeros((1, 8))
    project(slopes.copy(), excess.copy(), n_equal, -np.ones((1, 8)), np.ones((1, 8)), moves)
    after = excess[0] + slopes[0] @ moves[0]
    assert np.abs(after[:n_equal]).max(initial=0) < 1e-9 and after.max() < 1e-9 and np.abs(moves).max() <= 1
    moves = np.zeros((1, 8))
    project(slopes.copy(), excess.copy(), n_equal + n_unequal, np.full((1, 8), -1e9), np.full((1, 8), 1e9), moves)
    assert_allclose(moves[0], np.linalg.pinv(slopes[0]) @ -excess[0], atol=1e-9)


def test_a_mixture_is_optimised():
    best = np.array([40, 0, 25, 30, 5])
    result = minimize(
        lambda x: np.square(x - best).sum(),
        [(0, 100)] * 5,
        45,
        constraints="x[0]+x[1]+x[2]+x[3]+x[4] == 100",
        random_state=0,
    )
    assert_allclose(result.x, best, atol=1)


def test_any_name_can_be_used():
    space = {
        "T (°C)": Real(0, 9),
        "lambda": Real(0, 9),
        "µ": Real(0, 9),
        "exp": Real(0, 1),
        "on": Categorical([True, False]),
    }
    for x in Optimizer(space, constraints=["`T (°C)` + lambda + µ + exp(exp) <= 3 and on"], random_state=0).ask(5):
        assert x["T (°C)"] + x["lambda"] + x["µ"] + math.exp(x["exp"]) <= 3 and x["on"]


@pytest.mark.parametrize(
    ("constraints", "message"),
    [
        (["T >= 100", "n <= 8", "T + n <= 90"], r"meets 'T >= 100' and 'T \+ n <= 90'$"),
        (["2 * n == 7"], "found no point"),
        (["solvent == 'water'", "solvent != 'water'"], "found no point"),
        (["solvent == 'Water'"], "solvent must be one of"),
        (["solvent == water"], "a choice goes in quotes"),
        (["solvent > 3"], "choices of solvent are not numbers"),
        (["T = 50"], "compare with =="),
        (["T + n"], "'T \\+ n' is not a comparison"),
        (["T ^ 2 < 5"], "use numbers, names"),
        (["1 < 2"], "names no dimension"),
        (["T.real < 5"], "use numbers, names"),
        (["print('ran') < T"], "use numbers, names"),
        (["T < " + "-" * 9000 + "1"], "too large|compare with"),
        ([lambda x: True], "a condition is text"),
    ],
)
def test_bad_or_impossible_constraints_are_refused(constraints, message, capsys):
    with pytest.raises(ValueError, match=message):
        Optimizer(PROCESS, constraints=constraints)
    assert not capsys.readouterr().out


def test_a_told_point_that_breaks_a_constraint_is_kept_but_never_the_best():
    optimizer = Optimizer({"a": Real(0, 100), "b": Real(0, 100)}, constraints=["a + b == 100"])
    trials = optimizer.tell_many([({"a": 70, "b": 70}, 1.0), ({"a": 33.3, "b": 66.6}, 2.0), ({"a": 50, "b": 50}, 3.0)])
    assert [trial.feasible for trial in trials] == [False, True, True]
    assert optimizer.best.id == optimizer.recommend().id == 2
    with pytest.raises(ValueError, match="x0 holds a point that breaks 'a < b'"):
        minimize(wavy, optimizer.space, constraints=["a < b"], x0={"a": 2, "b": 1})


def test_a_point_holds_just_the_dimensions_that_are_switched_on():
    def loss(x):
        return abs(math.log10(x.get("gamma", 1)) + 2) + abs(x.get("offset", 2) - 0.5)

    result = minimize(loss, KERNELS, 50, random_state=0)
    for x in result.x_iters:
        assert ("gamma" in x, "degree" in x) == (x["kernel"] != "linear", x["kernel"] == "poly")
        assert ("offset" in x) == (x.get("degree", 0) > 3)
    assert result.x_iters.count({"kernel": "linear"}) <= 1
    assert result.fun < 0.1
    assert result.optimizer.tell({"kernel": "linear", "gamma": 0.5, "degree": math.nan}, 1).x == {"kernel": "linear"}
    with pytest.raises(ValueError, match="needs 'degree', since kernel == 'poly'"):
        result.optimizer.tell({"kernel": "poly", "gamma": 0.5}, 1)


def test_a_dimension_that_is_switched_off_counts_as_nothing():
    space = {"a": Real(0, 10), "b": Real(0, 10), "dye": Categorical([False, True]), "c": Real(0, 10, when="dye")}
    points = drive(Optimizer(space, constraints=["a + b + c == 10", "c >= a"], random_state=0), lambda x: x["a"], 16)
    assert_allclose([x["a"] + x["b"] + x.get("c", 0) for x in points], 10)
    assert all(x["c"] >= x["a"] for x in points if x["dye"]) and any(x["a"] > 1 for x in points if not x["dye"])


def test_conditions_may_not_run_in_a_circle():
    with pytest.raises(ValueError, match="runs in a circle"):
        Space({"a": Real(0, 1, when="b > 0.5"), "b": Real(0, 1, when="a > 0.5")})


@pytest.mark.parametrize(
    "form", [lambda frame: frame, lambda frame: frame.to_dict("list"), lambda frame: frame.to_dict("records")]
)
def test_suggestions_come_from_the_table_exactly_and_once(form):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"id": range(30), "T": rng.uniform(0, 130, 30), "n": rng.integers(1, 9, 30), "solvent": "water"}
    )
    optimizer = Optimizer(PROCESS, constraints=["n != 4"], candidates=form(frame), random_state=0)
    allowed = frame[frame["T"].between(20, 120) & (frame.n != 4)].drop(columns="id").to_dict("records")
    points = drive(optimizer, lambda x: x["T"], len(allowed))
    assert sorted(map(repr, points)) == sorted(map(repr, allowed))
    with pytest.raises(SpaceExhausted, match=f"all {len(allowed)} points"):
        optimizer.ask()


def test_the_first_rows_of_a_table_try_every_choice():
    space = {"ligand": Categorical(list("abcdefgh")), "T": Integer(1, 4), "t": Integer(1, 4)}
    table = [{"ligand": ligand, "T": T, "t": t} for ligand in "abcdefgh" for T in range(1, 5) for t in range(1, 5)]
    for seed in range(5):
        assert len({x["ligand"] for x in Optimizer(space, candidates=table, random_state=seed).ask(8)}) == 8


def test_a_large_table_is_searched_well():
    table = np.random.default_rng(0).random((3000, 3))
    losses = np.square(table - 0.3).sum(axis=1)
    result = minimize(lambda x: np.square(x - 0.3).sum(), [(0, 1)] * 3, 35, candidates=table, random_state=0)
    assert result.fun <= np.sort(losses)[1]


@pytest.mark.parametrize(
    ("candidates", "message"),
    [
        ([], "none of the candidates"),
        ([{"T": 50, "n": 2}], "candidate 1: .*missing"),
        ("rows.csv", "must be a data frame"),
    ],
)
def test_a_bad_table_is_refused(candidates, message):
    with pytest.raises(ValueError, match=message):
        Optimizer(PROCESS, candidates=candidates)


def test_ordinal_levels_come_back_as_given():
    optimizer = Optimizer({"c": Ordinal([100, 0.057, 1])}, random_state=0)
    assert sorted(repr(x["c"]) for x in optimizer.ask(3)) == ["0.057", "1", "100"]
    assert [optimizer.tell({"c": c}, 1.0).id <= 3 for c in (1.0, 7, 250)] == [True, False, False]
    for levels in ([], [1, 1.0], ["low", "high"], "123"):
        with pytest.raises(ValueError, match="level"):
            Ordinal(levels)


@pytest.mark.parametrize("width", [1, 12])
def test_descriptors_carry_results_to_choices_never_tried(width):
    rng = np.random.default_rng(0)
    polarity = dict(zip([f"s{i}" for i in range(60)], rng.permutation(60) / 59, strict=True))
    frame = pd.DataFrame({i: {s: 7 * p + 0.1 * rng.random() for s, p in polarity.items()} for i in range(width)})
    space = {"s": Categorical(list(polarity), descriptors=frame[::-1])}
    for seed in range(3):
        assert minimize(lambda x: (polarity[x["s"]] - 0.7) ** 2, space, 16, random_state=seed).fun < 0.02**2


@pytest.mark.parametrize("descriptors", [{"a": 1}, [[1], [1, 2]], [1, math.nan], [[1]], [["x"], ["y"]]])
def test_bad_descriptors_are_refused(descriptors):
    with pytest.raises(ValueError, match="descriptor"):
        Categorical(["a", "b"], descriptors=descriptors)
