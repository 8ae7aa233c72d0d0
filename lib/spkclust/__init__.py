"""Speaker clustering of short speech segments, with Kaldi's files at every stage."""

__version__ = "0.1.0"

from spkclust import _moved

_moved.install()
