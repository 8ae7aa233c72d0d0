"""One run, or one writer of exports, at a time in a folder."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from spkclust.errors import InputError


def hold_lock(descriptor: int) -> None:
    """Lock an open file until the last process that shares it has ended, however it ends."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise InputError("the lock is held") from None
    except OSError:  # some network disks have no locks, which is no reason not to run
        return


@contextmanager
def taking_turns(folder: Path) -> Iterator[None]:
    """With the other processes and threads that ask so for this folder."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # as above
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def is_held(lock: Path) -> bool:
    try:
        with open(lock, "rb") as file:
            hold_lock(file.fileno())
    except (InputError, OSError) as error:
        return isinstance(error, InputError)
    return False
