from pathlib import Path

import pytest

from spkclust.corpora._files import read_keyed_sheet
from spkclust.corpora.challenge import KEY_FILE, prepare_challenge
from spkclust.corpora.simulation import simulate_challenge
from spkclust.errors import InputError


def read(text):
    Path("x.csv").write_bytes(text.encode())
    return [cells for _, cells in read_keyed_sheet(Path("x.csv"), ("ivectorid", "values"))]


@pytest.mark.parametrize(
    "text",
    [
        "ivectorid,duration_secs,values[600]\na,1,1 2\nb,2,3 4\n",
        "\ufeffIVectorID;Duration;Values[2]\r\na;1;1 2\r\n;;\r\nb;2;3 4",
        "Development set, 2014\n\nvalues\tivector_id\n1 2\ta\n\n3 4\tb\n",
        '"ivectorid", "values[600]",\n"a", "1 2",\n"b", "3 4",\n',
    ],
)
def test_a_sheet_reads_the_same_however_it_was_saved(text):
    assert read(text) == [["a", "1 2"], ["b", "3 4"]]


@pytest.mark.parametrize(
    "text, message",
    [
        ("id,values\na,1\n", "no header with the columns ivectorid"),
        ("title\nivectorid,values\na,1\na,2\n", "on line 3 and again on line 4"),
        ("ivectorid,values\na,1,5 2,5\n", "line 2: 4 cells"),
        ("ivectorid,values\n,\n", "no rows"),
        ("ivectorid,values\na b,1\n", "line 2: 'a b' holds white space"),
    ],
)
def test_a_bad_sheet_names_the_cause(text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_trials_come_in_submission_order_whatever_the_files_order():
    simulate_challenge("nist", size=0.005, dim=4)
    for path in Path("nist").glob("*.?sv"):
        header, *rows = path.read_text().splitlines(keepends=True)
        path.write_text(header + "".join(reversed(rows)))
    assert prepare_challenge("nist", "data") == (183, 7 * 48)
    key = sorted(line.split()[:3] for line in Path("nist", KEY_FILE).read_text().splitlines()[1:])
    assert [line.split() for line in Path("data/trials").read_text().splitlines()] == [row[:2] for row in key]
    assert sorted(line.split() for path in Path("data").glob("key.*") for line in path.read_text().splitlines()) == key


def test_a_third_word_in_the_challenge_key_is_not_taken_for_a_nontarget():
    simulate_challenge("nist", size=0.005, dim=4)
    Path("nist", KEY_FILE).write_text("m a Target prog x\nm b impostor eval x\nm c targte eval x\n")
    with pytest.raises(InputError, match="line 3: 'targte' is neither target nor 'impostor'"):
        prepare_challenge("nist", "data")
