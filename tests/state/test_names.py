"""Any name that is accepted exports in every form, and no two speakers read alike."""

import html
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pympi
import webvtt
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st
from praatio import textgrid

from helpers import true_backend, voices
from spkclust.errors import InputError
from spkclust.export.turns import ANNOTATIONS
from spkclust.export.writing import write_exports
from spkclust.formats.rttm import read_rttm
from spkclust.review.corrections import name_speaker
from spkclust.state import Arrival, IncrementalClusterer, Store
from spkclust.state.records import Export

NAMES = st.text(max_size=8) | st.lists(st.sampled_from([*'-><&"#_ /3', "Speaker ", "\u200c", "é"]), max_size=4).map(
    "".join
)


@settings(max_examples=120)
@given(NAMES, NAMES)
@example("Ann --", "A --> B")
@example("Speaker 3", "3")
@example("Ann B", "Ann_B")
def test_each_form_gives_back_three_speakers(first, second):
    vectors = voices([3])[0]
    arrivals = [Arrival(f"r{n}", x, "/r.wav", 1, "r", n, n + 1) for n, x in enumerate(vectors)]
    with TemporaryDirectory() as name, Store(Path(name, "state.db"), create=True) as store:
        clusterer = IncrementalClusterer(store, true_backend())
        clusterer.add_offline(arrivals, np.array([1, 2, 3]))
        try:
            name_speaker(clusterer, 1, first)
            name_speaker(clusterer, 2, second)
        except InputError:
            assume(False)
        folder = Path(name)
        write_exports(
            store, [Export(x, folder / x) for x in (*ANNOTATIONS, "rttm", "csv", "turns", "talk-times", "links")]
        )
        labels = [line.split("\t")[2] for line in (folder / "audacity/r.txt").read_text().split("\n")[:-1]]
        assert len(set(labels)) == 3
        assert labels[0].startswith(first.strip())
        assert [html.unescape(x.voice).strip() for x in webvtt.read(folder / "webvtt/r.vtt").captions] == labels
        assert list(pympi.Eaf(str(folder / "elan/r.eaf")).get_tier_names()) == labels
        assert list(textgrid.openTextgrid(folder / "textgrid/r.TextGrid", False).tierNames) == labels
        assert len({x.speaker for x in read_rttm(folder / "rttm")}) == 3
        assert len(list(folder.glob("links/speaker-*"))) == 3
