"""One query over one table, for SQLite, DuckDB or PostgreSQL."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...._runtime import checks
from ....expressions.expression import number
from ...conversion import largest
from .. import bumps
from ..routine import Routine
from . import cells
from .arithmetic import Arithmetic, Value
from .dialects import DIALECTS, DUCKDB, SQLITE, case
from .spans import among
from .stages import Stages

_WIDTH = 600  # Once the open stages hold this many values, the next block begins new ones.


@dataclass(frozen=True)
class Database:
    """What a user may say of the database."""

    dialect: str = "sqlite"
    table: str = "data"
    key: str | Sequence[str] | None = None

    def __post_init__(self) -> None:
        checks.option("dialect", self.dialect, DIALECTS)
        if not isinstance(self.table, str) or not all(self.path() or [""]):
            raise ValueError(f"table must be a name such as 'data' or 'sales.orders', not {self.table!r}")
        if not all(isinstance(name, str) and name for name in self.key_names()):
            raise ValueError(f"key must be the name of a column, or a list of them, not {self.key!r}")

    def path(self) -> list[str]:
        """Return the table's name after those of its schema. A dot inside double quotes is part of a name."""
        return (
            [name for line in csv.reader([self.table], delimiter=".") for name in line]
            if self.table.isprintable()
            else []
        )

    def key_names(self) -> list[str]:
        return [] if self.key is None else list(self.key) if isinstance(self.key, list | tuple) else [self.key]  # type: ignore[list-item]


DEFAULTS = Database()


def write(routine: Routine, database: Database = DEFAULTS) -> str:
    dialect = DIALECTS[database.dialect]
    stages = Stages(dialect)
    row = stages.name("data.rowid" if dialect is SQLITE else "row_number() OVER ()")
    keys = [(stages.name(f"data.{dialect.name(key)}"), key) for key in database.key_names()] or [(row, "row_id")]
    inputs, readable = cells.read(routine, stages)
    code = Arithmetic(routine, inputs, stages)
    _add_up(routine, code, row)
    code.take(routine.steps)
    outputs = [code.text(code.named(code(output))) for output in routine.outputs]
    valued = f"{readable} = 1" + f" AND abs({outputs[0]}) < {dialect.infinity}" * routine.is_formula
    results = keys + _results(routine, [stages.name(case("", [(valued, y)], "NULL")) for y in outputs], readable, code)
    titles = dialect.distinct([title for _, title in results])
    items = [f"{text} AS {title}" for (text, _), title in zip(results, titles, strict=True)]
    order = row if routine.bumps and dialect is DUCKDB else None  # A join shuffles the rows.
    query = stages.query(".".join(map(dialect.name, database.path())), items, order)
    return f"-- Written by fastmegp, for {dialect.title} {dialect.version} or later. NULL is a gap.\n{query}"


def _add_up(routine: Routine, code: Arithmetic, row: str) -> None:
    """Name each output's total over the tables of bumps and the blocks."""

    def add(k: int, part: Value) -> None:
        before = code.leaves.get(("total", k))
        code.leaves["total", k] = code.named(code.apply("+", before, part) if before else part)

    def begin() -> None:
        code.stages.close()
        code.columns.clear()

    for table in routine.bumps:
        for k, name in _sums(table, code, row).items():
            add(k, Value(("sql", name), among(*np.array([-1, 1]) * abs(table.weights).sum())._replace(grain=0.0)))
        begin()
    for block in routine.blocks:
        if len(code.stages.open) > _WIDTH:
            begin()
        code.take(block.steps)
        for k, part in enumerate(block.sums):
            add(k, code.named(code(part)))


def _sums(table: bumps.Bumps, code: Arithmetic, row: str) -> dict[int, str]:
    """Define a table of bumps, and name their sum for each total in which they have weights."""
    stages, dialect, used = code.stages, code.dialect, np.flatnonzero(table.weights.any(axis=0)).tolist()
    features = [code.text(code.named(code(feature))) for feature in [number(1), *table.features]]
    name, n, floor = f"fastmegp_bumps{len(stages.tables)}", len(features), dialect.number(bumps.FLOOR)
    numbers = np.hstack([table.exponents, table.weights[:, used]])
    lines = bumps.lines(np.where(abs(numbers) < 1e-150, 0.0, numbers))  # so that no product underflows
    columns = [f"p{j}" for j in range(numbers.shape[1])]
    if dialect is SQLITE:
        rows = "VALUES\n" + ",\n".join(f"({line})" for line in lines)
    else:  # The text of an array is much faster to parse than as many numbers.
        array, parts = "('[%s]')" if dialect is DUCKDB else "('{%s}')", [f"p[{j + 1}]" for j in range(len(columns))]
        if dialect is DUCKDB:
            columns[:n], parts[:n] = ["p"], [f"p[1:{n}]"]
        arrays = "SELECT line::float8[] AS p FROM (VALUES\n" + ",\n".join(array % line for line in lines)
        rows = f"SELECT {', '.join(parts)} FROM ({arrays}) AS lines(line) OFFSET 0) AS arrays"
    stages.tables.append(f"{name}({', '.join(columns)}) AS MATERIALIZED ({rows})")
    if dialect is DUCKDB:
        exponent = f"list_inner_product(p, {stages.name('[' + ', '.join(features) + ']')})"
    else:
        exponent = " + ".join(f"p{j} * {x}" for j, x in enumerate(features))
    terms = [f"p{n + j} * exp({dialect.extremes[1]}({exponent}, {floor}))" for j in range(len(used))]
    if dialect is DUCKDB and terms:  # It would turn a subquery for each row into a join on every feature.
        return dict(zip(used, stages.sums(terms, name, row), strict=True))
    return {k: stages.name(f"(SELECT sum({term}) FROM {name})") for k, term in zip(used, terms, strict=True)}


def _results(routine: Routine, outputs: list[str], readable: str, code: Arithmetic) -> list[tuple[str, str]]:
    """Return the text and the title of each column of the result."""
    if routine.features:
        return list(zip(outputs, routine.features, strict=True))
    if routine.classes:
        top = code.stages.name(code.text(Value(largest([("sql", y) for y in outputs]), among(0, 1))))
        labels = [code.dialect.text(x) if isinstance(x, str) else repr(x) for x in routine.classes]
        likeliest = case(top, list(zip(outputs, labels, strict=True)), "NULL")
        return [
            (likeliest, "prediction"),
            *((y, f"probability_{x}") for y, x in zip(outputs, routine.classes, strict=True)),
        ]
    titles = [
        "predicted" if routine.targets else "prediction",
        *["low", "high", "outside_range"] * bool(routine.coverage),
    ]
    if routine.coverage:  # A row for which a formula has no value is outside its range.
        outputs[3::4] = [case(readable, [("1", f"coalesce({y} > 0, TRUE)")], "NULL") for y in outputs[3::4]]
    titles = [f"{target}_{title}" for target in routine.targets for title in titles] or titles
    return list(zip(outputs, titles, strict=True))
