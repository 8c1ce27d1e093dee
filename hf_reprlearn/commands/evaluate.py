"""`reprlearn evaluate`."""

import json
from collections.abc import Sequence

from hf_reprlearn.commands.flags import describe_flags, parse_flags, wants_help
from hf_reprlearn.options import check_keys
from hf_reprlearn.tasks.registry import all_tasks
from hf_reprlearn.workflows.evaluation import EvaluationArguments, evaluate, evaluation_keys

USAGE = "reprlearn evaluate MODEL (--test_file FILE | --dataset_name NAME [--data_dir FOLDER] [--split SPLIT])"


def main(argv: Sequence[str]) -> None:
    if wants_help(argv):
        print(
            f"usage: {USAGE}",
            "Score a model and print its metrics as JSON. MODEL is a folder or a Hub id, ours or stock.",
            describe_flags("options", EvaluationArguments),
            *(describe_flags(f"data ({name})", task.arguments_class) for name, task in all_tasks().items()),
            sep="\n\n",
        )
        return
    model, options = parse_flags(argv, USAGE)
    check_keys(options, evaluation_keys())
    print(json.dumps(evaluate(model, **options)))
