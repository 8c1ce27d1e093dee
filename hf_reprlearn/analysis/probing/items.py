"""The labelled words, texts or pairs that a probe learns from."""

from typing import Any, NamedTuple

import numpy as np
from datasets import Dataset
from numpy.typing import NDArray

from hf_reprlearn.analysis.layers import Layers, Vectors
from hf_reprlearn.analysis.texts import sample
from hf_reprlearn.data.arrow import iter_rows
from hf_reprlearn.text.quoting import example_text
from hf_reprlearn.text.schemes import UNKNOWN_TAG

PAIR_PARTS = ("first", "second", "difference", "product")


class Items(NamedTuple):
    """Sampled `rows` of a split. `shown` and `labels` have each item's text and label.

    For tagged data the items are words, and `places` has their indices among all the words of the rows.
    """

    rows: list[dict[str, Any]]
    places: list[int] | None
    shown: list[str]
    labels: NDArray[Any]

    @property
    def is_pair(self) -> bool:
        return "text_pair" in self.rows[0]

    def read(self, layers: Layers, pooling: str) -> list[Vectors]:
        """Return each layer's `(items, width)`, or `(items, 2, width)` for pairs, whose texts are read apart."""
        if self.places is not None:
            return layers.split(layers.of_words([row["tokens"] for row in self.rows], None, self.places))
        texts = [row[key] for row in self.rows for key in ("text", "text_pair") if key in row]
        numbers = {text: number for number, text in enumerate(dict.fromkeys(texts))}
        vectors = layers.of_texts(list(numbers), pooling)[[numbers[text] for text in texts]]
        return layers.split(vectors.reshape(len(self.rows), 2, -1) if self.is_pair else vectors)


def features_of(vectors: Vectors) -> Vectors:
    """Join a pair's `PAIR_PARTS`: [u; v; |u - v|; u * v], as in SentEval (Conneau & Kiela 2018)."""
    if vectors.ndim == 2:
        return vectors
    first, second = vectors[:, 0], vectors[:, 1]
    return np.hstack([first, second, np.abs(first - second), first * second])


def draw_items(dataset: Dataset, most: int, seed: int) -> Items:
    """Take at most so many items at random. Words come in whole sentences, without the unlabelled ones."""
    if "tokens" not in dataset.column_names:
        rows = sample(iter_rows(dataset), most, seed)[0]
        shown = list(map(example_text, rows))
        return Items(rows, None, shown, np.array([row["label"] for row in rows]))
    sizes = np.array([sum(tag != UNKNOWN_TAG for tag in row["tags"]) for row in iter_rows(dataset)])
    order = np.random.default_rng(seed).permutation(np.flatnonzero(sizes))
    chosen = set(order[sizes[order].cumsum() - sizes[order] < most].tolist())
    rows = [row for number, row in enumerate(iter_rows(dataset)) if number in chosen]
    words, tags = ([each for row in rows for each in row[key]] for key in ("tokens", "tags"))
    places = [place for place, tag in enumerate(tags) if tag != UNKNOWN_TAG][:most]
    return Items(rows, places, [words[place] for place in places], np.array([tags[place] for place in places]))
