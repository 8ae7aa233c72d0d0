import os
import signal
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

from helpers import DEMO, STARTER, sh
from spkclust.errors import InputError
from spkclust.kaldi.data import DataFolder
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


def test_arrays_of_any_size_and_layout_arrive_whole_both_ways():
    rng = np.random.default_rng(0)
    sizes = (0, 5, 1_500_000, 3_000_000, 7, 1_000_000)  # some fit the shared memory, and some between them do not
    arrays = [*map(rng.random, sizes), rng.random((30, 20)).T, rng.random(40)[::2], np.frombuffer(b"12345678")]
    with in_processes(lambda given: given[::-1]) as call:
        answers = [call(arrays[start:]) for start in range(len(arrays))]
    for start, answer in enumerate(answers):
        assert all(np.array_equal(*pair) for pair in zip(answer[::-1], arrays[start:], strict=True))


def test_commands_write_the_same_with_and_without_workers():
    audio, model = f"--segments={DEMO}/segments scp:wav.scp", f"{STARTER}/final.dubm {STARTER}/final.ie"
    Path("wav.scp").write_text("".join(f"{key} {x}\n" for key, x in DataFolder.read(DEMO).recordings.items()))
    for threads in "13":
        sh(f"""export SPKCLUST_NUM_THREADS={threads}; mkdir {threads}
            compute-mfcc --model={STARTER} {audio} ark:- | tee {threads}/feats |
                extract-ivectors {model} ark:- 'ark:| cat >{threads}/ivectors'
            extract-embeddings {audio} ark:{threads}/vectors
            head -n 40 {DEMO}/utt2spk >labels
            make-report --max-clips=8 {DEMO} ark:{threads}/vectors labels {threads}/report""")
    for name in ("feats", "ivectors", "vectors", "report"):
        assert Path("1", name).read_bytes() == Path("3", name).read_bytes() != b"", name
