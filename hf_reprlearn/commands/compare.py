"""`reprlearn compare`."""

import sys
from collections.abc import Sequence
from contextlib import redirect_stdout

from hf_reprlearn.commands.flags import describe_flags, read_flags, wants_help
from hf_reprlearn.commands.known_keys import refuse_unknown
from hf_reprlearn.commands.tables import print_table
from hf_reprlearn.tasks.flags import check_paths
from hf_reprlearn.tasks.imports import heavy_imports
from hf_reprlearn.tasks.index import read_index

USAGE = "reprlearn compare --train_file FILE [--output_dir FOLDER] [--recipes RECIPE ...] [--time_budget MINUTES]"


def main(argv: Sequence[str]) -> None:
    own = read_index()["commands"]["compare"]
    if wants_help(argv):
        print(
            f"usage: {USAGE}",
            "Train a ladder of models on labelled texts, pairs or tagged words, from a bag of words to a fine-tuned\n"
            "encoder, and recommend the cheapest that is not significantly worse than the best.\n"
            "The same command goes on after an interruption.",
            describe_flags("options", own),
            "The data flags are those of `reprlearn train`, such as --test_file. Its other flags go to every recipe.",
            sep="\n\n",
        )
        return
    options = read_flags(argv, USAGE)
    refuse_unknown(options, [*own, *read_index()["labelled_data_keys"]])
    check_paths(options)
    with heavy_imports():
        from hf_reprlearn.analysis.comparison import compare
        from hf_reprlearn.analysis.comparison.report import omissions, table_of, verdict
    with redirect_stdout(sys.stderr):
        result = compare(**options)
    print_table(*table_of(result))
    print("", *omissions(result), verdict(result), result["command"], sep="\n")
