"""What bin/ and the entry points of setup.cfg must hold. Run by `make commands`, it writes them."""

import re
from pathlib import Path

from spkclust.cli import EXECUTABLES

ROOT = Path(__file__).resolve().parents[1]
LAUNCHER = """#!/usr/bin/env python3
import os
import sys

sys.path.insert(0, os.path.join(os.path.dirname(os.path.realpath(__file__)), "..", "lib"))
from {} import main

main()
"""


def wanted_files():
    points = "".join(f"    {name} = {EXECUTABLES[name]}:main\n" for name in sorted(EXECUTABLES))
    setup = re.sub(r"(?<=console_scripts =\n)(    .*\n)*", points, (ROOT / "setup.cfg").read_text())
    return {
        ROOT / "setup.cfg": setup,
        **{ROOT / "bin" / name: LAUNCHER.format(EXECUTABLES[name]) for name in EXECUTABLES},
    }


if __name__ == "__main__":
    for path, text in wanted_files().items():
        path.write_text(text)
        path.chmod(0o755 if path.parent.name == "bin" else 0o644)
