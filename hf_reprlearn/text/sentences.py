"""Splitting a paragraph into sentences, by English conventions."""

from itertools import pairwise

from hf_reprlearn.text.words import Words, split_words

_ENDS = {".", "!", "?", "...", "。", "！", "？"}
_CLOSING = set("\"')]”’_")
_OPENING = set("\"'([“‘_")


def split_sentences(text: str) -> list[str]:
    found = split_words(text)
    cuts = [0, *(found.offsets[index][0] for index in sentence_starts(found)), len(text)]
    return [sentence for start, end in pairwise(cuts) if (sentence := text[start:end].strip())]


def sentence_starts(found: Words) -> list[int]:
    """Return the words that open a later sentence.

    Cut after a final mark and any quotes that touch it, unless a small letter or more punctuation follows. The stop of
    an abbreviation, such as "Dr.", belongs to its word and so ends nothing.
    """
    words, offsets = found
    cuts, has_ended = [], False
    for index, (word, (start, _)) in enumerate(zip(words, offsets, strict=True)):
        if has_ended and word in _CLOSING and start == offsets[index - 1][1]:
            continue
        first = next((each[0] for each in words[index : index + 3] if each not in _OPENING), ".")
        if has_ended and first.isalnum() and not first.islower():
            cuts.append(index)
        has_ended = word in _ENDS
    return cuts
