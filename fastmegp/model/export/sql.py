"""One SQLite query over a table named `data`: a chain of stages, each adding to the columns of the last."""

from collections.abc import Sequence
from typing import ClassVar

from .. import labels
from ..columns import Input
from ..expression import GAP, OTHER, Expression, Pairs, walk
from .routine import Block, Code, Routine

MAX_COLUMNS = 2000  # SQLite's default limit on a result
_MAX_OPERANDS = 100  # of a function

_HEAD = "-- Written by fastmegp, for SQLite 3.35 or later. Reads the table `data`, in which NULL is a gap.\n"


class _Sql(Code):
    functions: ClassVar[dict[str, str]] = {"log": "ln"}

    def input(self, index: int) -> str:
        return f"coalesce(x{index}, {self.inputs[index].fill!r})"

    def gap(self, index: int) -> str:
        return f"iif(x{index} IS NULL, 1.0, 0.0)"

    def lookup(self, index: int, pairs: Pairs, default: float) -> str:
        return _case(f"x{index}", [(str(level), repr(value)) for level, value in pairs], f"({default!r})")


def _case(subject: str, cases: Sequence[tuple[str, str]], otherwise: str) -> str:
    branches = "".join(f" WHEN {when} THEN {then}" for when, then in cases)
    return f"CASE {subject}{branches} ELSE {otherwise} END" if cases else otherwise


def _encoded(name: str, entry: Input) -> str:
    """Read a cell as a number or NULL, or as the index of its level by the rule in `labels`."""
    x = "data." + _quoted(name, '"')  # Unqualified, a misspelt name in double quotes would be read as a string.
    words = _case(f"lower(trim({x}))", [(_quoted(word), repr(n)) for word, n in labels.BOOLEANS.items()], "NULL")
    # Text such as '1.5' passes this test. NULL and 'n/a', which a cast alone would read as 0, do not.
    number = f"iif({x} = CAST({x} AS NUMERIC), CAST({x} AS REAL), {words})"
    if entry.levels is None:
        return number
    text = f"CAST(iif(typeof({x}) = 'real' AND {x} = round({x}), CAST({x} AS INTEGER), {x}) AS TEXT)"
    exact = _case(text, [(_quoted(level), str(i)) for i, level in enumerate(entry.levels)], str(OTHER))
    level = _case(number, [(repr(n), str(i)) for n, i in labels.by_number(entry.levels).items()], exact)
    return f"iif({x} IS NULL, {GAP}, {level})"


def _quoted(text: str, mark: str = "'") -> str:
    if "\0" in text:
        raise ValueError(f"SQL cannot hold the NUL character in {text!r}")
    return mark + text.replace(mark, 2 * mark) + mark


def _distinct(names: Sequence[str]) -> list[str]:
    """SQLite ignores the case of ASCII letters, so of `e` and `E` the later becomes `E_2`."""
    original, taken, result = {name.encode().lower() for name in names}, set(), []
    for name in names:
        new, count = name, 1
        while (key := new.encode().lower()) in taken or (count > 1 and key in original):
            count += 1
            new = f"{name}_{count}"
        taken.add(key)
        result.append(new)
    return result


def write(routine: Routine) -> str:
    code = _Sql(routine.inputs)
    names = _distinct([entry.name for entry in routine.inputs])
    stages = [
        ["data.rowid AS row_id", *(f"{_encoded(names[i], routine.inputs[i])} AS x{i}" for i in routine.reads())],
        ["row_id", *(f"{code(column)} AS c{j}" for j, column in enumerate(routine.columns))],
    ]
    if not routine.blocks:
        stages[1] += [f"{code(output)} AS y{k}" for k, output in enumerate(routine.outputs)]
    else:
        totals = [f"y{k}" for k in range(len(routine.outputs))]
        stages[1] += [f"0.0 AS {name}" for name in totals]
        last_use = {j: i for i, block in enumerate(routine.blocks) for j in _leaves(block.steps, "column")}
        for i, block in enumerate(routine.blocks):
            stages += _stages(block, code)
            later = [f"c{j}" for j, last in last_use.items() if last > i]
            sums = [f"{y} + ({code(part)}) AS {y}" for y, part in zip(totals, block.sums, strict=True)]
            stages.append(["row_id", *later, *sums])
        stages.append(["row_id", *(f"{code(output)} AS y{k}" for k, output in enumerate(routine.outputs))])
    stages += _results(routine)
    width = 0
    for stage in stages:
        width = len(stage) + (width - 1 if stage[0] == "*" else 0)
        if width > MAX_COLUMNS:
            raise ValueError(
                f"this model needs more than SQLite's limit of {MAX_COLUMNS:,} columns; export a formula instead"
            )
    sources = ["data", *(f"stage{i}" for i in range(len(stages)))]
    selects = ["SELECT\n  " + ",\n  ".join(stage) + f"\nFROM {sources[i]}" for i, stage in enumerate(stages)]
    # An OFFSET stops SQLite from pasting each stage's expressions into every place that uses them.
    chain = ",\n".join(f"stage{i} AS ({select} LIMIT -1 OFFSET 0)" for i, select in enumerate(selects[:-1]))
    return f"{_HEAD}WITH {chain}\n{selects[-1]};\n"


def _leaves(expressions: Sequence[Expression], kind: str) -> list[int]:
    return [node[1] for expression in expressions for node in walk(expression) if node[0] == kind]


def _stages(block: Block, code: _Sql) -> list[list[str]]:
    """Put each step in the first stage after those of the steps that it reads."""
    levels: list[int] = []
    stages: dict[int, list[str]] = {}
    for j, step in enumerate(block.steps):
        levels.append(1 + max((levels[i] for i in _leaves([step], "step")), default=0))
        text = code(step)
        if step[0] == "min" and step[1][0] == "max":  # A clamp takes NaN, which is NULL here, to its lower end.
            text = f"coalesce({text}, {code(('min', step[1][2], step[2]))})"
        stages.setdefault(levels[-1], ["*"]).append(f"{text} AS t{j}")
    return list(stages.values())


def _results(routine: Routine) -> list[list[str]]:
    if routine.features:
        return [["row_id", *(f"y{k} AS " + _quoted(name, '"') for k, name in enumerate(routine.features))]]
    if not routine.classes:
        return [["row_id", "y0 AS prediction"]]
    logits = [f"y{k}" for k in range(len(routine.classes))]
    groups = (", ".join(["y0", *logits[i : i + _MAX_OPERANDS]]) for i in range(0, len(logits), _MAX_OPERANDS))
    classes = [_quoted(x) if isinstance(x, str) else repr(x) for x in routine.classes]
    names = _distinct([f"probability_{x}" for x in routine.classes])
    return [
        ["*", f"max(y0, {', '.join(f'max({group})' for group in groups)}) AS top"],
        ["*", " + ".join(f"exp({y} - top)" for y in logits) + " AS odds"],
        [
            "row_id",
            _case("top", list(zip(logits, classes, strict=True)), "NULL") + " AS prediction",
            *(f"exp({y} - top) / odds AS " + _quoted(name, '"') for y, name in zip(logits, names, strict=True)),
        ],
    ]
