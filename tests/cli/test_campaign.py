import json
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from fastmegp import Categorical, Integer, Optimizer, Real
from fastmegp.cli import main
from fastmegp.optimize import campaign

NEW = "campaign new c.json --real T=20:80:0.5 --choice solvent=water,ethanol --maximize --seed 0"


def trials():
    return [(trial.id, trial.x, trial.status, trial.value) for trial in Optimizer.load("c.json").trials]


def status(cli):
    return json.loads(cli("campaign status c.json --json"))


def test_new_reads_every_kind_of_setting(cli):
    cli("campaign new c.json --real x=-1e-3:5 --integer n=2:64:log --choice 'mix ratio=1:1, 1:2' --minimize")
    optimizer = Optimizer.load("c.json")
    assert not optimizer.maximize
    assert list(optimizer.space.items()) == [
        ("x", Real(-0.001, 5)),
        ("n", Integer(2, 64, log=True)),
        ("mix ratio", Categorical(["1:1", "1:2"])),
    ]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("", "at least one setting"),
        ("--real T", "expected a name"),
        ("--real T=20-80", "LOW:HIGH"),
        ("--real T=80:20", "low must be below high"),
        ("--real T=0,5:2", "decimal point"),
        ("--integer n=1.5:4", "whole number"),
        ("--choice s=water", "two or more"),
        ("--choice s=water,1,4-dioxane", "one label or two"),
        ("--choice s=N,N-dimethylformamide,water", "one label or two"),
        ("""--choice 's=water,"1,4-dioxane'""", "one label or two"),
        ("""--choice 's=water,"salt, coarse'""", "must end with a double quote"),
        ("--real T=0:1 --integer T=0:1", "named twice"),
    ],
)
def test_new_refuses_bad_settings(cli, settings, cause):
    assert cause in cli.refuses(f"campaign new c.json --minimize {settings}")
    assert not list(Path().iterdir())


def test_separate_commands_follow_one_unbroken_run(cli):
    cli(NEW)
    unbroken = Optimizer(Optimizer.load("c.json").space, maximize=True, random_state=0)
    for _ in range(12):
        (asked,) = json.loads(cli("campaign ask c.json --json"))
        assert asked["x"] == unbroken.ask()
        value = -1e-7 * (asked["x"]["T"] - 60) ** 2
        cli(f"campaign tell c.json {value:.17e}")
        unbroken.tell(asked["x"], value)
    assert [trial[3] for trial in trials()] == [trial.value for trial in unbroken.trials]


def test_printed_settings_finish_their_own_trial(cli):
    cli("campaign new c.json --real x=1000000:1000001 --real rate=1e-9:1:log --minimize --seed 1")
    for line in cli("campaign ask c.json -n 4").splitlines():
        cli(f"campaign tell c.json 1 --at {line.split(':')[1].split('->')[0]}")
    assert [trial[2] for trial in trials()] == ["done"] * 4


def test_tell_amend_and_remove(cli):
    cli(NEW)
    cli("campaign ask c.json -n 3")
    cli("campaign tell c.json 930 --trial 1 --at t=61.3")
    cli("campaign tell c.json --trial 2 failed")
    cli("campaign tell c.json 95 --at T=85 solvent=Water --outside")
    assert status(cli)["best"]["value"] == 930
    assert "->  930\nNow trial 1: T=61.3" in cli("campaign amend c.json 1 --value 93.0")
    cli("campaign amend c.json 3 --remove")
    now = status(cli)
    assert [(t["id"], t["status"], t["value"]) for t in now["trials"]] == [
        (1, "done", 93),
        (2, "failed", None),
        (4, "done", 95),
    ]
    assert now["best"]["x"] == {"T": 85, "solvent": "water"}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (NEW, "already exists"),
        ("campaign tell c.json 5", "2, 3 are pending"),
        ("campaign tell c.json 5 --trial 1", "already recorded (7)"),
        ("campaign tell c.json 5 --trial 9", "no trial 9"),
        ("campaign tell c.json 5,5 --trial 2", "decimal point"),
        ("campaign tell c.json 9e999 --trial 2", "write failed"),
        ("campaign tell c.json 5 --at T=30", "lacks solvent"),
        ("campaign tell c.json 5 --at T=30 solvent=oil", "one of water, ethanol"),
        ("campaign tell c.json 5 --trial 2 --at pH=7", "no setting 'pH'"),
        (
            "campaign tell c.json 5 --at T=500 solvent=water",
            "outside its range of 20 to 80; correct it, or add --outside",
        ),
        ("campaign tell c.json 5 --trial 2 --at T=-30", "--outside"),
        ("campaign amend c.json 1 --at T=80.5", "--outside"),
        ("campaign amend c.json 1", "--value"),
        ("campaign amend c.json 1 --value 3 --remove", "--remove alone"),
        ("campaign status c.json --plot c.json --force", "already an input"),
        ("campaign ask other.json", "other.json"),
    ],
)
def test_a_refused_command_changes_nothing(cli, line, cause):
    cli(NEW)
    cli("campaign ask c.json -n 3")
    cli("campaign tell c.json 7 --trial 1")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert cause in cli.refuses(line)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_an_exhausted_space_says_so(cli):
    cli("campaign new c.json --integer n=1:3 --choice s=a,b --minimize")
    assert len({line.split(":")[1] for line in cli("campaign ask c.json -n 6").splitlines()}) == 6
    assert "exhausted" in cli.refuses("campaign ask c.json")


def test_status_shows_the_best_reading_and_the_recommendation_apart(cli):
    cli("campaign new c.json --real x=0:1 --minimize --seed 0")
    assert "0 trials" in cli("campaign status c.json") and status(cli)["recommended"] is None
    for x, values in ((0.2, [1, 7, 7, 7]), (0.7, [3, 3, 3])):
        for value in values:
            cli(f"campaign tell c.json {value} --at x={x}")
    *_, best, advice = cli("campaign status c.json --plot progress.png").splitlines()
    assert "x=0.2  ->  1" in best and "x=0.7" in advice and "90% interval" in advice
    assert Path("progress.png").read_bytes().startswith(b"\x89PNG")


def test_a_campaign_from_python_without_names(cli):
    Optimizer([(0, 1), (0, 1)], random_state=0).save("c.json")
    cli("campaign ask c.json")
    cli("campaign tell c.json 2 --trial 1 --at x1=0.25")
    assert status(cli)["best"]["x"]["x1"] == 0.25


def test_tells_at_once_lose_nothing(cli, monkeypatch):
    cli(NEW)
    together, load = threading.Barrier(4), Optimizer.load

    def load_in_step(path):
        """Without the lock, all four would hold the same old state when they pass the barrier."""
        optimizer = load(path)
        with pytest.raises(threading.BrokenBarrierError):
            together.wait(0.3)
        return optimizer

    with monkeypatch.context() as patch, ThreadPoolExecutor(4) as pool:
        patch.setattr(Optimizer, "load", load_in_step)
        lines = [f"campaign tell c.json {value} --at T=30 solvent=water".split() for value in range(4)]
        assert list(pool.map(main, lines)) == [0] * 4
    assert sorted(trial[3] for trial in trials()) == [0, 1, 2, 3]


def test_a_held_lock_is_reported(cli, monkeypatch):
    cli(NEW)
    monkeypatch.setattr(campaign, "LOCK_SECONDS", 0)
    with campaign.locked("c.json"), ThreadPoolExecutor(1) as pool:
        assert "nothing was changed" in pool.submit(cli.refuses, "campaign ask c.json").result()
    assert trials() == []


@pytest.mark.parametrize(
    ("listed", "labels", "typed"),
    [
        ('water,"1,4-dioxane"', ["water", "1,4-dioxane"], "1,4-dioxane"),
        ('none, "salt, coarse"', ["none", "salt, coarse"], '"salt, coarse"'),
        ("1, 2-step", ["1", "2-step"], "2-step"),
        ("0.1,1.0", ["0.1", "1.0"], "1"),
        ("1e-2,1e-3", ["1e-2", "1e-3"], "0.001"),
        ("10%,5%", ["10%", "5%"], "5.0"),
        ("1.1,1.10", ["1.1", "1.10"], "1.10"),
    ],
)
def test_labels_are_quoted_and_matched(cli, listed, labels, typed):
    cli(f"campaign new c.json --choice 's={listed}' --minimize")
    cli(f"campaign tell c.json 1 --at 's={typed}'")
    assert Optimizer.load("c.json").space == {"s": Categorical(labels)}
    assert trials()[0][1] == {"s": labels[-1]}


def test_a_number_that_two_labels_equal_is_refused(cli):
    cli("campaign new c.json --choice version=1.1,1.10 --minimize")
    assert "one of 1.1, 1.10" in cli.refuses("campaign tell c.json 1 --at version=1.100")


def test_percentages_are_read_as_typed_unless_the_readings_may_be_fractions(cli):
    cli("campaign new c.json --real water=0%:40% --maximize")
    cli("campaign tell c.json 0.7 --at water=5%")
    assert "write 0.85 if they are fractions, or 85" in cli.refuses("campaign tell c.json 85% --at water=6")
    cli("campaign amend c.json 1 --value 70")
    cli("campaign tell c.json 85% --at water=6")
    cli("campaign tell c.json '-2.5 %' --at water=7")
    assert [(x["water"], value) for _, x, _, value in trials()] == [(5, 70), (6, 85), (7, -2.5)]


def test_equal_bounds_hold_a_setting_fixed(cli):
    assert "fixed at 5" in cli("campaign new c.json --real T=5:5 --real x=0:1 --minimize")
    assert cli("campaign ask c.json -n 3").count("T=5 ") == 3


def test_status_speaks_of_failures_at_the_recommended_point(cli):
    cli("campaign new c.json --real T=20:80 --maximize")
    for value in (86, "failed"):
        cli(f"campaign tell c.json {value} --at T=75")
    assert "1 of its 2 runs failed" in cli("campaign status c.json")
    cli("campaign tell c.json failed --at T=75")
    assert "nothing yet" in cli("campaign status c.json --plot progress.png")
    cli("campaign tell c.json 70 --at T=40")
    assert status(cli)["recommended"]["x"] == {"T": 40}
