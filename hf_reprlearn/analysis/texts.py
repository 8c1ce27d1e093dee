"""Reading texts that need not have labels, and drawing some."""

import os
import random
from collections.abc import Iterable, Iterator
from typing import TypeVar

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.files import has_tagged_columns, is_table_name, read_lines
from hf_reprlearn.formats.texts import read_texts
from hf_reprlearn.tasks.tagging.corpus import read_file

T = TypeVar("T")


def texts_of(path: str | os.PathLike[str], encoding: str | None, columns: list[str] | None) -> Iterator[str]:
    """Stream a table's column of text, the sentences of a CoNLL file, or else the lines that are not empty."""
    if has_tagged_columns(path):
        yield from (" ".join(sentence.tokens) for sentence in read_file(path, encoding, None, None)[0])
        return
    is_table = columns or is_table_name(path)
    for text in read_texts(path, encoding, columns) if is_table else (line for _, line in read_lines(path, encoding)):
        if not isinstance(text, str):
            raise UserError(f"{path} has several texts in a row. Name one column with --text_column_names.")
        if text.strip():
            yield text.strip()


def sample(items: Iterable[T], size: int, seed: int) -> tuple[list[T], int]:
    """Draw at most so many from a stream, in their order (Vitter 1985), and count them all."""
    generator, kept, count = random.Random(seed), list[tuple[int, T]](), 0
    for count, item in enumerate(items, 1):
        if count <= size:
            kept.append((count, item))
        elif (place := generator.randrange(count)) < size:
            kept[place] = count, item
    return [item for _, item in sorted(kept, key=lambda pair: pair[0])], count
