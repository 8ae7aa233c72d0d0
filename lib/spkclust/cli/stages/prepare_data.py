from spkclust.cli import _options
from spkclust.cli._command import arguments, command, log, option


@command("prepare-data", "prepare-data demo data")
@option("--speakers-from-folders", False, "In a folder of audio, each sub-folder is one speaker.")
@option("--skip", None, "Do not look for audio in this folder, such as the results.", metavar="DIR")
@option("--always-segments", True, "Write segments also where each is a whole recording, which means measuring them.")
@option("--audio-column", None, "In a manifest, the column of audio files, if it is not a usual one.", metavar="TITLE")
@option(
    "--speaker-column",
    None,
    "And that of known speakers; by default speaker, speaker_id or client_id.",
    metavar="TITLE",
)
@_options.channels("mix")
@_options.overwrite
@arguments("data-or-audio-dir...", "data-dir-out")
def main(
    speakers_from_folders: bool,
    skip: str | None,
    always_segments: bool,
    audio_column: str | None,
    speaker_column: str | None,
    channels: str,
    overwrite: bool,
    data_or_audio_dir: tuple[str, ...],
    data_dir_out: str,
) -> None:
    """Check Kaldi data folders, audio or manifests, and write them as one data folder that Kaldi accepts.

    The key of an audio file is its path below the folder, less its ending where that is unambiguous.
    Beside Kaldi's lists go audio.stamps, which changes when any audio file does; ignored, which lists the files
    left out; and reference, which is utt2spk without the segments whose speaker is not known.
    """
    from pathlib import Path

    from spkclust.audio.preparing import prepare_data

    data = prepare_data(
        data_or_audio_dir,
        data_dir_out,
        speakers_from_folders=speakers_from_folders,
        skip=Path(skip) if skip else None,
        always_segments=always_segments,
        overwrite=overwrite,
        audio_column=audio_column,
        speaker_column=speaker_column,
        channels=channels,
    )
    log(f"{len(data.segments)} segments; {len(set(data.speakers.values()))} known speakers")
