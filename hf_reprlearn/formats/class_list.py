"""A file that lists classes, perhaps each with a description."""

import json
from typing import Any

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.files import read_blocks, suffix_of


def read_classes(path: str, flag: str) -> dict[str, Any] | list[Any]:
    """Read a list or a mapping in JSON, or else a class on each line, with any description after a tab."""
    text = "".join(read_blocks(path))
    if suffix_of(path) in (".csv", ".jsonl"):
        raise UserError(f"{flag} {path} is a table. Give .json, or a text file with a class on each line.")
    if suffix_of(path) != ".json":
        lines = (line.partition("\t") for line in text.split("\n") if line.strip())
        return {name.strip(): description for name, _, description in lines}
    try:
        labels = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise UserError(f"{flag} {path} is not valid JSON: {error}.") from error
    if not isinstance(labels, dict | list):
        raise UserError(f"{flag} {path} must hold a list of classes, or map each class to its description.")
    return labels
