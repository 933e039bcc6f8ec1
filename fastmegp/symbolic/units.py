"""The units of the inputs and the target, read by pint, and those that they imply for a formula's constants.

Nothing is ever converted. A formula holds for the numbers as they are given, so kilometres and metres differ
here, and the constant that joins them has the unit km/m.
"""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from ..expressions.expression import Expression, is_indicator
from ..expressions.notation import Text
from ..model.columns import Input
from ..model.entry import Constant, Entry
from .rounding import as_printed, unused_names
from .unit_rules import TOLERANCE, Equations, Path, Slot

if TYPE_CHECKING:
    from .templates import Template

MAX_LENGTH = 100  # characters in a unit


@cache
def _registry() -> Any:
    try:
        import pint
    except ImportError:
        raise ImportError('units need pint: pip install "fastmegp[units]"') from None
    return pint.UnitRegistry()


def _read(unit: object, owner: str) -> dict[str, float]:
    """Return the exponent of each of pint's names in a unit. A temperature and its differences share a name."""
    registry, text = _registry(), str(unit)
    try:
        if len(text) > MAX_LENGTH or re.search(r"(\*\*|\^)[\W\d]*(\*\*|\^)", text):  # pint would work out 9**9**9.
            raise ValueError("it is too long, or has a power of a power")
        powers = dict(registry.Quantity(1, registry.parse_units(text)).unit_items())
        if not all(map(math.isfinite, powers.values())):
            raise ValueError("an exponent is not finite")
        exponents: dict[str, float] = {}
        for name, power in powers.items():
            _in_base_units(name := name.removeprefix("delta_"))
            exponents[name] = exponents.get(name, 0.0) + power
    except Exception as error:  # pint passes on whatever its tokeniser and arithmetic raise.
        reason = f" ({error})" if str(error) and isinstance(error, ValueError | AttributeError) else ""
        raise ValueError(
            f'{text!r:.100}, given for {owner}, is not a unit{reason}; write units as in "m/s**2", "mg/L" or "degC", '
            'and "1" for a pure number'
        ) from None
    return exponents


@cache
def _in_base_units(name: str) -> tuple[dict[str, float], float]:
    """Return a named unit's dimensions, and the logarithm of the size of one step of it."""
    zero, one = (_registry().Quantity(float(value), name).to_base_units() for value in (0, 1))
    return dict(one.dimensionality), math.log(abs(one.magnitude - zero.magnitude))


@dataclass(frozen=True)
class Units:
    """Units as exponents of the names that the user wrote. Rows are the inputs and then the target."""

    inputs: tuple[Input, ...]
    texts: tuple[str | None, ...]  # as they were given
    symbols: tuple[str, ...]
    exponents: np.ndarray  # (inputs + 1, symbols), NaN where no unit was given
    meaning: np.ndarray  # (symbols, base dimensions + 1): the last column is the logarithm of the symbol's size

    @classmethod
    def parse(cls, units: Mapping[str, Any] | None, target_unit: Any, inputs: Sequence[Input]) -> "Units":
        """Read the units, or raise a ValueError that names the wrong one. An input that has none may have any."""
        if not isinstance(units := {} if units is None else units, Mapping):
            raise ValueError(f'units must map the names of inputs to units, as in {{"v": "m/s"}}, not be {units!r:.80}')
        levels = {entry.name: entry.levels for entry in inputs}
        for name, unit in units.items():
            if name not in levels:
                raise ValueError(f"units names {name!r}, which is not an input; they are {', '.join([*levels][:20])}")
            if levels[name] is not None and unit is not None and _read(unit, name):
                raise ValueError(f"{name} is a category, so it cannot have the unit {unit}")
        given = [*("" if entry.levels is not None else units.get(entry.name) for entry in inputs), target_unit]
        owners = [*(entry.name for entry in inputs), "the target"]
        read = [None if unit is None else _read(unit, owner) for unit, owner in zip(given, owners, strict=True)]
        # The target's names come first, as in N*m**2/kg**2. The last resorts keep every array from being empty.
        names = [*dict.fromkeys(name for unit in (read[-1], *read) for name in unit or ())] or ["meter"]
        meanings = list(map(_in_base_units, names))
        bases = sorted({base for dimensions, _ in meanings for base in dimensions}) or ["[length]"]
        return cls(
            tuple(inputs),
            tuple(None if unit is None else str(unit).strip() for unit in given),
            tuple(format(_registry().Unit(name), "~") for name in names),
            np.array([[math.nan if unit is None else unit.get(name, 0.0) for name in names] for unit in read]),
            np.array([[*(dimensions.get(base, 0.0) for base in bases), step] for dimensions, step in meanings]),
        )

    @property
    def dimensions(self) -> np.ndarray:
        """The exponents of the base dimensions, as `Problem` takes them."""
        return self.exponents @ self.meaning[:, :-1]

    @property
    def absolute_zeros(self) -> dict[int, float]:
        """For each input on a scale such as Celsius, its reading at absolute zero."""
        simple = [i for i, row in enumerate(self.exponents[:-1]) if row[row != 0].tolist() == [1]]  # not dB/km
        quantities = {i: _registry().Quantity(0.0, self.texts[i]) for i in simple}
        shifted = {i: zero for i, zero in quantities.items() if zero.check("[temperature]")}
        zeros = {i: _registry().Quantity(0.0, "K").m_as(zero.units) for i, zero in shifted.items()}
        return {i: round(zero, 6) for i, zero in zeros.items() if zero}

    def _equations(self, shape: Expression, exponents: Mapping[str, float] | None) -> Equations:
        return Equations(shape, self.exponents[:-1], self.exponents[-1], self.meaning, exponents)

    def check(self, template: "Template") -> None:
        """Raise a ValueError if no units for the template's constants make it consistent."""
        equations = self._equations(template.pooled, None)
        slots = sorted(equations.slots, key=lambda slot: (_may_hide_unit(slot), *_preference(slot)))
        needed = equations.needed(slots)
        if wrong := [slot for slot in needed if not _may_hide_unit(slot)]:
            slot = wrong[0]
            factor = self._text(equations.solve(needed)[slot.column])
            path = slot.path
            while path and _node_at(template.pooled, path[:-1])[0] in ("*", "/", "neg"):  # Show the whole term.
                path = path[:-1]
            raise ValueError(
                f"the template's units do not agree: {_Named(self.inputs)(_node_at(template.pooled, path))} would "
                f"need a factor in {factor or 'other units'}; give it a constant, or correct the template or the units"
            )

    def label(self, entry: Entry) -> Entry:
        """Give each constant its unit. A number that needs one, even an unwritten 1, becomes an exact constant."""
        if (shape := entry.shape) is None:
            return entry
        printed = {constant.name: as_printed(constant.value, entry.expression) for constant in entry.constants}
        equations = self._equations(shape, printed)
        needed = equations.needed(sorted(equations.slots, key=_preference))
        solution = equations.solve(needed)
        units = [self._text(solution[equations.columns["constant", name]]) for name in printed]
        constants = [replace(constant, unit=unit) for constant, unit in zip(entry.constants, units, strict=True)]
        slots = sorted((slot for slot in needed if not _is_table(slot)), key=lambda slot: slot.path)
        names = unused_names({*printed, *(each.name for each in self.inputs)}, len(slots))
        for slot, name in zip(slots, names, strict=True):
            value = slot.node[1] if slot.node[0] == "number" else 1.0
            constants.append(Constant(name, value, 0.0, value, value, self._text(solution[slot.column])))
        for slot, name in reversed(list(zip(slots, names, strict=True))):  # Inner ones first, while their paths hold.
            shape = _with_constant(shape, slot.path, name)
        if (uncertainty := entry.uncertainty) is not None:
            root = uncertainty.covariance_root
            exact = ((0.0,) * len(root[0]) if root else (),) * len(slots)
            uncertainty = replace(uncertainty, covariance_root=root[: len(printed)] + exact + root[len(printed) :])
        return replace(entry, shape=shape, constants=tuple(constants), uncertainty=uncertainty)

    def _text(self, exponents: np.ndarray) -> str | None:
        """Write a unit, in the words that were given for a column if it is that column's."""
        if np.isnan(exponents).any():
            return None
        if np.allclose(exponents @ self.meaning, 0, atol=TOLERANCE):
            return ""
        powers = [(s, power) for s, power in zip(self.symbols, exponents, strict=True) if abs(power) > TOLERANCE]
        for same in np.eye(len(exponents)), self.meaning if len(powers) > 2 else np.eye(len(exponents)):
            for text, own in zip(self.texts, self.exponents, strict=True):
                if np.allclose((own - exponents) @ same, 0, atol=TOLERANCE):
                    return text
        above, below = (
            [f"{symbol}**{abs(power):.10g}".removesuffix("**1") for symbol, power in powers if power * side > 0]
            for side in (1, -1)
        )
        divisor = f"/({'*'.join(below)})" if len(below) > 1 else "".join("/" + symbol for symbol in below)
        return ("*".join(above) or "1") + divisor


class _Named(Text):
    """Writes a part of a template."""

    def constant(self, name: str) -> str:
        return name

    def unknown(self) -> str:
        return "f(...)"


def _is_table(slot: Slot) -> bool:
    return slot.node[0] == "lookup" and not is_indicator(*slot.node[2:])


def _preference(slot: Slot) -> tuple[int, int]:
    """Order slots from the worst home for a unit to the best: an unwritten 1, a number, and a lookup's values."""
    return 2 if _is_table(slot) else int(slot.node[0] == "number"), len(slot.path)


def _may_hide_unit(slot: Slot) -> bool:
    """Whether people leave the unit out there: in log(conc), T + 273.15 and 9.81*h, but not in the 0.5 of 0.5*m*v."""
    if slot.node[0] != "number":
        return slot.parent == "log"
    return slot.parent in ("+", "-", "max", "min") or abs(slot.node[1]) >= 10 or not (4 * slot.node[1]).is_integer()


def _node_at(expression: Expression, path: Path) -> Expression:
    return _node_at(expression[path[0]], path[1:]) if path else expression


def _with_constant(expression: Expression, path: Path, name: str) -> Expression:
    """Put a constant in place of the number at `path`, or in front of any other node there."""
    if path:
        return *expression[: path[0]], _with_constant(expression[path[0]], path[1:], name), *expression[path[0] + 1 :]
    return ("constant", name) if expression[0] == "number" else ("*", ("constant", name), expression)
