"""Reading texts without their labels, and sampling from a stream."""

import os
import random
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import TypeVar

from hf_reprlearn.formats.files import has_tagged_columns
from hf_reprlearn.formats.registry import open_table
from hf_reprlearn.formats.table import Hints
from hf_reprlearn.runtime.inputs import Inputs
from hf_reprlearn.tasks.tagging.records import Columns, read_sentences

T = TypeVar("T")


def texts_of(path: str | os.PathLike[str], encoding: str | None, columns: list[str] | None) -> Iterator[str]:
    """Stream a table's column of text, the sentences of a CoNLL file, or else the lines that are not empty."""
    if has_tagged_columns(path):
        sentences = read_sentences(open_table(path, Hints(encoding=encoding, default_format="conll")), Columns())
        return (" ".join(sentence.tokens) for sentence in sentences)
    texts = chain.from_iterable(Inputs((), path, encoding, columns).single_texts())
    return filter(None, map(str.strip, texts))


def sample(items: Iterable[T], size: int, seed: int) -> tuple[list[T], int]:
    """Draw at most `size` items by reservoir sampling (Vitter 1985), in their order. Also return the total count."""
    generator, kept, count = random.Random(seed), list[tuple[int, T]](), 0
    for count, item in enumerate(items, 1):
        if count <= size:
            kept.append((count, item))
        elif (place := generator.randrange(count)) < size:
            kept[place] = count, item
    return [item for _, item in sorted(kept, key=lambda pair: pair[0])], count
