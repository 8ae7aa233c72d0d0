import click

from spkclust.cli import _options
from spkclust.cli._command import arguments, command, log, option


@command(
    "make-turns",
    "make-turns --csv=turns.csv --webvtt=captions data subsegments ark:activity.ark subsegment-labels found.rttm",
)
@option("--names", None, "From name-clusters.", metavar="FILE")
@option("--confidence", None, "From cluster-pieces.", metavar="FILE")
@option("--bridge", True, "Keep a speaker's short pauses inside the turn; not wanted with your own speech marks.")
@option("--csv", None, "One row a turn.", metavar="FILE")
@_options.annotations
@option("--vectors", None, "Those of the subsegments, for the next two options.", metavar="RSPECIFIER")
@option("--speaker-vectors", None, "One vector for each speaker.", metavar="WSPECIFIER")
@option(
    "--turns-dir",
    None,
    "A data folder of the turns, with their labels and vectors.ark, for make-report.",
    metavar="DIR",
)
@_options.overwrite
@arguments("data-dir", "segments", "activity-rspecifier", "labels", "rttm-out")
def main(
    names: str | None,
    confidence: str | None,
    bridge: bool,
    csv: str | None,
    vectors: str | None,
    speaker_vectors: str | None,
    turns_dir: str | None,
    overwrite: bool,
    data_dir: str,
    segments: str,
    activity_rspecifier: str,
    labels: str,
    rttm_out: str,
    **folders: str | None,
) -> None:
    """Rebuild who spoke when, overlap included, from the labelled subsegments of segment-speech."""
    from spkclust.diarize import files, turns
    from spkclust.export.clips import read_names, turn_clip
    from spkclust.export.turns import turns_rttm, turns_sheet, write_annotations
    from spkclust.formats.ownership import writing_into
    from spkclust.formats.streams import write_bytes
    from spkclust.kaldi.data import DataFolder
    from spkclust.kaldi.tables import open_table, read_labels, read_numbers, read_vectors

    if (speaker_vectors or turns_dir) and not vectors:
        raise click.UsageError("--speaker-vectors and --turns-dir need --vectors.")
    data = DataFolder.read(data_dir)
    subsegments = files.read_subsegments(segments, activity_rspecifier)
    speakers = read_labels(labels)
    found = turns.rebuild_turns(subsegments, speakers, bridge=bridge, sides=data.sides)
    if confidence:
        found = turns.with_confidences(found, subsegments, speakers, read_numbers(confidence))
    called = read_names(names)
    clips = [turn_clip(turn, data, called) for turn in found]
    by_key = dict(read_vectors(vectors)) if vectors else {}
    if csv:
        write_bytes(csv, turns_sheet(clips, csv))
    write_annotations(folders, clips, overwrite=overwrite)
    if speaker_vectors:
        with open_table(speaker_vectors) as table:
            for label, vector in turns.speaker_vectors(subsegments, speakers, by_key).items():
                table.write(label, vector)
    if turns_dir:
        means = (turns.mean_of(x, by_key) for x in turns.subsegments_of(found, subsegments, speakers))
        with writing_into(turns_dir, files.TURNS_FILES, overwrite=overwrite):
            files.write_turns_folder(turns_dir, data, found, means)
    write_bytes(rttm_out, turns_rttm(clips))
    log(f"found {len(found)} turns of {len({x.speaker for x in found})} speakers")
