"""A file that lists classes, perhaps with descriptions."""

import csv
import json
from collections.abc import Iterable
from typing import Any

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.files import read_blocks, suffix_of
from hf_reprlearn.options import as_list


def read_classes(path: str, flag: str) -> dict[str, Any] | list[Any]:
    """Read a list or a mapping in JSON, or else a class on each line, with any description after a tab.

    A class that is described several times gets the list of its descriptions. The file must be in UTF-8.
    """
    try:
        text = "".join(read_blocks(path))
    except UserError as error:
        if "--encoding" not in str(error):  # which is for the data
            raise
        raise UserError(f"{flag} {path} is not in UTF-8. Save it so.") from error
    if suffix_of(path) in (".csv", ".jsonl"):
        raise UserError(f"{flag} {path} is a table. Give .json, or a text file with a class on each line.")
    if suffix_of(path) != ".json":
        return _from_lines([line for line in text.splitlines() if line.strip()], f"{flag} {path}")
    try:
        labels = json.loads(text, object_pairs_hook=_gathered)
    except (ValueError, RecursionError) as error:
        raise UserError(f"{flag} {path} is not valid JSON: {error}.") from error
    if not isinstance(labels, dict | list):
        raise UserError(f"{flag} {path} must hold a list of classes, or map each class to its description.")
    return labels


def _from_lines(lines: list[str], source: str) -> dict[str, Any]:
    for separator in ",;":
        if lines and all(separator in line and "\t" not in line for line in lines):
            raise UserError(
                f"Every line of {source} has a {separator!r} and no tab. Put a tab between a class and its "
                "description, or give JSON."
            )
    try:
        rows = list(csv.reader(lines, delimiter="\t", strict=True))
    except csv.Error as error:
        raise UserError(f"{source} has a cell that opens with a quote and is not quoted whole. Give JSON.") from error
    return _gathered((name.strip(), " ".join(cells).strip()) for name, *cells in rows)


def _gathered(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    classes: dict[str, Any] = {}
    for name, description in pairs:
        if not classes.get(name):
            classes[name] = description
        elif description and description != classes[name]:
            classes[name] = as_list(classes[name]) + as_list(description)
    return classes
