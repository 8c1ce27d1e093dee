"""JSON arrays of [text, label]: alone, as spaCy's examples are saved, or one for each split, as in CLINC150."""

import json
import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.bad_rows import one_row
from hf_reprlearn.formats.files import DataFile, suffix_of
from hf_reprlearn.formats.table import Records, Table, record_table
from hf_reprlearn.text.messages import listed

logger = logging.getLogger(__name__)

_START = re.compile(r'\s*(\{\s*"(oos_)?(train|val|valid|validation|dev|test)"\s*:\s*)?\[\s*\[\s*"')


def has_pairs(path: Path, encoding: str | None) -> bool:
    """Say whether a file starts like such an array."""
    is_json = suffix_of(path) == ".json" and path.is_file()
    return is_json and bool(_START.match("".join(islice(DataFile(path, encoding).chunks(), 2))))


def open_pairs(path: Path, encoding: str | None, split_names: Sequence[str], out_of_scope: bool) -> Table:
    """Read the file's one array, or that of a split.

    Args:
        path: A file that `has_pairs`.
        encoding: Its encoding, if it is not UTF-8.
        split_names: The keys that the split may have.
        out_of_scope: Whether to add the split's array of texts that belong to no intent, such as `oos_train`.
    """
    file, source = DataFile(path, encoding), str(path)
    text = file.check(1, "".join(file.chunks()))
    try:
        items = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not valid JSON ({error!s:.80}). Correct it, or fetch it again.") from error
    if isinstance(items, dict):
        arrays = {key: value for key, value in items.items() if isinstance(value, list)}
        if (key := next(filter(arrays.__contains__, split_names), None)) is None:
            raise UserError(f"{path} has no {split_names[0]} split, only {listed(arrays)}. Name another file for it.")
        source, items, others = f"{path} ({key})", arrays[key], arrays.get(f"oos_{key}", [])
        if out_of_scope:
            items += others
        elif others:
            logger.warning("%s: the %d texts of oos_%s are left out. --out_of_scope adds them.", path, len(others), key)
    return replace(record_table(_records(items, source), source, "item"), format="pairs")


def _records(items: list[Any], source: str) -> Records:
    for number, item in enumerate(items):
        with one_row:
            if not isinstance(item, list) or len(item) != 2:
                raise UserError(f'{source}, item {number} is {item!r:.60}. Make it a pair such as ["text", "label"].')
            text, label = item
            yield number, (label if isinstance(label, dict) else {"label": label}) | {"text": text}
