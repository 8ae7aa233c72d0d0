"""A backend: the projection of Equation 5, PLDA, and the calibration of the default clustering."""

import hashlib
from dataclasses import dataclass, field, replace

import numpy as np

from spkclust.arrays import Matrix, Vector, unit_rows
from spkclust.backend.plda import Plda
from spkclust.errors import InputError

NEUTRAL_SCALE = 0.45


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """How the scores of a model's vectors become the probability of the same speaker."""

    scale: float = NEUTRAL_SCALE
    """From loose to strict: higher lowers every probability, and so gives more speakers."""
    profile: bytes | None = field(default=None, repr=False)
    """The file of the model's profile; None for vectors with no embedder."""

    def __post_init__(self) -> None:
        if not 0.01 <= self.scale <= 10:
            raise InputError(f"--scale={self.scale} must lie between 0.01 and 10")

    def with_scale(self, scale: float | None) -> "Calibration":
        """None keeps its own."""
        return self if scale is None else replace(self, scale=scale)


@dataclass(frozen=True)
class Backend:
    """What compares vectors: subtract the mean, transform, scale to length sqrt(dim), then PLDA."""

    plda: Plda
    mean: Vector | None = None
    transform: Matrix | None = None
    """Linear, or affine if it has one column more than the vectors."""
    calibration: Calibration = field(default_factory=Calibration)

    def __post_init__(self) -> None:
        dim = len(self.plda.mean)
        if self.transform is not None and len(self.transform) != dim:
            raise InputError(f"transform.mat gives dimension {len(self.transform)}, but plda takes {dim}")
        inputs = dim if self.transform is None else self.transform.shape[1]
        if self.mean is not None and len(self.mean) not in (inputs, inputs - (self.transform is not None)):
            raise InputError(f"mean.vec has dimension {len(self.mean)}, but the rest of the backend takes {inputs}")

    @property
    def input_dim(self) -> int | None:
        """None where only the vectors can tell a linear transform from an affine one."""
        if self.mean is not None:
            return len(self.mean)
        return len(self.plda.mean) if self.transform is None else None

    @property
    def fingerprint(self) -> str:
        """Changes with any number that affects a score, but not with the files' form."""
        parts = (self.mean, self.transform, self.plda.mean, self.plda.transform, self.plda.psi)
        return hashlib.sha256(b"|".join(b"" if x is None else x.astype("<f4").tobytes() for x in parts)).hexdigest()

    def project(self, vectors: Matrix) -> Matrix:
        """Subtract the mean, transform, and scale to length sqrt(dim)."""
        return project_vectors(vectors, self.mean, self.transform, self.input_dim)

    def to_plda_space(self, vectors: Matrix) -> Matrix:
        return self.plda.apply(self.project(vectors))


def project_vectors(
    vectors: Matrix, mean: Vector | None, transform: Matrix | None, expected: int | None = None
) -> Matrix:
    dim = vectors.shape[1]
    dtype = np.result_type(vectors, np.float32)
    if expected not in (None, dim) or (transform is not None and transform.shape[1] not in (dim, dim + 1)):
        takes = expected or (0 if transform is None else transform.shape[1])
        raise InputError(f"the vectors have dimension {dim}, but the backend takes {takes}")
    if mean is not None:
        vectors = vectors - mean.astype(dtype)
    if transform is not None:
        vectors = vectors @ transform[:, :dim].T.astype(dtype) + transform[:, dim:].sum(axis=1).astype(dtype)
    return unit_rows(vectors) * dtype.type(vectors.shape[1] ** 0.5)
