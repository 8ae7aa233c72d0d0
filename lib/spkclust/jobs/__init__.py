"""Runners for a recipe's `--cmd`."""

from spkclust.exports import lazy_exports

__all__, __getattr__ = lazy_exports(
    __name__,
    {
        "array": "JobArray",
        "local": "run_here",
        "slurm": "batch_script run_on_slurm",
    },
)
