"""`reprlearn sample`."""

import argparse
from collections.abc import Sequence
from itertools import chain, islice
from typing import Any

from hf_reprlearn.commands.flags import add_drawing_flags, add_loading_flags
from hf_reprlearn.commands.inputs import Inputs
from hf_reprlearn.commands.numeric import check_suffix, numeric_groups, save_vectors
from hf_reprlearn.commands.output import json_line
from hf_reprlearn.errors import UserError
from hf_reprlearn.storage.files import output_files
from hf_reprlearn.tasks.autoencoding.pipeline import AutoencodingPipeline
from hf_reprlearn.tasks.autoencoding.sampling import open_autoencoder, sample


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="reprlearn sample",
        description="Print one line of JSON for each draw from a VAE, or for each point between two inputs.",
        allow_abbrev=False,
        argument_default=argparse.SUPPRESS,
    )
    parser.add_argument("model", metavar="MODEL", help="an autoencoder's folder or Hub id")
    parser.add_argument("texts", metavar="INPUT", nargs="*", default=[], help="two texts or vectors to interpolate")
    parser.add_argument("--num_samples", type=int, default=10, help="how many (default: 10)")
    parser.add_argument("--input_file", help="take the two inputs from this file")
    parser.add_argument("--rows", type=int, nargs=2, metavar="N", help="their numbers in it, from 1 (default: 1 2)")
    parser.add_argument("--encoding", help="its encoding, if it is not UTF-8")
    parser.add_argument("--output_file", help="save vectors as X.npy, or images as one X.png, instead")
    parser.add_argument("--overwrite", action="store_true", help="replace the output file")
    parser.add_argument("--num_beams", type=int, help="in writing text, search with so many beams")
    parser.add_argument("--max_new_tokens", type=int, help="the most tokens in a text")
    parser.add_argument("--top_k", type=int, help="draw only from so many likeliest tokens")
    add_drawing_flags(parser)
    add_loading_flags(parser)
    return parser


def main(argv: Sequence[str]) -> None:
    options = vars(_parser().parse_intermixed_args(argv))
    target, overwrite = options.pop("output_file", None), options.pop("overwrite", False)
    check_suffix(target, ".npy", ".png")
    with output_files({"output_file": target}, overwrite, [options["model"], options.get("input_file")]):
        _sample(options, target)


def _sample(options: dict[str, Any], target: str | None) -> None:
    inputs = Inputs(options.pop("texts"), options.pop("input_file", None), options.pop("encoding", None))
    count, rows, seed = options.pop("num_samples"), options.pop("rows", None), options.pop("seed", None)
    if rows and inputs.path is None:
        raise UserError("--rows are those of an --input_file.")
    run = open_autoencoder(**options)
    if target is not None and run.tokenizer is not None:
        raise UserError("--output_file is for vectors and images. To keep texts, redirect the output.")
    ends = inputs.texts if inputs.path is None else _picked(run, inputs, rows or [1, 2])
    found = sample(run, count, between=ends or None, seed=seed)
    if target is not None:
        save_vectors(target, found, run.model)
    else:
        print("\n".join(map(json_line, found if isinstance(found, list) else found.tolist())))


def _picked(run: AutoencodingPipeline, inputs: Inputs, rows: list[int]) -> list[Any]:
    groups = numeric_groups(run.model, inputs) if run.tokenizer is None else inputs.lines()
    items = list(islice(chain.from_iterable(groups), max(*rows, 0)))
    if not all(1 <= row <= len(items) for row in rows):
        raise UserError(f"{inputs.path} has no rows {rows[0]} and {rows[1]}. They count from 1.")
    return [items[row - 1] for row in rows]
