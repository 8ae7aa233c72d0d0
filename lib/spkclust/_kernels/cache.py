"""Machine code kept beside Python's own compiled files. Where it cannot be kept, each run compiles it again."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from importlib.util import cache_from_source
from pathlib import Path

import llvmlite

_DIGEST_BYTES = 32


def cached_code(function: Callable[..., None], processor: str, build: Callable[[], bytes]) -> bytes:
    """What `build` gives for a kernel, as long as its module, this package, LLVM and the processor stay the same."""
    source = Path(function.__code__.co_filename)
    sources = b"".join(path.read_bytes() for path in (source, *sorted(Path(__file__).parent.glob("*.py"))))
    # The nodes of a cluster may share a folder and differ in their processors.
    machine = hashlib.sha256(processor.encode()).hexdigest()[:8]
    path = Path(cache_from_source(source)).with_name(f"{source.stem}.{function.__name__}.{machine}.kernel")

    def digest(code: bytes) -> bytes:
        return hashlib.sha256(sources + f"{llvmlite.__version__} {processor}".encode() + code).digest()

    with suppress(OSError):
        stored = path.read_bytes()
        if digest(code := stored[_DIGEST_BYTES:]) == stored[:_DIGEST_BYTES]:
            return code
    code = build()
    # A file that two jobs wrote at once, or that was cut short, fails its digest and is written again.
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(digest(code) + code)
    return code
