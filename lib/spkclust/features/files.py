"""The feature options that a model folder holds."""

import warnings
from dataclasses import fields
from pathlib import Path

from spkclust.errors import InputError, located
from spkclust.features.options import FeatureOptions, MfccOptions
from spkclust.formats.streams import write_files
from spkclust.formats.text import read_option_file
from spkclust.resources import ROOT
from spkclust.settings import parse_settings


def read_front_end(folder: str | Path) -> FeatureOptions:
    """From mfcc.conf and features.conf.

    A Kaldi extractor folder has no features.conf. It gets the steps of Kaldi's SRE recipes with its own
    delta_opts, and their cepstra, VAD and sliding mean unless mfcc.conf, vad.conf and cmvn.conf lie beside it.
    """
    folder = Path(folder)
    sre = ROOT / "conf" / "sre"

    def own_or_sre(name: str) -> list[tuple[str, str]]:
        return read_option_file(folder / name if (folder / name).exists() else sre / name)

    if (folder / "features.conf").exists():
        options = read_option_file(folder / "mfcc.conf") + read_option_file(folder / "features.conf")
    elif (folder / "delta_opts").exists():
        deltas = [
            (place, x.replace("--delta-order", "--deltas")) for place, x in read_option_file(folder / "delta_opts")
        ]
        options = own_or_sre("mfcc.conf") + own_or_sre("vad.conf") + read_option_file(sre / "features.conf")
        options += [("", "--delta-window=2"), *deltas]
        if (folder / "cmvn.conf").exists():
            options += read_option_file(folder / "cmvn.conf")
        else:
            warnings.warn(
                f"{folder}: taking it that the extractor was trained with a sliding mean, as in Kaldi's SRE recipes; "
                "say so with --cmvn=mean, or with --cmvn=none if it was not, in a file cmvn.conf there",
                stacklevel=1,
            )
    elif (folder / "mfcc.conf").exists():
        options = read_option_file(folder / "mfcc.conf")
    else:
        raise InputError(f"{folder} is not a model folder: it has neither mfcc.conf nor Kaldi's delta_opts")
    values = parse_settings(options, FeatureOptions)
    with located(str(folder)):
        return FeatureOptions(**values)


def front_end_files(options: FeatureOptions) -> dict[str, bytes]:
    """What `read_front_end` takes, by name. Kaldi's compute-mfcc-feats can read the mfcc.conf."""
    cepstra = MfccOptions.from_values(vars(options))
    rest = options.option_lines(but=[item.name for item in fields(cepstra)])
    return {"mfcc.conf": cepstra.option_lines().encode(), "features.conf": rest.encode()}


def write_front_end(folder: str | Path, options: FeatureOptions) -> None:
    """The files that `read_front_end` takes."""
    write_files({Path(folder, name): content for name, content in front_end_files(options).items()})
