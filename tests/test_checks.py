"""The checks on scalars and on JSON."""

import math

import numpy as np
import pytest

from fastmegp._runtime import checks
from fastmegp._runtime.schema import Field


def test_scalars_come_back_as_plain_values():
    results = checks.whole("n", np.float32(3), 1), checks.bounded("t", np.inf, 0), checks.flag("f", np.True_)
    assert results == (3, math.inf, True) and list(map(type, results)) == [int, float, bool]


@pytest.mark.parametrize(
    ("check", "arguments", "message"),
    [
        (checks.number, ["1"], "a number, not '1'"),
        (checks.bounded, [math.nan], "a number, not nan"),
        (checks.bounded, [True, 0, 1], "a number from 0 to 1, not True"),
        (checks.finite, [math.inf], "finite, not inf"),
        (checks.finite, [-1, 0.5], "a number of at least 0.5"),
        (checks.whole, [2.5, 1, 10_000], "a whole number from 1 to 10,000, not 2.5"),
        (checks.flag, [1], "True or False"),
        (checks.option, [["a"], "ab"], "one of 'a', 'b'"),
    ],
)
def test_a_bad_scalar_is_named(check, arguments, message):
    with pytest.raises(ValueError, match=f"^x must be {message}"):
        check("x", *arguments)


def test_a_fault_in_json_is_named_by_its_path():
    root = Field({"gaps": {"a": [1, True]}, "unit": None})
    assert root["unit"].typed(str | None) is None and root.get("rows", 0).whole(0) == 0
    assert root.members(["gaps"], ["unit", "rows"]) == root.value
    for read, message in [
        (lambda: root["gaps"].typed(dict[str, list[int]]), r"gaps.a\[1\] must be int"),
        (lambda: root.members(["gaps"]), "unknown key 'unit'"),
        (lambda: root["gaps"].members(["a", "b"]), "gaps.b is missing"),
        (lambda: root["unit"].option(["m"]), "unit must be one of 'm'"),
    ]:
        with pytest.raises(ValueError, match=message):
            read()
    with pytest.raises(ValueError, match="^gaps: could not convert"), root["gaps"].located():
        float("many")
