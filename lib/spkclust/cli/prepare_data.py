from spkclust.cli._command import arguments, command, log, option, some, warn
from spkclust.errors import InputError


@command("prepare-data", "prepare-data demo data")
@option("--speakers-from-folders", False, "In a folder of audio, each sub-folder is one speaker.")
@option("--skip", None, "Do not look for audio in this folder, such as the results.", metavar="DIR")
@arguments("data-or-audio-dir...", "data-dir-out")
def main(speakers_from_folders: bool, skip: str | None, data_or_audio_dir: tuple[str, ...], data_dir_out: str) -> None:
    """Check Kaldi data folders or folders of audio, and write them as one clean data folder.

    The key of an audio file is its path below the folder, less its ending where that is unambiguous.
    Beside Kaldi's lists go audio.stamps, which changes when any audio file does, and ignored, which lists
    the files left out.
    """
    import os
    from pathlib import Path

    from spkclust.audio.decoding import check_readable
    from spkclust.audio.folders import data_from_audio, file_stamp
    from spkclust.kaldi.data import DataFolder
    from spkclust.kaldi.streams import check_allowed, split_offset, write_files

    data, ignored, target = DataFolder({}, [], {}), {}, Path(data_dir_out)
    for folder in map(Path, data_or_audio_dir):
        if not folder.is_dir():
            raise InputError(f"{folder}: no such folder")
        if folder.resolve() == target.resolve():
            raise InputError(f"{folder} would be overwritten: give another folder for the output")
        if (folder / "wav.scp").exists():
            more = DataFolder.read(folder)
        else:
            more, others = data_from_audio(folder, speakers_from_folders, Path(skip) if skip else None)
            ignored.update(others)
        if not more.segments:
            raise InputError(f"{folder}: no audio files, and no wav.scp that lists any")
        data.add(more, str(folder))
    if unlabelled := data.speakers and {segment.key for segment in data.segments} - data.speakers.keys():
        warn(f"{len(unlabelled)} segments have no speaker: {some(unlabelled)}")
    if ignored:
        warn(f"{len(ignored)} files are left out, as listed in {target / 'ignored'}: {some(ignored)}")
    files: set[str] = set()
    for key in sorted({segment.recording for segment in data.segments}):
        location = data.recordings[key]
        if location.endswith("|"):
            check_allowed(location[:-1])
            files.update(word for word in location.split() if os.path.isfile(word))
        elif not Path(path := split_offset(location)[0]).is_file():
            raise InputError(f"wav.scp, key {key}: no such file {path}")
        else:
            files.add(path)
    check_readable(Path(x) for x in data.recordings.values() if x in files and x.lower().endswith(".sph"))
    data.write(target)
    lists = {"audio.stamps": {path: file_stamp(path) for path in files}, "ignored": ignored}
    write_files(
        {target / name: "".join(f"{x} {rows[x]}\n" for x in sorted(rows)).encode() for name, rows in lists.items()}
    )
    log(f"{len(data.segments)} segments; {len(set(data.speakers.values()))} known speakers")
