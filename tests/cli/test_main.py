import subprocess
import sys

import pytest
from numba import njit

from fastmegp import __version__
from fastmegp.cli import main
from fastmegp.cli.output import compile_notice


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, encoding="utf-8")


def test_help_loads_no_numerical_library():
    result = python("-X", "importtime", "-m", "fastmegp", "--help")
    assert result.returncode == 0 and "campaign" in result.stdout
    assert "fastmegp.cli" in result.stderr and "numpy" not in result.stderr


@pytest.mark.parametrize("command", ["", "fit", "predict", "show", "export", "campaign", "campaign tell"])
def test_every_command_has_help(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([*command.split(), "--help"])
    assert f"usage: fastmegp {command}" in capsys.readouterr().out


def test_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"fastmegp {__version__}\n"


@pytest.mark.parametrize("line", ["fit a.csv", "fly", "fit a.csv -t y --terms 0", "predict m a --coverage 90"])
def test_bad_usage_is_one_line(line, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(line.split())
    error = capsys.readouterr().err
    assert error.startswith("fastmegp: error: ") and error.count("\n") == 1


def test_without_the_extras_the_demo_and_campaigns_run_and_fit_says_what_to_install(tmp_path):
    script = """
import sys

class Absent:
    def find_spec(self, name, *_):
        if name in ("pandas", "matplotlib", "openpyxl", "sympy", "polars", "pyarrow"):
            raise ModuleNotFoundError(name=name)

sys.meta_path.insert(0, Absent())
from fastmegp.cli import main

assert main(["demo"]) == 0
assert main(["campaign", "new", sys.argv[1], "--real", "x=0:1", "--minimize"]) == 0
assert main(["campaign", "ask", sys.argv[1]]) == 0
assert main(["fit", "data.csv", "--target", "y"]) == 1
"""
    result = python("-c", script, str(tmp_path / "campaign.json"))
    assert result.returncode == 0, result.stderr
    table, search = (line.split() for line in result.stdout.splitlines() if line.startswith("  fastmegp"))
    pluto = result.stdout.partition("the formula gives ")[2].split()[0]
    assert float(pluto.replace(",", "")) == pytest.approx(90_560, rel=0.02)
    assert 0.4 < float(table[1]) < 0.6 and 0.397 < float(search[-1]) < 0.5
    assert 'pip install ".[all]"' in result.stderr


def test_compiling_is_announced_once_and_only_when_it_happens(capsys):
    first, second = njit(lambda: 1), njit(lambda: 2)
    for notices in (1, 0):
        with compile_notice():
            assert first() + second() == 3
        assert capsys.readouterr().err.count("Compiling") == notices
