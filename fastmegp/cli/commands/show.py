"""`fastmegp show`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from .. import arguments, summary
from ..record import load


def declare(parser: ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument("model", type=Path, help="a saved model")
    arguments.add_limits(parser, "print")


def run(args: Namespace) -> None:
    """Print the summary that `fit` printed."""
    model, record = load(args.model)
    print(summary.as_text(summary.headline(model, record), summary.sections(model, record, args.terms, args.size)))
