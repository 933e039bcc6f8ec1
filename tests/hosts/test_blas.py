"""The host's BLAS settings, during and after calls that hold BLAS to one thread."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from fastmegp import MEGPRegressor, minimize
from fastmegp._runtime import threads

from .process import table


def counts():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.fixture
def pair():
    """Two threads that stay alive, in a host that has asked for three BLAS threads."""
    if not counts():
        pytest.skip("threadpoolctl cannot control this BLAS")
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second, threadpool_limits(None):
        with ThreadPoolExecutor(1) as passing:  # A thread that has ended owns no limit.
            passing.submit(threadpool_limits, 3, "blas").result()
        if counts() != {3}:
            pytest.skip("this BLAS has a limit for each thread")
        yield first, second


def under_a_limit_of_two():
    with threadpool_limits(2, "blas"):
        return counts()


@pytest.mark.parametrize(
    "call", [lambda: MEGPRegressor(generations=1).fit(*table(50)), lambda: minimize(sum, [(0, 1)], n_calls=10)]
)
def test_the_hosts_own_limit_works_on_another_thread_after_a_call(pair, call):
    pair[0].submit(call).result()
    assert pair[1].submit(under_a_limit_of_two).result() == {2}
    assert counts() == {3}


@pytest.mark.parametrize("leaving", [(0, 1), (1, 0)])
def test_the_limit_lasts_until_the_last_overlapping_call_ends(pair, leaving):
    calls, seen = [ExitStack(), ExitStack()], []
    for thread, call in zip(pair, calls, strict=True):
        thread.submit(call.enter_context, threads.single_blas_thread()).result()
    for i in leaving:
        seen.append(counts())
        pair[i].submit(calls[i].close).result()
    assert [*seen, counts()] == [{1}, {1}, {3}]


def test_a_setting_that_the_host_makes_during_a_call_stays(pair):
    with threads.single_blas_thread():
        threadpool_limits(2, "blas")
    assert counts() == {2}


def test_a_library_with_a_limit_for_each_thread_is_limited_and_restored_on_each(monkeypatch):
    class Library(threading.local):
        num_threads = 3

        def set_num_threads(self, count):
            self.num_threads = count

    def look(_):
        both.wait(60)
        return library.num_threads

    library, both, (*_, nothing) = Library(), threading.Barrier(2), threads._blas()
    monkeypatch.setattr(threads, "_blas", lambda: ([], [library], nothing))
    monkeypatch.setattr(threads, "_cores", lambda: 2)
    with threads.single_blas_thread():
        assert threads.spread(look, range(2), 2) == [1, 1]
    assert library.num_threads == 3
