"""Kaldi's rspecifiers and wspecifiers, such as `ark,s,cs:-` and `ark,scp:x.ark,x.scp`."""

from dataclasses import dataclass

from spkclust.errors import InputError

# Order and once-only promises matter to random access alone, and we always read in sequence.
_READ_OPTIONS = {"ark", "scp", "b", "t", "o", "no", "s", "ns", "cs", "ncs", "p", "np", "bg"}
_WRITE_OPTIONS = {"ark", "scp", "b", "t", "f", "nf", "p"}


@dataclass(frozen=True)
class Specifier:
    archive: str | None
    script: str | None
    text: bool = False
    permissive: bool = False
    flush: bool = False


def is_specifier(text: str) -> bool:
    options, colon, _ = text.partition(":")
    return bool(colon) and bool({"ark", "scp"} & {option.strip() for option in options.split(",")})


def parse_specifier(text: str, *, writing: bool = False) -> Specifier:
    if not is_specifier(text):
        raise InputError(
            f"'{text}' is not a table specifier: write ark:FILE or scp:FILE; vectors can also be in a "
            ".npy, .npz, .csv or .tsv file"
        )
    prefix, _, name = text.partition(":")
    options = [option.strip() for option in prefix.split(",")]
    if unknown := set(options) - (_WRITE_OPTIONS if writing else _READ_OPTIONS):
        raise InputError(f"{text}: unknown {'writing' if writing else 'reading'} option '{min(unknown)}'")
    name = name.strip() or "-"
    archive, script = (name, None) if "ark" in options else (None, name)
    if "ark" in options and "scp" in options:
        archive, _, script = name.partition(",")
        if not writing or not script or options.index("scp") < options.index("ark"):
            raise InputError(f"{text}: both forms at once are for writing, as ark,scp:FILE.ark,FILE.scp")
        if archive == "-" or archive.startswith("|"):
            raise InputError(f"{text}: an scp can only point into an archive that is a file")
    return Specifier(archive, script, text="t" in options, permissive="p" in options, flush="f" in options)
