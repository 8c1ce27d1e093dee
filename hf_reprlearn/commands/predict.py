"""`reprlearn predict`."""

import argparse
import sys
from collections.abc import Sequence
from contextlib import ExitStack, redirect_stdout
from typing import Any

from hf_reprlearn.options import field_types
from hf_reprlearn.runtime.inputs import Inputs, add_input_arguments
from hf_reprlearn.runtime.output import flushing_between
from hf_reprlearn.runtime.parameters import add_parameter_flags
from hf_reprlearn.runtime.script import DESCRIPTION
from hf_reprlearn.storage.files import output_files, write_text_atomically
from hf_reprlearn.storage.home import expand_home
from hf_reprlearn.tasks.exported_predictor import exported_predictor
from hf_reprlearn.tasks.flags import add_loading_flags, check_paths, command_parser
from hf_reprlearn.tasks.imports import heavy_imports
from hf_reprlearn.tasks.registry import flags_by_task
from hf_reprlearn.tasks.writers import PLAIN, OutputOptions


def _parser() -> argparse.ArgumentParser:
    """The task is known only once the model is loaded, so this has every task's flags. A pipeline checks its own."""
    parser = command_parser("predict", DESCRIPTION)
    add_input_arguments(parser)
    tasks = flags_by_task()
    formats = dict.fromkeys(name for task in tasks.values() for name in task["formats"])
    parser.add_argument(
        "--output_file", help="write there; a name that ends in .csv, .conll or .conllu sets the format"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace the output file")
    parser.add_argument("--output_format", choices=formats, help="json, or another that the model's task has")
    parser.add_argument("--plain", dest="output_format", action="store_const", const=PLAIN, help="print text, not JSON")
    parser.add_argument("--least_confident_first", action="store_true", help="order the texts, for annotators")
    parser.add_argument("--from_name", help="the name of Label Studio's <Labels>, <Choices> or <Number>")
    parser.add_argument("--to_name", help="the name of its <Text> (default: text)")
    parser.add_argument("--task", help="by default the model's; or sentence-similarity for cosines, or zero-shot")
    parser.add_argument("--head_name", help="run only this head of a multi-task model")
    parser.add_argument("--seed", type=int, help="make random draws repeatable")
    add_loading_flags(parser)
    for name, task in tasks.items():
        if task["parameters"] and task["parameters"]["help"]:
            add_parameter_flags(parser, task["parameters"], name)
    return parser


def _pipeline(options: dict[str, Any], seed: int | None) -> Any:
    with heavy_imports():
        import torch

        from hf_reprlearn.tasks.pipeline_loading import pipeline
    run = pipeline(**options)
    if seed is not None:
        torch.manual_seed(seed % 2**63)
    return run


def main(argv: Sequence[str]) -> None:
    options = vars(_parser().parse_intermixed_args(argv))
    options["model"] = expand_home(options["model"])
    target, seed = options.pop("output_file", None), options.pop("seed", None)
    form = {name: options.pop(name) for name in field_types(OutputOptions) if name in options}
    output = OutputOptions.for_file(target, **form)
    inputs = Inputs.pop_from(options, keep_cells=output.has_inputs)
    sources = [options["model"], inputs.input_file, *(options[key] for key in options if key.endswith("_file"))]
    with output_files({"output_file": target}, options.pop("overwrite", False), sources), ExitStack() as printing:
        check_paths(options | {"input_file": inputs.input_file})
        if target is not None:
            stream = printing.enter_context(write_text_atomically(target, output.encoding))
            printing.enter_context(redirect_stdout(stream))
        run = exported_predictor(**options) or _pipeline(options, seed)
        for piece in output.write(run, flushing_between(run.read(inputs))):
            sys.stdout.write(piece)
