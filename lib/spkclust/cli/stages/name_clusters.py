from spkclust.cli import _options
from spkclust.cli._command import arguments, command, log, option


@command(
    "name-clusters",
    """
    mkdir -p voices/Ann && cp demo/audio/so0024.opus voices/Ann
    name-clusters --model=starter --utt2dur=utt2speech voices ark:vectors.ark labels names
    """,
)
@_options.model
@_options.speech_seconds
@_options.insist
@option("--write-suggestions", None, "Write the same lines for names that are likely, but not sure.", metavar="FILE")
@arguments("voices-dir", "vector-rspecifier", "labels", "names-out")
def main(
    model: str | None,
    utt2dur: str | None,
    insist: bool,
    write_suggestions: str | None,
    voices_dir: str,
    vector_rspecifier: str,
    labels: str,
    names_out: str,
) -> None:
    """Find known voices among clusters, and write lines of <label> <name>.

    <voices-dir> has a sub-folder of audio for each name. A cluster gets a name only at a chance of 0.9 or more.
    """
    from spkclust.cli._inputs import labelled_rows, numbers_for, vectors_for
    from spkclust.formats.keys import escape_cell
    from spkclust.formats.streams import write_bytes
    from spkclust.model.folders import load_model
    from spkclust.model.naming import SURE, name_clusters

    loaded = load_model(model)
    keys, vectors = vectors_for(vector_rspecifier, loaded.backend, loaded)
    rows, clusters = labelled_rows(keys, labels)
    names = name_clusters(
        loaded, voices_dir, vectors[rows], clusters, numbers_for([keys[row] for row in rows], utt2dur), insist=insist
    )
    lines = {True: "", False: ""}
    for label, (name, chance) in names.items():
        lines[chance >= SURE] += f"{label} {escape_cell(name)}\n"
    if write_suggestions:
        write_bytes(write_suggestions, lines[False].encode())
    write_bytes(names_out, lines[True].encode())
    log(f"named {sum(chance >= SURE for _, chance in names.values())} of {len(set(clusters))} clusters")
