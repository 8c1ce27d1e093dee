"""`reprlearn convert`."""

import json
from collections.abc import Sequence

from hf_reprlearn.commands.flags import describe_flags, parse_flags, wants_help
from hf_reprlearn.options import check_keys
from hf_reprlearn.tasks.flags import check_paths
from hf_reprlearn.tasks.imports import heavy_imports
from hf_reprlearn.tasks.index import read_index

USAGE = (
    "reprlearn convert SOURCE (--output_dir FOLDER | --output_file FILE) [--max_words N] [--model_type TYPE | --static]"
)


def main(argv: Sequence[str]) -> None:
    own = read_index()["commands"]["convert"]
    if wants_help(argv):
        print(
            f"usage: {USAGE}",
            "Convert word vectors or an encoder, and print a summary as JSON. SOURCE is a word2vec, GloVe or fastText\n"
            "file, plain or gzipped, a folder with ELMo's options and weights, or a model's folder or Hub id. Without\n"
            "--model_type, --static or --names_file, a model gives its word vectors.",
            describe_flags("options", own),
            f"--model_type is one of {', '.join(read_index()['model_types'])}.",
            sep="\n\n",
        )
        return
    source, options = parse_flags(argv, USAGE, "source")
    check_keys(options, own)
    check_paths({"model": source, "names_file": options.get("names_file")}, takes_vectors=True)
    with heavy_imports():
        from hf_reprlearn.workflows.conversion import convert
    print(json.dumps(convert(source, **options)))
