import numpy as np
import pytest

from helpers import json_of, refused, sh, write_wav

VERIFY = "spkclust verify-speaker --model=starter"


@pytest.fixture(autouse=True)
def _voices(_in_scratch_folder, long_clips):
    for number in range(3):
        write_wav(f"ann/{number}.wav", long_clips["so0024"][number])
    write_wav("ann.wav", np.concatenate(long_clips["so0024"][3:6]))
    write_wav("bob.wav", np.concatenate(long_clips["so0981"][3:6]))


def test_one_person_and_two():
    same, other = (json_of(f"{VERIFY} --json ann {name}") for name in ("ann.wav", "bob.wav"))
    assert (same["same"], other["same"]) == (True, False)
    assert other["probability"] < 0.1 < 0.9 < same["probability"]
    assert json_of(f"{VERIFY} --json bob.wav ann") == other
    assert json_of(f"{VERIFY} --json ann.wav ann.wav")["same"]
    assert sh(f"{VERIFY} ann bob.wav").stdout.startswith("different: probability 0.0")


def test_fewer_false_accepts_need_a_higher_probability():
    thresholds = [json_of(f"{VERIFY} --json --false-accept={x} ann bob.wav")["threshold"] for x in (0.2, 0.01, 0.001)]
    assert thresholds == sorted(set(thresholds))


def test_bad_input_gets_one_line():
    write_wav("silence.wav", np.zeros(16000))
    refused(f"{VERIFY} ann gone.wav", "gone.wav", "no such file")
    refused(f"{VERIFY} ann silence.wav", "silence.wav", "usable speech")
    refused(f"{VERIFY} --false-accept=0 ann bob.wav", "between 0.001 and 0.5")
