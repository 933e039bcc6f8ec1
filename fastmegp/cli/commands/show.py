"""`fastmegp show`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from .. import arguments, summary
from ..several import load


def declare(parser: ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument("model", type=Path, help="a saved model")
    arguments.add_one_target(parser)
    arguments.add_limits(parser, "print")


def run(args: Namespace) -> None:
    """Print the summary that `fit` printed."""
    print(summary.as_text(summary.chapters(load(args.model, args.target), args.terms, args.size)))
