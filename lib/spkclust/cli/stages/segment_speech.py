import click

from spkclust.cli import _options
from spkclust.cli._command import arguments, audio_progress, command, log, option, warn


@command(
    "segment-speech", 'segment-speech --segmentation=none "scp:head -n 2 data/wav.scp |" subsegments ark:activity.ark'
)
@option(
    "--segmentation",
    "auto",
    "The network: pyannote (from the hub) or an .onnx file; none for speech detection and sliding windows. "
    "auto is pyannote, unless --model is an i-vector model.",
    metavar="S",
)
@option("--model", None, "The model that will embed the subsegments, for its channel and for auto.", metavar="M")
@option(
    "--speech-marks",
    None,
    "Where all the speech is: an RTTM, a segments file, a .uem, or Audacity's labels.",
    metavar="FILE",
)
@option(
    "--channel", None, "Channel to use, from 0; by default the model's, or the mean of all.", click.IntRange(min=-1)
)
@option(
    "--write-skipped", None, "Write the key and the reason of each recording that gave no subsegment.", metavar="FILE"
)
@_options.device
@_options.part
@arguments("wav-rspecifier", "segments-out", "activity-wspecifier")
def main(
    segmentation: str,
    model: str | None,
    speech_marks: str | None,
    channel: int | None,
    write_skipped: str | None,
    device: str,
    part: tuple[int, int],
    wav_rspecifier: str,
    segments_out: str,
    activity_wspecifier: str,
) -> None:
    """Cut long recordings into subsegments of one speaker each, and find where speakers overlap.

    Writes a Kaldi segments file, and for each subsegment a matrix of its activity, which extract-embeddings,
    cluster-pieces and make-turns read. Unreadable audio is an error, unless the rspecifier has the option p.
    """
    from contextlib import ExitStack
    from pathlib import Path

    from spkclust.cli._outputs import optional_tables
    from spkclust.diarize.files import write_subsegments
    from spkclust.diarize.recordings import load_segmentation, marks_for, segment_recordings
    from spkclust.errors import InputError
    from spkclust.features.vad import NoSpeechError
    from spkclust.formats.rttm import read_speech_marks
    from spkclust.kaldi.data import read_sides, read_wav_scp
    from spkclust.kaldi.specifiers import is_specifier, parse_specifier
    from spkclust.kaldi.tables import in_part
    from spkclust.model.folders import load_model

    specifier = parse_specifier(wav_rspecifier if is_specifier(wav_rspecifier) else f"scp:{wav_rspecifier}")
    if not specifier.script:
        raise InputError(f"{wav_rspecifier}: later stages read the recordings again, so give a wav.scp")
    recordings = read_wav_scp(specifier.script)
    loaded = load_model(model, with_backend=False) if model else None
    sides_file = Path(specifier.script).with_name("reco2file_and_channel")
    sides = read_sides(sides_file) if sides_file.exists() else None
    marks = marks_for(read_speech_marks(speech_marks, sides), list(recordings), speech_marks) if speech_marks else None
    network = load_segmentation(segmentation, loaded, device=device)
    own = {key: location for place, (key, location) in enumerate(recordings.items()) if in_part(place, part)}
    with ExitStack() as stack:
        (reasons,) = optional_tables(stack, write_skipped)

        def skip(key: str, reason: InputError) -> None:
            if not specifier.permissive and not isinstance(reason, NoSpeechError):
                raise InputError(f"{specifier.script}, key {key} ({own[key]}): {reason}")
            warn(f"{key}: {reason}; skipped")
            if reasons:
                reasons.write_bytes(key, f"{reason}\n".encode())

        channel = channel if channel is not None else loaded.embedder.channel if loaded else -1
        subsegments = segment_recordings(
            own,
            network,
            marks=marks,
            channel=channel,
            on_skipped=skip,
            on_progress=stack.enter_context(audio_progress()),
        )
        count = write_subsegments(segments_out, activity_wspecifier, subsegments)
    log(f"cut {len(own)} recordings into {count} subsegments")
