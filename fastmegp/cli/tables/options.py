"""The user's answers to what a file leaves in doubt."""

from argparse import Namespace
from collections.abc import Collection
from dataclasses import dataclass, fields


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The options that `arguments.add_table` declares. Rows count from 1 at the top of the file."""

    sheet: str | None = None
    encoding: str = "utf-8"
    delimiter: str | None = None
    decimal: str | None = None  # "point" or "comma"
    date_order: str | None = None  # one of `dates.ORDERS`
    missing: Collection[str] = ()
    not_missing: Collection[str] = ()
    skip_rows: Collection[int] = ()
    keep_rows: Collection[int] = ()
    pad: bool = False

    @classmethod
    def of(cls, args: Namespace) -> "ReadOptions":
        """Return those of a command line."""
        return cls(**{entry.name: getattr(args, entry.name) for entry in fields(cls)})
