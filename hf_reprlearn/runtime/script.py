"""The command line of an export's `predict.py`."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hf_reprlearn.errors import UserError
from hf_reprlearn.options import field_types
from hf_reprlearn.runtime.exported import Exported
from hf_reprlearn.runtime.inputs import Inputs, add_input_arguments
from hf_reprlearn.runtime.output import explaining_full_disk, flushing_between, json_line
from hf_reprlearn.runtime.parameters import add_parameter_flags, check_names

DESCRIPTION = "Print one line of JSON for each text, in order. With no TEXT and no file, read standard input."


def main(predictor_class: Any, folder: Path, argv: Sequence[str] | None = None, export_class: type = Exported) -> int:
    """Print the predictions of the exported model in `folder`, and return the exit status.

    Args:
        predictor_class: A `Predictor` that is built from an `export_class`.
        folder: The exported model.
        argv: The arguments. By default those of the process.
        export_class: Opens the folder.
    """
    parser = argparse.ArgumentParser(description=DESCRIPTION, allow_abbrev=False, argument_default=argparse.SUPPRESS)
    add_input_arguments(parser)
    add_parameter_flags(parser, predictor_class.parameters_class)
    arguments, unknown = parser.parse_known_intermixed_args(argv)
    try:
        with explaining_full_disk():
            check_names([flag.lstrip("-") for flag in unknown[:1]], field_types(predictor_class.parameters_class))
            inputs, predictor = Inputs.pop_from(vars(arguments)), predictor_class(export_class(folder))
            predictor.defaults = vars(arguments)
            for result in predictor.stream_groups(flushing_between(predictor.read(inputs))):
                print(json_line(result))
    except UserError as error:
        print(f"{parser.prog}: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return 0
