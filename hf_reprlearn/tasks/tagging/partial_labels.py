"""Labelling raw text partly with a name list, for a tagger that sums over the unknown tags."""

from collections import Counter
from collections.abc import Iterable, Iterator

from hf_reprlearn.runtime.name_places import place_names
from hf_reprlearn.runtime.texts import in_buffers
from hf_reprlearn.text.name_list import Matches, NameList
from hf_reprlearn.text.schemes import OUTSIDE, UNKNOWN_TAG
from hf_reprlearn.text.split_texts import split_texts
from hf_reprlearn.text.splitting import Splitting
from hf_reprlearn.text.word_types import TypedSentences, in_parts

OUTSIDE_RULES = ("lowercase", "all", "none")
"""Which of the words that the list does not have are tagged "O"."""

TaggedWords = list[tuple[str, str]]


def label_partly(texts: Iterable[str], names: NameList, splitting: Splitting, outside: str) -> Iterator[TaggedWords]:
    """Yield each sentence's words with their BIO tags. A name with several types, and any word in doubt, has "?".

    Under the rule "lowercase", a word is "O" if it is in lower case or has no letter, or if it opens a sentence and the
    texts have it in lower case more often than with its capital elsewhere. A listed name of one word that opens a
    sentence so, as "Bill" may, is left unknown. That needs all the texts first.
    """
    parts, counts = list[tuple[TypedSentences, Matches]](), Counter[str]()
    for held in in_buffers(texts):
        split, found = place_names(names, split_texts(held, splitting), splitting)
        parts.append((split.sentences, found))
        counts.update(word for words in split.sentences.lists() for word in words[1:])

    def is_mostly_small(word: str) -> bool:
        return counts[word.lower()] > counts[word]

    def is_outside(word: str, opens: bool) -> bool:
        if outside != "lowercase":
            return outside == "all"
        return word.islower() or not any(map(str.isalpha, word)) or (opens and is_mostly_small(word))

    for sentences, found in parts:
        lists = sentences.lists()
        words = [word for own in lists for word in own]
        tags = [OUTSIDE if is_outside(word, not at) else UNKNOWN_TAG for own in lists for at, word in enumerate(own)]
        openings = set((sentences.lengths.cumsum() - sentences.lengths).tolist())
        for first, stop, types in found.rows():
            is_doubtful = stop - first == 1 and first in openings and is_mostly_small(words[first])
            tags[first:stop] = _tags_of_name(types, stop - first, is_doubtful and outside == "lowercase")
        yield from in_parts(list(zip(words, tags, strict=True)), sentences.lengths.tolist())


def _tags_of_name(types: frozenset[str], length: int, is_doubtful: bool) -> list[str]:
    if OUTSIDE in map(str.upper, types):
        return [OUTSIDE] * length
    kind, *others = types
    return [UNKNOWN_TAG] * length if others or is_doubtful else [f"B-{kind}", *[f"I-{kind}"] * (length - 1)]
