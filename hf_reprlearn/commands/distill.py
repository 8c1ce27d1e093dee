"""`reprlearn distill`."""

from collections.abc import Sequence

from hf_reprlearn.commands.flags import describe_flags, parse_flags, wants_help
from hf_reprlearn.commands.tables import print_table
from hf_reprlearn.commands.train import describe_keys, run_recipe
from hf_reprlearn.hub.distillation_card import comparison
from hf_reprlearn.tasks.distillation.base import DistillationArguments
from hf_reprlearn.training.run import distill

USAGE = "reprlearn distill RECIPE --teacher MODEL [--unlabeled_file FILE ...] [--output_dir FOLDER] [--key value ...]"


def main(argv: Sequence[str]) -> None:
    if wants_help(argv):
        print(
            f"usage: {USAGE}",
            "Train RECIPE on what a tagger or a classifier predicts, and print a table that compares the two.\n"
            "Gold labels, as from --train_file, are mixed in where there are any.",
            *([describe_flags("teaching", DistillationArguments)] if argv[0].startswith("-") else []),
            *describe_keys(argv, USAGE, teacher="MODEL"),
            sep="\n\n",
        )
        return
    if trained := run_recipe(distill, *parse_flags(argv, USAGE, "recipe")):
        print_table(*comparison(trained.results))
