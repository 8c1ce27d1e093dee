"""The flags that the commands which load a model share, wherever those commands live."""

import argparse

from hf_reprlearn.errors import UserError


def command_parser(
    command: str, description: str, model: str = "a folder or a Hub id, ours or stock"
) -> argparse.ArgumentParser:
    """Return the parser of `reprlearn COMMAND MODEL`. Flags that are not given are left out of its result."""
    parser = argparse.ArgumentParser(
        f"reprlearn {command}", description=description, allow_abbrev=False, argument_default=argparse.SUPPRESS
    )
    parser.add_argument("model", metavar="MODEL", help=model)
    return parser


def add_loading_flags(parser: argparse.ArgumentParser) -> None:
    """Add `--device` and the flags of `add_hub_flags`."""
    parser.add_argument("--device", help="such as cpu or cuda:1 (default: the best there is)")
    add_hub_flags(parser)


def add_hub_flags(parser: argparse.ArgumentParser) -> None:
    """Add the flags for loading a model from the Hub."""
    parser.add_argument("--model_revision", dest="revision", help="the branch, tag or commit of a model on the Hub")
    parser.add_argument("--trust_remote_code", action="store_true", help="run code that comes with the model")


def check_suffix(target: str | None, *suffixes: str) -> None:
    """Refuse an `--output_file` whose name ends in none of these suffixes."""
    if target is not None and not target.lower().endswith(suffixes):
        raise UserError(
            f"--output_file {target} is of no kind that is written here, so end its name in {' or '.join(suffixes)}."
        )
