"""`reprlearn recipes`."""

import argparse
import sys
from collections.abc import Sequence
from typing import Any

from rich.console import Console
from rich.table import Table

from hf_reprlearn.metrics.records import main_score, scored_sets
from hf_reprlearn.training.recipe.catalogue import recipes


def main(argv: Sequence[str]) -> None:
    parser = argparse.ArgumentParser("reprlearn recipes", description="List the recipes and their recorded runs.")
    parser.parse_args(argv)
    table = Table(box=None, pad_edge=False)
    for heading in ("recipe", "test score", "training", "memory"):
        table.add_column(heading, no_wrap=True)
    table.add_column("what it is")
    for recipe in recipes():
        recorded = [""] * 3 if recipe["variants"] and not recipe["results"] else _recorded(recipe["results"])
        table.add_row(recipe["name"], *recorded, recipe["summary"])
        for name, results in recipe["variants"].items():
            table.add_row(f"  {name}", *_recorded(results))
    Console(markup=False, width=None if sys.stdout.isatty() else 200).print(table)


def _recorded(results: dict[str, Any] | None) -> list[str]:
    if results is None:
        return ["not recorded", "", ""]
    cost = [f"{results['train_seconds'] / 60:.1f} min", f"{results['peak_memory_mb'] / 1000:.1f} GB"]
    if not (sets := list(scored_sets(results))):
        return ["not scored", *cost]
    split, file, scores = max(sets, key=lambda scored: scored[0] == "test")
    file = file if split == "test" else split
    name = main_score(scores)
    score = f"{name} {scores[name]:.{2 if name in ('bleu', 'perplexity', 'importance_weighted_nll') else 4}f}"
    return [score + (f" ({file})" if file else ""), *cost]
