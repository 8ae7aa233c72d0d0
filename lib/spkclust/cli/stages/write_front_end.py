from typing import Any

from spkclust.cli import _front_end
from spkclust.cli._command import arguments, command, log


@command("write-front-end", "write-front-end --config=conf/paper.conf paper-model")
@_front_end.options
@arguments("model-dir")
def main(model_dir: str, **_: Any) -> None:
    """Store feature options in a model folder, for compute-mfcc --model to use."""
    from spkclust.features.files import write_front_end

    options = _front_end.chosen()
    write_front_end(model_dir, options)
    log(f"features have dimension {options.dim}")
