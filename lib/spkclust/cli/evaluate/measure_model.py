from spkclust.cli import _options
from spkclust.cli._command import arguments, command


@command("measure-model", "spkclust measure-model starter")
@_options.device
@_options.json_output
@arguments("model...")
def main(device: str, json: bool, model: tuple[str, ...]) -> None:
    """Print each model's equal error rate on the packaged speech, by duration and condition, and its speed.

    Lower rates are better. A model that was trained on that speech, as the starters were on most of it, looks better
    than it is. With --json, each model is one object on a line, with the rates as fractions.
    """
    from json import dumps

    from spkclust.evaluate.embedders import measure_model
    from spkclust.model.folders import load_model
    from spkclust.wording import markdown_table

    found = [measure_model(load_model(name, device=device)) for name in model]
    if json:
        print("\n".join(dumps({"model": name, **vars(x)}) for name, x in zip(model, found, strict=True)))
        return
    rates = [x.by_condition | {f"clean, {name}": eer for name, eer in x.by_duration.items()} for x in found]
    rows = [(name, *(f"{own[name]:.1%}" for own in rates)) for name in rates[0]]
    print(markdown_table(("EER", *model), [*rows, ("times real time", *(f"{x.speed:.0f}" for x in found))]).rstrip())
