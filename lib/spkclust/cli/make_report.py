from spkclust.cli import _options
from spkclust.cli._command import NATURAL, arguments, command, log, option, some, warn
from spkclust.errors import InputError


@command("make-report", "make-report --backend=backend demo scp:ivector.scp labels report.html")
@_options.backend
@option("--confidence", None, "Confidences from clustering.", metavar="FILE")
@option("--utt2dur", None, "Lengths from compute-mfcc; without them, whole files are read again.", metavar="FILE")
@option("--skipped", None, "Skipped keys and their reasons, to list apart.", metavar="FILE")
@option("--max-clips", 400, "Most clips to embed, each of at most 6 s; 0 for a page with no audio.", NATURAL)
@arguments("data-dir", "ivector-rspecifier", "labels", "html-out")
def main(
    backend: str | None,
    confidence: str | None,
    utt2dur: str | None,
    skipped: str | None,
    max_clips: int,
    data_dir: str,
    ivector_rspecifier: str,
    labels: str,
    html_out: str,
) -> None:
    """Write one offline HTML page: speakers, a timeline, a map, and clips to play.

    If the data folder has utt2spk, the page shows purity too.
    """
    from spkclust.audio.decoding import read_audio
    from spkclust.cli._clips import read_clips
    from spkclust.cli._inputs import read_vectors_for
    from spkclust.cluster.lctd import prepare_points
    from spkclust.kaldi.streams import write_bytes
    from spkclust.kaldi.text import read_keyed_lines
    from spkclust.parallel import parallel_map
    from spkclust.report.page import Report, encode_clip

    clips = read_clips(data_dir, labels, confidence, utt2dur)
    keys, vectors, model = read_vectors_for(ivector_rspecifier, backend)
    rows = {key: row for row, key in enumerate(keys)}
    if missing := [clip.segment.key for clip in clips if clip.segment.key not in rows]:
        raise InputError(f"{ivector_rspecifier} lacks {len(missing)} labelled keys: {some(missing)}")
    if not clips:
        raise InputError(f"{labels}: no labels")
    report = Report(clips, prepare_points(vectors[[rows[clip.segment.key] for clip in clips]], model))
    wanted: dict[str, list[int]] = {}
    for number in report.wanted_audio(max_clips):
        wanted.setdefault(clips[number].location, []).append(number)

    def encode(location: str) -> dict[int, str]:
        try:
            audio = read_audio(location)
            return {number: encode_clip(audio.cut(clips[number].segment), audio.rate) for number in wanted[location]}
        except InputError as error:
            warn(f"{location}: {error}; its clips will not play")
            return {}

    audio = {number: url for urls in parallel_map(encode, wanted) for number, url in urls.items()}
    reasons = {key: reason for _, key, reason in read_keyed_lines(skipped)} if skipped else {}
    write_bytes(html_out, report.render(audio, reasons).encode())
    log(f"wrote {html_out} with {len(audio)} clips to play")
