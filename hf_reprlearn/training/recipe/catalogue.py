"""The recipes that come with the library, and reading a recipe's file."""

import json
import os
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from hf_reprlearn.errors import UserError, suggestion
from hf_reprlearn.formats.files import read_lines
from hf_reprlearn.options import normal_key
from hf_reprlearn.resources import MODEL_CARDS_DIR, RECIPES_DIR

MAX_RECIPE_BYTES = 1_000_000


class RecipeFile(NamedTuple):
    """A recipe as it is written. `source` is what messages call it."""

    name: str
    source: str
    values: dict[str, Any]


def bundled_recipes() -> dict[str, Path]:
    paths = sorted(RECIPES_DIR.rglob("*.yaml"))
    return {path.relative_to(RECIPES_DIR).with_suffix("").as_posix(): path for path in paths}


def recipes() -> list[dict[str, Any]]:
    """List the bundled recipes.

    Returns:
        A dictionary for each: its `name`, its one-line `summary`, the `results` of its recorded run or None, and
            `variants`, the results of further runs by name, such as one for each GLUE task.

    Examples:
        >>> "quickstart" in [recipe["name"] for recipe in hf_reprlearn.recipes()]
        True
    """
    listed = []
    for name, path in bundled_recipes().items():
        recorded = MODEL_CARDS_DIR / name / "results.json"
        summary = path.read_text(encoding="utf-8").partition("\n")[0].lstrip("# ")
        results = json.loads(recorded.read_bytes()) if recorded.is_file() else None
        variants = {
            file.parent.name: json.loads(file.read_bytes()) for file in sorted(recorded.parent.glob("*/results.json"))
        }
        listed.append({"name": name, "summary": summary, "results": results, "variants": variants})
    return listed


def read_recipe(recipe: str | os.PathLike[str]) -> RecipeFile:
    """Read a bundled recipe by its name, or a YAML file."""
    if not isinstance(recipe, str | os.PathLike):
        raise UserError(
            f"A recipe is a name or a YAML file's path, but got {recipe!r:.60}. Give its keys as keyword arguments, as "
            "in train('quickstart', **keys)."
        )
    source, bundled = os.fspath(recipe), bundled_recipes()
    path = bundled.get(source, Path(source).expanduser())
    if not path.is_file():
        longer = [name for name in bundled if name.startswith(source)]
        hint = suggestion(source, longer) or suggestion(source, bundled) or " `reprlearn recipes` lists them."
        raise UserError(f"{source} is neither a file nor the name of a recipe.{hint}")
    if path.stat().st_size > MAX_RECIPE_BYTES:
        raise UserError(f"{source} is larger than a recipe's limit of 1 MB. Data goes in --train_file.")
    text = "\n".join(line for _, line in read_lines(path))
    try:
        if any(isinstance(event, yaml.AliasEvent) for event in yaml.parse(text)):  # they can expand without bound
            raise UserError(f"{source} has a YAML alias (*name). Write the value out, or quote it.")
        tree, values = yaml.compose(text), yaml.safe_load(text)
    except (yaml.YAMLError, RecursionError) as error:
        line = f", line {mark.line + 1}" if (mark := getattr(error, "problem_mark", None)) else ""
        problem = getattr(error, "problem", None) or type(error).__name__
        raise UserError(f"{source}{line} is not valid YAML ({problem}). Write one `key: value` a line.") from error
    if tree is None or not isinstance(values, dict) or not values:
        raise UserError(f"{source} is not a recipe. Write one `key: value` a line.")
    for key, count in Counter(normal_key(key.value) for key, _ in tree.value).items():
        if count > 1:
            raise UserError(f"{source} sets {key!r} {count} times. Keep one.")
    name = source if source in bundled else path.name
    return RecipeFile(name, source, {normal_key(key): value for key, value in values.items()})
