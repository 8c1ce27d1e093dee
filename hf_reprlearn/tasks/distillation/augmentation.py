"""New texts for a teacher to label, made by masking and replacing words (Tang et al. 2019, section 3.3)."""

import random
from collections import defaultdict
from collections.abc import Iterable, Sequence

MASK = "\N{FULL BLOCK}"
"""Stands for a masked word. Every rule of splitting keeps it whole."""


class Augmenter:
    """Masks some words of a text, and replaces others by words drawn from `texts`.

    The paper draws a word of the same part of speech, which takes a tagger of the language. Here it is one that looks
    alike: capitalised, in capitals, in small letters, with digits, or none of these.
    """

    def __init__(
        self, texts: Iterable[Sequence[str]], mask_probability: float, replace_probability: float, draws: random.Random
    ) -> None:
        self.mask_probability = mask_probability
        self.replace_probability = replace_probability
        self.draws = draws
        self.alike: dict[tuple[bool, ...], list[str]] = defaultdict(list)
        for words in texts:
            for word in words:
                self.alike[_looks(word)].append(word)

    def __call__(self, words: Sequence[str]) -> list[str]:
        return [self._changed(word, self.draws.random()) for word in words]

    def _changed(self, word: str, draw: float) -> str:
        if draw < self.mask_probability:
            return MASK
        if draw < self.mask_probability + self.replace_probability:
            return self.draws.choice(self.alike[_looks(word)] or [word])
        return word


def _looks(word: str) -> tuple[bool, ...]:
    return word[:1].isupper(), word.isupper(), any(map(str.isalpha, word)), any(map(str.isdigit, word))
