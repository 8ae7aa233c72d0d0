from spkclust.cli._command import arguments, command, log, option


@command("convert-model", "convert-model --to=full-ubm final.dubm final.ubm")
@option(
    "--to",
    None,
    "The form to write; an extractor is written in float32 or, as Kaldi does, in double precision.",
    ("full-ubm", "diagonal-ubm", "float-extractor", "double-extractor"),
    required=True,
)
@arguments("model-in", "model-out")
def main(to: str, model_in: str, model_out: str) -> None:
    """Write a UBM or an extractor in another of Kaldi's forms."""
    from spkclust.ivector import files as models

    if to.endswith("ubm"):
        ubm = models.read_ubm(model_in)
        models.write_ubm(model_out, ubm.full if to == "full-ubm" else ubm.diagonal)
    else:
        models.write_extractor(model_out, models.read_extractor(model_in), double=to == "double-extractor")
    log(f"wrote {model_out}")
