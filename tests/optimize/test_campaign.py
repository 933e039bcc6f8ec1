import json
import multiprocessing
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fastmegp import Categorical, Integer, Optimizer, Ordinal, Real, minimize
from fastmegp.optimize import GrowingKappa, Strategy

from .helpers import MIXED, SQUARE, bowl, drive, recipe, snapshot

FROZEN = Path(__file__).with_name("campaign-format-1.json")  # never edit: every release must open it
FROZEN_2 = FROZEN.with_name("campaign-format-2.json")  # nor this
DOCUMENT = json.loads(FROZEN.read_bytes())
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.just(10**400) | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3),
    max_leaves=5,
)


def one_day(path):
    optimizer = Optimizer.load(path)
    drive(optimizer, recipe, 1)
    optimizer.save(path)


def test_twelve_processes_equal_one_unbroken_run(tmp_path):
    unbroken = Optimizer(MIXED, random_state=0)
    drive(unbroken, recipe, 6)
    unbroken.save(tmp_path / "c.json")
    if "forkserver" in multiprocessing.get_all_start_methods():
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload([f"{__package__}.warm", __name__])
    else:
        context = multiprocessing.get_context("spawn")
    for _ in range(12):
        process = context.Process(target=one_day, args=[tmp_path / "c.json"])
        process.start()
        process.join()
    drive(unbroken, recipe, 12)
    assert snapshot(Optimizer.load(tmp_path / "c.json")) == snapshot(unbroken)


@pytest.mark.parametrize("strategy", [None, Strategy.published("cg-gpucb-nn", kappa=GrowingKappa(5))])
def test_pending_failed_and_removed_trials_survive_saving(tmp_path, strategy):
    optimizer = Optimizer(SQUARE, maximize=True, strategy=strategy)
    drive(optimizer, bowl, 16)
    first, second, _ = optimizer.ask(3)
    optimizer.amend(3, None)
    optimizer.remove(19)
    optimizer.save(tmp_path / "c.json")
    loaded = Optimizer.load(tmp_path / "c.json")
    assert [list(trial.x) for trial in loaded.pending] == [list(first), list(second)]
    assert (loaded.strategy, loaded.maximize) == (optimizer.strategy, True)
    assert list(loaded.ask()) == list(optimizer.ask())
    assert snapshot(loaded) == snapshot(optimizer)


@pytest.mark.parametrize("edit", [bytes, lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n")])
def test_format_1_opens_even_after_an_editor(tmp_path, edit):
    (tmp_path / "c.json").write_bytes(edit(FROZEN.read_bytes()))
    optimizer = Optimizer.load(tmp_path / "c.json")
    assert optimizer.space == MIXED and optimizer.maximize
    assert optimizer.strategy.kappa == GrowingKappa(5)
    assert [(trial.id, trial.status) for trial in optimizer.trials] == [
        (1, "done"),
        (3, "failed"),
        (4, "done"),
        (5, "pending"),
    ]
    assert optimizer.best.x == {"T (°C)": 61.3, "rate": 0.01, "layers": 4, "solvent": None}
    assert optimizer.tell(optimizer.ask(), 1).id == 6


def test_format_2_opens_whole(tmp_path):
    (tmp_path / "c.json").write_bytes(FROZEN_2.read_bytes())
    optimizer = Optimizer.load(tmp_path / "c.json")
    assert optimizer.space == {
        "T (°C)": Real(20, 100, step=0.5),
        "solvent": Categorical(["water", "ethanol"], descriptors=[[80.1], [24.5]]),
        "conc": Ordinal([0.057, 0.1, 0.153]),
        "passes": Integer(1, 6, when="solvent == 'water'"),
    }
    assert list(optimizer.constraints) == ["`T (°C)` <= 78 or solvent != 'ethanol'"]
    assert (optimizer.objectives, optimizer.limits) == ({"yield": "max", "pH": 7.0}, {"impurity": (None, 0.5)})
    first, second, *_ = trials = optimizer.trials
    assert [trial.status for trial in trials] == ["done", "done", "failed", "pending"]
    assert first.outputs == {"yield": 93.0, "pH": 7.1, "impurity": 0.2} and np.isnan(second.outputs["impurity"])
    assert second.x == {"T (°C)": 35.0, "solvent": "ethanol", "conc": 0.057}
    assert len(optimizer.candidates) == 7 and optimizer.ask() in optimizer.candidates


@pytest.mark.parametrize("seed", [0, 1, None])
def test_a_rerun_script_does_not_replace_the_first_runs_trials(tmp_path, seed):
    def save(result):
        result.optimizer.save(tmp_path / "c.json")

    minimize(bowl, SQUARE, 10, callback=save, random_state=0)
    with pytest.raises(FileExistsError, match="checkpoint=.*overwrite=True") as caught:
        minimize(bowl, SQUARE, 10, callback=save, random_state=seed)
    assert len(Optimizer.load(tmp_path / "c.json").trials) == 10
    caught.value.partial_result.optimizer.save(tmp_path / "c.json", overwrite=True)
    assert len(Optimizer.load(tmp_path / "c.json").trials) == 1


@pytest.mark.parametrize("change", [lambda o: o.ask(), lambda o: o.tell([0, 0], 1), lambda o: o.amend(1, 7)])
def test_a_save_does_not_undo_another_programs_change(tmp_path, change):
    minimize(bowl, SQUARE, 3, checkpoint=tmp_path / "c.json")
    first, second = Optimizer.load(tmp_path / "c.json"), Optimizer.load(tmp_path / "c.json")
    change(first)
    first.save(tmp_path / "c.json")
    with pytest.raises(FileExistsError, match="lose 1 of the trials"):
        second.save(tmp_path / "c.json")
    assert snapshot(Optimizer.load(tmp_path / "c.json")) == snapshot(first)


def test_a_save_replaces_its_own_file_or_one_whose_trials_it_holds_but_no_other(tmp_path):
    path = tmp_path / "c.json"
    path.touch()
    optimizer = minimize(bowl, SQUARE, 3, random_state=0, checkpoint=path).optimizer
    optimizer.remove(3)
    optimizer.ask()
    optimizer.save(path)
    minimize(bowl, SQUARE, 5, random_state=0).optimizer.save(path)
    assert len(Optimizer.load(path).trials) == 5
    path.write_text("notes")
    with pytest.raises(FileExistsError, match="overwrite=True"):
        optimizer.save(path)


def test_json_choices_come_back_with_their_types(tmp_path):
    choices = [1, 1.0, True, "1", None, [1, {"a": 2}], np.int64(7)]
    Optimizer({"x": Categorical(choices)}).save(tmp_path / "c.json")
    assert repr(Optimizer.load(tmp_path / "c.json").space["x"].choices) == repr((*choices[:-1], 7))


@pytest.mark.parametrize("choice", [(64, 32), len, np.nan, {1: 2}, [b"x"], np.arange(2)])
def test_other_choices_are_refused_by_name(tmp_path, choice):
    (tmp_path / "c.json").write_text("old")
    with pytest.raises(ValueError, match="'layers' cannot be saved"):
        Optimizer({"layers": Categorical(["a", choice])}).save(tmp_path / "c.json")
    assert (tmp_path / "c.json").read_text() == "old"


def test_a_kappa_function_is_refused_by_name(tmp_path):
    with pytest.raises(ValueError, match="kappa cannot be saved"):
        Optimizer(SQUARE, strategy=Strategy(kappa=max)).save(tmp_path / "c.json")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"kind": "model"}, "not a fastmegp campaign"),
        ({"format": 3}, "upgrade"),
        ({"notes": "mine"}, "unknown key 'notes'"),
        ({"trials": DOCUMENT["trials"] * 2}, "same id"),
        ({"trials": [DOCUMENT["trials"][-1] | {"value": 3}]}, "trial 5: it has a value"),
        ({"space": DOCUMENT["space"] * 2}, "name of its own"),
    ],
)
def test_faults_are_named(tmp_path, change, message):
    (tmp_path / "c.json").write_text(json.dumps(DOCUMENT | change))
    with pytest.raises(ValueError, match=f"c.json.*{message}"):
        Optimizer.load(tmp_path / "c.json")


def slots(node):
    """Yield every (container, key) in a document."""
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from slots(node[key])


@pytest.mark.parametrize("frozen", [FROZEN, FROZEN_2], ids=["format 1", "format 2"])
@settings(max_examples=250)
@given(st.data())
def test_a_damaged_file_works_or_is_refused_clearly(tmp_path, frozen, data):
    document, path = json.loads(frozen.read_bytes()), tmp_path / "c.json"
    places = list(slots(document))
    container, key = places[data.draw(st.integers(0, len(places) - 1))]
    damage = data.draw(st.sampled_from(["replace", "replace", "replace", "delete", "byte"]))
    if damage == "replace":
        container[key] = data.draw(JSON)
    elif damage == "delete":
        del container[key]
    content = bytearray(json.dumps(document).encode())
    if damage == "byte":
        content[data.draw(st.integers(0, len(content) - 1))] = data.draw(st.integers(0, 255))
    path.write_bytes(content)
    try:
        optimizer = Optimizer.load(path)
    except ValueError as error:
        assert "c.json" in str(error)
    else:
        value = dict.fromkeys(optimizer.objectives, 1.0) if optimizer.objectives else 1.0
        assert optimizer.tell(optimizer.ask(), value).status == "done"
