"""Command lines of the form `NAME --key value ...`, whose keys and types are dataclass fields."""

import textwrap
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from hf_reprlearn.errors import UserError
from hf_reprlearn.options import normal_key

_ADDING_UP = ("unlabeled_file",)  # of any other flag the last wins, as with argparse


def wants_help(argv: Sequence[str]) -> bool:
    return "--help" in argv or "-h" in argv


def parse_flags(argv: Sequence[str], usage: str, first: str | None = None) -> tuple[str, dict[str, Any]]:
    """Return the leading argument and the flags. `first` is that argument's name, which is refused as a flag."""
    if not argv or argv[0].startswith("--"):
        raise UserError(f"The first argument is missing. Usage: {usage}")
    if first in (flags := read_flags(argv[1:], usage)):
        raise UserError(f"--{first} is not a flag. Usage: {usage}")
    return argv[0], flags


def read_flags(argv: Sequence[str], usage: str) -> dict[str, Any]:
    """Parse flags into a dictionary. A flag without a value is true, and one with several is a list."""
    flags: dict[str, list[str]] = {}
    values = None
    for argument in argv:
        if argument.startswith("--"):
            key, equals, value = argument[2:].partition("=")
            if (key := normal_key(key)) in flags and key in _ADDING_UP:
                raise UserError(f"--{key} is given twice. Give it once, with all its values after it.")
            values = flags[key] = [value] if equals else []
        elif values is None:
            raise UserError(f"{argument!r} follows no flag. Usage: {usage}")
        else:
            values.append(argument)
    return {key: _value_of(given) for key, given in flags.items()}


def _value_of(given: list[str]) -> bool | str | list[str]:
    if not given:
        return True
    return given if len(given) > 1 else given[0]


def describe_flags(title: str, keys: Mapping[str, str], only: Collection[str] | None = None) -> str:
    """List keys with their `key_help`: all of them, or `only` these."""
    lines = [f"{title}:"]
    for key in (key for key in keys if only is None or key in only):
        lines += textwrap.wrap(keys[key], 110, initial_indent=f"  --{key:<25}", subsequent_indent=" " * 29)
    return "\n".join(lines)
