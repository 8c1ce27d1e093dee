"""The examples of the objectives that read one sentence of whole words at a time: ELMo's, and skip-thought."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, groupby
from operator import itemgetter
from typing import Any

from datasets import Dataset, Features, List, Value
from torch import Tensor

from hf_reprlearn.data.arrow import iter_rows, write_dataset
from hf_reprlearn.errors import UserError
from hf_reprlearn.ops.chain import IGNORE_INDEX
from hf_reprlearn.tasks.batches import padded
from hf_reprlearn.tokenization import WordTokenizer
from hf_reprlearn.tokenization.texts import words_batch

_SENTENCES = Features(tokens=List(Value("string")), length=Value("int32"))
_NEIGHBOURS = Features(_SENTENCES, previous=List(Value("string")), next=List(Value("string")))


def _documents(dataset: Dataset, tokenizer: WordTokenizer, block_size: int) -> Iterator[Iterator[list[str]]]:
    """A line of more than `block_size` words counts as several sentences."""
    for _, rows in groupby(iter_rows(dataset), itemgetter("document_id")):
        lines = (tokenizer.split(row["text"]).words for row in rows)
        yield (words[start : start + block_size] for words in lines for start in range(0, len(words), block_size))


def sentence_examples(dataset: Dataset, tokenizer: WordTokenizer, block_size: int) -> Dataset:
    sentences = chain.from_iterable(_documents(dataset, tokenizer, block_size))
    return write_dataset(({"tokens": words, "length": len(words)} for words in sentences), _SENTENCES)


def neighbour_examples(dataset: Dataset, tokenizer: WordTokenizer, block_size: int) -> Dataset:
    """Return each sentence that has a `previous` or a `next` one in its document. A missing one has no words."""

    def rows() -> Iterator[dict[str, Any]]:
        for sentences in _documents(dataset, tokenizer, block_size):
            previous, words = list[str](), list[str]()
            for following in chain(sentences, [[]]):
                if words and (previous or following):
                    length = max(map(len, (previous, words, following)))
                    yield {"tokens": words, "previous": previous, "next": following, "length": length}
                previous, words = words, following

    if not len(examples := write_dataset(rows(), _NEIGHBOURS)):
        raise UserError(
            "No sentence of the text has a neighbour in its document. Give longer documents, with empty lines only "
            "between them, and either a sentence a line or --split_sentences."
        )
    return examples


def _encoded(tokenizer: WordTokenizer, sentences: Sequence[Sequence[str]]) -> dict[str, Tensor]:
    batch = words_batch(tokenizer, sentences)
    return {name: values for name, values in batch.items() if name != "word_ids"}


class SentenceCollator:
    """Batches `sentence_examples`. Each word is its own label."""

    def __init__(self, tokenizer: WordTokenizer) -> None:
        self.tokenizer = tokenizer

    def __call__(self, rows: Sequence[Mapping[str, Any]]) -> dict[str, Tensor]:
        batch = _encoded(self.tokenizer, [row["tokens"] for row in rows])
        return batch | {"labels": batch["input_ids"].masked_fill(batch["attention_mask"] == 0, IGNORE_INDEX)}


class NeighbourCollator(SentenceCollator):
    """Batches `neighbour_examples`. The labels are `(batch, 2, length)`, and each sentence ends with the separator."""

    def __call__(self, rows: Sequence[Mapping[str, Any]]) -> dict[str, Tensor]:
        neighbours = _encoded(self.tokenizer, [row[side] for row in rows for side in ("previous", "next")])
        counted = zip(neighbours["input_ids"].tolist(), neighbours["attention_mask"].sum(1).tolist(), strict=True)
        ended = [[*ids[:count], self.tokenizer.sep_token_id] if count else [] for ids, count in counted]
        labels = padded(ended, IGNORE_INDEX)
        return _encoded(self.tokenizer, [row["tokens"] for row in rows]) | {"labels": labels.unflatten(0, (-1, 2))}
