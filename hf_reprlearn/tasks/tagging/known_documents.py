"""Restoring the document boundaries that the Hub's copies of CoNLL-2003 have dropped."""

import hashlib
import json
from functools import cache
from itertools import chain, repeat
from pathlib import Path

from datasets import Dataset

from hf_reprlearn.data.arrow import iter_column, iter_rows, write_dataset


def sentence_checksum(corpus: Dataset) -> str:
    """Identify a split by the number of words in each of its sentences, which no spelling or tag scheme changes."""
    lengths = [len(tokens) for tokens in iter_column(corpus, "tokens")]
    return hashlib.sha256(json.dumps(lengths).encode()).hexdigest()[:16]


@cache
def document_sizes() -> dict[str, list[int]]:
    """Map the `sentence_checksum` of each known split to the number of sentences in each of its documents."""
    splits = json.loads(Path(__file__).with_suffix(".json").read_bytes())
    return {split["checksum"]: split["sizes"] for split in splits.values()}


def with_known_documents(corpus: Dataset) -> Dataset:
    """Give a copy of a known split the `document_id` of its original file. Any other corpus is returned as it is."""
    if len(corpus) not in map(sum, document_sizes().values()):
        return corpus
    if (sizes := document_sizes().get(sentence_checksum(corpus))) is None:
        return corpus
    ids = chain.from_iterable(repeat(number, size) for number, size in enumerate(sizes))
    rows = (row | {"document_id": number} for row, number in zip(iter_rows(corpus), ids, strict=True))
    return write_dataset(rows, corpus.features)
