"""`reprlearn imitate`."""

import argparse
import json
from collections.abc import Sequence

from hf_reprlearn.runtime.parameters import add_parameter_flags
from hf_reprlearn.runtime.search import SearchParameters
from hf_reprlearn.tasks.flags import add_loading_flags, check_paths, command_parser
from hf_reprlearn.tasks.imports import heavy_imports


def _parser() -> argparse.ArgumentParser:
    description = "Write the data for a detector: documents' bodies, each beside the generator's imitation of it."
    parser = command_parser("imitate", description, "the folder or Hub id of a model that writes fields")
    parser.add_argument("--input_file", help="a table of documents that the model has not learnt")
    parser.add_argument("--encoding", help="its encoding, if it is not UTF-8")
    parser.add_argument("--dataset_name", help="or the test split of a benchmark or a Hub data set")
    parser.add_argument("--dataset_config_name", help="that data set's configuration")
    parser.add_argument("--dataset_revision", help="its branch, tag or commit")
    parser.add_argument("--data_dir", help="the benchmark's folder, or one with a test.*")
    parser.add_argument("--field_names", nargs="+", metavar="FIELD=COLUMN", help="for columns with other names")
    parser.add_argument("--max_samples", type=int, help="imitate only the first so many documents")
    parser.add_argument("--max_new_tokens", type=int, help="the most tokens in a text (default: 64)")
    parser.add_argument("--output_dir", required=True, help="for train.jsonl, validation.jsonl and test.jsonl")
    parser.add_argument("--overwrite", action="store_true", help="replace those files")
    parser.add_argument("--validation_fraction", type=float, help="the share for validation (default: 0.1)")
    parser.add_argument("--test_fraction", type=float, help="the share for testing (default: 0.3)")
    parser.add_argument("--seed", type=int, help="decides the imitations and the splits (default: 42)")
    add_loading_flags(parser)
    add_parameter_flags(parser, SearchParameters, "text")
    return parser


def main(argv: Sequence[str]) -> None:
    options = vars(_parser().parse_intermixed_args(argv))
    check_paths(options, split="input")
    with heavy_imports():
        from hf_reprlearn.tasks.field_generation.imitation import imitate
    print(json.dumps(imitate(**options)))
