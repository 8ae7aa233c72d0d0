"""Kaldi's model files: UBMs and i-vector extractors. Text or binary in, binary out."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from spkclust.arrays import Array
from spkclust.errors import InputError, located
from spkclust.formats.streams import write_bytes
from spkclust.ivector._linalg import unpack
from spkclust.ivector.ubm import DiagonalUbm, FullUbm, Ubm
from spkclust.kaldi.model_files import checked, encode_model, read_field, read_model_file
from spkclust.kaldi.objects import ObjectReader, encode_array, encode_integer, encode_symmetric

if TYPE_CHECKING:
    from spkclust.ivector.extractor import Extractor


def _precisions(reader: ObjectReader, token: str, count: int, dim: int) -> Array:
    reader.expect(token)
    triangles = [checked(reader.array(packed=True), token, dim * (dim + 1) // 2) for _ in range(count)]
    precisions = unpack(np.stack(triangles).astype(np.float64), dim)
    try:
        np.linalg.cholesky(precisions)
    except np.linalg.LinAlgError:
        raise InputError(f"{token} is not positive definite") from None
    return precisions


def _parse_ubm(reader: ObjectReader) -> Ubm:
    diagonal = reader.expect("<DiagGMM>", "<FullGMM>") == "<DiagGMM>"
    if reader.expect("<GCONSTS>", "<WEIGHTS>") == "<GCONSTS>":
        reader.array()  # follows from the rest
        reader.expect("<WEIGHTS>")
    weights = checked(reader.array(), "<WEIGHTS>", None).astype(np.float64)
    if weights.min() < 0 or not weights.any():
        raise InputError("<WEIGHTS> are negative or all zero")
    scaled_means = read_field(reader, "<MEANS_INVVARS>" if diagonal else "<MEANS_INVCOVARS>", len(weights), None)
    if diagonal:
        precisions = read_field(reader, "<INV_VARS>", *scaled_means.shape)
        if precisions.min() <= 1e-30:
            raise InputError("<INV_VARS> are not all positive")
        reader.expect("</DiagGMM>")
        return DiagonalUbm(weights, scaled_means / precisions, 1 / precisions)
    precisions = _precisions(reader, "<INV_COVARS>", *scaled_means.shape)
    reader.expect("</FullGMM>")
    try:
        return FullUbm(weights, np.linalg.solve(precisions, scaled_means[:, :, None])[:, :, 0], precisions)
    except np.linalg.LinAlgError:
        raise InputError("<INV_COVARS> is singular") from None


def _parse_extractor(reader: ObjectReader) -> "Extractor":
    from spkclust.ivector.extractor import Extractor

    reader.expect("<IvectorExtractor>")
    reader.expect("<w>")
    if reader.array().size:
        raise InputError("this extractor's weights depend on the i-vector; train it with --use-weights=false")
    weights = read_field(reader, "<w_vec>", None)
    reader.expect("<M>")
    if reader.integer() != len(weights):
        raise InputError("<M> and <w_vec> differ in their number of Gaussians")
    matrices = [checked(reader.array(), "<M>", None, None).astype(np.float32)]
    matrices += [checked(reader.array(), "<M>", *matrices[0].shape).astype(np.float32) for _ in weights[1:]]
    precisions = _precisions(reader, "<SigmaInv>", len(weights), len(matrices[0]))
    reader.expect("<IvectorOffset>")
    offset = float(checked(np.array([reader.real()]), "<IvectorOffset>", 1)[0])
    reader.expect("</IvectorExtractor>")
    return Extractor(np.stack(matrices), precisions, offset, weights)


def read_ubm(name: str | Path) -> Ubm:
    """final.dubm or final.ubm, whichever the file holds."""
    return read_model_file(name, _parse_ubm)


def read_extractor(name: str | Path) -> "Extractor":
    """Kaldi's final.ie, in either precision."""
    return read_model_file(name, _parse_extractor)


def read_ubm_and_extractor(ubm_name: str | Path, extractor_name: str | Path) -> tuple[Ubm, "Extractor"]:
    """Both models, checked to belong together."""
    ubm = read_ubm(ubm_name)
    extractor = read_extractor(extractor_name)
    with located(f"{ubm_name} and {extractor_name} do not belong together"):
        extractor.check_fits(ubm)
    return ubm, extractor


def encode_ubm(ubm: Ubm) -> bytes:
    if isinstance(ubm, DiagonalUbm):
        name = "DiagGMM"
        means_token = "<MEANS_INVVARS>"
        scaled = ubm.means / ubm.variances
        precisions = b"<INV_VARS> " + encode_array((1 / ubm.variances).astype(np.float32))
    else:
        name = "FullGMM"
        means_token = "<MEANS_INVCOVARS>"
        scaled = (ubm.precisions @ ubm.means[..., None])[..., 0]
        precisions = b"<INV_COVARS> " + b"".join(map(encode_symmetric, ubm.precisions.astype(np.float32)))
    constants = ubm.log_norms - 0.5 * (scaled * ubm.means).sum(axis=1)
    fields = {"<GCONSTS>": constants, "<WEIGHTS>": ubm.weights, means_token: scaled}
    body = b"".join(f"{token} ".encode() + encode_array(array.astype(np.float32)) for token, array in fields.items())
    return encode_model(f"<{name}>", body, precisions, f"</{name}>")


def encode_extractor(extractor: "Extractor", dtype: type = np.float32) -> bytes:
    parts: list[str | bytes | Array] = ["<IvectorExtractor>", "<w>", np.zeros((0, 0), dtype)]
    parts += ["<w_vec>", extractor.weights.astype(dtype), "<M>", encode_integer(len(extractor.weights))]
    parts += [*extractor.projections.astype(dtype, copy=False), "<SigmaInv>"]
    parts += map(encode_symmetric, extractor.precisions.astype(dtype, copy=False))
    parts += ["<IvectorOffset>", b"\x08" + np.array(extractor.prior_offset, "<f8").tobytes()]
    return encode_model(*parts, "</IvectorExtractor>")


def write_ubm(name: str | Path, ubm: Ubm) -> None:
    """As Kaldi's final.dubm, or final.ubm for a full one."""
    write_bytes(name, encode_ubm(ubm))


def write_extractor(name: str | Path, extractor: "Extractor", *, double: bool = False) -> None:
    """Kaldi itself writes doubles, and reads floats as well."""
    write_bytes(name, encode_extractor(extractor, np.float64 if double else np.float32))
