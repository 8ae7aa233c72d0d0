from spkclust.cli import _state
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

    It reads the JSON of Whisper and its like, SRT, WebVTT and CTM. <out> ends in .json, .srt, .vtt or .txt, which is
    dialogue; - prints dialogue. A cue that has word times is cut where the speaker changes.
    """
    from pathlib import Path

    from spkclust.cli._exports import export_to
    from spkclust.formats.transcripts.files import WRITERS

    path = Path(transcript)
    if (ending := ".txt" if out == "-" else Path(out).suffix.lower()) not in WRITERS:
        raise InputError(f"{out}: the output's name ends in one of {', '.join(WRITERS)}")
    if Path(out).exists() and path.exists() and path.samefile(out):
        raise InputError(f"{out} is the transcript itself, and would be lost: name another file for the output")
    with _state.exporting(exp_or_state) as store:
        export_to(store, {"other-transcript": out}, {"recording": recording, "ending": ending}, source=path.absolute())
    log(f"put the speakers on {transcript}")
