from spkclust.cli import _options
from spkclust.cli._command import arguments, command, option


@command("copy-model", "copy-model --model=starter my-model")
@option(
    "--model",
    None,
    f"{_options.MODEL_HELP} By default the one that the folder holds, else {_options.DEFAULT_HELP}",
    metavar="M",
)
@option("--with-backend", True, "Copy its backend too; else the folder keeps the one that it has.")
@_options.device
@_options.overwrite
@arguments("model-dir-out")
def main(model: str | None, with_backend: bool, device: str, overwrite: bool, model_dir_out: str) -> None:
    """Make a model folder from any model, fetching it if need be, and print its name.

    The folder then works with no connection, and a backend can be trained into it.
    """
    from spkclust.model.folders import copy_model, load_model, model_in

    loaded = load_model(model or model_in(model_dir_out), device=device)
    copy_model(loaded, model_dir_out, with_backend=with_backend, overwrite=overwrite)
    print(loaded.name)
