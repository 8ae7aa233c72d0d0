from pathlib import Path

import numpy as np
import pytest

from helpers import assert_kaldi_accepts, sh, write_wav
from spkclust.kaldi.data import DataFolder
from spkclust.kaldi.tables import read_labels, read_table


@pytest.fixture
def call(clips):
    left = clips["so0024-000"]
    write_wav("data/it's a call.wav", np.column_stack([left, np.resize(clips["so0981-000"], len(left))]))
    Path("data/wav.scp").write_text("call it's a call.wav\nunused it's a call.wav\n")
    Path("data/segments").write_text("x call 0 -1 A\ny call 0.5 -1 B\nz call 0.2 0.9\n")


def test_channels_and_open_ends_become_what_kaldi_accepts_and_give_the_same_features(call):
    sh("prepare-data data out")
    assert_kaldi_accepts("out")
    assert not DataFolder.read("out").speakers
    assert "call-b call B" in Path("out/reco2file_and_channel").read_text()
    sh(
        "for x in data out; do compute-mfcc --allow-commands=false --segments=$x/segments "
        "scp:$x/wav.scp ark:$x.ark; done"
    )
    before, after = (dict(read_table(f"ark:{name}.ark")) for name in ("data", "out"))
    assert before.keys() == after.keys()
    assert all(np.array_equal(before[key], after[key]) for key in before)


def test_kaldi_reads_such_a_channel(call, kaldi):
    sh("""prepare-data data out; grep ^y out/segments >y; compute-mfcc --segments=y scp:out/wav.scp ark:ours
        extract-segments scp:out/wav.scp y ark:- | compute-mfcc-feats --dither=0 ark:- ark:theirs""")
    assert np.allclose(*(dict(read_table(f"ark:{name}"))["y"] for name in ("ours", "theirs")), atol=0.01)


@pytest.mark.parametrize("options", ["", "--speakers-from-folders", "--always-segments=false"])
def test_a_folder_of_audio_becomes_one_too_and_its_other_files_are_counted(clips, options):
    write_wav("in/ann/1.wav", clips["so0024-000"])
    Path("in/ann/broken.mp3").write_text("not audio")
    Path("in/notes.txt").write_text("some notes")
    assert "1 files are left out" in sh(f"prepare-data {options} in out").stderr
    assert_kaldi_accepts("out")


@pytest.mark.parametrize("speakers", [["Ann", "Ann-Marie"], ["Ann", "Ann Lee", "Ann.B", "Bo"]])
def test_speakers_whose_keys_sort_in_another_order(clips, speakers):
    for speaker in speakers:
        for number in range(2):
            write_wav(f"in/{speaker}/{number}.wav", clips["so0024-000"])
    sh("prepare-data --speakers-from-folders in out; prepare-data out again")
    for folder in ("out", "again"):
        assert_kaldi_accepts(folder)
        assert len(Path(folder, "spk2utt").read_text().splitlines()) == len(speakers)
        assert all(key.partition("/")[0] == speaker for key, speaker in read_labels(f"{folder}/utt2spk").items())


def test_keys_that_take_turns_between_speakers_keep_their_speakers(call):
    Path("data/utt2spk").write_text("x B\ny A\nz B\n")
    sh("prepare-data data out")
    assert_kaldi_accepts("out")
    assert DataFolder.read("out").speakers == {"x": "B", "y": "A", "z": "B"}
