"""Finding the audio files in a folder, and telling when one is complete."""

import os
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from spkclust.errors import InputError
from spkclust.kaldi.data import DataFolder, Segment
from spkclust.kaldi.keys import escape_key

_AUDIO_NAME = re.compile(
    r".*\.(wave?|flac|og[ga]|opus|mp3|sph|nist|aiff?|au|caf|w64|m4a|aac|amr|3gp|wma|webm)", re.IGNORECASE | re.DOTALL
)


@dataclass(frozen=True)
class FolderScan:
    audio: dict[str, Path]
    """By key, which is the path below the folder with its white space escaped."""
    others: dict[str, str]
    """The files left out, by key, each with the reason."""


def scan_folder(folder: str | Path, *, skip: Path | None = None) -> FolderScan:
    """Every audio file below `folder`, following links, but not into hidden folders or into `skip`."""
    top = Path(folder).absolute()
    scan, visited = FolderScan({}, {}), {skip.resolve()} - {top.resolve()} if skip else set()

    def fail(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError) or Path(error.filename) == top:
            raise error

    for place, folders, names in os.walk(top, onerror=fail, followlinks=True):
        if (real := Path(place).resolve()) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for path in (Path(place, name) for name in sorted(names) if not name.startswith(".")):
            key = escape_key(path.relative_to(top).as_posix())
            if not _AUDIO_NAME.fullmatch(path.name) or not path.is_file():
                scan.others[key] = "not an audio file"
            elif any(letter in "\r\n" or "\ud800" <= letter <= "\udfff" for letter in str(path)):
                scan.others[key] = "its name has a line break or is not UTF-8, so a Kaldi list cannot hold it"
            else:
                scan.audio[key] = path
    return scan


def data_from_audio(folder: Path, speakers_from_folders: bool, skip: Path | None) -> tuple[DataFolder, dict[str, str]]:
    """(one segment for each audio file, the files left out). Keys lose their endings unless two would clash."""
    scan = scan_folder(folder, skip=skip)
    stems = {key: key.rpartition(".")[0] for key in scan.audio}
    uses = Counter([*stems.values(), *stems])
    recordings = {stems[key] if uses[stems[key]] == 1 else key: str(path) for key, path in scan.audio.items()}
    speakers = {key: key.partition("/")[0] for key in recordings if "/" in key and speakers_from_folders}
    if speakers_from_folders and recordings and not speakers:
        raise InputError(f"{folder} has no sub-folders to take as speakers")
    return DataFolder(recordings, [Segment(key, key) for key in recordings], speakers), scan.others


def file_stamp(path: str | Path) -> str:
    """Changes when the file does."""
    status = os.stat(path)
    return f"{status.st_size} {status.st_mtime_ns} {status.st_mode:o}"


def is_unfinished_wav(path: Path) -> bool:
    """Whether the header is still a placeholder, or promises more than the file holds."""
    if not os.access(path, os.R_OK):
        return False
    with open(path, "rb") as file:
        header = file.read(8)
    promised, size = int.from_bytes(header[4:], "little") + 8, path.stat().st_size
    return header[:4] == b"RIFF" and (promised > size + 1 or promised <= 44)
