"""Reading the table's cells, whatever the types of its columns: numbers, labels, and dates with their parts."""

from collections.abc import Sequence
from typing import NamedTuple

from ....expressions.expression import GAP, OTHER
from ... import labels
from ...calendar import LABELS, NUDGE
from ...columns import Input, given
from ..dates import wave
from ..routine import Routine
from .arithmetic import LARGEST
from .dialects import DUCKDB, SQLITE, case
from .stages import Stages

_JULIAN_1970 = 2440587.5
_NUMERAL = "^[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)(e[+-]?[0-9]{1,4})?$"
_DAY = (  # only days that exist, since a cast of any other would end the whole query
    "[0-9]{4}-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)"
    "|([0-9]{2}(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)-02-29"
)
_TIME = "[T ]([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,9})?)?(Z|[+-][0-9]{2}(:?[0-9]{2}){0,2})?"


class Cell(NamedTuple):
    """A number or NULL, and the condition under which that NULL is no gap, as for '1,5' or '3 kg'."""

    value: str
    garbled: str


def read(routine: Routine, stages: Stages) -> tuple[dict[int, str], str]:
    """Name each input that is used, and a value that is 1 if all of a row's can be read."""
    reader = _Untyped(stages) if stages.dialect is SQLITE else _Typed(stages)
    names, garbled = stages.dialect.distinct([entry.name for entry in given(routine.inputs)]), []
    cells: dict[int, str] = {}
    for i in routine.reads():
        entry = routine.inputs[i]
        if entry.source is not None:
            start = None if entry.start is None else cells[entry.start]
            cells[i] = stages.name(reader.part(entry, cells[entry.source], start))
            continue
        x = f"data.{names[i]}"  # Unqualified, SQLite would read a misspelt name in double quotes as a string.
        if entry.levels is not None:
            cells[i] = stages.name(reader.level(x, entry.levels))
            continue
        cell = reader.days(x, entry.zone) if entry.is_date else reader.number(x)
        cells[i] = stages.name(cell.value)
        garbled.append((cell.garbled, "0"))
    return cells, stages.name(case("", garbled, "1"))


def _minutes(zone: str) -> int | None:
    """Return a zone's offset, unless it goes by a name."""
    zone = "+0000" if zone == "UTC" else zone
    return int(zone[0] + "1") * (60 * int(zone[1:3]) + int(zone[3:5])) if zone[0] in "+-" else None


class _Reader:
    def __init__(self, stages: Stages) -> None:
        self.name, self.dialect = stages.name, stages.dialect

    def word(self, text: str) -> str:
        return case(text, [(f"'{word}'", self.dialect.number(n)) for word, n in labels.BOOLEANS.items()], "NULL")

    def match(self, text: str, number: str, levels: Sequence[str]) -> str:
        """Return the index of a cell's level, by the rule in `labels`."""
        texts = [(self.dialect.text(level), str(i)) for level, i in labels.by_text(levels).items()]
        numbers = [(self.dialect.number(n), str(i)) for n, i in labels.by_number(levels).items()]
        return case("", [(f"{text} IS NULL", str(GAP))], case(number, numbers, case(text, texts, str(OTHER))))

    def calendar(self, part: str, days: str) -> str:
        """Return a month from 1, a weekday from Sunday's 0, an hour, or a day of the month."""
        raise NotImplementedError

    def part(self, entry: Input, days: str, start: str | None) -> str:
        """Return a part of a date: its value, or its level's index."""
        if start:
            return f"{days} - {start}"
        part = entry.part or ""
        value = wave(entry, days, self.dialect.number) or self.calendar(part, days)
        if entry.levels is None:
            return value
        numbers = [(LABELS[part].index(x) + (part != "hour")) % (7 if part == "weekday" else 24) for x in entry.levels]
        cases = [("-1", str(GAP)), *((str(number), str(i)) for i, number in enumerate(numbers))]
        return case(self.name(f"coalesce({value}, -1)"), cases, str(OTHER))


class _Untyped(_Reader):
    """For SQLite, where each cell has a type of its own."""

    def number(self, x: str) -> Cell:
        # Text such as '1.5' passes this test. NULL and 'n/a', which a cast alone would read as 0, do not.
        value = f"iif({x} = CAST({x} AS NUMERIC), CAST({x} AS REAL), {self.word(f'lower(trim({x}))')})"
        return Cell(value, f"{x} != CAST({x} AS NUMERIC) AND {x} GLOB '*[0-9]*' OR {x} IN (9e999, -9e999)")

    def level(self, x: str, levels: Sequence[str]) -> str:
        text = f"CAST(iif(typeof({x}) = 'real' AND {x} = round({x}), CAST({x} AS INTEGER), {x}) AS TEXT)"
        return self.match(text, self.number(x).value, levels)

    def days(self, x: str, zone: str | None) -> Cell:
        """Read text such as 2024-03-01 14:30. SQLite knows offsets, but no zone by its name."""
        bare = f"iif({x} GLOB '*:*[+-]??:??', substr({x}, 1, length({x}) - 6), rtrim({x}, 'Z'))"
        if not zone:
            julian = f"julianday({bare})"
        elif (minutes := _minutes(zone)) is not None:
            julian = f"julianday({x}, iif({x} = {bare}, '0 minutes', '{minutes} minutes'))"
        else:
            julian = f"iif({x} = {bare}, julianday({x}), NULL)"
        exists = f"date(substr({x}, 1, 10), '0 days') = substr({x}, 1, 10)"
        days = f"iif({exists}, round(({julian} - {_JULIAN_1970}) * 86400000) / 86400000, NULL)"
        return Cell(days, f"{x} != '' AND {days} IS NULL")

    def calendar(self, part: str, days: str) -> str:
        code = {"month": "%m", "weekday": "%w", "hour": "%H", "day": "%d"}[part]
        return f"CAST(strftime('{code}', {days} + {_JULIAN_1970}) AS REAL)"


class _Typed(_Reader):
    """For DuckDB and PostgreSQL. A column may have any type, so this reads each cell's text, which is exact."""

    def _matches(self, text: str, pattern: str) -> str:
        return f"regexp_matches({text}, '{pattern}')" if self.dialect is DUCKDB else f"{text} ~ '{pattern}'"

    def _is_float(self, x: str, single: bool = False) -> str:
        if self.dialect is DUCKDB:
            return f"typeof({x}) IN ('FLOAT'" + ", 'DOUBLE'" * (not single) + ")"
        return f"pg_typeof({x}) IN ('float4'::regtype" + ", 'float8'::regtype" * (not single) + ")"

    def _spelt(self, text: str) -> str:
        """Return the number that trimmed, lower-case text spells."""
        if self.dialect is DUCKDB:
            value = f"TRY_CAST({text} AS DOUBLE)"
            value = case("", [(f"isfinite({value})", value)], "NULL")
        else:
            limited = f"least(greatest({text}::numeric, {-LARGEST}), {LARGEST})::float8"
            value = case("", [(f"abs({text}::numeric) < 1e-323", "0")], limited)
        return case("", [(self._matches(text, _NUMERAL), value)], self.word(text))

    def number(self, x: str) -> Cell:
        widened = f"{x}::text::float4::float8::text"  # The shortest text of a single float is another double.
        text = self.name(f"lower(trim({case('', [(self._is_float(x, single=True), widened)], f'{x}::text')}))")
        value = self.name(self._spelt(text))
        return Cell(value, f"{value} IS NULL AND {self._matches(text, '[0-9]|^[+-]?inf(inity)?$')}")

    def level(self, x: str, levels: Sequence[str]) -> str:
        whole = f"nullif(regexp_replace(replace(lower({x}::text), '-nan', 'nan'), '[.]0$', ''), 'nan')"
        text = self.name(case("", [(self._is_float(x), whole)], f"{x}::text"))
        return self.match(text, self.name(self._spelt(self.name(f"lower(trim({text}))"))), levels)

    def days(self, x: str, zone: str | None) -> Cell:
        # As JSON, PostgreSQL's dates are in the ISO form whatever its DateStyle.
        text = self.name(f"{x}::text" if self.dialect is DUCKDB else f"to_jsonb({x}) #>> '{{}}'")
        is_date = self._matches(text, f"^({_DAY})({_TIME})?$") + f" AND left({text}, 4) <> '0000'"
        valid = self.name(case("", [(is_date, text)], "NULL"))
        extract = "regexp_extract" if self.dialect is DUCKDB else "substring"
        clock = f"{extract}({valid}, '^.{{10}}[T 0-9:.]*')"
        seconds = f"extract(epoch FROM {clock}::timestamp)::float8"
        if zone:
            offset = self.name(f"rpad(nullif(replace(substr({valid}, length({clock}) + 1), ':', ''), ''), 7, '0')")
            fields = " + ".join(f"{60 ** (2 - k)} * substr({offset}, {2 + 2 * k}, 2)::int" for k in range(3))
            utc = f"{seconds} - ({fields}) * {case(f'left({offset}, 1)', [(repr('-'), '-1')], '1')}"
            if (minutes := _minutes(zone)) is None:
                local = f"extract(epoch FROM timezone({self.dialect.text(zone)}, to_timestamp({utc})))::float8"
            else:
                local = f"{utc} + {60 * minutes}"
            seconds = f"coalesce({local}, {seconds})"
        return Cell(f"{seconds} / 86400", f"{text} <> '' AND {valid} IS NULL")

    def calendar(self, part: str, days: str) -> str:
        hours = self.name(f"floor({days} * 24 + {NUDGE!r})")
        if part == "hour":
            return f"{hours} - 24 * floor({hours} / 24)"
        field = "dow" if part == "weekday" else part
        return f"extract({field} FROM DATE '1970-01-01' + floor({hours} / 24)::int)::float8"
