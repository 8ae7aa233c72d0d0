from spkclust.cli import _options, _state
from spkclust.cli._command import arguments, command, print_row, warn
from spkclust.errors import InputError

_WORTH_SHOWING = 0.01


@command("identify-speaker", "spkclust identify-speaker folder.db demo/audio/so0024.opus demo/audio/so0560.opus")
@_state.model
@_options.json_output
@arguments("state", "audio...")
def main(model: str | None, json: bool, state: str, audio: tuple[str, ...]) -> None:
    """Say who of a state's speakers each file is, or "not known". The state is not changed.

    Prints the path, the answer, and the likeliest speakers with their chances. A voice is known at a chance of 0.9 or
    more. With --json, each file is one object on a line.
    """
    from json import dumps

    from spkclust.model.extraction import embed_files
    from spkclust.model.naming import SURE, warn_of_second_voice
    from spkclust.state.questions import Questions
    from spkclust.state.settings import model_for

    with _state.reading(state) as store:
        loaded = model_for(store, model)
        failures = []
        questions = Questions(store, loaded)
    for path, result in zip(audio, embed_files(loaded.checking_voices(), audio), strict=True):
        candidates = [] if isinstance(result, InputError) else questions.identify(result)
        chance = max([0.0, *(x.chance for x in candidates)])
        shown = [x for x in candidates if x.chance >= _WORTH_SHOWING]
        speaker, name = (candidates[0].speaker, candidates[0].name) if chance >= SURE else (None, None)
        problem = str(result) if isinstance(result, InputError) else None
        failures += [f"{path}: {problem}"] if problem else []
        second_voice = None
        if not isinstance(result, InputError):
            warn_of_second_voice(path, result)
            second_voice = round(result.second_voice or 0, 4)
        if json:
            answer = {
                "path": path,
                "speaker": speaker,
                "name": name,
                "chance": round(chance, 4),
                "second_voice": second_voice,
            }
            print(dumps({**answer, "candidates": [vars(x) for x in shown], "problem": problem}), flush=True)
        else:
            likely = (f"{x.speaker}{f' {x.name}' if x.name else ''} ({x.chance:.2f})" for x in shown)
            print_row(path, problem or name or (f"speaker {speaker}" if speaker else "not known"), *likely)
    if len(failures) == len(audio):
        raise InputError(failures[0])
    for failure in failures:
        warn(failure)
