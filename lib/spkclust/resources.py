"""Where the recipes, option files and starter model lie: in the package once installed, else in the checkout."""

import os
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
ROOT = _PACKAGE if (_PACKAGE / "recipes").is_dir() else _PACKAGE.parents[1]
STARTER_MODEL = ROOT / "models" / "starter"
STARTERS = {"starter": STARTER_MODEL, "starter-1": STARTER_MODEL.with_name("starter-1")}
"""The packaged i-vector models. The earlier one stays for the states and result folders that it made."""
SAME_SPEAKER_MODEL = ROOT / "models" / "same-speaker" / "model.npz"
CHANGE_MODEL = SAME_SPEAKER_MODEL.with_name("changes.npz")
PACK = ROOT / "models" / "pack"
"""The speech on which an embedder is measured."""


def cache_folder() -> Path:
    """For what is worked out once on this machine. It may be deleted at any time."""
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "spkclust")
