"""A query as a chain of stages. Each works out some values, and passes on only those that a later one reads."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from .dialects import POSTGRESQL, Dialect

_NAME = re.compile(r"""'[^']*'|"[^"]*"|\b(v[0-9]+)\b""")  # a value's name, but not inside quotes


@dataclass(frozen=True)
class _Value:
    text: str
    stage: int
    reads: frozenset[str]


def _reads(text: str) -> frozenset[str]:
    return frozenset(filter(None, _NAME.findall(text)))


class Stages:
    """Values that read nothing but the table `data` must be named before the first call of `close`."""

    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self.tables: list[str] = []  # definitions that come before the stages
        self.open: dict[str, str] = {}  # the names given since the last `close`, by their text
        self._values: dict[str, _Value] = {}
        self._joins: dict[int, str] = {}
        self._stored: set[int] = set()  # stages whose rows the database must store
        self._first = self._count = 0  # the first stage that is open, and the number in use

    def name(self, text: str) -> str:
        """Return the name of a value, which is worked out in the first open stage after all that it reads."""
        if text in self._values:
            return text
        if text not in self.open:
            reads, name = _reads(text), f"v{len(self._values)}"
            stage = max([self._first, *(self._values[read].stage + 1 for read in reads)])
            self._values[name], self.open[text] = _Value(text, stage, reads), name
            self._count = max(self._count, stage + 1)
        return self.open[text]

    def close(self) -> None:
        """Put later values in new stages, so that none grows too wide."""
        self._first, self.open = self._count, {}
        if self.dialect is POSTGRESQL:  # Its planning grows as the square of the stages that it joins up.
            self._stored.add(self._count - 1)

    def sums(self, terms: Sequence[str], table: str, row: str) -> list[str]:
        """Name the sum of each term over a table's rows, by one join. `row` is a value that tells rows apart."""
        self.close()
        self._stored.add(self._count - 1)
        stage, reads = self._count, _reads(" ".join([*terms, row]))
        sums = ", ".join(f"sum({term}) AS sum{k}" for k, term in enumerate(terms))
        self._joins[stage] = (
            f" JOIN (SELECT {row}, {sums} FROM fastmegp{stage - 1}, {table} GROUP BY {row}) USING ({row})"
        )
        names = [f"v{len(self._values) + k}" for k in range(len(terms))]
        self._values |= {name: _Value(f"sum{k}", stage, reads) for k, name in enumerate(names)}
        self._count += 1
        return names

    def query(self, table: str, results: Sequence[str], order: str | None) -> str:
        self._check(len(results))
        live, selects = set(_reads(" ".join([*results, order or ""]))), []
        for stage in reversed(range(self._count)):
            self._check(len(live))
            new = {name: self._values[name] for name in live if self._values[name].stage == stage}
            items = [", ".join(sorted(live.difference(new), key=_place))] * (len(live) > len(new))
            items += [f"{new[name].text} AS {name}" for name in sorted(new, key=_place)]
            source = f"fastmegp{stage - 1}{self._joins.get(stage, '')}" if stage else f"{table} AS data"
            kept = "MATERIALIZED " * (stage in self._stored)
            selects.append(f"fastmegp{stage} AS {kept}({_select(items, source)}{self.dialect.fence})")
            live = live.difference(new).union(*(value.reads for value in new.values()))
        last = _select(results, f"fastmegp{self._count - 1}") + (f" ORDER BY {order}" if order else "")
        return "WITH " + ",\n".join([*self.tables, *reversed(selects)]) + f"\n{last};\n"

    def _check(self, width: int) -> None:
        title, most = self.dialect.title, self.dialect.max_columns
        if most and width > most:
            raise ValueError(
                f"this model needs more than {title}'s limit of {most:,} columns; export a formula instead"
            )


def _place(name: str) -> int:
    return int(name[1:])


def _select(items: Sequence[str], source: str) -> str:
    return "SELECT\n  " + ",\n  ".join(items) + f"\nFROM {source}"
