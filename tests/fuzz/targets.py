"""The parsers under attack, and whole files for the attack to start from."""

import warnings
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import is_dataclass
from pathlib import Path

import numpy as np

from spkclust.audio.decoding import open_audio
from spkclust.audio.samples import encode_wav
from spkclust.backend.files import encode_plda, read_plda
from spkclust.backend.plda import Plda
from spkclust.errors import InputError
from spkclust.formats.rttm import read_rttm, read_speech_marks, read_uem
from spkclust.formats.vector_files import vector_file_bytes
from spkclust.ivector import files as models
from spkclust.ivector.extractor import Extractor
from spkclust.ivector.ubm import DiagonalUbm
from spkclust.kaldi.data import read_sides
from spkclust.kaldi.objects import encode_array
from spkclust.kaldi.tables import load_vectors, read_labels, read_matrices, read_vectors


def seeds():
    matrix = np.arange(20, dtype=np.float32).reshape(10, 2)
    ubm = DiagonalUbm(np.full(2, 0.5), np.eye(2), np.ones((2, 2)))
    return [
        *(b"k \0B" + encode_array(matrix, compress=form) for form in (None, "CM", "CM2", "CM3")),
        b"k " + encode_array(matrix[:2], text=True) + b"m \0B" + encode_array(np.ones((3, 2))),
        b";; a comment\nSPEAKER a 1 0.50 1.25 <NA> <NA> x <NA> <NA>\n",
        b"a 1 0.5 2.5\n",
        b"0.5\t1.5\ta label\n",
        *(vector_file_bytes(name, ["a", "b"], matrix[:2]) for name in ("x.csv", "x.npy", "x.npz")),
        encode_wav(np.arange(40.0), 8000),
        b"k \0B\x04\x01\0\0\0l 2\n",
        b"<Plda>  [ 0 0 ]\n [\n 1 0\n 0 1 ]\n [ 2 1 ]\n</Plda> ",
        models.encode_ubm(ubm),
        models.encode_ubm(ubm.full),
        models.encode_extractor(Extractor(np.ones((2, 2, 3), np.float32), ubm.full.precisions, 100.0, ubm.weights)),
        encode_plda(Plda(np.zeros(2), np.eye(2), np.ones(2))),
    ]


def _numbers(value):
    """The floats anywhere inside a result."""
    if isinstance(value, np.ndarray | float):
        return [np.ravel(value)]
    parts = vars(value).values() if is_dataclass(value) else value.values() if isinstance(value, dict) else value
    return (
        [x for part in parts for x in _numbers(part)]
        if isinstance(parts, Iterable) and not isinstance(parts, str)
        else []
    )


def _first_second(name):
    with open_audio(Path(name)) as reader:
        return list(reader.blocks(0, reader.rate))


def parse_everything(data, path):
    """Each parser must give a result or an InputError. Returns the numbers of each result that is not empty."""
    parsers = {
        "": (
            lambda name: list(read_matrices(f"ark:{name}")),
            lambda name: list(read_vectors(f"ark:{name}")),
            lambda name: read_labels(f"ark:{name}"),
            *(models.read_ubm, models.read_extractor, read_plda, read_rttm, read_uem, read_speech_marks, read_sides),
        ),
        ".csv": (load_vectors, read_labels),
        ".npz": (load_vectors,),
        ".wav": (_first_second,) if data[:4] == b"RIFF" else (),
    }
    results = []
    for ending, group in parsers.items():
        Path(f"{path}{ending}").write_bytes(data)
        for parse in group:
            with suppress(InputError), warnings.catch_warnings():
                warnings.simplefilter("ignore")
                if result := parse(f"{path}{ending}"):
                    results.append(np.concatenate([[], *_numbers(result)]))
    return results
