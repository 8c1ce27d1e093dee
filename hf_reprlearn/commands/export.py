"""`reprlearn export`."""

import json
from collections.abc import Sequence

from hf_reprlearn.tasks.flags import add_hub_flags, check_paths, command_parser
from hf_reprlearn.tasks.imports import heavy_imports


def main(argv: Sequence[str]) -> None:
    parser = command_parser(
        "export",
        "Write a tagger, a classifier or a sentence encoder as ONNX, or a translator for CTranslate2, with a "
        "predict.py that needs no torch. Print how closely it matches the original.",
    )
    parser.add_argument("--output_dir", required=True, help="a new or empty folder")
    parser.add_argument("--format", choices=("onnx", "ctranslate2"), help="onnx, or for a translator ctranslate2")
    parser.add_argument("--int8", action="store_true", help="store the weights in 8 bits")
    parser.add_argument("--task", help="by default the model's; sentence-similarity takes any encoder's vectors")
    parser.add_argument("--pooling", help="for those: max, mean, first or last (default: its own, or mean)")
    parser.add_argument("--head_name", help="the head of a multi-task model")
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier export")
    add_hub_flags(parser)
    check_paths(options := vars(parser.parse_args(argv)))
    with heavy_imports():
        from hf_reprlearn.exporting.folder import export
    print(json.dumps(export(**options)))
