from spkclust.cli import _options
from spkclust.cli._command import arguments, command, option


@command("verify-speaker", "spkclust verify-speaker demo/audio/so0024.opus demo/audio/so0560.opus")
@_options.model
@option("--false-accept", 0.01, "The share of pairs of different people that may be taken for the same.", metavar="P")
@_options.json_output
@arguments("first", "second")
def main(model: str | None, false_accept: float, json: bool, first: str, second: str) -> None:
    """Say whether two recordings, or two folders of them, are one person.

    Each must hold one speaker. The probability takes the two answers as equally likely beforehand. "Not shown to be
    the same" means that they are probably one person, but not surely enough for --false-accept.
    """
    from json import dumps

    from spkclust.model.folders import load_model
    from spkclust.model.verification import verify_speaker

    loaded = load_model(model)
    answer = verify_speaker(first, second, loaded, false_accept=false_accept)
    if json:
        figures = {name: round(getattr(answer, name), 4) for name in ("probability", "threshold", "second_voice")}
        print(dumps({"same": answer.same, **figures, "model": loaded.name}))
    else:
        verdict = (
            "same speaker" if answer.same else "not shown to be the same" if answer.probability > 0.5 else "different"
        )
        print(f"{verdict}: probability {answer.probability:.3f} of one person, where {answer.threshold:.3f} is needed")
