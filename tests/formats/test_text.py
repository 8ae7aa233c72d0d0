from pathlib import Path

import pytest

from spkclust.errors import InputError
from spkclust.features.files import read_front_end
from spkclust.features.options import FeatureOptions
from spkclust.formats.text import read_option_file
from spkclust.kaldi.data import DataFolder, Segment, read_segments
from spkclust.kaldi.trials import read_trials, scores_for

AS_SAVED = {
    "clean": lambda text: text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: "\ufeff" + text,
    "tabs": lambda text: text.replace(" ", "\t"),
    "blank lines": lambda text: "\n" + text.replace("\n", "  \n\n"),
    "no final newline": str.rstrip,
    "unsorted": lambda text: "".join(reversed(text.splitlines(keepends=True))),
}


@pytest.fixture(params=AS_SAVED)
def save(request):
    return lambda name, text: Path(name).write_bytes(AS_SAVED[request.param](text).encode())


def test_a_data_folder_reads_the_same_however_it_was_saved(save):
    save("wav.scp", "r /a/é.wav\nq /b.wav\n")
    save("segments", "u1 r 0 1.5\nu2 q 1.5 -1 B\n")
    save("spk2utt", "ann u1\nbob u2\n")
    data = DataFolder.read(".")
    assert data.recordings == {"r": "/a/é.wav", "q": "/b.wav"}
    assert set(data.segments) == {Segment("u1", "r", 0, 1.5), Segment("u2", "q", 1.5, -1, 1)}
    assert data.speakers == {"u1": "ann", "u2": "bob"}


def test_options_read_the_same_however_they_were_saved(save):
    save("a.conf", "--num_ceps=20 # why\n# note\n--vad\n--config=b.conf\n")
    save("b.conf", "--delta-window=3 --cmvn = 'mean'\n")
    assert {x for _, x in read_option_file("a.conf")} == {"--num-ceps=20", "--vad", "--delta-window=3", "--cmvn=mean"}


def test_scores_meet_their_trials_however_they_were_saved(save):
    Path("key").write_text("m a Target\nm b nontarget\nn a nontarget\n")
    save("scores", "n a -2\nm a 1.5\nx y 9\nm b 0\n")
    key = read_trials("key", "key")
    assert key.values.tolist() == [True, False, False]
    assert scores_for(key, read_trials("scores", "scores")).tolist() == [1.5, 0, -2]


@pytest.mark.parametrize(
    "content, message",
    [
        (b"u r 0 1\n\nu r 1 2\n", "u is on line 1 and again on line 3"),
        (b"u r 0,5 1,5\n", "line 1: expected"),
        (b"u r 2 1\n", "cannot run from 2 to 1"),
        (b"u r nan 1\n", "cannot run"),
        ("u r 0 1\n".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_bad_segments_name_the_cause(content, message):
    Path("segments").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_segments("segments")


@pytest.mark.parametrize(
    "text, message",
    [("m a target\nm a target\n", "line 1, line 2"), ("m a\nm b target x\n", "line 1"), ("m a maybe\n", "maybe")],
)
def test_bad_trials_name_the_cause(text, message):
    Path("key").write_text(text)
    with pytest.raises(InputError, match=message):
        read_trials("key", "key")


def test_an_option_file_cannot_include_itself():
    Path("a.conf").write_text("--config=a.conf\n")
    with pytest.raises(InputError, match="includes itself"):
        read_option_file("a.conf")


def test_values_in_a_models_option_file_may_have_any_letter_case():
    Path("mfcc.conf").write_text("--Window-Type=HAMMING\n--use-energy=False\n")
    assert read_front_end(".") == FeatureOptions(window_type="hamming", use_energy=False)
