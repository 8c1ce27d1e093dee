"""`reprlearn sample`."""

import argparse
from collections.abc import Sequence
from itertools import chain, islice
from typing import Any

from hf_reprlearn.errors import UserError
from hf_reprlearn.runtime.inputs import Inputs, example_in
from hf_reprlearn.runtime.output import json_line
from hf_reprlearn.runtime.parameters import add_parameter_flags
from hf_reprlearn.runtime.predictor import Predictor
from hf_reprlearn.runtime.search import SearchParameters
from hf_reprlearn.storage.files import output_files
from hf_reprlearn.tasks.flags import add_loading_flags, check_paths, check_suffix, command_parser
from hf_reprlearn.tasks.imports import heavy_imports


def _parser() -> argparse.ArgumentParser:
    description = "Print one line of JSON for each draw from a VAE, or for each point between two inputs."
    parser = command_parser("sample", description, "an autoencoder's folder or Hub id")
    parser.add_argument("texts", metavar="INPUT", nargs="*", default=[], help="two texts or vectors to interpolate")
    parser.add_argument("--num_samples", type=int, default=10, help="how many (default: 10)")
    parser.add_argument("--input_file", help="take the two inputs from this file")
    parser.add_argument("--rows", type=int, nargs=2, metavar="N", help="their numbers in it, from 1 (default: 1 2)")
    parser.add_argument("--encoding", help="its encoding, if it is not UTF-8")
    parser.add_argument("--output_file", help="save vectors as X.npy, or images as one X.png, instead")
    parser.add_argument("--overwrite", action="store_true", help="replace the output file")
    parser.add_argument("--seed", type=int, help="make the draws repeatable")
    add_loading_flags(parser)
    add_parameter_flags(parser, SearchParameters, "text")
    return parser


def main(argv: Sequence[str]) -> None:
    options = vars(_parser().parse_intermixed_args(argv))
    inputs, target = Inputs.pop_from(options), options.pop("output_file", None)
    count, rows, seed = options.pop("num_samples"), options.pop("rows", None), options.pop("seed", None)
    check_suffix(target, ".npy", ".png")
    if rows and inputs.input_file is None:
        raise UserError("--rows are those of an --input_file.")
    with output_files({"output_file": target}, options.pop("overwrite", False), [options["model"], inputs.input_file]):
        check_paths(options | {"input_file": inputs.input_file})
        with heavy_imports():
            from hf_reprlearn.tasks.autoencoding.sampling import open_autoencoder, sample
        run = open_autoencoder(**options)
        if target is not None and not hasattr(run, "save_samples"):
            raise UserError("--output_file is for vectors and images. To keep texts, redirect the output.")
        ends = inputs.texts if inputs.input_file is None else _read_rows(run, inputs, rows or [1, 2])
        found = sample(run, count, between=ends or None, seed=seed)
        if target is not None:
            run.save_samples(target, found)
        else:
            print("\n".join(map(json_line, found if isinstance(found, list) else found.tolist())))


def _read_rows(run: Predictor, inputs: Inputs, rows: list[int]) -> list[Any]:
    items = list(islice(chain.from_iterable(run.read(inputs)), max(*rows, 0)))
    if not all(1 <= row <= len(items) for row in rows):
        raise UserError(f"{inputs.path} has no rows {rows[0]} and {rows[1]}. They count from 1.")
    return [example_in(items[row - 1]) for row in rows]
