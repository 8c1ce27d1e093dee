"""`reprlearn probe`."""

import json
from collections.abc import Sequence

from hf_reprlearn.analysis.probing import ProbeArguments, probe
from hf_reprlearn.commands.flags import describe_flags, parse_flags, wants_help
from hf_reprlearn.runtime.output import json_line

USAGE = "reprlearn probe MODEL (--train_file FILE | --input_file FILE) [--word WORD [--contexts TEXT ...]]"


def main(argv: Sequence[str]) -> None:
    if wants_help(argv):
        print(
            f"usage: {USAGE}",
            "Fit a linear probe to every layer of a frozen encoder, for the labels of words, texts or pairs. Find its\n"
            "most telling unit, and cluster its vectors. Print JSON, which `reprlearn plot probe FILE` draws.",
            describe_flags("options", ProbeArguments),
            "The data flags are those of `reprlearn train`, such as --test_file.",
            sep="\n\n",
        )
        return
    model, options = parse_flags(argv, USAGE, "model")
    result = probe(model, **options)
    print(json.dumps(result, indent=2, ensure_ascii=json_line(result).isascii()))
