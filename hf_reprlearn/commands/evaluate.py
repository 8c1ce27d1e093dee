"""`reprlearn evaluate`."""

import json
from collections.abc import Sequence

from hf_reprlearn.commands.flags import describe_flags, parse_flags, wants_help
from hf_reprlearn.options import check_keys
from hf_reprlearn.tasks.flags import check_paths
from hf_reprlearn.tasks.imports import heavy_imports
from hf_reprlearn.tasks.index import read_index
from hf_reprlearn.tasks.registry import flags_by_task

USAGE = "reprlearn evaluate MODEL (--test_file FILE | --dataset_name NAME [--data_dir FOLDER] [--split SPLIT])"


def main(argv: Sequence[str]) -> None:
    own, of_tasks = read_index()["commands"]["evaluate"], {name: task["keys"] for name, task in flags_by_task().items()}
    if wants_help(argv):
        print(
            f"usage: {USAGE}",
            "Score a model and print its metrics as JSON. MODEL is a folder or a Hub id, ours or stock.",
            describe_flags("options", own),
            *(describe_flags(f"data ({name})", keys) for name, keys in of_tasks.items()),
            sep="\n\n",
        )
        return
    model, options = parse_flags(argv, USAGE)
    check_keys(options, set(own).union(*of_tasks.values()))
    check_paths(options | {"model": model}, takes_vectors=True, split="test")
    with heavy_imports():
        from hf_reprlearn.workflows.evaluation import evaluate
    print(json.dumps(evaluate(model, **options)))
