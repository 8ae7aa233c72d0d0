"""A manifest keeps every row, whatever its text holds."""

import csv
import io
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spkclust.formats.manifests import Manifest


def rows_and_copy(name, text):
    Path(name).write_text(text, "utf-8")
    manifest = Manifest(name)
    return [(x.audio, x.label("clientid")) for x in manifest.rows()], b"".join(manifest.lines((), lambda row: ()))


def rows_of(texts):
    rows = [(f"{number}.wav", *pair, f"s{number}") for number, pair in enumerate(texts)]
    return [("path", "sentence", "translation", "client_id"), *rows], [(row[0], row[-1]) for row in rows]


@given(st.lists(st.tuples(*[st.text('""\', ;a\\\u2028', max_size=5)] * 2), min_size=1, max_size=6))
def test_a_tsv_with_no_quoting(texts):
    rows, wanted = rows_of(texts)
    text = "".join("\t".join(row) + "\n" for row in rows)
    assert rows_and_copy("a.tsv", text) == (wanted, text.encode())


@pytest.mark.parametrize("separator", ",\t;")
@given(st.lists(st.tuples(*[st.text('"\n\t,;a', max_size=5)] * 2), min_size=1, max_size=6))
def test_a_sheet_with_quoting(separator, texts):
    rows, wanted = rows_of(texts)
    csv.writer(text := io.StringIO(), delimiter=separator, lineterminator="\n").writerows(rows)
    assert rows_and_copy("a.csv", text.getvalue()) == (wanted, text.getvalue().encode())


def test_a_csv_with_a_bare_quote_and_a_very_long_cell():
    rows, wanted = rows_of([('"open', "a"), ("b" * 200_000, "c"), ('shut"', "d")])
    assert rows_and_copy("a.csv", "".join(",".join(row) + "\n" for row in rows))[0] == wanted


@pytest.mark.parametrize("label", ['"infer"', '"UNK"', "null", '""', "-1"])
def test_a_placeholder_is_not_a_speaker(label):
    Path("a.json").write_text(f'{{"audio_filepath": "a.wav", "label": {label}}}\n')
    manifest = Manifest("a.json")
    assert [row.label(manifest.speaker_column()) for row in manifest.rows()] == [None]
