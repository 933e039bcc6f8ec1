import multiprocessing
import sys

import numpy as np
import pytest

from .process import PATIENCE, everything, run, table

forks = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely after BLAS has run")


def in_fork(body):
    child = multiprocessing.get_context("fork").Process(target=body, daemon=True)
    child.start()
    child.join(PATIENCE / 2)
    return child.exitcode


def fork_after_a_fit():
    from fastmegp._runtime.threads import thread_count

    def again():
        np.testing.assert_array_equal(everything(0), expected)
        assert thread_count(None) == 1

    expected = everything(0)
    print(in_fork(again))
    np.testing.assert_array_equal(everything(0), expected)


@forks
def test_a_forked_child_repeats_its_parents_results():
    assert run(fork_after_a_fit, NUMBA_NUM_THREADS=None, OMP_NUM_THREADS=None) == "0"


def optimise(seed):
    from fastmegp import minimize
    from fastmegp._runtime.threads import thread_count

    return minimize(np.linalg.norm, [(-1, 1)] * 2, n_calls=12, random_state=seed).fun, thread_count(None)


def workers_on_a_cold_cache():
    from joblib import Parallel, cpu_count, delayed
    from numba.core import event

    results = Parallel(2)(delayed(optimise)(seed) for seed in (0, 1))
    assert all(threads <= max(cpu_count() // 2, 1) for _, threads in results)
    with event.install_recorder("numba:compile") as compiled:
        assert [optimise(seed)[0] for seed in (0, 1)] == [value for value, _ in results]
    print(len(compiled.buffer))


def test_workers_racing_to_compile_share_the_cores_and_leave_a_sound_cache(tmp_path):
    assert run(workers_on_a_cold_cache, NUMBA_CACHE_DIR=tmp_path, NUMBA_NUM_THREADS=None, OMP_NUM_THREADS=None) == "0"
    assert list(tmp_path.rglob("*.kernel"))


def test_cross_validation_in_workers_matches_one_process():
    from sklearn.model_selection import cross_val_predict

    from fastmegp import MEGPRegressor

    model = MEGPRegressor(generations=3, random_state=0)
    here, there = (cross_val_predict(model, *table(200), cv=2, n_jobs=jobs) for jobs in (1, 2))
    np.testing.assert_array_equal(here, there)
