"""Coverage-guided fuzzing of the archive and model parsers: fuzz_parsers.py FOLDER [libFuzzer options]."""

import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["spkclust"]):
    from fuzz.targets import parse_everything, seeds

folder = Path(sys.argv[1])
(folder / "corpus").mkdir(parents=True, exist_ok=True)
for number, seed in enumerate(seeds()):
    (folder / "corpus" / f"seed{number}").write_bytes(seed)
options = [str(folder / "corpus"), f"-artifact_prefix={folder}/", "-timeout=5", "-rss_limit_mb=1024", *sys.argv[2:]]
atheris.Setup([sys.argv[0], *options], lambda data: parse_everything(data, folder / "input"))
atheris.Fuzz()
