"""Where the recipes and the results of recorded runs are: inside an installed wheel, or at the top of a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
_ROOT = _PACKAGE / "_bundled" if (_PACKAGE / "_bundled").is_dir() else _PACKAGE.parent

RECIPES_DIR = _ROOT / "recipes"
MODEL_CARDS_DIR = _ROOT / "model_cards"
