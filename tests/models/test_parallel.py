import threading

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from acdl._numerics import threads
from acdl._numerics.threads import n_workers, serial_blas, thread_map

pytestmark = pytest.mark.slow


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.fixture(autouse=True)
def two_threads():
    with threadpool_limits(2):
        yield


def test_holding_blas_leaves_the_pool_its_cores_and_nests_no_pool():
    both = threading.Barrier(2, timeout=30)

    def meet(_):
        both.wait()
        return n_workers()

    with serial_blas():
        assert blas_threads() == {1}
        assert thread_map(meet, range(2)) == [1, 1]
        assert n_workers() == 2


def test_blas_keeps_its_threads_for_large_products_and_gets_them_back_after_an_error():
    with serial_blas(10**12):
        assert blas_threads() == {2}
    with pytest.raises(ZeroDivisionError):
        thread_map(lambda item: 1 / item, [1, 0])
    assert blas_threads() == {2}


def test_the_limit_holds_under_a_quota_and_where_blas_reports_nothing(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(threads, "_n_cores", lambda: 1)
        with serial_blas(10**12):
            assert (n_workers(), blas_threads()) == (1, {1})
    monkeypatch.setattr(threads._blas(), "lib_controllers", [])
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert n_workers() == 1
