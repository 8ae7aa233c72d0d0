"""The parsers under attack, and whole files for the attack to start from."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from spkclust.backend.files import encode_plda, read_plda
from spkclust.backend.plda import Plda
from spkclust.errors import InputError
from spkclust.ivector import files as models
from spkclust.ivector.extractor import Extractor
from spkclust.ivector.ubm import DiagonalUbm
from spkclust.kaldi.objects import encode_array
from spkclust.kaldi.tables import read_labels, read_matrices, read_table


def seeds():
    matrix = np.arange(20, dtype=np.float32).reshape(10, 2)
    ubm = DiagonalUbm(np.full(2, 0.5), np.eye(2), np.ones((2, 2)))
    return [
        *(b"k \0B" + encode_array(matrix, compress=form) for form in (None, "CM", "CM2", "CM3")),
        b"k " + encode_array(matrix[:2], text=True) + b"v \0B" + encode_array(np.ones(3)),
        b"k \0B\x04\x01\0\0\0l 2\n",
        b"<Plda>  [ 0 0 ]\n [\n 1 0\n 0 1 ]\n [ 2 1 ]\n</Plda> ",
        models.encode_ubm(ubm),
        models.encode_ubm(ubm.full),
        models.encode_extractor(Extractor(np.ones((2, 2, 3), np.float32), ubm.full.precisions, 100.0, ubm.weights)),
        encode_plda(Plda(np.zeros(2), np.eye(2), np.ones(2))),
    ]


def parse_everything(data, path):
    """Each parser must give a result or an InputError. Returns how many gave a result."""
    Path(path).write_bytes(data)
    parsers = (
        lambda name: list(read_table(f"ark:{name}")),
        lambda name: list(read_matrices(f"ark:{name}")),
        lambda name: read_labels(f"ark:{name}"),
        models.read_ubm,
        models.read_extractor,
        read_plda,
    )
    accepted = 0
    for parse in parsers:
        with suppress(InputError):
            parse(str(path))
            accepted += 1
    return accepted
