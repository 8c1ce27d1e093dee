"""Data with character spans. Its texts are split as prediction splits them, and never by the spans themselves.

Each sentence is a row. Its column `raw` keeps its part of the text and all the spans there, overlapping ones too, so
that a model can be scored on the text as it was written.
"""

import logging
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import groupby, pairwise
from operator import itemgetter
from typing import Any

from datasets import Dataset, Features, List, Value

from hf_reprlearn.data.arrow import iter_rows, write_dataset
from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.annotations.placing import AnnotatedText
from hf_reprlearn.formats.annotations.repairs import Repairs
from hf_reprlearn.formats.sentences import Sentence
from hf_reprlearn.text.cuts import NO_CUTS, Cut, edges_inside, is_between_letters, learn_cuts, needed_cuts
from hf_reprlearn.text.schemes import OUTSIDE, Span, convert_tags, without_overlaps
from hf_reprlearn.text.sentences import sentence_offsets
from hf_reprlearn.text.splitting import Splitting
from hf_reprlearn.text.typography import Offsets

logger = logging.getLogger(__name__)

RAW = "raw"
RAW_FEATURE = {
    "text": Value("string"),
    "spans": List({"start": Value("int64"), "end": Value("int64"), "type": Value("string")}),
}

_MOST_CROSSING = 0.02  # the share of spans that a model may lose because they cross the end of a sentence


def has_raw_text(corpus: Dataset) -> bool:
    return RAW in corpus.column_names


def spans_of(raw: Mapping[str, Any], shift: int = 0) -> list[Span]:
    return [Span(span["start"] + shift, span["end"] + shift, span["type"]) for span in raw["spans"]]


def annotated_texts(corpus: Dataset) -> Iterator[tuple[AnnotatedText, list[int]]]:
    """Join the rows of each document. Yield the text, and where in it each row begins."""
    for document, rows in groupby(iter_rows(corpus), itemgetter("document_id")):
        parts, spans, starts = [], [], [0]
        for row in rows:
            parts.append(row[RAW]["text"])
            spans += spans_of(row[RAW], starts[-1])
            starts.append(starts[-1] + len(parts[-1]))
        yield AnnotatedText("".join(parts), spans, document), starts[:-1]


def word_tags(offsets: Sequence[Offsets], spans: Collection[Span]) -> list[str]:
    """Return the BIO tags of words. A span that starts or ends inside a word takes all of it."""
    tags, starts, ends = [OUTSIDE] * len(offsets), [start for start, _ in offsets], [end for _, end in offsets]
    free = 0
    for start, end, name in without_overlaps(spans):
        first, last = max(bisect_right(ends, start), free), bisect_left(starts, end)
        if first < last:
            tags[first:last], free = [f"B-{name}"] + [f"I-{name}"] * (last - first - 1), last
    return tags


def fitted(splitting: Splitting, texts: Iterable[AnnotatedText], keeps_rule: bool) -> tuple[Splitting, float]:
    """Adapt a way of splitting so that a tagger can mark these texts' spans.

    Words are cut as finely as the spans need. If spans often cross sentences, texts are split only into paragraphs, or
    not at all, unless `keeps_rule` is set.

    Returns:
        The splitting, and how often, for each span, an edge lies between two letters.
    """
    needed, total, whole_words = Counter[Cut](), 0, splitting._replace(cuts=NO_CUTS)
    crossing = {} if keeps_rule or splitting.split_into != "sentences" else {"sentences": 0, "paragraphs": 0}
    for text, spans, _ in (each for each in texts if each.spans):
        total += len(spans)
        for rule in crossing:
            ends = [end for _, end in sentence_offsets(text, rule)]
            crossing[rule] += sum(ends[bisect_right(ends, span.start)] < span.end for span in spans)
        needed.update(needed_cuts(text, whole_words(text, spans).offsets, without_overlaps(spans)))
    if crossing:
        rule = next((rule for rule, count in crossing.items() if count <= _MOST_CROSSING * total), "none")
        splitting = splitting._replace(split_into=rule)
    between_letters = sum(count for cut, count in needed.items() if is_between_letters(cut))
    return splitting._replace(cuts=splitting.cuts.union(learn_cuts(needed, total))), between_letters / max(total, 1)


def tagged_sentences(annotated: AnnotatedText, splitting: Splitting) -> Iterator[Sentence]:
    """Split a text, never inside a span, and tag its words."""
    text, spans, number = annotated
    split, waiting = splitting(text, spans), sorted(spans, key=itemgetter(0))
    edges = [0, *(sentence.offsets[0][0] for sentence in split.sentences[1:]), len(text)]
    for (words, offsets), (start, end) in zip(split.sentences, pairwise(edges), strict=False):
        first, last = (bisect_left(waiting, edge, key=itemgetter(0)) for edge in (start, end))
        own = [Span(span.start - start, span.end - start, span.type) for span in waiting[first:last]]
        tags = word_tags([(a - start, b - start) for a, b in offsets], own)
        raw = {"text": text[start:end], "spans": [span._asdict() for span in own]}
        yield Sentence(("alone", number), words, tags, [number] * len(words), raw)


def sentences_of_file(
    texts: Iterable[AnnotatedText],
    fit: Callable[[Iterable[AnnotatedText]], tuple[Splitting, float]],
    source: str,
    unit: str,
    repairs: Repairs,
) -> Iterator[Sentence]:
    """Stream the sentences of a file's texts, split as `fit` decides from all of them, and report the repairs."""
    rows = ({"text": text, "spans": [span._asdict() for span in spans], "number": at} for text, spans, at in texts)
    stored = write_dataset(rows, Features(RAW_FEATURE | {"number": Value("int64")}))

    def again() -> Iterator[AnnotatedText]:
        return (AnnotatedText(row["text"], spans_of(row), row["number"]) for row in iter_rows(stored))

    splitting, between_letters = fit(again())
    for annotated in again():
        text, spans, number = annotated
        if spans:
            place, offsets = f"{source}, {unit} {number}", splitting(text, spans).offsets
            whole = splitting._replace(cuts=NO_CUTS)(text, spans).offsets if any(splitting.cuts) else offsets
            missed = {edge for _, edge, _ in edges_inside(offsets, without_overlaps(spans))}
            for (start, end), found in groupby(edges_inside(whole, without_overlaps(spans)), itemgetter(0)):
                edges = list(dict.fromkeys(edge for _, edge, _ in found))
                parts = [text[a:b] for a, b in pairwise([start, *edges, end])]
                repairs.add("widened" if missed.intersection(edges) else "split", place, f"{parts!r:.80}")
        yield from tagged_sentences(annotated, splitting)
    repairs.report()
    if between_letters > 0.5:
        logger.warning(
            "%s: most spans cut a word, so their offsets may mean something else. They must count characters, and not "
            "words or bytes, and `end` is the first character after a span.",
            source,
        )


def checked_raw(sentence: Sentence, raw: Any, place: str) -> Sentence:
    """Give a row of `load_corpus` its `raw` column back, unless its words or tags have been changed since."""
    try:
        offsets, end = [], 0
        for word in sentence.tokens:
            offsets.append((start := raw["text"].index(word, end), end := start + len(word)))
        sentence.raw = {"text": raw["text"], "spans": [span._asdict() for span in spans_of(raw)]}
        if word_tags(offsets, spans_of(raw)) == convert_tags(sentence.tags, "bio"):
            return sentence
    except (TypeError, KeyError, ValueError, AttributeError):
        pass
    raise UserError(
        f"{place}: the words and tags do not match the text and spans in the column {RAW!r}. Remove that column to use "
        "the words and tags alone."
    )
