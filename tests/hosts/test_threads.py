import multiprocessing
import os
import pickle
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from fastmegp._runtime import threads as _threads

from .process import PATIENCE, everything, run, table


def surroundings():
    return {
        "pools": {pool["filepath"]: pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"},
        "random": (random.getstate(), pickle.dumps(np.random.get_state())),  # noqa: NPY002
        "errors": np.geterr(),
        "environment": dict(os.environ),
    }


def four_callers():
    import numba

    from fastmegp import MEGPRegressor

    threadpool_limits(3, "blas")
    before = surroundings()
    with ThreadPoolExecutor(4) as pool:  # They meet the kernels together, before any is loaded.
        together = list(pool.map(everything, [0, 1, 0, 1]))
    for seed in (0, 1):
        alone = everything(seed)
        np.testing.assert_array_equal(together[seed::2], [alone, alone])
    MEGPRegressor(generations=1, verbose=True).fit(*table(50))  # unseeded, with a bar
    with pytest.raises(ValueError, match="not initialized"):  # Its pool spins when idle, and kills a forked child.
        numba.threading_layer()
    assert surroundings() == before
    assert [thread.name for thread in threading.enumerate() if thread.daemon] == []
    assert multiprocessing.get_start_method(allow_none=True) is None


def test_threads_at_once_get_the_lone_results_and_leave_the_process_as_found():
    run(four_callers)


def outlive_the_main_thread():
    from fastmegp import MEGPRegressor

    def late():
        threading.main_thread().join()
        X, y = table(200)
        print(len(MEGPRegressor(generations=3, n_jobs=-1).fit(X, y).predict(table(50_000)[0])))

    _threads.thread_count(-1)
    threading.Thread(target=late).start()


def test_a_default_fit_does_not_need_the_main_thread():
    assert run(outlive_the_main_thread) == "50000"


@pytest.fixture
def four_cores(monkeypatch):
    monkeypatch.setattr(_threads, "_cores", lambda: 4)
    for name in ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)


def test_callers_share_the_spare_cores(four_cores):
    busy, release = threading.Barrier(5), threading.Event()

    def hold(job):
        busy.wait(PATIENCE)
        release.wait(PATIENCE)
        return job

    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(_threads.spread, hold, range(4), 4)
        busy.wait(PATIENCE)
        second = _threads.spread(lambda _: time.sleep(0.005) or threading.get_ident(), range(8), 4)
        release.set()
    assert first.result() == [0, 1, 2, 3]
    assert set(second) == {threading.get_ident()}
    again = threading.Barrier(4)
    assert sorted(_threads.spread(lambda _: again.wait(PATIENCE), range(4), 4)) == [0, 1, 2, 3]


@pytest.mark.parametrize("in_caller", [True, False])
def test_an_error_cancels_the_other_jobs_and_reaches_the_caller(four_cores, in_caller):
    both, cancelled, begun, caller = threading.Barrier(2), threading.Event(), [], threading.get_ident()

    def job(index):
        begun.append(index)
        both.wait(PATIENCE)
        if (threading.get_ident() == caller) == in_caller:
            raise KeyError("broken")
        cancelled.wait(PATIENCE)

    with pytest.raises(KeyError, match="broken"):
        _threads.spread(job, range(10), 2, cancelled.set)
    assert cancelled.is_set() and sorted(begun) == [0, 1]


def test_an_unfinished_job_waits_its_turn_again():
    turns = []

    def job(name):
        turns.append(name)
        return name.upper() if turns.count(name) == len(name) else _threads.AGAIN

    assert _threads.spread(job, ["aaa", "b", "cc"], 1) == ["AAA", "B", "CC"]
    assert turns == ["aaa", "b", "cc", "aaa", "cc", "aaa"]


def test_ctrl_c_does_not_wait_for_a_helper_that_cannot_stop(four_cores):
    both, released, finished, caller = threading.Barrier(2), threading.Event(), [], threading.get_ident()

    def job(_):
        both.wait(PATIENCE)
        if threading.get_ident() == caller:
            raise KeyboardInterrupt
        finished.append(released.wait(PATIENCE))

    with pytest.raises(KeyboardInterrupt):
        _threads.spread(job, range(2), 2)
    assert not finished
    released.set()


@pytest.mark.parametrize(("allowed", "default"), [("", 4), ("2", 2), ("3,1", 3), ("64", 4), ("0", 1), ("many", 4)])
def test_the_default_follows_the_environment_and_n_jobs_overrides_it(four_cores, monkeypatch, allowed, default):
    monkeypatch.setenv("OMP_NUM_THREADS", allowed)
    assert [_threads.thread_count(n) for n in (None, -1, -2, 2, 99, -99)] == [default, 4, 3, 2, 4, 1]
