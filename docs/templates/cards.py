"""Write the card of each recorded run:  python docs/templates/cards.py [--check]

A run's folder in `model_cards/` holds its `results.json` and its `config.json`, of which only the fields that a card
shows are needed. To record a run, copy those two files from its output folder.
"""

import json
import sys
from pathlib import Path

from transformers import CONFIG_MAPPING

from hf_reprlearn.hub.model_card import build_card
from hf_reprlearn.hub.model_index import data_settings
from hf_reprlearn.training.recipe.catalogue import read_recipe

CARDS = Path(__file__).parents[2] / "model_cards"


def card(folder: Path) -> str:
    results = json.loads((folder / "results.json").read_bytes())
    values = read_recipe(results["recipe"]).values | results["overrides"]
    results.setdefault("data_settings", data_settings(values))
    fields = json.loads((folder / "config.json").read_bytes())
    config = CONFIG_MAPPING[fields["model_type"]].from_dict(fields)
    return str(build_card(config, results, values.get("license"), values.get("language")))


def main() -> None:
    for record in sorted(CARDS.rglob("results.json")):
        path, text = record.with_name("README.md"), card(record.parent)
        if sys.argv[1:] != ["--check"]:
            path.write_text(text, encoding="utf-8")
        elif not path.is_file() or path.read_text("utf-8") != text:
            raise SystemExit(f"{path.relative_to(CARDS.parent)} is not what its record gives. Run `make docs`.")


if __name__ == "__main__":
    main()
