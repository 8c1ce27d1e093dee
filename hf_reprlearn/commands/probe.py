"""`reprlearn probe`."""

import json
from collections.abc import Sequence

from hf_reprlearn.commands.flags import describe_flags, parse_flags, wants_help
from hf_reprlearn.options import check_keys
from hf_reprlearn.runtime.output import json_line
from hf_reprlearn.tasks.flags import check_paths
from hf_reprlearn.tasks.imports import heavy_imports
from hf_reprlearn.tasks.index import read_index

USAGE = "reprlearn probe MODEL (--train_file FILE | --input_file FILE) [--word WORD [--contexts TEXT ...]]"


def main(argv: Sequence[str]) -> None:
    index = read_index()
    own = index["commands"]["probe"]
    if wants_help(argv):
        print(
            f"usage: {USAGE}",
            "Fit a linear probe to every layer of a frozen encoder, for the labels of words, texts, pairs or images.\n"
            "Find its most telling unit, and cluster its vectors. Print JSON, which `reprlearn plot probe FILE` draws.",
            describe_flags("options", own),
            "The data flags are those of `reprlearn train`, such as --test_file.",
            sep="\n\n",
        )
        return
    model, options = parse_flags(argv, USAGE, "model")
    of_data = [*index["labelled_data_keys"], *index["image_data_keys"], *index["dataset_keys"]]
    check_keys([key for key in options if key != "tokenizer"], [*own, *of_data])
    check_paths(options | {"model": model}, takes_vectors=True)
    with heavy_imports():
        from hf_reprlearn.analysis.probing import probe
    result = probe(model, **options)
    print(json.dumps(result, indent=2, ensure_ascii=json_line(result).isascii()))
