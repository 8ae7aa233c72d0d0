from spkclust.cli._command import arguments, command, log, option
from spkclust.errors import InputError


@command(
    "label-transcript",
    """
    spkclust recipe diarize --report false demo/meeting/dev00.opus meeting
    spkclust label-transcript meeting demo/meeting/dev00.json subtitles.srt
    """,
)
@option("--recording", None, "The recording that it is of, if its name does not say.", metavar="KEY")
@arguments("exp-or-state", "transcript", "out")
def main(recording: str | None, exp_or_state: str, transcript: str, out: str) -> None:
    """Put speakers and their names on a transcript.

    It reads Whisper's and whisperX's JSON, SRT, WebVTT and CTM. <out> ends in .json, .srt, .vtt or .txt, which is
    dialogue; - prints dialogue. A cue that has word times is cut where the speaker changes.
    """
    from pathlib import Path

    from spkclust.export.clips import stored_clip
    from spkclust.export.transcripts import labelled, recording_for
    from spkclust.export.turns import by_recording
    from spkclust.formats.streams import write_bytes
    from spkclust.formats.transcripts.files import WRITERS, read_transcripts, transcript_bytes
    from spkclust.results.corrected import current_clips
    from spkclust.results.folder import Result
    from spkclust.state.store import Store

    path = Path(transcript)
    if (ending := ".txt" if out == "-" else Path(out).suffix.lower()) not in WRITERS:
        raise InputError(f"{out}: the output's name ends in one of {', '.join(WRITERS)}")
    found = read_transcripts(path)
    if Path(out).exists() and path.samefile(out):
        raise InputError(f"{out} is the transcript itself, and would be lost: name another file for the output")
    if Path(exp_or_state).is_dir():
        recordings = by_recording(current_clips(Result(exp_or_state)))
    else:
        with Store(exp_or_state, read_only=True) as store:
            recordings = by_recording(map(stored_clip, store.segments()))
    own = [x for x in found if len(found) == 1 or x.recording == (recording or path.stem)]
    if not own:
        raise InputError(f"{path} holds the words of {len(found)} recordings; name one of them with --recording")
    key = recording_for(path, recording or own[0].recording, recordings, is_given=bool(recording))
    result = labelled(own[0], recordings[key])
    write_bytes(out, transcript_bytes(result, ending))
    log(f"gave {len(result.cues)} cues of {key} to {len({cue.speaker for cue in result.cues})} speakers")
