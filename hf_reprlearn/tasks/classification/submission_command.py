"""`reprlearn predict --submission_dir`."""

import json
from collections.abc import Sequence

from hf_reprlearn.errors import UserError
from hf_reprlearn.tasks.flags import add_loading_flags, check_paths, command_parser
from hf_reprlearn.tasks.imports import heavy_imports


def main(argv: Sequence[str]) -> None:
    parser = command_parser("predict", "Write the files that GLUE's leaderboard takes, and print their names.")
    parser.add_argument("--submission_dir", help="the folder to write them to")
    parser.add_argument("--task_name", help="the GLUE task, or ax for the diagnostic set")
    parser.add_argument("--data_dir", help="its original files, if they are not to come from the Hub")
    parser.add_argument("--rename_labels", nargs="+", help="the model's name for its classes: entailment=LABEL_2 ...")
    parser.add_argument("--overwrite", action="store_true", help="replace the files")
    add_loading_flags(parser)
    arguments, others = parser.parse_known_args(["--help"] if "--help" in argv else argv)
    if others or not vars(arguments).keys() >= {"submission_dir", "task_name"}:
        raise UserError("A submission takes --submission_dir, --task_name and perhaps --data_dir, and no texts.")
    check_paths(vars(arguments), split="test")
    with heavy_imports():
        from hf_reprlearn.tasks.classification.submission import write_glue_submission
    print(json.dumps([str(file) for file in write_glue_submission(**vars(arguments))]))
