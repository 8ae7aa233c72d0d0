"""Finding the audio files in a folder, and telling when one is complete."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from spkclust.audio.decoding import has_sound_track
from spkclust.errors import InputError
from spkclust.formats.keys import escape_key
from spkclust.formats.manifests import Manifest
from spkclust.formats.streams import is_plain_file
from spkclust.formats.transcripts.files import ENDINGS as TRANSCRIPT_ENDINGS
from spkclust.kaldi.data import DataFolder, Segment

_AUDIO_NAME = re.compile(
    r".*\.(wave?|flac|og[ga]|opus|mp3|sph|nist|aiff?|au|caf|w64|m4a|aac|amr|3gp|wma|webm)", re.IGNORECASE | re.DOTALL
)
SPEAKER_FOLDER = re.compile(r"speaker-\d+(-.*)?")
"""The name of a folder of links that we made. A link in one is never new audio."""
_UNFINISHED_NAME = re.compile(r".*\.(part|partial|tmp|crdownload|download)", re.IGNORECASE | re.DOTALL)


def why_not_audio(path: Path) -> str | None:
    """None for a file with a sound track, and for one whose name promises one, so that its failure is reported."""
    if not path.is_file():
        return "not a file"
    if _UNFINISHED_NAME.fullmatch(path.name):
        return "its name marks it as unfinished"
    if not _AUDIO_NAME.fullmatch(path.name) and not has_sound_track(path):
        return "not an audio file"
    if not is_plain_file(str(path)) or str(path) != str(path).rstrip():
        return "its name ends as a command or an offset does in a Kaldi list; rename it"
    if any(letter in "\r\n" or "\ud800" <= letter <= "\udfff" for letter in str(path)):
        return "its name has a line break or is not UTF-8, so a Kaldi list cannot hold it"
    return None


def is_companion(path: Path) -> bool:
    """Whether it is, by its name, a transcript or a recorder's notes on a call."""
    return path.suffix.lower() in TRANSCRIPT_ENDINGS


@dataclass(frozen=True)
class FolderScan:
    """The files below a folder."""

    audio: dict[str, Path]
    """By key, which is the path below the folder with its white space escaped."""
    others: dict[str, str]
    """The files left out, by key, each with the reason."""


def is_passed_over(path: Path) -> bool:
    """Hidden files, those that a recorder is still writing, and our own links."""
    return (
        path.name.startswith(".")
        or path.suffix == ".tmp"
        or (bool(SPEAKER_FOLDER.fullmatch(path.parent.name)) and path.is_symlink())
    )


def walk_files(top: Path, skip: Path | None = None) -> Iterator[Path]:
    """The files below `top` in order, following links, but not into hidden folders or into `skip`."""
    visited = {skip.resolve()} - {top.resolve()} if skip else set()

    def fail(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError) or Path(error.filename) == top:
            raise error

    for place, folders, names in os.walk(top, onerror=fail, followlinks=True):
        if (real := Path(place).resolve()) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (path for name in sorted(names) if not is_passed_over(path := Path(place, name)))


def key_below(top: Path, path: Path) -> str:
    """A file's key: its path below the folder, with its white space escaped."""
    return escape_key(path.relative_to(top).as_posix())


def scan_folder(folder: str | Path, *, skip: Path | None = None) -> FolderScan:
    """Every audio file below `folder`, following links, but not into hidden folders or into `skip`."""
    top = Path(folder).absolute()
    scan = FolderScan({}, {})
    for path in walk_files(top, skip):
        if is_companion(path):
            continue
        if reason := why_not_audio(path):
            scan.others[key_below(top, path)] = reason
        else:
            scan.audio[key_below(top, path)] = path
    return scan


def files_of(path: Path) -> list[Path]:
    """A file itself, or the audio files of a folder."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    return list(scan_folder(path).audio.values()) if path.is_dir() else [path]


def files_by_name(folder: str | Path) -> dict[str, list[Path]]:
    """The audio files of a folder that has a sub-folder for each name."""
    top = Path(folder).absolute()
    named = dict[str, list[Path]]()
    for path in scan_folder(top).audio.values():
        if path.parent == top:
            raise InputError(f"{path} has no name: put it in a sub-folder that is named after its speaker")
        named.setdefault(path.relative_to(top).parts[0], []).append(path)
    if not named:
        raise InputError(f"{folder}: expected a sub-folder of audio files for each name, and found none")
    return named


def _scan_file(path: Path) -> FolderScan:
    if reason := why_not_audio(path):
        raise InputError(f"{path}: {reason}")
    return FolderScan({escape_key(path.name): path}, {})


def data_from_manifest(manifest: Manifest, speaker_column: str | None = None) -> tuple[DataFolder, dict[str, str]]:
    """(one segment for each clip, the reason for each clip that is left out)"""
    data = DataFolder({}, [], {})
    left_out = {}
    segments = {}
    column = manifest.speaker_column(speaker_column)
    for row in manifest.rows():
        if not row.audio:
            continue
        path = manifest.locate(row.audio)
        if reason := why_not_audio(Path(path)) if path else "no such file":
            left_out[row.key] = reason
            continue
        data.recordings[escape_key(row.audio)] = str(path)
        segments[row.key] = Segment(row.key, escape_key(row.audio), row.start, row.end)
        if speaker := row.label(column):
            data.speakers[row.key] = escape_key(speaker)
    data.segments = list(segments.values())
    if not data.segments:
        raise InputError(
            f"{manifest.path}: none of its audio is there" + "".join(f", such as {x}" for x in list(left_out)[:1])
        )
    return data, left_out


def data_from_audio(folder: Path, speakers_from_folders: bool, skip: Path | None) -> tuple[DataFolder, dict[str, str]]:
    """(one segment for each audio file, the files left out). Keys lose their endings unless two would clash."""
    scan = scan_folder(folder, skip=skip) if folder.is_dir() else _scan_file(folder.absolute())
    stems = {key: key.removesuffix(Path(key).suffix) for key in scan.audio}
    uses = Counter([*stems.values(), *stems])
    recordings = {stems[key] if uses[stems[key]] == 1 else key: str(path) for key, path in scan.audio.items()}
    speakers = {key: key.partition("/")[0] for key in recordings if "/" in key and speakers_from_folders}
    if speakers_from_folders and recordings and not speakers:
        raise InputError(f"{folder} has no sub-folders to take as speakers")
    return DataFolder(recordings, [Segment(key, key) for key in recordings], speakers), scan.others


def read_data(
    folder: str | Path, *, speakers_from_folders: bool = False, skip: Path | None = None
) -> tuple[DataFolder, dict[str, str]]:
    """(the segments of a Kaldi data folder, a folder of audio or one file, the files left out with their reasons)"""
    folder = Path(folder)
    if not folder.exists():
        raise InputError(f"{folder}: no such file or folder")
    is_kaldi = (folder / "wav.scp").exists()
    data, others = (DataFolder.read(folder), {}) if is_kaldi else data_from_audio(folder, speakers_from_folders, skip)
    if not data.segments:
        raise InputError(f"{folder}: no audio files, and no wav.scp that lists any")
    return data, others


def file_stamp(path: str | Path) -> str:
    """Changes when the file does. A copy can keep the size and the date, but not the time of the last change."""
    status = os.stat(path)
    return f"{status.st_size} {status.st_mtime_ns} {status.st_mode:o} {status.st_ctime_ns}"


def is_unfinished_wav(path: Path) -> bool:
    """Whether the header is still a placeholder, or promises more than the file holds."""
    if not os.access(path, os.R_OK):
        return False
    with open(path, "rb") as file:
        header = file.read(8)
    promised = int.from_bytes(header[4:], "little") + 8
    size = path.stat().st_size
    return header[:4] == b"RIFF" and (promised > size + 1 or promised <= 44)
