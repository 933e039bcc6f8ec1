"""Where the databases differ: their limits, and how they spell numbers, names and text."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """One database's SQL."""

    title: str
    version: str
    max_columns: int | None  # in one result
    fence: str  # ends a stage, so that its expressions are not pasted into every place that uses them
    infinity: str
    nan: str
    extremes: tuple[str, str] = ("least", "greatest")
    max_name: int | None = None  # in bytes
    ignores_case: bool = True
    first_suffix: int = 2  # for the second column of a name

    def number(self, value: float) -> str:
        """Spell a float so that it is not read as a decimal."""
        text = repr(float(value))
        return f"{text}::float8" if self is POSTGRESQL else text + "e0" * (self is DUCKDB and "e" not in text)

    def text(self, text: str) -> str:
        """Quote text. PostgreSQL reads an escape string alike whatever its setting for backslashes."""
        if self is POSTGRESQL and "\\" in text:
            return "E" + _quoted(text.replace("\\", "\\\\"), "'")
        return _quoted(text, "'")

    def name(self, name: str) -> str:
        if not name and self is not SQLITE:
            raise ValueError(f"{self.title} cannot hold an empty name")
        return _quoted(name, '"')

    def distinct(self, names: Sequence[str]) -> list[str]:
        """Quote the names, and number any that the database would take for an earlier one: `e`, `E_2`."""

        def key(name: str) -> bytes:
            return self._cut(name).encode().lower() if self.ignores_case else self._cut(name).encode()

        original, taken, result = set(map(key, names)), set(), []
        for name in names:
            new, count = name, self.first_suffix
            while key(new) in taken or (new != name and key(new) in original):
                new, count = self._cut(name, f"_{count}"), count + 1
            taken.add(key(new))
            result.append(self.name(new))
        return result

    def _cut(self, name: str, suffix: str = "") -> str:
        return name.encode()[: self.max_name and self.max_name - len(suffix)].decode(errors="ignore") + suffix


def _quoted(text: str, mark: str) -> str:
    if "\0" in text:
        raise ValueError(f"SQL cannot hold the NUL character in {text!r}")
    return mark + text.replace(mark, 2 * mark) + mark


def case(subject: str, cases: Sequence[tuple[str, str]], otherwise: str) -> str:
    """Choose by the value of `subject`, or if that is empty, by the first condition that holds."""
    branches = "".join(f" WHEN {when} THEN {then}" for when, then in cases)
    return f"CASE{subject and ' '}{subject}{branches} ELSE {otherwise} END" if cases else otherwise


SQLITE = Dialect(
    title="SQLite",
    version="3.35",
    max_columns=2000,
    fence=" LIMIT -1 OFFSET 0",
    infinity="9e999",
    nan="NULL",
    extremes=("min", "max"),
)
DUCKDB = Dialect(
    title="DuckDB",
    version="1.1",
    max_columns=None,
    fence="",
    infinity="'Infinity'::DOUBLE",
    nan="'NaN'::DOUBLE",
    first_suffix=1,  # as DuckDB itself names the columns of a file or a frame
)
POSTGRESQL = Dialect(
    title="PostgreSQL",
    version="12",
    max_columns=1664,
    # This is no limit, but the planner guesses that it keeps a tenth of the rows. After a few stages the query seems
    # too cheap to compile to machine code, which for a large model takes far longer than running it.
    fence=" LIMIT (SELECT NULL::bigint)",
    infinity="'Infinity'::float8",
    nan="'NaN'::float8",
    max_name=63,
    ignores_case=False,
)
DIALECTS = {"sqlite": SQLITE, "duckdb": DUCKDB, "postgresql": POSTGRESQL}
