import click

from spkclust.cli import _options
from spkclust.cli._command import arguments, command, log, option


@command("simulate-challenge", "simulate-challenge --size=0.02 --dim=40 challenge")
@option("--size", 1.0, "Multiplies the challenge's counts of vectors, speakers and models.", click.FloatRange(0.005, 4))
@option("--dim", 600, "Dimension of the vectors.", click.IntRange(2, 4000))
@_options.seed
@arguments("dir-out")
def main(size: float, dim: int, seed: int, dir_out: str) -> None:
    """Write files of the i-vector challenge's form and size, drawn from a PLDA model.

    Speakers have uneven numbers of vectors, and short segments are noisier. Figures measured on these
    files say nothing about NIST's.
    """
    from spkclust.corpora.simulation import check_free_for_simulation, simulate_challenge

    check_free_for_simulation(dir_out)
    simulate_challenge(dir_out, size=size, dim=dim, seed=seed)
    log(f"wrote simulated files to {dir_out}")
