"""Cutting a tagged corpus into training examples that fit a model."""

from collections.abc import Iterator
from itertools import groupby, pairwise
from operator import itemgetter
from typing import Any

from datasets import Dataset, Features, Value

from hf_reprlearn.data.arrow import iter_blocks, iter_column, iter_rows, write_dataset
from hf_reprlearn.tasks.tagging.corpus import FEATURES
from hf_reprlearn.tasks.tagging.raw_text import annotated_texts, tagged_sentences, whole_spans_in
from hf_reprlearn.text.schemes import Scheme
from hf_reprlearn.text.splitting import Splitting
from hf_reprlearn.text.windows import cut_windows
from hf_reprlearn.tokenization import WordTokenizer


def window_corpus(corpus: Dataset, tokenizer: WordTokenizer, document_context: bool = False) -> Dataset:
    """Cut a tagged corpus into rows that fit the tokenizer's `model_max_length`.

    Every word is in exactly one row. A longer sentence becomes several rows.

    Args:
        corpus: Rows of `tokens`, `tags` and perhaps `document_id`, as `load_corpus` gives them.
        tokenizer: The model's tokenizer.
        document_context: Join the neighbouring sentences of a document in one row, as far as they fit.

    Returns:
        Rows of `tokens`, `tags`, `document_id` and `length`, which counts the model's tokens.
    """
    capacity = tokenizer.word_capacity

    def rows() -> Iterator[dict[str, Any]]:
        pieces = _pieces(corpus, tokenizer)
        if not document_context:
            yield from pieces
            return
        for _, document in groupby(pieces, itemgetter("document_id")):
            yield from _joined(document, capacity)

    return write_dataset(rows(), Features(FEATURES | {"length": Value("int64")}))


def split_again(corpus: Dataset, splitting: Splitting, scheme: Scheme) -> Dataset:
    """Find the sentences and words of a corpus that has its raw text, by a tokenizer's own rules."""
    rows = (
        {"tokens": sentence.tokens, "tags": whole_spans_in(scheme, sentence.tags), "document_id": annotated.number}
        for annotated, _ in annotated_texts(corpus)
        for sentence in tagged_sentences(annotated, splitting)
    )
    return write_dataset(rows, FEATURES)


def has_context(corpus: Dataset) -> bool:
    """Whether any sentence has a neighbour in its document. None has in a corpus without document markers."""
    return any(one == other for one, other in pairwise(iter_column(corpus, "document_id")))


def without_context(corpus: Dataset) -> Dataset:
    """Make each sentence a document of its own."""
    rows = (row | {"document_id": number} for number, row in enumerate(iter_rows(corpus)))
    return write_dataset(rows, corpus.features)


def _joined(pieces: Iterator[dict[str, Any]], capacity: int) -> Iterator[dict[str, Any]]:
    row = next(pieces)
    for piece in pieces:
        if row["length"] + piece["length"] > capacity:
            yield row
            row = piece
        else:
            row |= {column: row[column] + piece[column] for column in ("tokens", "tags", "length")}
    yield row


def _pieces(corpus: Dataset, tokenizer: WordTokenizer) -> Iterator[dict[str, Any]]:
    """Stream the sentences, each in as many pieces as it needs."""
    capacity = tokenizer.word_capacity
    for batch in iter_blocks(corpus):
        documents = batch.get("document_id") or [0] * len(batch["tokens"])
        all_sizes = tokenizer.count_tokens(batch["tokens"])
        for words, tags, document, sizes in zip(batch["tokens"], batch["tags"], documents, all_sizes, strict=True):
            for start, end, _, _ in cut_windows(sizes, capacity):
                length = min(sum(sizes[start:end]), capacity)
                yield {"tokens": words[start:end], "tags": tags[start:end], "document_id": document, "length": length}
