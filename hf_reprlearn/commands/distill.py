"""`reprlearn distill`."""

from collections.abc import Sequence

from hf_reprlearn.commands.flags import describe_flags, wants_help
from hf_reprlearn.commands.tables import print_table
from hf_reprlearn.commands.train import checked_flags, describe_keys, run_recipe
from hf_reprlearn.tasks.imports import heavy_imports
from hf_reprlearn.tasks.index import read_index

USAGE = "reprlearn distill RECIPE --teacher MODEL [--unlabeled_file FILE ...] [--output_dir FOLDER] [--key value ...]"


def main(argv: Sequence[str]) -> None:
    if wants_help(argv):
        print(
            f"usage: {USAGE}",
            "Train RECIPE on what a tagger or a classifier predicts, and print a table that compares the two.\n"
            "Gold labels, as from --train_file, are mixed in where there are any.",
            *([describe_flags("teaching", read_index()["commands"]["distill"])] if argv[0].startswith("-") else []),
            *describe_keys(argv, USAGE, teacher="MODEL"),
            sep="\n\n",
        )
        return
    recipe, overrides = checked_flags(argv, USAGE)
    with heavy_imports():
        from hf_reprlearn.hub.distillation_card import comparison
        from hf_reprlearn.training.run import distill
    if trained := run_recipe(distill, recipe, overrides):
        print_table(*comparison(trained.results))
