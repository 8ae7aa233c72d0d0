import multiprocessing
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
from spkclust.parallel import map_in_workers


@pytest.fixture(autouse=True)
def three_workers(monkeypatch):
    monkeypatch.setenv("SPKCLUST_NUM_THREADS", "3")


def test_large_results_come_back_in_order_from_other_processes():
    def work(number):
        time.sleep(0.01 * (number % 3))
        return os.getpid(), np.full(500_000, number)

    workers, arrays = zip(*map_in_workers(work, range(12), processes=True), strict=True)
    assert [set(x.tolist()) for x in arrays] == [{number} for number in range(12)]
    assert os.getpid() not in workers
    assert not any(map(psutil.pid_exists, workers))


@pytest.mark.parametrize("daemon", [False, True])
def test_a_process_that_multiprocessing_started_gets_its_results_and_ends(daemon):
    def work():
        assert list(map_in_workers(abs, [-1, -2, -3], processes=True)) == [1, 2, 3]

    child = multiprocessing.get_context("fork").Process(target=work, daemon=daemon)
    child.start()
    child.join(30)
    child.kill()
    assert child.exitcode == 0


def test_an_error_reaches_the_caller():
    def work(number):
        raise InputError(f"bad {number}")

    with pytest.raises(InputError, match="bad 0"):
        list(map_in_workers(work, range(3), processes=True))


def test_a_killed_worker_is_an_error_and_no_hang():
    with pytest.raises(ChildProcessError, match="was killed"):
        list(map_in_workers(lambda _: os.kill(os.getpid(), signal.SIGKILL), range(4), processes=True))


def test_commands_write_the_same_with_and_without_workers():
    audio, model = "--segments=segments scp:wav.scp", f"{STARTER}/final.dubm {STARTER}/final.ie"
    Path("wav.scp").write_text("".join(f"{key} {x}\n" for key, x in DataFolder.read(DEMO).recordings.items()))
    for threads in "13":
        sh(
            f"""export SPKCLUST_NUM_THREADS={threads}; mkdir {threads}; head -n 40 {DEMO}/segments >segments
            compute-mfcc --model={STARTER} {audio} ark:- | tee {threads}/feats |
                extract-ivectors {model} ark:- 'ark:| cat >{threads}/ivectors'
            extract-embeddings {audio} ark:{threads}/vectors
            head -n 20 {DEMO}/utt2spk >labels
            make-report --max-clips=8 {DEMO} ark:{threads}/vectors labels {threads}/report""",
        )
    for name in ("feats", "ivectors", "vectors", "report"):
        assert Path("1", name).read_bytes() == Path("3", name).read_bytes() != b"", name
