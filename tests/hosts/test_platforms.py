"""What Intel Macs and Windows need, as far as it can be checked on any machine."""

import tomllib
from concurrent.futures import ThreadPoolExecutor

import pytest
from packaging.requirements import Requirement

from fastmegp import Optimizer
from fastmegp.cli import main
from fastmegp.optimize import campaign

from .process import ROOT


@pytest.mark.parametrize(
    ("system", "machine", "capped"),
    [("darwin", "x86_64", True), ("darwin", "arm64", False), ("linux", "x86_64", False), ("win32", "AMD64", False)],
)
def test_only_intel_macs_are_held_to_their_last_numba_wheel(system, machine, capped):
    host = {"sys_platform": system, "platform_machine": machine}
    listed = map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"])
    ranges = [
        item.specifier for item in listed if item.name == "numba" and (not item.marker or item.marker.evaluate(host))
    ]
    assert all("0.62.1" in allowed for allowed in ranges)
    assert any("0.63.0" not in allowed for allowed in ranges) == capped


def test_the_readme_gives_the_folder_that_windows_has():
    assert ".venv\\Scripts\\" in (ROOT / "README.md").read_text("utf-8")


@pytest.mark.parametrize("options", [None, [], ["--json"]])
def test_readers_wait_for_a_writer_since_windows_cannot_replace_an_open_file(tmp_path, options):
    def read():
        return (
            len(Optimizer.load(path).trials) if options is None else main(["campaign", "status", str(path), *options])
        )

    Optimizer([(0, 1)]).save(path := tmp_path / "c.json")
    assert read() == 0
    with ThreadPoolExecutor(1) as pool:
        with campaign.locked(path):
            reading = pool.submit(read)
            with pytest.raises(TimeoutError):
                reading.result(0.1)
        assert reading.result() == 0
