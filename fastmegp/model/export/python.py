"""A Python module that needs only the standard library."""

import math

from ...expressions.expression import GAP, OTHER, Pairs
from ...expressions.operators import OPERATORS
from .. import labels
from ..columns import given
from . import bumps, dates
from .routine import Code, Routine

_HEAD = '''"""Written by fastmegp.

A row is a dict by column name, or a sequence in the order of INPUTS. None or NaN is a gap.
A date is a date, a datetime, or text such as "2024-03-01 14:30".
"""

from math import {functions}
from re import fullmatch

INPUTS = {inputs}
{constants}

def _cells(row):
    if hasattr(row, "keys"):
        keys = {{str(key): key for key in row.keys()}}
        return {{i: row[keys[INPUTS[i]]] for i in _USED}}
    if len(row) != len(INPUTS):
        raise ValueError(f"a row needs {{len(INPUTS)}} values, not {{len(row)}}")
    return row


def _is_gap(cell):
    return cell is None or str(cell == cell) != "True"


def _label(cell):
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _spelt(cell):
    text = _label(cell).strip(" ").lower()
    return float(text) if fullmatch({numeral!r}, text) else {booleans!r}.get(text)


def _number(cell, fill):
    if _is_gap(cell):
        return fill
    return float(_spelt(cell) if isinstance(cell, str) and _spelt(cell) is not None else cell)


def _level(cell, texts, numbers):
    """The index of the cell's level, {gap} for a gap, or {other} for any other level."""
    return {gap} if _is_gap(cell) else numbers.get(_spelt(cell), texts.get(_label(cell), {other}))


def _outputs(x):
{body}

'''
_VALUE = '''
def predict(row):
    """Return the prediction for one row, or NaN where a formula has no value."""
    x = _cells(row)
    try:
        y = _outputs(x)[0]
    except (ArithmeticError, ValueError):
        for i in _NUMERIC:  # Text in place of a number is still an error.
            _number(x[i], 0.0)
        return nan
    return y if isfinite(y) else nan
'''
_INTERVAL = '''

def predict_interval(row):
    """Return the lower and upper ends of one row's %g%% interval."""
    return tuple(_outputs(_cells(row))[1:3]) if isfinite(predict(row)) else (nan, nan)


def outside_range(row):
    """Return whether one row is outside the training range, or has no prediction."""
    return not isfinite(predict(row)) or _outputs(_cells(row))[3] > 0
'''
_TARGETS = '''
def predict(row):
    """Return one row's predictions, in the order of TARGETS."""
    return _outputs(_cells(row))%s
'''
_TARGET_INTERVALS = '''[::4]


def predict_interval(row):
    """Return the lower and upper ends of one row's %g%% interval, for each of TARGETS."""
    y = _outputs(_cells(row))
    return list(zip(y[1::4], y[2::4]))


def outside_range(row):
    """Return whether one row is outside the training range, for each of TARGETS."""
    return [mark > 0 for mark in _outputs(_cells(row))[3::4]]'''
# Part of a formula may be infinite where the whole is not, as in 1 / (1 + exp(800)).
_UNBOUNDED = """

def _exp(x):
    try:
        return exp(x)
    except OverflowError:
        return inf

def _pow(x, power):
    try:
        return pow(x, power)
    except (OverflowError, ValueError):
        if x < 0 and power % 1:
            raise
        return -inf if x < 0 and power % 2 else inf
"""
_BUMPS = '''

def _bumps(table, features):
    """Add up Gaussian bumps. A row holds its exponent's coefficient of each feature, and then its weights."""
    from operator import mul

    heights = [exp(max(sum(map(mul, features, row)), %r)) for row in table]
    return [sum(row[k] * y for row, y in zip(table, heights)) for k in range(len(features), len(table[0]))]


def _table(text):
    return [tuple(map(float, line.split(","))) for line in text.split()]

'''
_CLASSES = '''
def predict_proba(row):
    """Return one row's probabilities, in the order of CLASSES."""
    return _outputs(_cells(row))


def predict(row):
    """Return one row's likeliest class."""
    probabilities = predict_proba(row)
    return CLASSES[probabilities.index(max(probabilities))]
'''
_FEATURES = '''
def transform(row):
    """Return one row's features."""
    return _outputs(_cells(row))
'''


class _Python(Code):
    language = "python"
    unbounded = False  # whether a part may be infinite

    def call(self, name: str, operands: list[str]) -> str:
        # Python's max and min keep their first operand if either is NaN, and the model keeps its second.
        text = super().call(name, operands[::-1] if name in ("max", "min") else operands)
        return "_" * (self.unbounded and name in ("exp", "^")) + text

    def input(self, index: int) -> str:
        return f"x{index}"

    def gap(self, index: int) -> str:
        return f"float(_is_gap(x[{index}]))"

    def lookup(self, index: int, pairs: Pairs, default: float) -> str:
        self.tables.append(repr(dict(pairs)))
        return f"_TABLE_{len(self.tables) - 1}.get(x{index}, {default!r})"


def write(routine: Routine) -> str:
    code, used = _Python(routine.inputs), routine.reads()
    code.unbounded, columns = routine.is_formula or bool(routine.coverage), given(routine.inputs)
    numeric = [i for i in used if routine.inputs[i].levels is None]
    categories = {i: levels for i in used if (levels := routine.inputs[i].levels) is not None}
    dated = dates.python_lines(routine.inputs, used)
    lines = dated + [
        f"x{i} = _number(x[{i}], {routine.inputs[i].fill!r})  # {routine.inputs[i].name!a}" for i in numeric
    ]
    lines += [f"x{i} = _level(x[{i}], *_LEVELS_{i})  # {routine.inputs[i].name!a}" for i in categories]
    lines += [f"c{j} = {code(column)}" for j, column in enumerate(routine.columns)]
    for i, block in enumerate(routine.blocks):
        lines += code.assignments(block.steps)
        lines += [f"y{k} {'+=' if i else '='} {code(part)}" for k, part in enumerate(block.sums)]
    for i, table in enumerate(routine.bumps):
        lines.append(f"sums = _bumps(_BUMPS_{i}, [1.0, {', '.join(map(code, table.features))}])")
        lines += [f"y{k} += sums[{k}]" for k in range(table.weights.shape[1])]
    lines += code.assignments(routine.steps)
    lines.append(f"return [{', '.join(map(code, routine.outputs))}]")
    constants = [f"CLASSES = {list(routine.classes)!a}"] if routine.classes else []
    constants += [f"TARGETS = {list(routine.targets)!a}"] if routine.targets else []
    constants += [f"_USED = {[i for i in used if i < len(columns)]}"]
    constants += [f"_NUMERIC = {[i for i in numeric if i < len(columns) and not columns[i].is_date]}"]
    for i, levels in categories.items():
        constants.append(f"_LEVELS_{i} = {labels.by_text(levels)!a}, {labels.by_number(levels)}")
    constants += [f"_TABLE_{i} = {values}" for i, values in enumerate(code.tables)]
    spellings = {entry.spelling.get("python", symbol) for symbol, entry in OPERATORS.items()}
    head = _HEAD.format(
        functions=", ".join(sorted(spellings.intersection(dir(math)) | {"inf", "isfinite", "nan"})),
        inputs=ascii([entry.name for entry in columns]),
        constants="".join(f"{line}\n" for line in constants),
        numeral=labels.NUMERAL,
        booleans=labels.BOOLEANS,
        gap=GAP,
        other=OTHER,
        body="\n".join(f"    {line}" for line in lines),
    )
    helpers = _UNBOUNDED * code.unbounded + dates.PYTHON * bool(dated) + _BUMPS % bumps.FLOOR * bool(routine.bumps)
    for i, table in enumerate(routine.bumps):  # Text is much faster to load than as many numbers in the source.
        helpers += f'\n_BUMPS_{i} = _table("""\n' + "\n".join(bumps.lines(table.table())) + '\n""")\n'
    value = _VALUE + (_INTERVAL % (100 * routine.coverage) if routine.coverage else "")
    if routine.targets:
        value = _TARGETS % (_TARGET_INTERVALS % (100 * routine.coverage) if routine.coverage else "")
    return head + (_CLASSES if routine.classes else _FEATURES if routine.features else value) + helpers
