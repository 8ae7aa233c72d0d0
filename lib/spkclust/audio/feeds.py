"""A stream from an HTTP or Icecast address, connected again whenever it drops."""

import base64
import http.client
import os
import threading
import time
import urllib.error
import urllib.request
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

from spkclust.arrays import Vector
from spkclust.errors import InputError

_SILENT_SECONDS = 10  # a server that sends nothing for so long has stalled
_FIRST_WAIT, _LONGEST_WAIT = 0.5, 60
_HEALTHY_SECONDS = 10  # a connection that lasts so long starts the waits afresh


@dataclass(frozen=True)
class Gap:
    """A time in which the feed gave no audio, in seconds since 1970. One that has not ended has no end."""

    start: float
    end: float | None
    reason: str


def is_address(name: str) -> bool:
    return name.lower().startswith(("http://", "https://"))


def _request(address: str) -> urllib.request.Request:
    """The password goes to that host alone, and not on to one that it points to."""
    try:
        parts = urlsplit(address)
        request = urllib.request.Request(parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl())
        is_whole = parts.hostname and parts.port != 0 and address.isascii() and address.split() == [address]
    except ValueError:
        is_whole = False
    if not is_whole:  # it is not shown, since the password may then be anywhere in it
        raise InputError("the address is not whole; write any / ? # or space in a password as %2F %3F %23 or %20")
    if parts.username is not None:
        login = unquote(f"{parts.username}:{parts.password or ''}").encode()
        request.add_unredirected_header("Authorization", f"Basic {base64.b64encode(login).decode()}")
    return request


def _reason(error: Exception) -> str:
    """Never the error's own text, which may quote the address."""
    if isinstance(error, urllib.error.HTTPError):
        return f"the server answered with status {error.code}"
    cause = getattr(error, "reason", error)
    if isinstance(cause, TimeoutError):
        return f"the server sent nothing for {_SILENT_SECONDS} s"
    return str(error) if isinstance(error, InputError) else getattr(cause, "strerror", None) or "the connection broke"


def _connection(request: urllib.request.Request, decode: Callable[[int], Iterator[Vector]]) -> Iterator[Vector]:
    response = urllib.request.urlopen(request, timeout=_SILENT_SECONDS)
    reading, writing = os.pipe()
    failures: list[Exception] = []

    def copy() -> None:
        with response, open(writing, "wb", buffering=0) as pipe:
            try:
                while data := response.read1(1 << 12):
                    pipe.write(data)
            except (OSError, http.client.HTTPException) as error:
                failures.append(error)

    threading.Thread(target=copy, daemon=True).start()
    try:
        yield from decode(reading)
    except InputError:
        if not failures:
            raise
    finally:
        os.close(reading)
    if failures:
        raise failures[0]


def feed_blocks(address: str, decode: Callable[[int], Iterator[Vector]]) -> Iterator[Vector | Gap]:
    """For ever. Each gap comes as it starts, and again as it ends.

    Args:
        decode: gives the samples of a pipe.
    """
    request = _request(address)
    wait = _FIRST_WAIT
    heard = gap = None
    while True:
        begun = time.time()
        reason = "the server ended the stream"
        try:
            for block in _connection(request, decode):
                if gap:
                    yield Gap(gap.start, time.time(), gap.reason)
                heard, gap = time.time(), None
                yield block
        except (InputError, OSError, http.client.HTTPException) as error:
            reason = _reason(error)
            if heard is None and (isinstance(error, InputError) or getattr(error, "code", 0) in (401, 403)):
                raise InputError(f"{request.host}: {reason}") from None
        if not gap:
            warnings.warn(f"{request.host}: {reason}; connecting again", stacklevel=1)
            yield (gap := Gap(heard or begun, None, reason))
        wait = _FIRST_WAIT if heard and heard > begun + _HEALTHY_SECONDS else wait
        time.sleep(wait)
        wait = min(2 * wait, _LONGEST_WAIT)
