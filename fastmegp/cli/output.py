"""What the commands print, and which files they may write."""

import re
import sys
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import groupby
from pathlib import Path
from typing import Any

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_SAID: ContextVar[set[str] | None] = ContextVar("said", default=None)


def printable(text: str) -> str:
    """Spell out control characters, so that a user's text can neither break a line nor drive the terminal."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], text)


def note(text: str) -> None:
    """Print one line on standard error."""
    if (said := _SAID.get()) is None or text not in said:
        print(printable(text), file=sys.stderr, flush=True)
    if said is not None:
        said.add(text)


@contextmanager
def notes_once() -> Iterator[None]:
    """Print no note twice, though each of several targets gives rise to it."""
    token = _SAID.set(set())
    try:
        yield
    finally:
        _SAID.reset(token)


def counted(count: int, noun: str) -> str:
    """Return "1 row" or "2 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listing(items: Sequence[str], limit: int = 8, length: int = 40) -> str:
    """Join the first few items, and count the rest."""
    shown = ", ".join(item if len(item) <= length else item[: length - 3] + "..." for item in items[:limit])
    return shown + (f" and {len(items) - limit:,} more" if len(items) > limit else "")


def row_ranges(numbers: Iterable[int], limit: int = 12) -> str:
    """Return rising row numbers as `--skip-rows` takes them, such as "2 40-43"."""
    runs = [[number for _, number in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])]
    texts = [f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs]
    return " ".join(texts[:limit] + ["..."] * (len(texts) > limit))


def word(text: str) -> str:
    """Return text as it would be typed in a command."""
    return text if re.fullmatch(r"[\w.]+", text) else f'"{text[:60]}"'


def aligned(rows: Iterable[Sequence[str]]) -> str:
    """Lay rows out as indented columns."""
    table = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join(("  " + "  ".join(map(str.ljust, row, widths))).rstrip() for row in table)


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path], force: bool) -> None:
    """Refuse, before any work is done, outputs that cannot be written or that would destroy something."""
    taken = list(inputs)
    for path in filter(None, outputs):
        if any(_same(path, other) for other in taken):
            raise ValueError(f"{path} is already an input or output of this command; choose another name")
        if path.exists() and not path.is_file():
            raise ValueError(f"{path} is not a regular file; give a file name")
        if path.exists() and not force:
            raise ValueError(f"{path} already exists; choose another name, or replace it with --force")
        try:  # Only trying tells: permissions say nothing of network drives, or of a spreadsheet's lock.
            tempfile.TemporaryFile(dir=path.resolve().parent).close()
        except OSError:
            raise ValueError(f"cannot write {path}: its folder does not exist or is read-only") from None
        try:
            if path.exists():
                path.open("r+b").close()
        except OSError:
            raise ValueError(f"cannot replace {path}: it is read-only, or open in another program") from None
        taken.append(path)


def _same(first: Path, second: Path) -> bool:
    if first.exists() and second.exists():
        return first.samefile(second)
    return str(first.resolve()).casefold() == str(second.resolve()).casefold()  # as Windows and macOS see it


@contextmanager
def plain_remarks(*ignored: type[Warning]) -> Iterator[list[warnings.WarningMessage]]:
    """Print the library's warnings as notes, once each, but for those of the `ignored` classes."""
    from .._runtime.checks import DataWarning

    with warnings.catch_warnings(record=True, action="always", category=DataWarning) as caught:
        for category in ignored:
            warnings.simplefilter("ignore", category)
        yield caught
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        note(re.sub("^X column", "Column", message))


@contextmanager
def compile_notice(wait: str = "about 15 s") -> Iterator[None]:
    """Say so, once, if Numba starts to compile: the wait would otherwise look like a hang."""
    from numba.core import event

    class Notice(event.Listener):
        given = False

        def on_start(self, _: Any) -> None:
            if not self.given:
                self.given = True
                note(f"Compiling for this machine, which takes {wait}. Later runs skip this.")

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:compile", Notice()):
        yield
