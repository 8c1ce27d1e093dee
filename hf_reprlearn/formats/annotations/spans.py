"""Annotated texts from records that have a text and its character spans."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

from hf_reprlearn.errors import UserError, suggestion
from hf_reprlearn.formats.annotations.label_studio import Export, Record, read_export
from hf_reprlearn.formats.annotations.offsets import CODE_POINTS, UTF_16, RawSpan, usual_unit
from hf_reprlearn.formats.annotations.placing import AnnotatedText, placed_spans
from hf_reprlearn.formats.annotations.repairs import Repairs
from hf_reprlearn.formats.files import MAX_EXAMPLE_CHARACTERS, SURROGATE, too_long
from hf_reprlearn.formats.json import is_task
from hf_reprlearn.text.typography import visible_text

logger = logging.getLogger(__name__)

HEAD_RECORDS = 1000
"""A file's layout and its unit of offsets are judged by this many records."""

_SPAN_KEYS = ("spans", "entities", "label", "labels", "ents", "annotations")
_TEXT_KEYS = ("text", "data", "content", "sentence", "document")
_FIELDS = (
    ("start", "start_offset", "begin"),
    ("end", "end_offset"),
    ("label", "labels", "type", "entity_group", "entity", "tag"),
    ("text", "word"),
)
_ADDRESS = re.compile(r"(\w[\w-]*://|/data/|upload/)\S+")


def has_spans(head: Sequence[Record], text_column: object = None, label_column: object = None) -> bool:
    """Say whether the first records of a file have raw text and spans, and not lists of words and tags."""
    if not head or isinstance(head[0].get(str(text_column)), list):
        return False
    if label_column is None and "tokens" in head[0] and head[0].keys() & {"tags", "ner_tags"}:
        return False
    return is_task(head[0]) or bool(_span_keys(head, label_column))


def read_spans(
    records: Iterable[tuple[int, Record]],
    source: str,
    unit: str,
    text_column: str | int | None,
    label_column: str | int | None,
    repairs: Repairs,
    skip_empty: bool = False,
) -> Iterator[AnnotatedText]:
    """Stream the annotated texts. With `skip_empty`, one without a span is left out, as not yet annotated."""
    records, shown = iter(records), None
    head = list(islice(records, HEAD_RECORDS))
    if of_label_studio := is_task(head[0][1]):
        export = read_export(chain(head, records), source, unit, repairs)
        head, (keys, shown) = export.records, _controls(export, label_column, source)
    else:
        keys = _span_keys([record for _, record in head], label_column)
        if len(keys) > 1:
            raise UserError(f"{source} has spans in {' and '.join(keys)}. Choose with --label_column_name.")
    key = _text_key(head[0][1], text_column, shown, keys, source)
    is_doccano = not of_label_studio and _is_doccano([record for _, record in head[:HEAD_RECORDS]], keys[0])

    def texts() -> Iterator[tuple[int, str, list[RawSpan]]]:
        for number, record in chain(head, records):
            place, given = f"{source}, {unit} {number}", [record.get(name) for name in keys]
            if record.get("answer") in ("reject", "ignore"):  # Prodigy's
                repairs.add("cancelled", place)
            elif (None in given and record.get("answer") != "accept") or (skip_empty and not any(given)):
                repairs.add("unannotated", place)
            else:
                marks = [mark for spans in given for mark in _marks(spans or [], place)]
                yield number, _text(record, key, marks, place), marks

    found = texts()
    first = list(islice(found, HEAD_RECORDS))
    offset_unit = usual_unit([each[1:] for each in first], UTF_16 if is_doccano else CODE_POINTS)
    bare = 0
    for number, text, marks in chain(first, found):
        place = f"{source}, {unit} {number}"
        spans = placed_spans(text, marks, offset_unit, place, repairs)
        if visible_text(text).text.strip():
            bare += not marks
            yield AnnotatedText(text, spans, number)
        else:
            repairs.add("empty", place)
    if bare and is_doccano:
        logger.warning(
            "%s: %d texts have no span, and count as having no entity. doccano writes a text that nobody has read in "
            "the same way. If there are such, export only the approved ones, or pass --skip_empty.",
            source,
            bare,
        )


def _is_span(item: Any) -> bool:
    if isinstance(item, dict):
        return any(name in item for name in _FIELDS[0])
    return isinstance(item, list) and len(item) in (3, 4) and type(item[0]) in (int, float)


def _span_keys(head: Sequence[Record], named: object) -> list[str]:
    """Return the keys that hold spans: the `named` one, or else those with usual names, or else any."""
    lists = [(key, value) for record in head for key, value in record.items() if isinstance(value, list)]
    keys = list(dict.fromkeys(key for key, value in lists if value and _is_span(value[0])))
    if not keys and isinstance(head[0].get("text"), str):
        keys = [key for key in _SPAN_KEYS[:2] if {bool(value) for name, value in lists if name == key} == {False}]
    if named is not None:
        return [key for key in keys if key == named]
    return [key for key in keys if key.lower() in _SPAN_KEYS] or [key for key in keys if key != "tokens"]


def _is_doccano(head: Sequence[Record], key: str) -> bool:
    spans = (span for record in head if isinstance(record.get(key), list) for span in record[key])
    span: Any = next(spans, {})
    return "Comments" in head[0] or (key.startswith("label") if isinstance(span, list) else "start_offset" in str(span))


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
    strings = [key for key, value in record.items() if isinstance(value, str) and key not in span_keys]
    by_case = {key.lower(): key for key in strings}
    only = strings[0] if len(strings) == 1 else None
    wanted = [shown, *_TEXT_KEYS, only] if named is None else [str(named)]
    for name in filter(None, wanted):
        if name.lower() in by_case:
            return name if name in strings else by_case[name.lower()]
    name = str(named or "text")
    raise UserError(
        f"The first record of {source} has no text in {name!r}, only in {strings!r:.200}. Name the key with "
        f"--text_column_name.{suggestion(name, strings)}"
    )


def _text(record: Record, key: str, marks: Sequence[RawSpan], place: str) -> str:
    if not isinstance(text := record.get(key), str) or SURROGATE.search(text):
        raise UserError(f"{place}: {key!r} is {text!r:.60}. Make it a string of valid Unicode.")
    if len(text) > MAX_EXAMPLE_CHARACTERS:
        raise too_long(place)
    if _ADDRESS.fullmatch(text) and any(mark.end > len(text) for mark in marks):
        raise UserError(f"{place} has the address of its text, and not the text. Put that in {key!r}.")
    return text


def _marks(spans: Any, place: str) -> Iterator[RawSpan]:
    """Parse a record's spans. One with several labels becomes one span for each."""
    for span in spans if isinstance(spans, list) else [None]:
        fields: list[Any] = [*span, None][:4] if isinstance(span, list) and len(span) > 2 else [None] * 4
        if isinstance(span, dict):
            fields = [next((span[name] for name in names if name in span), None) for names in _FIELDS]
        *offsets, labels, text = fields
        labels = (labels or [""]) if isinstance(labels, list) else [labels]
        are_whole = all(type(each) is int or (type(each) is float and each.is_integer()) for each in offsets)
        if not are_whole or not all(type(each) in (str, int) and not SURROGATE.search(str(each)) for each in labels):
            raise UserError(
                f"{place} has the span {spans if span is None else span!r:.100}. Write a list of [start, end, label], "
                "or of objects with those keys, whose offsets are whole numbers."
            )
        for label in labels:
            yield RawSpan(int(offsets[0]), int(offsets[1]), str(label).strip(), text if isinstance(text, str) else None)
