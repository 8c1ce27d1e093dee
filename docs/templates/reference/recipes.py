"""The page of bundled recipes."""

from collections import defaultdict
from typing import Any

from docs.templates.reference.markdown import ROOT, Pages, link_to, prose, table
from hf_reprlearn.training.recipe.catalogue import recipes
from hf_reprlearn.training.recipe.plan import load_recipe


def pages() -> Pages:
    by_task = defaultdict(list)
    for recipe in recipes():
        name = recipe["name"]
        row = f"[`{name}`]({link_to(ROOT / f'recipes/{name}.yaml')})", prose(recipe["summary"]), _cards(recipe)
        by_task[load_recipe(name, {}).task.name].append(row)
    blocks = [
        "# Bundled recipes",
        "Train one with `reprlearn train NAME`, and add `--train_file` for your own data. A name links to the recipe's "
        "file, and a recorded run to its model card. [Results](../results.md) has the scores side by side.",
    ]
    for task, rows in sorted(by_task.items()):
        blocks += [f"## {task}", table(("Recipe", "What it is", "Recorded runs"), rows)]
    return {"recipes": blocks}


def _cards(recipe: dict[str, Any]) -> str:
    folder = ROOT / "model_cards" / recipe["name"]
    runs = ({"card": folder} if recipe["results"] else {}) | {name: folder / name for name in recipe["variants"]}
    return ", ".join(f"[{name}]({link_to(path / 'README.md')})" for name, path in runs.items())
