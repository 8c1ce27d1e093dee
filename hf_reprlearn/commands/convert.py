"""`reprlearn convert`."""

import json
from collections.abc import Sequence

from hf_reprlearn.commands.flags import describe_flags, parse_flags, wants_help
from hf_reprlearn.workflows.conversion import conversion_classes, convert
from hf_reprlearn.workflows.model_conversion import model_types

USAGE = "reprlearn convert SOURCE (--output_dir FOLDER | --output_file FILE) [--max_words N] [--model_type TYPE]"


def main(argv: Sequence[str]) -> None:
    if wants_help(argv):
        print(
            f"usage: {USAGE}",
            "Convert word vectors or an encoder, and print a summary as JSON. SOURCE is a word2vec, GloVe or fastText\n"
            "file, plain or gzipped, a folder with ELMo's options and weights, or a model's folder or Hub id. Without\n"
            "--model_type, a model gives its word vectors.",
            describe_flags("options", *conversion_classes()),
            f"--model_type is one of {', '.join(model_types())}.",
            sep="\n\n",
        )
        return
    source, options = parse_flags(argv, USAGE, "source")
    print(json.dumps(convert(source, **options)))
