"""`fastmegp show`."""

from argparse import Namespace

from . import summary
from .record import load


def run(args: Namespace) -> None:
    """Print the summary that `fit` printed."""
    model, record = load(args.model)
    print(summary.as_text(summary.headline(model, record), summary.sections(model, record, args.terms)))
