"""Models that are known by name, and fetched once from the Hugging Face hub."""

import errno
import hashlib
import logging
import ssl
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from spkclust.errors import InputError


class HubUnavailableError(InputError):
    """The hub refuses the file, or cannot be reached. Only then may a default give way to another."""


@dataclass(frozen=True)
class HubFile:
    """One file of a repository, at a pinned revision."""

    repository: str
    path: str
    revision: str
    sha256: str


SPEAKER_NETWORKS = {
    "campplus": HubFile(
        "csukuangfj/speaker-embedding-models",
        "3dspeaker_speech_campplus_sv_zh_en_16k-common_advanced.onnx",
        "0743f301363dec56491a490f6d6cbc9d67f9a3bf",
        "aa3cfc16963a10586a9393f5035d6d6b57e98d358b347f80c2a30bf4f00ceba2",
    )
}
SEGMENTATION_NETWORKS = {
    "pyannote": HubFile(
        "onnx-community/pyannote-segmentation-3.0",
        "onnx/model.onnx",
        "733a93b6473d019a773298e08cefa686894b1854",
        "057ee564753071c0b09b5b611648b50ac188d50846bff5f01e9f7bbf1591ea25",
    )
}
_AFTER_STATUS = {
    401: ", asking for a login that this public file does not need; check HF_ENDPOINT and any proxy",
    403: ", forbidding it; check HF_ENDPOINT and whether a proxy or mirror blocks it",
    404: ", and does not have it; check HF_ENDPOINT",
}


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


def _failure(error: Exception) -> tuple[type[InputError], str]:
    """(its kind, its cause). The hub's client wraps the cause, and calls every failure a lost connection."""
    from huggingface_hub.errors import LocalEntryNotFoundError

    for cause in _chain(error):
        number = getattr(cause, "errno", None)
        if number in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            return InputError, "the disk is full; free some space, or set HF_HOME to a folder on another disk"
        if number in (errno.EACCES, errno.EROFS, errno.ENOTDIR) and not isinstance(error, LocalEntryNotFoundError):
            return InputError, "its cache cannot be written; set HF_HOME to a folder of your own"
        if (status := getattr(getattr(cause, "response", None), "status_code", 0)) >= 400:
            advice = _AFTER_STATUS.get(status, "; try again later")
            return HubUnavailableError, f"the hub answered with status {status}{advice}"
        if isinstance(cause, ssl.SSLCertVerificationError):
            advice = "behind a proxy, set SSL_CERT_FILE to the proxy's certificate"
            return HubUnavailableError, f"the hub's certificate is not trusted; {advice}"
    # The class of a proxy's refusal is that of whichever HTTP library the client has.
    if isinstance(error, LocalEntryNotFoundError) or type(error).__name__ == "ProxyError":
        return HubUnavailableError, "there is no connection to the hub; check the network, a proxy or HF_HUB_OFFLINE"
    return InputError, "the download was cut off; try again"


def _is_intact(path: Path, file: HubFile) -> bool:
    if hashlib.sha256(path.read_bytes()).hexdigest() == file.sha256:
        return True
    path.resolve().unlink()
    path.unlink(missing_ok=True)
    return False


def _download(file: HubFile) -> Path:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.utils import disable_progress_bars

    logging.getLogger("huggingface_hub").setLevel(logging.CRITICAL)  # it reports each retry
    if not sys.stderr.isatty():
        disable_progress_bars()
    # The files are public, and a stale token would be refused.
    return Path(hf_hub_download(file.repository, file.path, revision=file.revision, token=False))


def fetch(name: str, file: HubFile) -> Path:
    """The file in the hub's cache, checked. Once it is there, no connection is needed or made."""
    from huggingface_hub.constants import HF_HUB_CACHE

    # The cache's documented layout. Asking the client would load its HTTP library, which takes a quarter of a second.
    cached = Path(HF_HUB_CACHE, f"models--{file.repository.replace('/', '--')}", "snapshots", file.revision, file.path)
    way_out = f"or download {file.path} from huggingface.co/{file.repository} yourself and give its path"
    try:
        if cached.is_file() and _is_intact(cached, file):
            return cached
        path = _download(file)
    except Exception as error:  # those of its HTTP library share no base with the rest
        kind, cause = _failure(error)
        raise kind(f"cannot fetch {name}: {cause}, {way_out}") from None
    if not _is_intact(path, file):
        raise InputError(
            f"cannot fetch {name}: the download has the wrong SHA-256 checksum, and was deleted; try again, {way_out}"
        )
    return path


def locate(model: str | Path, known: dict[str, HubFile], *also_known: str) -> Path:
    """A file or folder that exists, or the hub's file of that name."""
    if isinstance(model, str) and model in known:
        return fetch(model, known[model])
    if not Path(model).exists():
        names = ", ".join([*known, *also_known])
        raise InputError(f"{model}: no such file or folder, and no model of that name; the known names are {names}")
    return Path(model)
