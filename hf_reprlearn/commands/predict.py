"""`reprlearn predict`."""

import argparse
import json
import os
from collections.abc import Sequence

from hf_reprlearn.commands.inputs import input_groups
from hf_reprlearn.pipelines import pipeline


def main(argv: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(
        prog="reprlearn predict",
        description="Print one line of JSON for each text, in order. With no TEXT and no file, read standard input.",
        allow_abbrev=False,
        argument_default=argparse.SUPPRESS,
    )
    parser.add_argument("model", metavar="MODEL", help="a folder or a Hub id, ours or stock")
    parser.add_argument("texts", metavar="TEXT", nargs="*", default=[])
    parser.add_argument("--input_file", help="a file with one text a line, plain or gzipped")
    parser.add_argument("--encoding", help="the input's encoding, if it is not UTF-8")
    parser.add_argument("--aggregation_strategy", help="'none' gives every word's tag instead of spans")
    parser.add_argument("--ignore_labels", nargs="*", metavar="LABEL", help="labels to leave out (default: O)")
    parser.add_argument("--is_split_into_words", action="store_true", help="split words only at spaces")
    parser.add_argument("--device", help="such as cpu or cuda:1 (default: the best there is)")
    parser.add_argument("--model_revision", dest="revision", help="the branch, tag or commit of a model on the Hub")
    parser.add_argument("--trust_remote_code", action="store_true", help="run code that comes with the model")
    options = vars(parser.parse_intermixed_args(argv))
    groups = input_groups(options.pop("texts"), options.pop("input_file", None), options.pop("encoding", None))
    # torch keeps the CPU code that it generates for each shape of batch. Its default of 1,024 shapes takes 400 MB.
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "64")
    model = pipeline(**options)
    for group in groups:
        for prediction in model(iter(group)):
            print(json.dumps(prediction))
        print(end="", flush=True)
