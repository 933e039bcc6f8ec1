"""The `fastmegp` command."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence

from .commands import parse
from .output import note

_OPTIONAL = ("matplotlib", "openpyxl", "pandas", "pint", "sympy")


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line.

    Parameters
    ----------
    argv : sequence of str, optional
        The arguments after the program's name; by default, the process's.

    Returns
    -------
    int
        The exit status: 0, 1 for bad input, or 130 after Ctrl-C. Bad usage exits with 2.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):  # Windows would redirect in its legacy code page.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    if argv is None:  # The process is ours, and would spend a quarter of a short command on collecting garbage.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
    try:
        args = parse(sys.argv[1:] if argv is None else argv)
        args.run(args)
        sys.stdout.flush()
        return 0
    except KeyboardInterrupt:
        note("fastmegp: interrupted")
        return 130
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except ImportError as error:
        if (error.name or "").partition(".")[0] not in _OPTIONAL:
            raise
        message = f'this needs {error.name}; in the fastmegp folder, run: pip install ".[all]"'
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except ValueError as error:
        message = str(error)
    note(f"fastmegp: error: {message}")
    return 1
