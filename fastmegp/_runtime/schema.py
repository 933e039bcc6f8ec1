"""Checking parsed JSON while reading it, with errors that say where in the document the fault is."""

import math
import reprlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import MISSING, fields, is_dataclass
from types import NoneType, UnionType
from typing import Any, get_args, get_origin

import numpy as np

from . import checks


class Field:
    """A JSON value and where it is in the document. Each method returns it in some form or raises ValueError."""

    def __init__(self, value: Any, path: str = "") -> None:
        self.value, self.path = value, path
        self._name = path or "the content"

    def require(self, condition: Any, wanted: str) -> None:
        if not condition:
            raise ValueError(f"{self._name} must be {wanted}, not {reprlib.repr(self.value)}")

    @contextmanager
    def located(self) -> Iterator[None]:
        """Put the path before any ValueError, for a constructor that checks its own arguments."""
        try:
            yield
        except ValueError as error:
            raise ValueError(f"{self._name}: {error}") from None

    def of(self, *kinds: type) -> Any:
        """The value, whose type is exactly one of `kinds`: a Boolean is no int."""
        if type(self.value) not in kinds:
            self.require(False, " or ".join(kind.__name__ for kind in kinds))
        return self.value

    def typed(self, kind: Any) -> Any:
        """The value, which fits an annotation made of scalars, dataclasses, `list`, `dict[str, ...]` and `| None`."""
        origin, arguments = get_origin(kind), get_args(kind)
        if origin is UnionType and arguments[1:] == (NoneType,):
            return None if self.value is None else self.typed(arguments[0])
        if origin is list:
            return [item.typed(arguments[0]) for item in self.items()]
        if origin is dict:
            return {key: self[key].typed(arguments[1]) for key in self.of(dict)}
        if isinstance(kind, type) and is_dataclass(kind):
            wanted = (x for x in fields(kind) if x.name in self.of(dict) or x.default is x.default_factory is MISSING)
            return kind(**{entry.name: self[entry.name].typed(entry.type) for entry in wanted})
        return self.number() if kind is float else self.of(kind)

    def __getitem__(self, key: str) -> "Field":
        member = self.get(key)
        if key not in self.value:
            raise ValueError(f"{member.path} is missing")
        return member

    def get(self, key: str, default: Any = None) -> "Field":
        """An object's member that may be absent."""
        return Field(self.of(dict).get(key, default), f"{self.path}.{key}".removeprefix("."))

    def members(self, required: Collection[str] = (), optional: Collection[str] = ()) -> dict[str, Any]:
        """An object that has all the `required` keys, and no other but the `optional` ones."""
        for key in self.of(dict):
            if key not in required and key not in optional:
                raise ValueError(f"{self._name} has the unknown key {key!r:.80}")
        return self.value | {key: self[key].value for key in required}

    def items(self, least: int = 0, most: float = math.inf) -> list["Field"]:
        wanted = f"{least}" if least == most else f"{least} or more" if most == math.inf else f"{least} to {most:,}"
        self.require(least <= len(self.of(list)) <= most, f"a list of {wanted} items")
        return [Field(value, f"{self.path}[{i}]") for i, value in enumerate(self.value)]

    def option(self, options: Collection[str]) -> str:
        return checks.option(self._name, self.value, options)

    def whole(self, low: float = -math.inf, high: float = math.inf) -> int:
        return checks.whole(self._name, self.value, low, high)

    def index(self, count: int) -> int:
        self.require(0 <= self.of(int) < count, f"from 0 to {count - 1}")
        return self.value

    def number(self, nullable: bool = False) -> float:
        """A finite number. If `nullable`, null stands for NaN."""
        if nullable and self.value is None:
            return math.nan
        self.require(abs(self.of(float, int)) < 1e308, "a finite number")
        return float(self.value)

    def numbers(self, count: int | None = None, nullable: bool = False) -> list[float]:
        return [item.number(nullable) for item in (self.items() if count is None else self.items(count, count))]


def nullable(values: Any) -> Any:
    """Return a number or an array as JSON values, with null for what is not finite."""
    return np.where(np.isfinite(values), np.asarray(values).astype(object), None).tolist()  # type: ignore[call-overload]
