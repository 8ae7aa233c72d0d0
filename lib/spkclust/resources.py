"""Where the recipes, option files and starter model lie: in the package once installed, else in the checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
ROOT = _PACKAGE if (_PACKAGE / "recipes").is_dir() else _PACKAGE.parents[1]
STARTER_MODEL = ROOT / "models" / "starter"
