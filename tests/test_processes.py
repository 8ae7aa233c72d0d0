import os
import signal
import time

import numpy as np
import psutil
import pytest

from spkclust.errors import InputError
from spkclust.parallel import parallel_map
from spkclust.processes import in_processes


@pytest.fixture(autouse=True)
def three_workers(monkeypatch):
    monkeypatch.setenv("SPKCLUST_NUM_THREADS", "3")


def test_large_results_come_back_in_order_from_other_processes():
    def work(number):
        time.sleep(0.01 * (number % 3))
        return os.getpid(), np.full(500_000, number)

    with in_processes(work) as call:
        workers, arrays = zip(*parallel_map(call, range(12)), strict=True)
    assert [set(x.tolist()) for x in arrays] == [{number} for number in range(12)]
    assert len(set(workers)) == 3 and os.getpid() not in workers
    assert not any(map(psutil.pid_exists, workers))


def test_an_error_reaches_the_caller_and_the_worker_goes_on():
    def work(number):
        if number < 3:
            raise InputError(f"bad {number}")
        return number

    with in_processes(work) as call:
        for number in range(3):
            with pytest.raises(InputError, match=f"bad {number}"):
                call(number)
        assert call(7) == 7


def test_a_killed_worker_is_an_error_and_no_hang():
    with in_processes(lambda _: os.kill(os.getpid(), signal.SIGKILL)) as call:
        for _ in range(4):
            with pytest.raises(ChildProcessError, match="was killed"):
                call(0)
