"""Where the recipes, option files and starter model lie: in the package once installed, else in the checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
ROOT = _PACKAGE if (_PACKAGE / "recipes").is_dir() else _PACKAGE.parents[1]
STARTER_MODEL = ROOT / "models" / "starter"
STARTERS = {"starter": STARTER_MODEL, "starter-1": STARTER_MODEL.with_name("starter-1")}
"""The packaged i-vector models. The earlier one stays for the states and result folders that it made."""
SAME_SPEAKER_MODELS = ROOT / "models" / "same-speaker"
