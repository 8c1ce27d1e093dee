"""`reprlearn push`."""

from collections.abc import Sequence
from pathlib import Path

from hf_reprlearn.errors import UserError
from hf_reprlearn.tasks.flags import command_parser
from hf_reprlearn.tasks.imports import heavy_imports


def main(argv: Sequence[str]) -> None:
    parser = command_parser(
        "push",
        "Upload a model with its tokenizer, card, recipe and results, and print its address. "
        "The token is that of `hf auth login` or HF_TOKEN.",
        "the model's folder, or an exported one, which goes beside it",
    )
    parser.add_argument("repo_id", metavar="REPO_ID", help="owner/name; a new repo is private")
    parser.add_argument(
        "--public",
        action="store_true",
        help="create the repo public, and let a public one have the vocabulary and the names of your files",
    )
    parser.add_argument("--private", action="store_true", help="refuse a repo that exists and is public")
    parser.add_argument("--license", help="the licence that the card names, such as apache-2.0")
    parser.add_argument("--revision", help="the branch to commit to; it is created if need be")
    parser.add_argument("--dry_run", action="store_true", help="say what would be uploaded, and stop")
    arguments = parser.parse_args(argv)
    if not Path(arguments.model).expanduser().is_dir():
        raise UserError(f"{arguments.model} is not a folder. Name the --output_dir of a run.")
    with heavy_imports():
        from hf_reprlearn.hub.publish import push
    print(push(**vars(arguments)))
