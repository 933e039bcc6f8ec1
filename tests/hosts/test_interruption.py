import multiprocessing
import os
import signal
import sys
import threading
import time
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from threadpoolctl import threadpool_info

from .process import PATIENCE, run, table


def interrupt_fits():
    from fastmegp import MEGPRegressor

    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts with it ignored.
    X, y = table(900)
    for make in (MEGPRegressor, MEGPRegressor.from_paper, partial(MEGPRegressor, n_jobs=1)):
        model = make(generations=2, random_state=0).fit(X, y)
        expected, pools = model.predict(X), threadpool_info()
        model.set_params(generations=100_000, population_size=1000)  # would outlast the test's patience
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
            model.fit(X, y)
        np.testing.assert_array_equal(model.predict(X), expected)
        np.testing.assert_array_equal(make(generations=2, random_state=0).fit(X, y).predict(X), expected)
        assert threadpool_info() == pools
    print("stopped")  # A thread left searching would now keep the process from ending.


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")
def test_ctrl_c_stops_a_fit_and_keeps_the_earlier_model():
    assert run(interrupt_fits) == "stopped"


def triple(x):
    return 3 * x


def interrupt_the_compiler():
    from fastmegp._runtime.jit import kernel

    def press(frame, event, _):
        if frame.f_code.co_name == "_raw_object_cache_notify":  # LLVM's callback, which swallows exceptions
            sys.setprofile(None)
            signal.raise_signal(signal.SIGINT)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    compiled = kernel(triple)
    with pytest.raises(KeyboardInterrupt):
        sys.setprofile(press)
        compiled(1)
        for _ in range(PATIENCE):
            time.sleep(0.1)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    print(compiled(2))


def test_ctrl_c_is_not_lost_while_compiling(tmp_path):
    assert run(interrupt_the_compiler, NUMBA_CACHE_DIR=tmp_path) == "6"


def die_halfway(write, path):
    """Have the system kill this process when it has written half a file of the present size."""
    import resource

    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (path.stat().st_size // 2,) * 2)
    write(path.name)


def kill_each_writer(folder):
    from fastmegp import MEGPRegressor, Optimizer
    from fastmegp.cli import main

    def command(line):
        return lambda name: main([*line.split(), name, "--force"])

    os.chdir(folder)
    X, y = table(50)
    np.savetxt("new.csv", X[:3], delimiter=",", header="x0,x1,x2,x3", comments="")
    campaign = Optimizer([(0, 1)], random_state=0)
    campaign.tell(campaign.ask(), 1.0)
    writers = {
        "model.json": MEGPRegressor(generations=1, random_state=0).fit(X, y).save,
        "campaign.json": campaign.save,
        "model.c": command("export model.json --output"),
        "progress.svg": command("campaign status campaign.json --plot"),
    } | dict.fromkeys(["out.csv", "out.csv.gz", "out.xlsx"], command("predict model.json new.csv --output"))
    for name, write in writers.items():
        write(name)
        old = Path(name).read_bytes()
        child = multiprocessing.get_context("fork").Process(target=die_halfway, args=(write, Path(name)), daemon=True)
        child.start()
        child.join(PATIENCE / 2)
        assert child.exitcode == -signal.SIGXFSZ, name
        assert Path(name).read_bytes() == old, name


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_a_kill_while_saving_leaves_the_old_file_whole(tmp_path):
    run(kill_each_writer, str(tmp_path))
    assert len(list(tmp_path.glob(".*.tmp"))) == 7  # Each writer died inside its draft.
