"""Data with character spans. Its texts are split as prediction splits them, and never by the spans themselves.

Each sentence is a row. Its column `raw` keeps its part of the text and all the spans there, overlapping ones too, so
that a model can be scored on the text as it was written. A span of the type "?" marks a part whose annotation is
unknown. With `is_split`, the file gave the sentences and words, and they are never split again.
"""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain, groupby, pairwise
from operator import itemgetter
from typing import Any

from datasets import Dataset, List, Value

from hf_reprlearn.data.annotated_texts import covered, keeps_given_words, split_annotated
from hf_reprlearn.data.arrow import iter_rows
from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.annotations.placing import AnnotatedText
from hf_reprlearn.formats.sentences import Sentence
from hf_reprlearn.text.schemes import OUTSIDE, UNKNOWN_TAG, Scheme, Span, convert_tags, without_overlaps, word_ranges
from hf_reprlearn.text.splitting import Splitting
from hf_reprlearn.text.typography import Offsets

RAW = "raw"
RAW_FEATURE = {
    "text": Value("string"),
    "spans": List({"start": Value("int64"), "end": Value("int64"), "type": Value("string")}),
    "is_split": Value("bool"),
}


def has_raw_text(corpus: Dataset) -> bool:
    return RAW in corpus.column_names


def spans_of(raw: Mapping[str, Any], shift: int = 0) -> list[Span]:
    """Return the spans of a row that have a type."""
    spans = (span for span in raw["spans"] if span["type"] != UNKNOWN_TAG)
    return [Span(span["start"] + shift, span["end"] + shift, span["type"]) for span in spans]


def unknown_parts(raw: Mapping[str, Any], shift: int = 0) -> list[Offsets]:
    """Return the parts of a row in which a word outside the spans may be an entity all the same."""
    return [(span["start"] + shift, span["end"] + shift) for span in raw["spans"] if span["type"] == UNKNOWN_TAG]


def _raw(text: str, spans: Iterable[Span], unknown: Iterable[Offsets], is_split: bool) -> dict[str, Any]:
    marked = chain(spans, (Span(*part, UNKNOWN_TAG) for part in unknown))
    return {"text": text, "spans": [span._asdict() for span in marked], "is_split": is_split}


def _word_offsets(text: str, words: Iterable[str], shift: int = 0) -> list[Offsets]:
    offsets, end = [], 0
    for word in words:
        end = (start := text.index(word, end)) + len(word)
        offsets.append((start + shift, end + shift))
    return offsets


def annotated_texts(corpus: Dataset) -> Iterator[tuple[AnnotatedText, list[int]]]:
    """Join the rows of each document. Yield the text, and where in it each row begins."""
    for document, rows in groupby(iter_rows(corpus), itemgetter("document_id")):
        parts, spans, unknown, sentences, starts = [], [], [], [], [0]
        for row in rows:
            parts.append(row[RAW]["text"])
            spans += spans_of(row[RAW], starts[-1])
            unknown += unknown_parts(row[RAW], starts[-1])
            if row[RAW]["is_split"]:
                sentences.append(_word_offsets(parts[-1], row["tokens"], starts[-1]))
            starts.append(starts[-1] + len(parts[-1]))
        given = sentences if len(sentences) == len(parts) else ()
        yield AnnotatedText("".join(parts), spans, document, unknown, given), starts[:-1]


def word_tags(offsets: Sequence[Offsets], spans: Collection[Span], unknown: Collection[Offsets] = ()) -> list[str]:
    """Return the BIO tags of words. A span that starts or ends inside a word takes all of it."""
    is_unknown = covered(offsets[-1][1] if unknown and offsets else 0, unknown)
    tags = [UNKNOWN_TAG if is_unknown.find(1, start, end) >= 0 else OUTSIDE for start, end in offsets]
    kept, first_free = without_overlaps(spans), 0
    for span, (first, last) in zip(kept, word_ranges(offsets, kept), strict=True):
        if (first := max(first, first_free)) <= last:
            tags[first : last + 1] = [f"B-{span.type}"] + [f"I-{span.type}"] * (last - first)
            first_free = last + 1
    return tags


def whole_spans_in(scheme: Scheme, tags: Sequence[str]) -> list[str]:
    """Convert tags that come from character spans. These end where they end, even beside an unknown word."""
    converted = convert_tags([OUTSIDE if tag == UNKNOWN_TAG else tag for tag in tags], scheme)
    return [UNKNOWN_TAG if tag == UNKNOWN_TAG else new for tag, new in zip(tags, converted, strict=True)]


def tagged_sentences(annotated: AnnotatedText, splitting: Splitting) -> Iterator[Sentence]:
    """Split a text, never inside a span, and tag its words in BIO."""
    text, spans, number, unknown, *_ = annotated
    split, is_split = split_annotated(annotated, splitting), keeps_given_words(annotated, splitting)
    waiting, is_unknown = sorted(spans, key=itemgetter(0)), covered(len(text), unknown)
    edges = [0, *(sentence.offsets[0][0] for sentence in split.sentences[1:]), len(text)]
    for (words, offsets), (start, end) in zip(split.sentences, pairwise(edges), strict=False):
        first, last = (bisect_left(waiting, edge, key=itemgetter(0)) for edge in (start, end))
        own = [Span(span.start - start, span.end - start, span.type) for span in waiting[first:last]]
        parts = [run.span() for run in re.finditer(b"\1+", is_unknown[start:end])]
        tags = word_tags([(a - start, b - start) for a, b in offsets], own, parts)
        yield Sentence(
            ("alone", number), words, tags, [number] * len(words), _raw(text[start:end], own, parts, is_split)
        )


def checked_raw(sentence: Sentence, raw: Any, place: str) -> Sentence:
    """Give a row of `load_corpus` its `raw` column back, unless its words or tags have been changed since."""
    try:
        offsets, spans, unknown = _word_offsets(raw["text"], sentence.tokens), spans_of(raw), unknown_parts(raw)
        sentence.raw = _raw(raw["text"], spans, unknown, bool(raw.get("is_split")))
        if word_tags(offsets, spans, unknown) == whole_spans_in("bio", sentence.tags):
            return sentence
    except (TypeError, KeyError, ValueError, AttributeError):
        pass
    raise UserError(
        f"{place}: the words and tags do not match the text and spans in the column {RAW!r}. Remove that column to use "
        "the words and tags alone."
    )
