"""`reprlearn distill`."""

from collections.abc import Sequence

from hf_reprlearn.commands.flags import describe_flags, wants_help
from hf_reprlearn.commands.tables import print_table
from hf_reprlearn.commands.train import run_recipe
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
            describe_flags("teaching", DistillationArguments),
            "A tagger splits raw text into sentences and words, unless --is_split_into_words says that this is done.\n"
            "--unlabeled_column_name names its table's column of text.\n"
            "Every flag of `reprlearn train` is one here too.",
            sep="\n\n",
        )
        return
    if results := run_recipe(distill, argv, USAGE):
        print_table(*comparison(results))
