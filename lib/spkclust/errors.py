"""The one exception that spkclust raises for input it cannot use."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """A file, array or option is unusable. The message is one line, meant for the user."""


@contextmanager
def located(place: str) -> Iterator[None]:
    """Put the file or key being worked on in front of any input error."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{place}: {error}") from None


def some(keys: Iterable[str], most: int = 5) -> str:
    """A few of many keys, for a message."""
    ordered = sorted(keys)
    return ", ".join(ordered[:most]) + (", ..." if len(ordered) > most else "")
