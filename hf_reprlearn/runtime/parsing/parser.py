"""Parsing sentences that are split into words."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from hf_reprlearn.runtime.parsing.trees import TreeScorer
from hf_reprlearn.runtime.parsing.words import WordFinder
from hf_reprlearn.runtime.texts import in_buffers
from hf_reprlearn.runtime.word_features import Integers, WordFeatures, lengths_of
from hf_reprlearn.text.schemes import UNKNOWN_TAG
from hf_reprlearn.text.word_types import in_parts

SETTINGS_FIELD = "parser_settings"


class Parse(NamedTuple):
    """For each word of a sentence: its part of speech, its head, its relation, and the probability of that arc."""

    tags: list[str]
    heads: list[int]
    relations: list[str]
    probabilities: list[float]


class Parser:
    """Parses sentences that are split into words, given what runs the model's encoder."""

    def __init__(self, features: WordFeatures) -> None:
        self.features, self.arrays, self.tokenizer = features, features.arrays, features.tokenizer
        self.relations, self.settings = features.labels, features.settings

    @cached_property
    def find_words(self) -> WordFinder:
        return WordFinder(self.tokenizer.splitting, self.settings, self.arrays().get("segmenter"))

    def __call__(self, sentences: Iterable[Sequence[str]], decoding: str | None = None) -> Iterator[Parse]:
        """Parse sentences, none of which is empty. Without `decoding`, the model's own setting holds."""
        scorer, tags = TreeScorer(self.arrays(), self.relations), self.settings["tags"]
        for some in in_buffers(sentences, lambda words: 10 * len(words)):
            features, lengths = self.features(some), lengths_of(some)
            trees = scorer(features, lengths, decoding or self.settings["decoding"])
            columns: list[list[Any]] = [
                _named(scorer.tag_scores(features).argmax(1), tags) if tags else [UNKNOWN_TAG] * len(features),
                trees.heads.tolist(),
                _named(trees.relations, self.relations),
                trees.probabilities.tolist(),
            ]
            yield from map(Parse, *(in_parts(column, lengths.tolist()) for column in columns))


def _named(ids: Integers, names: Sequence[str]) -> list[str]:
    return list(map(names.__getitem__, ids.tolist()))
