"""Annotated texts from records that have a text, or its words, and spans."""

import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import Any, NamedTuple

from hf_reprlearn.errors import UserError, suggestion
from hf_reprlearn.formats.annotations.counting import OffsetCheck
from hf_reprlearn.formats.annotations.label_studio import RELATION_KEY, Export, Record, read_export
from hf_reprlearn.formats.annotations.offsets import UTF_16_CRLF, WORDS, Counting, OffsetResolver, RawSpan
from hf_reprlearn.formats.annotations.placing import AnnotatedText, count_overlaps, placed_spans
from hf_reprlearn.formats.annotations.relations import (
    RawRelation,
    RelationParser,
    count_unused,
    listed_relations,
    placed_relations,
    relations_in,
)
from hf_reprlearn.formats.annotations.repairs import Repairs
from hf_reprlearn.formats.annotations.word_spans import (
    WordLayout,
    check_ends,
    check_sentences,
    flat_spans,
    joined_words,
    with_character_offsets,
    word_layout,
)
from hf_reprlearn.formats.bad_rows import one_row
from hf_reprlearn.formats.files import MAX_EXAMPLE_CHARACTERS, SURROGATE, too_long
from hf_reprlearn.formats.json import is_full_task, is_task
from hf_reprlearn.formats.table import Records, Table
from hf_reprlearn.text.typography import Offsets, visible_text

logger = logging.getLogger(__name__)

HEAD_RECORDS = 1000
"""A file's layout, and the unit that its spans' recorded text proves, are judged by this many records."""

_SPAN_KEYS = ("spans", "entities", "ner", "label", "labels", "ents", "annotations")
_TEXT_KEYS = ("data", "content", "sentence", "document")
_FIELDS = (
    ("start", "start_offset", "begin"),
    ("end", "end_offset"),
    ("label", "labels", "type", "entity_group", "entity", "tag"),
    ("text", "word"),
)
_ADDRESS = re.compile(r"\w[\w-]*://\S+|(?P<upload>(/data/)?upload/\d+/.+|/data/(upload|local-files)/.+)")
_SPAN_ADVICE = "Write a list of [start, end, label], or of objects with those keys, whose offsets are whole numbers."


class SpanOptions(NamedTuple):
    """What the user has said about a file with spans.

    Attributes:
        text_column: The key of the text or of the words.
        label_column: The key of the spans.
        offset_unit: One of `UNITS`.
        inclusive_ends: Whether `end` is a span's last unit.
        skip_empty: Leave out a text without a span, as not yet annotated.
        is_flat: The reader gives each word one tag. Overlaps and relations are then counted, and relations not read.
    """

    text_column: str | int | None = None
    label_column: str | int | None = None
    offset_unit: str | None = None
    inclusive_ends: bool | None = None
    skip_empty: bool = False
    is_flat: bool = True


class Layout(NamedTuple):
    """Where records have their spans and their text, and how offsets count. If that `is_certain`, no flag applies."""

    span_keys: list[str]
    text_key: str
    counting: Counting
    has_words: bool = False
    is_label_studio: bool = False
    is_certain: bool = False
    has_offsets: bool = False


OF_WORDS = Layout(["entities"], "tokens", Counting(WORDS), has_words=True, is_certain=True)
OF_CHARACTERS = Layout(["entities"], "text", Counting(), is_certain=True)
"""The layouts of records that are made from tags, and from marks in a text."""


class _Marked(NamedTuple):
    """A record's text, and its spans and relations as the file has them. `unknown` parts may hold other entities."""

    number: int
    text: str
    marks: list[RawSpan]
    sentences: list[list[Offsets]]
    unknown: list[Offsets]
    relations: list[RawRelation]

    def resolver(self) -> OffsetResolver:
        return OffsetResolver(self.text, list(chain.from_iterable(self.sentences)) or None)


def has_spans(head: Sequence[Record], text_column: object = None, label_column: object = None) -> bool:
    """Say whether the first records of a file have spans, and not a tag for each word."""
    if not head:
        return False
    has_words = "tokens" in head[0] or isinstance(head[0].get(str(text_column)), list)
    if label_column is None and has_words and head[0].keys() & {"tags", "ner_tags"}:
        return False
    return is_task(head[0]) or bool(_span_keys(head, label_column))


def read_spans(
    records: Records, table: Table, options: SpanOptions, repairs: Repairs, layout: Layout | None = None
) -> Iterator[AnnotatedText]:
    """Stream the annotated texts of a table's `records`. At the end, raise `UserError` if its offsets are in doubt.

    The `layout` is found from the first records, unless it is given.
    """
    head = list(islice(records, HEAD_RECORDS))
    if layout is None and is_task(head[0][1]):
        if not options.is_flat and not is_full_task(head[0][1]):
            logger.warning("%s is JSON-MIN, which holds no relations. If there are any, export JSON.", table.source)
        export = read_export(chain(head, records), table.source, table.unit, repairs, keeps_relations=True)
        head, (keys, shown) = export.records, _controls(export, options.label_column, table.source)
        key = _text_key(head[0][1], options.text_column, shown, keys, table.source)
        layout = Layout(keys, key, Counting(), is_label_studio=True)
    elif layout is None:
        layout = _layout([record for _, record in head], options, table.source)

    found = _marked_texts(chain(head, records), table, layout, options, repairs)
    first = list(islice(found, HEAD_RECORDS))
    sample = ((each.resolver(), each.marks) for each in first)
    unit, is_inclusive = layout.counting if layout.is_certain else (options.offset_unit, options.inclusive_ends)
    check = OffsetCheck(layout.counting, unit, is_inclusive, sample)
    labels_relations = any(relation.label for each in first for relation in each.relations)
    bare, has_label, unlabelled = 0, False, None
    for marked in chain(first, found):
        (number, text, marks, sentences, unmarked, links), resolver = marked, marked.resolver()
        check.add(resolver, marks, place := table.place(number))
        spans, unknown, indices = placed_spans(resolver, marks, check.counting, place, repairs)
        relations = placed_relations(links, indices, labels_relations, place, repairs)
        if options.is_flat:
            count_overlaps(text, spans, place, repairs)
        has_label = has_label or any(mark.label for mark in marks)
        if marks and not has_label and not unlabelled:
            unlabelled = f"{place} has the span {marks[0].start}-{marks[0].end} without a label, and no other has one."
        if visible_text(text).text.strip():
            bare += not marks
            yield AnnotatedText(text, spans, number, unmarked + unknown, sentences, relations)
        else:
            repairs.add("empty", place)
    if unlabelled and not has_label:
        raise UserError(f"{unlabelled} {_SPAN_ADVICE}")
    check.finish()
    if bare and layout.counting.unit == UTF_16_CRLF:
        logger.warning(
            "%s: %d texts have no span, and count as having no entity. doccano writes a text that nobody has read in "
            "the same way. If there are such, export only the approved ones, or pass --skip_empty.",
            table.source,
            bare,
        )


def _marked_texts(
    records: Records, table: Table, layout: Layout, options: SpanOptions, repairs: Repairs
) -> Iterator[_Marked]:
    for number, record in records:
        place, given = table.place(number), [flat_spans(record.get(name)) for name in layout.span_keys]
        if record.get("answer") in ("reject", "ignore"):  # Prodigy's
            repairs.add("cancelled", place)
        elif (None in given and record.get("answer") != "accept") or (options.skip_empty and not any(given)):
            repairs.add("unannotated", place)
        else:
            with one_row:
                spans, tokens = [span for each in given for span in _listed(each or [], place)], record.get("tokens")
                parsed = [_marks(span, tokens, place) for span in spans]
                marks = list(chain.from_iterable(parsed))
                text, sentences = _text(record, layout, marks, place)
                if layout.has_words:
                    check_sentences(record[layout.text_key], record.get(layout.span_keys[0]), place)
                is_yes_or_no = record.get("_view_id") == "ner"  # Prodigy asked about one span, and not about the rest
                unknown = [(0, len(text))] if is_yes_or_no else []
                if layout.has_offsets:
                    unknown, sentences = _row_offsets(record, text, place)
                listed = listed_relations(
                    record.get(RELATION_KEY) if layout.is_label_studio else relations_in(record), spans
                )
                relations = []
                if options.is_flat:
                    count_unused(listed, place, repairs)
                elif listed:
                    parser = RelationParser(spans, parsed, tokens)
                    relations = [relation for each in listed for relation in parser.parse(each, place, repairs)]
                yield _Marked(number, text, marks, sentences, unknown, relations)


def _row_offsets(record: Record, text: str, place: str) -> tuple[list[Offsets], list[list[Offsets]]]:
    """Return the unknown parts and the sentences of a row that `load_corpus` gave."""
    with suppress(KeyError, TypeError, ValueError):
        unknown, *sentences = ([(a, b) for a, b in each] for each in [record["unknown"], *record["sentences"]])
        edges = [edge for words in sentences for word in words for edge in word]
        if edges == sorted(edges) and all(type(at) is int and 0 <= at <= len(text) for at in chain(edges, *unknown)):
            return unknown, sentences
    raise UserError(f"{place}: 'unknown' and 'sentences' are not offsets in its text. Remove these two columns.")


def _is_span(item: Any) -> bool:
    if isinstance(item, dict):
        return any(name in item for name in (*_FIELDS[0], "token_start"))
    return isinstance(item, list) and len(item) in (3, 4) and type(item[0]) in (int, float)


def _span_keys(head: Sequence[Record], named: object) -> list[str]:
    """Return the keys that hold spans: the `named` one, or else those with usual names, or else any."""
    values = ((key, value) for record in head for key, value in record.items() if isinstance(value, list))
    lists = [(key, flat_spans(value) if key in ("ner", named) else value) for key, value in values]
    keys = list(dict.fromkeys(key for key, value in lists if value and _is_span(value[0])))
    has_text = isinstance(head[0].get("text"), str) or "tokenized_text" in head[0]
    if has_text and (named is not None or not set(keys) - {"tokens"}):  # then a list that is always empty counts too
        usual = _SPAN_KEYS[:3] if named is None else {str(named)} - {*keys}
        keys += [key for key in usual if {bool(value) for name, value in lists if name == key} == {False}]
    if named is not None:
        return [key for key in keys if key == named]
    return [key for key in keys if key.lower() in _SPAN_KEYS] or [key for key in keys if key != "tokens"]


def _layout(head: Sequence[Record], options: SpanOptions, source: str) -> Layout:
    if head[0].keys() >= {"text", "entities", "unknown", "sentences"}:
        return Layout(["entities"], "text", Counting(), is_certain=True, has_offsets=True)
    keys = _span_keys(head, options.label_column)
    if len(keys) > 1:
        raise UserError(f"{source} has spans in {' and '.join(keys)}. Choose with --label_column_name.")
    words = word_layout(head[0], keys[0], None if options.text_column in (None, "text") else options.text_column)
    if words and _counts_words(head, keys[0], words, options):
        if options.label_column is None and keys[0].lower() not in _SPAN_KEYS:
            raise UserError(
                f"{source} has words, but no tags. If {keys[0]} are their spans, name them with --label_column_name."
            )
        if options.inclusive_ends is None and not words.is_inclusive:
            check_ends(head, words.key, keys[0], source)
        return Layout(keys, words.key, Counting(WORDS, words.is_inclusive), has_words=True)
    key = _text_key(head[0], options.text_column, None, keys, source)
    is_doccano = head[0].keys() & {"Comments", "annotation_approver"} or "start_offset" in _span_fields(head, keys[0])
    return Layout(keys, key, Counting(UTF_16_CRLF) if is_doccano else Counting())


def _counts_words(head: Sequence[Record], span_key: str, words: WordLayout, options: SpanOptions) -> bool:
    """Say whether the spans of records with a list of words count those, though there may be a text too."""
    has_text = any(isinstance(text, str) and key.lower() in ("text", *_TEXT_KEYS) for key, text in head[0].items())
    if not has_text or options.text_column == words.key:
        return True
    if options.offset_unit:
        return options.offset_unit == WORDS
    if (words.key, span_key) != ("tokens", "entities") or "type" not in _span_fields(head, span_key):
        return words.is_inclusive
    return not any(  # these are SpERT's keys, but its spans stay within the words
        isinstance(span, dict) and isinstance(span.get("end"), int) and span["end"] > len(record["tokens"])
        for record in head
        if isinstance(record.get("entities"), list) and isinstance(record.get("tokens"), list)
        for span in record["entities"]
    )


def _span_fields(head: Sequence[Record], key: str) -> set[str]:
    spans = (span for record in head if isinstance(record.get(key), list) for span in record[key])
    return next((set(span) for span in spans if isinstance(span, dict)), set())


def _controls(export: Export, named: object, source: str) -> tuple[list[str], str | None]:
    """Return the controls whose spans are read, and the name of the text that they mark."""
    controls = export.span_controls
    if not controls:
        way = ""
        if export.text_controls:
            way = " Its labels are for whole texts, which a recipe such as glue/bow learns."
        raise UserError(f"No annotation of {source} has a span.{way}")
    keys = [name for name in controls if named in (None, name)]
    if len({controls[name] for name in keys}) != 1:
        raise UserError(f"{source} has spans from {', '.join(controls)}. Name one with --label_column_name.")
    return keys, controls[keys[0]]


def _text_key(record: Record, named: object, shown: str | None, span_keys: Sequence[str], source: str) -> str:
    """Return the key that was `named` or `shown`, or "text", or else the only one that could be the text."""
    strings = [key for key, value in record.items() if isinstance(value, str) and key not in span_keys]
    by_case = {key.lower(): key for key in strings}
    for name in filter(None, [shown, "text"] if named is None else [str(named)]):
        if name.lower() in by_case:
            return name if name in strings else by_case[name.lower()]
    likely = [key for key in strings if key.lower() in _TEXT_KEYS] or strings
    if named is None and len(likely) == 1:
        return likely[0]
    name, row = str(named or "text"), {key: record[key][:30] for key in strings}
    raise UserError(
        f"The first record of {source} has no text in {name!r}, only {row!r:.300}. Name the key with "
        f"--text_column_name.{suggestion(name, strings)}"
    )


def _text(record: Record, layout: Layout, marks: Sequence[RawSpan], place: str) -> tuple[str, list[list[Offsets]]]:
    key = layout.text_key
    text, sentences = joined_words(record.get(key), key, place) if layout.has_words else (record.get(key), [])
    if not isinstance(text, str) or SURROGATE.search(text):
        raise UserError(f"{place}: {key!r} is {text!r:.60}. Make it a string of valid Unicode.")
    if len(text) > MAX_EXAMPLE_CHARACTERS:
        raise too_long(place)
    if address := _ADDRESS.fullmatch(text):
        is_marked = bool(marks) and all(mark.text and mark.text in text for mark in marks)
        is_fetched = layout.is_label_studio and not is_marked and (address["upload"] or marks)
        if is_fetched or any(mark.end > len(text) for mark in marks):
            raise UserError(f"{place} has the address of its text, {text!r:.80}. Put the text itself in {key!r}.")
    return text, sentences


def _listed(spans: Any, place: str) -> list[Any]:
    if not isinstance(spans, list):
        raise UserError(f"{place} has the span {spans!r:.100}. {_SPAN_ADVICE}")
    return spans


def _marks(span: Any, tokens: Any, place: str) -> list[RawSpan]:
    """Parse a span. One with several labels becomes one span for each, and one without any has ""."""
    span = with_character_offsets(span, tokens)
    fields: list[Any] = [*span, *[None] * 4][:4] if isinstance(span, list) else [None] * 4
    if isinstance(span, dict):
        fields = [next((span[name] for name in names if name in span), None) for names in _FIELDS]
    *offsets, labels, text = fields
    if labels in (None, []) or (isinstance(span, dict) and span.get("answer") in ("reject", "ignore")):
        labels = ""
    labels = labels if isinstance(labels, list) else [labels]
    are_whole = all(type(each) is int or (type(each) is float and each.is_integer()) for each in offsets)
    if not are_whole or not all(type(each) in (str, int) and not SURROGATE.search(str(each)) for each in labels):
        raise UserError(f"{place} has the span {span!r:.100}. {_SPAN_ADVICE}")
    recorded = text if text and isinstance(text, str) else None
    return [RawSpan(int(offsets[0]), int(offsets[1]), str(label).strip(), recorded) for label in labels]
