"""One run at a time in a result folder."""

import fcntl

from spkclust.errors import InputError


def hold_lock(descriptor: int) -> None:
    """Lock an open file until the last process that shares it has ended, however it ends."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise InputError("the lock is held") from None
    except OSError:  # some network disks have no locks, which is no reason not to run
        return
