"""Records whose spans count words: those of GLiNER, SpERT and DyGIE, and Prodigy's token spans."""

from collections.abc import Sequence
from itertools import accumulate, chain, pairwise
from typing import Any, NamedTuple

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.annotations.label_studio import Record
from hf_reprlearn.formats.files import SURROGATE
from hf_reprlearn.text.typography import Offsets

WORD_KEYS = ("tokenized_text", "sentences", "tokens", "words")
"""The keys that may hold a record's words."""


class WordLayout(NamedTuple):
    """The `key` of a file's words, and whether a span's `end` is its last word."""

    key: str
    is_inclusive: bool


def word_layout(record: Record, span_key: str, named: object) -> WordLayout | None:
    """Find a record's list of words, or of sentences of words, under the `named` key or a usual one."""
    for key in WORD_KEYS if named is None else [str(named)]:
        if isinstance(words := record.get(key), list) and not any(isinstance(word, dict) for word in words):
            return WordLayout(key, is_inclusive=span_key == "ner" and key in ("tokenized_text", "sentences"))
    return None


def flat_spans(spans: Any) -> Any:
    """Join DyGIE's lists of spans, one for each sentence. Their offsets run through the document."""
    if isinstance(spans, list) and all(
        isinstance(each, list) and all(isinstance(span, list) for span in each) for each in spans
    ):
        return list(chain.from_iterable(spans))
    return spans


def check_ends(head: Sequence[Record], word_key: str, span_key: str, source: str) -> None:
    """Ask about triples under `ner` that may include their last word, as GLiNER's and DyGIE's do.

    Any span fits both readings, unless it ends after the last word or records its text.
    """
    pairs = [
        (span, len(record[word_key]))
        for record in head
        if span_key == "ner" and isinstance(record.get(word_key), list) and isinstance(record.get(span_key), list)
        for span in flat_spans(record[span_key])
    ]
    if pairs and all(isinstance(span, list) and len(span) == 3 and span[1] != size for span, size in pairs):
        raise UserError(
            f"{source} does not show whether the end of a span such as {pairs[0][0]!r:.60} is its last word or the "
            "next one. Pass --inclusive_ends true for the last, as GLiNER counts, or else --inclusive_ends false."
        )


def check_sentences(sentences: Any, spans: Any, place: str) -> None:
    """Refuse one of DyGIE's spans that starts outside the sentence under which it is listed."""
    if flat_spans(spans) is spans or len(spans) != len(sentences) or not all(isinstance(s, list) for s in sentences):
        return
    for own, (start, end) in zip(spans, pairwise(accumulate(map(len, sentences), initial=0)), strict=True):
        for span in own:
            if not start <= span[0] < end:
                raise UserError(
                    f"{place}: the span {span!r:.60} is not in its sentence, which has the words {start} to {end - 1}. "
                    "Count words from the start of the document."
                )


def joined_words(words: Any, key: str, place: str) -> tuple[str, list[list[Offsets]]]:
    """Join words by spaces, and sentences by line breaks. Return that text, and the words of each sentence in it."""
    if not isinstance(words, list):
        raise UserError(f"{place}: {key!r} is {words!r:.60}. Make it a list of words.")
    sentences: Sequence[list[Any]] = words if all(isinstance(each, list) for each in words) else [words]
    offsets, start = list[list[Offsets]](), 0
    for sentence in filter(None, sentences):
        offsets.append([])
        for word in sentence:
            if not isinstance(word, str) or SURROGATE.search(word):
                raise UserError(f"{place} has the word {word!r:.60}. Make every word a string of valid Unicode.")
            offsets[-1].append((first := start + word.find(word.strip()), first + len(word.strip())))
            start += len(word) + 1
    return "\n".join(map(" ".join, filter(None, sentences))), offsets


def with_character_offsets(span: Any, tokens: Any) -> Any:
    """Give one of Prodigy's spans that has only `token_start` and `token_end`, which is inclusive, its characters."""
    if not isinstance(span, dict) or "start" in span or not isinstance(tokens, list):
        return span
    first, last = span.get("token_start"), span.get("token_end")
    if type(first) is not int or type(last) is not int:
        return span
    if not 0 <= first <= last < len(tokens):
        return span | {"start": -1, "end": -1}
    if isinstance(tokens[first], dict) and isinstance(tokens[last], dict):
        return span | {"start": tokens[first].get("start"), "end": tokens[last].get("end")}
    return span
