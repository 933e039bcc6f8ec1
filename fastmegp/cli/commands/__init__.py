"""The commands. Each is a module with `declare(parser)` and `run(args)`, and a line in `COMMANDS`."""

import argparse
import re
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from ... import __version__
from ..arguments import add_command
from ..output import printable

COMMANDS = {
    "demo": "find a law, predict a table and optimise a function",
    "fit": "fit a model to a table",
    "predict": "add a model's predictions to a table",
    "show": "describe a saved model",
    "export": "write a model or a formula as source code",
    "campaign": "choose experiments by Bayesian optimisation",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"fastmegp: error: {printable(message)} (see {self.prog} --help)\n")


def parse(argv: Sequence[str]) -> argparse.Namespace:
    """Return the arguments, with the command's function as `run`, or exit with help or a one-line error."""
    parser = _Parser(prog="fastmegp", description="Evolve models and formulas from tables, and plan experiments.")
    parser.add_argument("--version", action="version", version=f"fastmegp {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, text in COMMANDS.items():
        command = add_command(commands, name, text)
        if name in argv[:1]:  # Only the chosen module is imported, so that `fastmegp --help` is instant.
            module = import_module(f".{name}", __name__)
            module.declare(command)
            command.set_defaults(run=module.run)
    # argparse takes -1e-3 for an option, but not with a space before it.
    return parser.parse_args([f" {word}" if re.match(r"-[.,]?\d", word) else word for word in argv or ["--help"]])
