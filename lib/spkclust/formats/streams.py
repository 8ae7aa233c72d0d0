"""Kaldi's extended file names: files, standard streams, offsets and commands."""

import io
import os
import re
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, cast

from spkclust.errors import InputError
from spkclust.parallel import child_environment

_BUFFER_BYTES = 1 << 16
_children: set[subprocess.Popen[bytes]] = set()


def split_offset(name: str) -> tuple[str, int | None]:
    match = re.fullmatch(r"(.+):(\d{1,18})", name)
    return (match[1], int(match[2])) if match else (name, None)


def is_command(name: str) -> bool:
    """Whether `open_input` would run it."""
    return name.rstrip().endswith("|")


def is_plain_file(name: str) -> bool:
    return name != "-" and not is_command(name) and split_offset(name)[1] is None


def stop_children() -> None:
    for child in list(_children):
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)
        child.wait()
    import psutil

    # Worker processes and their commands, and a child that a signal overtook before it was noted.
    for started in psutil.Process().children(recursive=True):
        for kill in (os.killpg, os.kill):
            with suppress(ProcessLookupError, PermissionError):
                kill(started.pid, signal.SIGKILL)


def _check_status(command: str, status: int) -> None:
    # A writer cut off by its reader, as in `sort | head`, has not failed.
    if status not in (0, 128 + signal.SIGPIPE, -signal.SIGPIPE):
        raise InputError(f"the command '{command.strip()}' failed with status {status}")


def commands_allowed(*, by_default: bool) -> bool:
    """What the user said with --allow-commands or its variable, if anything."""
    said = os.environ.get("SPKCLUST_ALLOW_COMMANDS", "").lower()
    return said in ("true", "t", "1") if said else by_default


def check_allowed(command: str) -> None:
    if not commands_allowed(by_default=True):
        raise InputError(f"refusing to run '{command.strip()}': commands are off; see --allow-commands")


@contextmanager
def _run(command: str, **pipes: Any) -> Iterator[subprocess.Popen[bytes]]:
    check_allowed(command)
    # Its own process group lets us stop every program of a pipeline.
    child = subprocess.Popen(
        ["bash", "-o", "pipefail", "-c", command], start_new_session=True, env=child_environment(), **pipes
    )
    _children.add(child)
    try:
        yield child
    finally:
        if child.poll() is None:
            os.killpg(child.pid, signal.SIGKILL)
            child.wait()
        _children.discard(child)
        for pipe in filter(None, (child.stdin, child.stdout)):
            with suppress(BrokenPipeError):
                pipe.close()


@contextmanager
def _read_command(command: str, share_input: bool) -> Iterator[io.BufferedReader]:
    with _run(
        command, stdin=None if share_input else subprocess.DEVNULL, stdout=subprocess.PIPE, bufsize=_BUFFER_BYTES
    ) as child:
        stream = cast(io.BufferedReader, child.stdout)
        try:
            yield stream
        except InputError as error:
            # Data that stops short is a symptom; a dead producer is the cause.
            with suppress(subprocess.TimeoutExpired):
                if status := child.wait(timeout=0.5):
                    raise InputError(f"{error}; the command failed with status {status}") from None
            raise
        stream.close()
        _check_status(command, child.wait())


@contextmanager
def open_input(name: str | Path, *, share_input: bool = True) -> Iterator[io.BufferedReader]:
    """Open `file`, `file:offset`, `-` or `command |`. A Path is always a plain file.

    Args:
        share_input: let a command read our standard input. One from a list must not: ffmpeg would take the terminal.
    """
    if isinstance(name, str) and is_command(name):
        with _read_command(name.rstrip()[:-1], share_input) as stream:
            yield stream
        return
    path, offset = split_offset(name) if isinstance(name, str) else (name, None)
    try:
        file = open(0 if path == "-" else path, "rb", _BUFFER_BYTES, closefd=path != "-")  # noqa: SIM115
    except (OSError, ValueError) as error:
        raise InputError(f"cannot open {path}: {getattr(error, 'strerror', error)}") from None
    with file:
        if offset:
            file.seek(offset)
        yield cast(io.BufferedReader, file)


class _NamedFile(io.FileIO):
    """Reports a failed write, such as a full disk, under the name that the user gave."""

    shown_name = ""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            error.filename = self.shown_name
            raise


@contextmanager
def _write_file(path: str | Path | int, shown_name: str) -> Iterator[io.BufferedWriter]:
    try:
        raw = _NamedFile(path, "w", closefd=not isinstance(path, int))
    except OSError as error:
        error.filename = shown_name
        raise
    raw.shown_name = shown_name
    stream: io.BufferedWriter = io.BufferedWriter(raw, _BUFFER_BYTES)
    try:
        yield stream
        stream.flush()
    finally:
        with suppress(OSError):
            stream.close()


def _check_no_database(path: str | Path) -> None:
    if os.path.isfile(path) and os.access(path, os.R_OK):
        with open(path, "rb") as file:
            if file.read(16) == b"SQLite format 3\0":
                raise InputError(
                    f"{path} is a state or another database, and would be lost: name another file for the output"
                )


def is_file_output(name: str | Path) -> bool:
    """Whether `open_output` would write a file, and not to a stream, a command or a device."""
    is_stream = isinstance(name, str) and (name.startswith("|") or name in ("-", "/dev/stdout"))
    return not is_stream and (os.path.isfile(name) or not os.path.exists(name))


class Replacement:
    """Files that are written under hidden names, and take their own only when all are whole."""

    def __init__(self) -> None:
        self._partials: dict[Path, Path] = {}

    def __enter__(self) -> "Replacement":
        return self

    @contextmanager
    def open(self, name: str | Path, mode: int | None = None) -> Iterator[io.BufferedWriter]:
        """A file that is there keeps its mode."""
        _check_no_database(name)
        if os.path.isdir(name):
            raise InputError(f"{name} is a folder, where a file is to be written")
        target = Path(name).resolve()
        partial = target.with_name(f".{target.name[:50]}.{len(self._partials)}.{os.getpid()}.partial")
        self._partials[target] = partial
        with _write_file(partial, str(name)) as stream:
            if mode := target.stat().st_mode if target.exists() else mode:
                partial.chmod(mode)
            yield stream

    def write(self, path: Path, content: bytes, mode: int | None = None) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        with self.open(path, mode) as stream:
            stream.write(content)

    def commit(self) -> None:
        for target, partial in self._partials.items():
            partial.replace(target)
        self._partials.clear()

    def __exit__(self, *_: object) -> None:
        for partial in self._partials.values():
            with suppress(OSError):
                partial.unlink()


@contextmanager
def open_output(name: str | Path, *, atomic: bool = True) -> Iterator[io.BufferedWriter]:
    """Open `file`, `-` or `| command`. With `atomic`, a file gets its name only once it is whole."""
    if isinstance(name, str) and name.startswith("|"):
        with _run(name[1:], stdin=subprocess.PIPE) as child:
            stream = cast(io.BufferedWriter, child.stdin)
            try:
                yield stream
                stream.close()
            except BrokenPipeError:
                _check_status(name[1:], child.wait())
                raise
            _check_status(name[1:], child.wait())
    elif name in ("-", "/dev/stdout"):
        with _write_file(1, "standard output") as stream:
            yield stream
    elif not atomic or not is_file_output(name):
        _check_no_database(name)
        with _write_file(name, str(name)) as stream:
            yield stream
    else:
        with Replacement() as replacement:
            with replacement.open(name) as stream:
                yield stream
            replacement.commit()


def write_files(contents: dict[Path, bytes]) -> None:
    """Write files that belong together: none is replaced until all are on disk."""
    with Replacement() as replacement:
        for path, content in contents.items():
            replacement.write(path, content)
        replacement.commit()


def write_bytes(name: str | Path, content: bytes) -> None:
    """Write a whole output, as `open_output` names it."""
    with open_output(name) as stream:
        stream.write(content)
