from spkclust.cli import _options, _state
from spkclust.cli._command import POSITIVE, arguments, command, option, print_row


@command("find-voice", "spkclust find-voice --count=3 state.db demo/audio/so0024.opus")
@_state.model
@option("--count", 10, "Clips to list.", POSITIVE)
@_options.json_output
@arguments("state", "audio")
def main(model: str | None, count: int, json: bool, state: str, audio: str) -> None:
    """List the stored clips that are most like the voice of a file. The state is not changed.

    Prints path (or key), start, end, speaker, similarity, name and the chance of the same speaker, the likeliest
    first. With --json, each clip is one
    object on a line.
    """
    from json import dumps

    from spkclust.errors import located
    from spkclust.state.questions import Questions
    from spkclust.state.settings import model_for

    with _state.reading(state) as store:
        loaded = model_for(store, model)
        with located(audio):
            embedding = loaded.embed_file(audio)
        found = Questions(store, loaded).most_alike(embedding, count)
    for match in found:
        clip = match.segment
        if json:
            fields = {name: getattr(clip, name) for name in ("key", "path", "start", "end", "speaker", "name", "heard")}
            print(dumps({**fields, "similarity": round(match.cosine, 4), "chance": round(match.chance, 4)}))
        else:
            times = (None if x is None else f"{x:.2f}" for x in (clip.start, clip.end))
            print_row(
                clip.path or clip.key, *times, clip.speaker, f"{match.cosine:.3f}", clip.name, f"{match.chance:.3f}"
            )
