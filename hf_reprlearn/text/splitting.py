"""The one way from a raw text to its sentences and words, for prediction, scoring and training alike."""

from bisect import bisect_left
from collections.abc import Iterable
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from hf_reprlearn.text.cuts import NO_CUTS, WordCuts
from hf_reprlearn.text.lines import without_quoting
from hf_reprlearn.text.sentences import Splitter, sentence_offsets
from hf_reprlearn.text.typography import Offsets
from hf_reprlearn.text.words import WORD_PATTERN, Words, split_words


class SplitText(NamedTuple):
    """A text and its sentences, none of which is empty. All offsets count from the start of the text."""

    text: str
    sentences: list[Words]

    @property
    def offsets(self) -> list[Offsets]:
        """The offsets of all the words."""
        return [each for sentence in self.sentences for each in sentence.offsets]


class Splitting(NamedTuple):
    """How a model's texts are split. A `WordTokenizer` saves this.

    Attributes:
        pattern: Matches each word.
        cuts: Where those words are split further.
        split_into: One of `SPLIT_RULES`, or a function that returns a text's sentences.
    """

    pattern: str = WORD_PATTERN
    cuts: WordCuts = NO_CUTS
    split_into: str | Splitter = "sentences"

    def words(self, text: str) -> Words:
        return split_words(text, self.pattern, self.cuts)

    def __call__(self, text: str, unbroken: Iterable[Any] = ()) -> SplitText:
        """Split a text. No sentence ends inside one of the `unbroken` spans, each of which begins with (start, end)."""
        parts = sentence_offsets(text, self.split_into)
        if len(parts) > 1 and (spans := sorted(span[:2] for span in unbroken)):
            reach = [0, *accumulate((end for _, end in spans), max)]  # of the spans that begin before each place
            edges = [start for start, _ in parts if reach[bisect_left(spans, (start,))] <= start]
            parts = list(pairwise([*edges, len(text)]))
        sentences = []
        for start, end in parts:
            words, offsets = self.words(without_quoting(text[start:end]))
            if words:
                sentences.append(Words(words, [(a + start, b + start) for a, b in offsets] if start else offsets))
        return SplitText(text, sentences)
