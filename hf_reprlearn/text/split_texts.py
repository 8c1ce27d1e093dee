"""Splitting many texts at once, into arrays.

The rules are those of `Splitting`, which takes one text and is the reference. Here sentences are first cut into chunks
at the places that the pattern of words never looks across, such as most spaces. A chunk's words then do not depend on
its neighbours, so the rules run once for each distinct chunk, and not at all for one that has only letters and digits.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain, islice
from string import ascii_lowercase
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from hf_reprlearn.text.lines import without_quoting
from hf_reprlearn.text.sentences import sentence_offsets
from hf_reprlearn.text.splitting import SplitText, Splitting
from hf_reprlearn.text.typography import visible_text
from hf_reprlearn.text.word_types import TypedSentences, in_parts, numbered, ranges
from hf_reprlearn.text.words import CHARACTER_PATTERN, LOCAL_WORD_PATTERN, SPACE_PATTERN, SPACES, WORD_PATTERN, Words

Integers = NDArray[np.int64]

_FEW_CHARACTERS = 250  # are split sooner without arrays

_LETTERS = "0-9A-Za-zÀ-ÖØ-öø-ɏΆΈ-ΊΌΎ-ΡΣ-ώЀ-ҁ\u05d0-\u05ea\u0621-\u064a가-힣"
_CHARACTERS = {"、": "。", "「": "】", "ぁ": "ゖ", "ァ": "ヺ", "一": "龥", "，": "，"}  # ranges in which each is a word
_CHARACTER = "[{}]".format("".join(f"{first}-{last}" for first, last in _CHARACTERS.items()))
_WORD = re.compile(f"[{_LETTERS}]++|{_CHARACTER}")
_ONE_WORD = {WORD_PATTERN: _WORD, LOCAL_WORD_PATTERN: _WORD, CHARACTER_PATTERN: re.compile(_CHARACTER)}
"""For each pattern that is known here, chunks that are surely one word. Under any other, a chunk is a sentence."""

# Unicode's class Prepend, whose members join even a space into their grapheme, with the blocks in which it still grows.
_JOINS_A_SPACE = re.compile("[\u0600-\u0605\u06dd\u070f\u0890\u0891\u08e2\u0d4e\U00011000-\U00011fff]")

_OTHER, _SPACE, _SMALL_LETTER, _UNSPACED, _FULL_STOP, _CLOSING = range(6)
_NO_ABBREVIATION = np.arange(1, 5)  # none that the patterns know ends in so many small letters


def _class_table() -> NDArray[np.uint8]:
    """Return the class of each character up to U+FFFF, which stands for all later ones."""
    table = np.full(1 << 16, _OTHER, np.uint8)
    listed = {_SPACE: SPACES, _SMALL_LETTER: ascii_lowercase, _FULL_STOP: ".", _CLOSING: ',;:!?)"”'}
    for kind, members in listed.items():
        table[list(map(ord, members))] = kind
    for first, last in _CHARACTERS.items():
        table[ord(first) : ord(last) + 1] = _UNSPACED
    return table


_CLASSES = _class_table()


class SplitTexts(NamedTuple):
    """Texts with all their sentences, none of which is empty.

    Attributes:
        texts: As they were given.
        counts: The number of sentences in each text, `(texts,)`.
        sentences: Those of one text after another.
        offsets: Each word's start and end in its own text, `(words, 2)`.
    """

    texts: list[str]
    counts: Integers
    sentences: TypedSentences
    offsets: Integers

    @classmethod
    def of(cls, splits: Sequence[SplitText]) -> Self:
        """Gather texts that were split one by one."""
        sentences = [sentence for split in splits for sentence in split.sentences]
        return cls(
            [split.text for split in splits],
            np.array([len(split.sentences) for split in splits], np.int64),
            TypedSentences.of([sentence.words for sentence in sentences]),
            _offsets_of(sentences),
        )

    def each(self) -> Iterator[SplitText]:
        """Yield the texts one by one, as `Splitting` returns them."""
        offsets = in_parts(list(zip(*self.offsets.T.tolist(), strict=True)), self.sentences.lengths.tolist())
        sentences = map(Words, self.sentences.lists(), offsets)
        for text, count in zip(self.texts, self.counts.tolist(), strict=True):
            yield SplitText(text, list(islice(sentences, count)))


def split_texts(texts: Sequence[str], splitting: Splitting) -> SplitTexts:
    """Split texts into the same sentences and words as `splitting` does with each."""
    if sum(map(len, texts)) < _FEW_CHARACTERS:
        return SplitTexts.of([splitting(text) for text in texts])
    text_edges = [*accumulate(map(len, texts), initial=0)]
    readable, sentence_starts = list(texts), []
    for at, text in enumerate(texts):
        parts = sentence_offsets(text, splitting.split_into)
        for start, _ in parts:
            sentence_starts.append(text_edges[at] + start)
        if ">" in text:
            readable[at] = "".join(without_quoting(text[start:end]) for start, end in parts)
    edges, sentence_edges = np.array(text_edges, np.int64), np.array([*sentence_starts, text_edges[-1]], np.int64)
    (types, indices, lengths), offsets = _split_sentences(readable, sentence_edges, splitting)
    starts, lengths = sentence_edges[:-1][lengths > 0], lengths[lengths > 0]
    offsets -= edges[edges.searchsorted(starts, "right") - 1].repeat(lengths)[:, None]
    before = starts.searchsorted(edges)  # the number of sentences before each text
    return SplitTexts(list(texts), before[1:] - before[:-1], TypedSentences(types, indices, lengths), offsets)


def words_of_texts(texts: Sequence[str], splitting: Splitting) -> TypedSentences:
    """Return the same words as `splitting.words` does for each text, as one sentence, which may be empty."""
    if splitting.pattern == SPACE_PATTERN and not any(splitting.cuts):
        return TypedSentences.of(
            [text.split() if text.isascii() and text.isprintable() else splitting.words(text).words for text in texts]
        )
    if sum(map(len, texts)) < _FEW_CHARACTERS:
        return TypedSentences.of([splitting.words(text).words for text in texts])
    return _split_sentences(texts, np.array([*accumulate(map(len, texts), initial=0)], np.int64), splitting)[0]


def _split_sentences(texts: Sequence[str], edges: Integers, splitting: Splitting) -> tuple[TypedSentences, Integers]:
    """Find the words between the `edges` of sentences. Edges and offsets count through all the texts."""
    joined = "".join(texts)
    if splitting.pattern in _ONE_WORD:
        starts, ends = _chunks(_character_classes(texts, joined), edges)
    else:
        is_filled = edges[:-1] < edges[1:]
        starts, ends = edges[:-1][is_filled], edges[1:][is_filled]
    chunks, kinds = numbered([joined[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)])
    words, offsets, first_rows, sizes = _words_of_chunks(chunks, splitting)
    types, type_of_row = numbered(words)
    sizes = sizes[kinds]
    rows = ranges(first_rows[kinds], sizes)  # (words,)
    before = np.concatenate([[0], sizes.cumsum()])[starts.searchsorted(edges)]  # the words before each sentence
    sentences = TypedSentences(types, type_of_row[rows], before[1:] - before[:-1])
    return sentences, offsets.take(rows, axis=0) + starts.repeat(sizes)[:, None]


def _character_classes(texts: Sequence[str], joined: str) -> NDArray[np.uint8]:
    """Classify each character. In a text whose rules may read across any space, all are `_OTHER`."""
    if joined.isascii():
        return _CLASSES.take(np.frombuffer(joined.encode(), np.uint8))
    classes = _CLASSES.take(np.frombuffer(joined.encode("utf-32-le"), "<u4"), mode="clip")
    for text, end in zip(texts, accumulate(map(len, texts)), strict=True):
        if text.isascii():
            continue
        own, shown = classes[end - len(text) : end], visible_text(text)
        if shown.places is not None or _JOINS_A_SPACE.search(text):
            own[:] = _OTHER
        elif "://" in shown.text or "www." in shown.text:  # a web address goes on in any script
            own[own == _UNSPACED] = _OTHER
    return classes


def _chunks(classes: NDArray[np.uint8], sentence_edges: Integers) -> tuple[Integers, Integers]:
    """Return the starts and the ends of the chunks.

    A chunk ends at a space, at the edge of a sentence, and between two characters of Chinese or Japanese. A last
    character that can only be a word of its own, as in "said," or "ended.", is cut off, which leaves fewer distinct
    chunks. After any other full stop the chunk goes on, since the next word decides about "J. Smith" and "Dr. Okafor".
    """
    is_edge, is_filled = np.zeros(len(classes) + 1, bool), classes != _SPACE
    is_edge[sentence_edges] = True
    is_unspaced = classes == _UNSPACED
    is_edge[1:-1] |= (is_filled[1:] != is_filled[:-1]) | (is_unspaced[1:] & is_unspaced[:-1])
    edges = is_edge.nonzero()[0]
    is_run = is_filled[edges[:-1]]
    starts, ends = edges[:-1][is_run], edges[1:][is_run]

    marked = (classes[ends - 1] >= _FULL_STOP).nonzero()[0]  # the runs that end in a full stop or a closing mark
    lasts, before = ends[marked] - 1, ends[marked] - starts[marked] - 1
    previous = classes.take(lasts[:, None] - _NO_ABBREVIATION, mode="clip")  # (marked, 4), the nearest first
    is_stop = classes[lasts] == _FULL_STOP
    is_alone = np.where(
        is_stop,
        (before >= len(_NO_ABBREVIATION)) & (previous == _SMALL_LETTER).all(1),
        (before > 0) & (previous[:, 0] != _FULL_STOP),
    )
    undecided = marked[is_stop & ~is_alone & (marked + 1 < len(starts))]
    sentence_ends = sentence_edges[sentence_edges.searchsorted(ends[undecided])]
    undecided = undecided[starts[undecided + 1] < sentence_ends]
    is_cut = np.ones(len(starts) + 1, bool)  # before each run, and after the last
    is_cut[undecided + 1] = False
    starts = np.concatenate([starts[is_cut[:-1]], lasts[is_alone]])
    ends = np.concatenate([ends[is_cut[1:]], lasts[is_alone]])
    return np.sort(starts, kind="stable"), np.sort(ends, kind="stable")


def _words_of_chunks(chunks: list[str], splitting: Splitting) -> tuple[list[str], Integers, Integers, Integers]:
    """Return a table of words with their offsets in their chunks, and each chunk's first row and number of rows."""
    is_word = np.zeros(len(chunks), bool)
    if splitting.pattern in _ONE_WORD and not any(splitting.cuts):
        is_word = np.fromiter(map(bool, map(_ONE_WORD[splitting.pattern].fullmatch, chunks)), bool, len(chunks))
    whole, others = is_word.nonzero()[0], (~is_word).nonzero()[0]
    words, found = [chunks[at] for at in whole.tolist()], [splitting.words(chunks[at]) for at in others.tolist()]
    offsets = np.zeros((len(words), 2), np.int64)
    offsets[:, 1] = np.fromiter(map(len, words), np.int64, len(words))
    first_rows, sizes = is_word.cumsum() - 1, np.ones(len(chunks), np.int64)
    sizes[others] = [len(each.words) for each in found]
    first_rows[others] = len(words) + sizes[others].cumsum() - sizes[others]
    words += chain.from_iterable(each.words for each in found)
    return words, np.concatenate([offsets, _offsets_of(found)]), first_rows, sizes


def _offsets_of(found: list[Words]) -> Integers:
    pairs = chain.from_iterable(each.offsets for each in found)
    return np.fromiter(chain.from_iterable(pairs), np.int64).reshape(-1, 2)
