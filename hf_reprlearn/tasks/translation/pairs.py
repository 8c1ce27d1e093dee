"""From any file of parallel text to a `Dataset` with the columns `source` and `target`."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from datasets import Dataset, Features, Value

from hf_reprlearn.data.arrow import write_dataset
from hf_reprlearn.data.finder import Found
from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.table import empty
from hf_reprlearn.tasks.classification.arguments import column_names
from hf_reprlearn.tasks.translation.aligned import read_two_files, two_files
from hf_reprlearn.tasks.translation.languages import Languages
from hf_reprlearn.tasks.translation.tables import read_table

logger = logging.getLogger(__name__)

FEATURES = Features(source=Value("string"), target=Value("string"))


def load_parallel_file(
    path: str | os.PathLike[str],
    *,
    source_lang: str | None = None,
    target_lang: str | None = None,
    text_column_names: str | Sequence[str] | None = None,
    encoding: str | None = None,
) -> Dataset:
    """Read a table, or the two files of a prefix. Pairs with an empty side stay, so that rows match lines."""
    source, pairs = open_pairs(path, Languages(source_lang, target_lang), two_columns(text_column_names), encoding)
    return store_pairs(pairs, source).dataset


def two_columns(given: str | Sequence[str] | None) -> list[str] | None:
    names = column_names(given if given is None or isinstance(given, str) else list(map(str, given)))
    if names and len(names) != 2:
        raise UserError(f"--text_column_names {names[0]} must name two columns, the source's and then the target's.")
    return names


def open_pairs(
    path: str | os.PathLike[str], languages: Languages, names: Sequence[str] | None, encoding: str | None
) -> tuple[str, Iterator[tuple[str, str]]]:
    """Return a short name for the data, and its pairs."""
    if (files := two_files(path, languages)) is None:
        return Path(path).name, read_table(path, languages, names, encoding)
    return " + ".join(file.name for file in files), read_two_files(*files, encoding)


def store_pairs(
    pairs: Iterable[tuple[str, str]], source: str, drops_empty: bool = False, limit: int | None = None
) -> Found:
    """Write pairs to the disk without their outer white space, and count them. Nothing past the `limit` is read."""
    about: dict[str, Any] = {"source": source, "sentences": 0, "words": 0} | ({"empty": 0} if drops_empty else {})

    def rows() -> Iterator[dict[str, str]]:
        for pair in pairs:
            row = dict(zip(FEATURES, map(str.strip, pair), strict=True))
            if drops_empty and not all(row.values()):
                about["empty"] += 1
            else:
                about["sentences"] += 1
                about["words"] += sum(len(text.split()) for text in pair)
                yield row

    dataset = write_dataset(islice(rows(), limit), FEATURES)
    if not about["words"]:
        raise empty(source)
    if about.get("empty"):
        logger.warning("%s: dropped %d pairs with an empty side, and kept %d.", source, about["empty"], len(dataset))
    return Found(dataset, about)
