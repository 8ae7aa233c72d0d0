from spkclust.cli import _options
from spkclust.cli._command import arguments, command, log, option, progress, warn
from spkclust.errors import InputError


@command(
    "extract-embeddings",
    "extract-embeddings --model=starter --segments=demo/segments --write-utt2speech=utt2speech scp:demo/wav.scp "
    "ark:vectors.ark",
)
@_options.model
@_options.segments
@option("--activity", None, "From segment-speech: embed only the frames that it marks.", metavar="RSPECIFIER")
@option("--write-utt2speech", None, "Write each segment's seconds of speech, for clustering.", metavar="FILE")
@option("--write-utt2dur", None, "Write each segment's length in seconds.", metavar="FILE")
@option("--write-contours", None, "Write audio fingerprints, by which clustering knows copies.", metavar="WSPECIFIER")
@option("--write-second-voice", None, "Write the chance that each segment holds two people.", metavar="FILE")
@option("--write-skipped", None, "Write the key and the reason of each skipped segment.", metavar="FILE")
@option(
    "--journal",
    None,
    "Note each vector here until the end, so that a killed run can go on. Remove it if the audio changes.",
    metavar="FILE",
)
@_options.device
@_options.part
@arguments("wav-rspecifier", "vector-wspecifier")
def main(
    model: str | None,
    segments: str | None,
    activity: str | None,
    write_utt2speech: str | None,
    write_utt2dur: str | None,
    write_contours: str | None,
    write_second_voice: str | None,
    write_skipped: str | None,
    journal: str | None,
    device: str,
    part: tuple[int, int],
    wav_rspecifier: str,
    vector_wspecifier: str,
) -> None:
    """Go from audio to one vector for each segment, with a speaker network or an i-vector model.

    A segment with no speech is skipped with a warning. Unreadable audio is an error, unless the rspecifier has
    the option p.
    """
    import os
    import re
    from contextlib import ExitStack
    from itertools import chain

    from spkclust.audio.sources import map_streams
    from spkclust.cli._outputs import optional_tables
    from spkclust.diarize.subsegments import embedder_of_subsegments
    from spkclust.formats.text import read_lines
    from spkclust.kaldi.tables import open_table, read_matrices
    from spkclust.model.folders import load_model
    from spkclust.model.journal import Journal

    loaded = load_model(model, device=device, with_backend=bool(write_second_voice))
    loaded = loaded.checking_voices() if write_second_voice else loaded
    done = 0
    skipped = 0
    embed = embedder_of_subsegments(loaded, dict(read_matrices(activity)) if activity else {})
    listing = segments or re.sub("^scp[^:]*:", "", wav_rspecifier)
    total = sum(1 for _ in read_lines(listing)) // part[1] if os.path.isfile(listing) else None
    signature = loaded.embedder.fingerprint, wav_rspecifier, segments, activity, part, loaded.checks_voices
    notes = Journal(journal, str(signature)) if journal else None
    noted = notes.keys() if notes else set()
    channel = loaded.embedder.channel
    processes = loaded.prepare_for_processes()
    with ExitStack() as stack:
        speech, lengths, reasons = optional_tables(stack, write_utt2speech, write_utt2dur, write_skipped)
        (chances,) = optional_tables(stack, write_second_voice)
        contours = stack.enter_context(open_table(write_contours)) if write_contours else None
        vectors = stack.enter_context(open_table(vector_wspecifier))
        fresh = map_streams(embed, wav_rspecifier, segments, channel=channel, part=part, processes=processes, but=noted)
        results = chain(notes.entries() if notes else (), ((x.key, length, found) for x, length, found in fresh))
        for key, seconds, result in progress(results, total=total):
            if lengths:
                lengths.write_number(key, round(seconds, 4))
            if isinstance(result, InputError):
                warn(f"{key}: {result}; skipped")
                skipped += 1
                if reasons:
                    reasons.write_bytes(key, f"{result}\n".encode())
                continue
            vectors.write(key, result.vector)
            done += 1
            if notes and key not in noted:
                notes.add(key, seconds, result)
            if speech:
                speech.write_number(key, round(result.seconds, 4))
            if chances:
                chances.write_number(key, round(result.second_voice or 0, 4))
            if contours and result.fingerprint is not None:
                contours.write(key, result.fingerprint, compress="CM3")
        if not done and part[1] == 1 and not write_skipped:
            raise InputError(f"{wav_rspecifier}: no segment has usable speech")
    if notes:
        notes.remove()
    log(f"extracted {done} vectors, skipped {skipped}" + (f"; {len(noted)} were in the journal" if noted else ""))
