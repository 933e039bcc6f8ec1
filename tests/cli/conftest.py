import shlex

import pytest

from fastmegp.cli import main


class Shell:
    """Runs command lines in this process."""

    def __init__(self, capsys):
        self.capsys = capsys

    def __call__(self, line):
        quick = line.startswith("fit ") and "--effort" not in line
        status = main(shlex.split(line + " --effort 0.005" * quick))
        self.out, self.err = self.capsys.readouterr()
        assert status == 0, self.err
        return self.out

    def refuses(self, line):
        """Return the one line with which a command fails."""
        assert main(shlex.split(line)) == 1
        out, err = self.capsys.readouterr()
        assert not out and err.startswith("fastmegp: error: ") and err.count("\n") == 1, err
        return err


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cli(capsys):
    return Shell(capsys)
