"""One SQLite query over a table named `data`: a chain of stages, each adding to the columns of the last."""

from collections.abc import Sequence

from ...expressions.expression import GAP, OTHER, Expression, Pairs, walk
from .. import labels
from ..columns import given
from ..conversion import largest
from . import dates
from .routine import Code, Routine

MAX_COLUMNS = 2000  # SQLite's default limit on a result
_KEPT_COLUMNS = 400  # Derived columns pass from block to block. Any beyond these are derived again.

_HEAD = "-- Written by fastmegp, for SQLite 3.35 or later. Reads the table `data`, in which NULL is a gap.\n"


class _Sql(Code):
    language = "sql"

    def input(self, index: int) -> str:
        return f"coalesce(x{index}, {self.inputs[index].fill!r})"

    def gap(self, index: int) -> str:
        return f"iif(x{index} IS NULL, 1.0, 0.0)"

    def lookup(self, index: int, pairs: Pairs, default: float) -> str:
        return _case(f"x{index}", [(str(level), repr(value)) for level, value in pairs], f"({default!r})")


def _case(subject: str, cases: Sequence[tuple[str, str]], otherwise: str) -> str:
    branches = "".join(f" WHEN {when} THEN {then}" for when, then in cases)
    return f"CASE {subject}{branches} ELSE {otherwise} END" if cases else otherwise


def _number(x: str) -> str:
    """Read a cell as the number that it is or spells, or else as NULL."""
    words = _case(f"lower(trim({x}))", [(_quoted(word), repr(n)) for word, n in labels.BOOLEANS.items()], "NULL")
    # Text such as '1.5' passes this test. NULL and 'n/a', which a cast alone would read as 0, do not.
    return f"iif({x} = CAST({x} AS NUMERIC), CAST({x} AS REAL), {words})"


def _level(x: str, levels: Sequence[str]) -> str:
    """Read a cell as the index of its level, by the rule in `labels`."""
    text = f"CAST(iif(typeof({x}) = 'real' AND {x} = round({x}), CAST({x} AS INTEGER), {x}) AS TEXT)"
    exact = _case(text, [(_quoted(level), str(i)) for level, i in labels.by_text(levels).items()], str(OTHER))
    level = _case(_number(x), [(repr(n), str(i)) for n, i in labels.by_number(levels).items()], exact)
    return f"iif({x} IS NULL, {GAP}, {level})"


def _reading(routine: Routine) -> list[str]:
    """The first stage. A number that cannot be read, such as '1,5' or '3 kg', is no gap: its row gets no result."""
    names, results, garbled = _distinct([entry.name for entry in given(routine.inputs)]), [], []
    for i in (i for i in routine.reads() if i < len(names)):
        x = "data." + _quoted(names[i], '"')  # Unqualified, a misspelt name in double quotes would be read as a string.
        if routine.inputs[i].is_date:
            days = dates.sql_days(x, routine.inputs[i])
            results.append(f"{days} AS x{i}")
            garbled.append((f"{x} != '' AND {days} IS NULL", "0"))
            continue
        levels = routine.inputs[i].levels
        results.append(f"{_number(x) if levels is None else _level(x, levels)} AS x{i}")
        if levels is None:
            garbled.append((f"{x} != CAST({x} AS NUMERIC) AND {x} GLOB '*[0-9]*'", "0"))
    return ["data.rowid AS row_id", _case("1", garbled, "1") + " AS readable", *results]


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
    stages, inputs = [_reading(routine)], [f"x{i}" for i in routine.reads()]
    if parts := [i for i in routine.reads() if routine.inputs[i].part]:
        stages.append(["*", *(f"{dates.sql_part(routine.inputs[i])} AS x{i}" for i in parts)])
    needs = [set(_leaves(block.steps, "column")) for block in routine.blocks]
    kept: list[int] = []
    for i, block in enumerate(routine.blocks):
        stages.append(["*", *(f"{code(routine.columns[j])} AS c{j}" for j in sorted(needs[i].difference(kept)))])
        stages += _stages(block.steps, code)
        kept = sorted(needs[i].union(kept) & set().union(*needs[i + 1 :]))[:_KEPT_COLUMNS]
        sums = [f"{f'y{k}' if i else 0.0} + ({code(part)}) AS y{k}" for k, part in enumerate(block.sums)]
        stages.append(["row_id", "readable", *inputs, *map(code.column, kept), *sums])
    stages += _stages(routine.steps, code)
    stages.append(["row_id", *(f"iif(readable, {code(x)}, NULL) AS y{k}" for k, x in enumerate(routine.outputs))])
    stages.append(["row_id", *_results(routine, code)])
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


def _stages(steps: Sequence[Expression], code: _Sql) -> list[list[str]]:
    """Put each step in the first stage after those of the steps that it reads."""
    levels: list[int] = []
    stages: dict[int, list[str]] = {}
    for j, step in enumerate(steps):
        levels.append(1 + max((levels[i] for i in _leaves([step], "step")), default=0))
        text = code(step)
        if step[0] == "min" and step[1][0] == "max":  # A clamp takes NaN, which is NULL here, to its lower end.
            text = f"coalesce({text}, {code(('min', step[1][2], step[2]))})"
        stages.setdefault(levels[-1], ["*"]).append(f"{text} AS t{j}")
    return list(stages.values())


def _results(routine: Routine, code: _Sql) -> list[str]:
    if routine.targets:
        kinds = ("predicted", "low", "high", "outside_range")[: 4 if routine.coverage else 1]
        titles = _distinct([f"{target}_{kind}" for target in routine.targets for kind in kinds])
        tests = ["" if kind != "outside_range" else " > 0" for kind in kinds] * len(routine.targets)
        return [f"y{k}{tests[k]} AS " + _quoted(title, '"') for k, title in enumerate(titles)]
    if routine.coverage:
        return ["y0 AS prediction", "y1 AS low", "y2 AS high", "y3 > 0 AS outside_range"]
    if not routine.features and not routine.classes:
        return ["y0 AS prediction"]
    names = routine.features or _distinct([f"probability_{x}" for x in routine.classes])
    results = [f"y{k} AS " + _quoted(name, '"') for k, name in enumerate(names)]
    if routine.classes:
        cases = [(f"y{k}", _quoted(x) if isinstance(x, str) else repr(x)) for k, x in enumerate(routine.classes)]
        top = code(largest([("total", k) for k in range(len(cases))]))
        results.insert(0, _case(top, cases, "NULL") + " AS prediction")
    return results
