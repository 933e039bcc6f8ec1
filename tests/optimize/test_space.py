import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastmegp import Categorical, Integer, Optimizer, Real, minimize
from fastmegp.optimize.space import Space

AXES = [
    Real(-3, 7),
    Real(1e-300, 1e200, log=True),
    Real(0, 1, step=0.3),
    Real(0.1, 50, log=True, step=0.7),
    Real(1e9, 1e9 + 1),
    Integer(-5, 5, step=2),
    Integer(1, 10**9, log=True),
    Categorical(["a", "b", "c"]),
]


@given(st.sampled_from(AXES), st.floats(0, 1))
def test_decoded_points_lie_in_the_space_where_the_model_saw_them(axis, unit):
    space = Space({"x": axis})
    snapped = space.snap(np.array([[unit]]))[0]
    coordinates = space.decode(snapped)
    assert isinstance(axis, Categorical) or axis.low <= coordinates[0] <= axis.high
    assert space.within(space.encode(coordinates)[None])
    assert space.check(space.point(coordinates)) == coordinates
    assert space.encode(coordinates) == pytest.approx(snapped, abs=1e-7)


@pytest.mark.parametrize(
    ("axis", "levels"),
    [
        (Real(0, 0.7, step=0.1), [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7]),
        (Real(0, 1, step=0.4), [0, 0.4, 0.8]),
        (Integer(1, 200, log=True), list(range(1, 201))),
        (Integer(-4, 5, step=4), [-4, 0, 4]),
    ],
)
def test_every_level_is_suggested_once_and_reads_cleanly(axis, levels):
    assert sorted(x["x"] for x in Optimizer({"x": axis}, random_state=0).ask(len(levels))) == levels


@pytest.mark.parametrize("axis", [Real(5, 5), Real(0, 0), Real(0.1, 0.1, log=True, step=2), Integer(-3, -3)])
def test_equal_bounds_hold_a_dimension_fixed(axis, tmp_path):
    space = {"fixed": axis, "x": Real(0, 1)}
    result = minimize(lambda x: (x["x"] - 0.3) ** 2, space, 20, random_state=0)
    assert {repr(x["fixed"]) for x in result.x_iters} == {repr(axis.low)} and result.fun < 1e-5
    result.optimizer.save(tmp_path / "c.json")
    assert Optimizer.load(tmp_path / "c.json").space == space
    assert minimize(lambda x: 0, {"fixed": axis}).nfev == 1


def test_choices_of_any_type_come_back_as_given():
    choices = [1, 1.0, True, "1", None, (64, 32), [64, 32], {"a": 1}, np.arange(3), len, np.nan]
    optimizer = Optimizer({"x": Categorical(choices)}, random_state=0)
    points = optimizer.ask(len(choices))
    assert {id(x["x"]) for x in points} == set(map(id, choices))
    assert [optimizer.tell(x, 0).id for x in points] == list(range(1, len(choices) + 1))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Real(2, 1), "below high"),
        (lambda: Real(0, np.inf), "finite"),
        (lambda: Real(-1e308, 1e308), "below high"),
        (lambda: Real("0", 1), "number"),
        (lambda: Real(0, 1, log=True), "above zero"),
        (lambda: Real(0, 1, step=2), "step"),
        (lambda: Real(0, 1, step=1e-300), "step"),
        (lambda: Real(1, 1 + 1e-15), "too fine"),
        (lambda: Integer(0.5, 3), "whole"),
        (lambda: Integer(0, 3, step=None), "step"),
        (lambda: Categorical([]), "1 to"),
        (lambda: Categorical(range(10**12)), "1 to"),
        (lambda: Categorical("abc"), "list"),
        (lambda: Categorical({"a", "b"}), "list"),
        (lambda: Categorical(["a", "a"]), "twice"),
        (lambda: Optimizer([]), "1 to 200"),
        (lambda: Optimizer([(0, 1)] * 201), "1 to 200"),
        (lambda: Optimizer((0, 1)), "pair"),
        (lambda: Optimizer([(0, 1), (2, 1)]), r"x\[1\]"),
        (lambda: Optimizer([Categorical([1, 2])]), "dict"),
        (lambda: Optimizer({"depth": (1, 10)}), "'depth'.*Integer"),
        (lambda: Optimizer({1: Real(0, 1)}), "strings"),
    ],
)
def test_bad_spaces_are_refused(build, message):
    with pytest.raises(ValueError, match=message):
        build()
