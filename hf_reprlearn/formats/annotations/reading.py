"""Annotated texts from a table that has spans, layers of tags, or texts with marks."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice, starmap
from typing import Any

from hf_reprlearn.formats.annotations.layers import layer_records, tag_keys
from hf_reprlearn.formats.annotations.marked_pairs import marked_key, pair_records
from hf_reprlearn.formats.annotations.placing import AnnotatedText
from hf_reprlearn.formats.annotations.repairs import Repairs
from hf_reprlearn.formats.annotations.spans import (
    HEAD_RECORDS,
    OF_CHARACTERS,
    OF_WORDS,
    SpanOptions,
    has_spans,
    read_spans,
)
from hf_reprlearn.formats.table import Row, Table, empty

WORD_A_LINE = ("conll", "conllu")
"""The formats that have a word on each line."""


class AnnotatedTable:
    """The texts of a table that was opened with `keep_layers`. They can be read once: `for text in table`.

    Attributes:
        documents: The `document_id` of each text that has been read and has one, by the text's number.
    """

    def __init__(self, table: Table, options: SpanOptions, repairs: Repairs) -> None:
        self.table, self.options, self.repairs = table, options, repairs
        self.documents: dict[int, str] = {}

    def __iter__(self) -> Iterator[AnnotatedText]:
        table, options, repairs = self.table, self.options, self.repairs
        if table.format in WORD_A_LINE:
            words, tags = str(table.text_column), list(table.label_columns)
            found = layer_records(self._noted(table.read([words, *tags])), table, words, tags)
            return read_spans(found, table, options, repairs, OF_WORDS)
        rows = self._noted(starmap(Row, table.records()))
        records = ((row.number, _with_input(dict(row.cells))) for row in rows)
        if not (head := list(islice(records, HEAD_RECORDS))):
            raise empty(table.source)
        first, again = [record for _, record in head], chain(head, records)
        if has_spans(first, options.text_column, options.label_column):
            return read_spans(again, table, options, repairs)
        if key := marked_key(first, options.text_column):
            return read_spans(pair_records(again, table, key, options), table, options, repairs, OF_CHARACTERS)
        found = layer_records(starmap(Row, again), table, *tag_keys(table.columns, options, table.source))
        return read_spans(found, table, options, repairs, OF_WORDS)

    def _noted(self, rows: Iterable[Row]) -> Iterator[Row]:
        for row in rows:
            if row.cells.get("document_id") not in (None, ""):
                self.documents[row.number] = str(row.cells["document_id"])
            yield row


def _with_input(record: dict[str, Any]) -> dict[str, Any]:
    """Flatten a line of `write_predictions`, which has the `input` beside the `prediction`."""
    if isinstance(record.get("input"), dict) and isinstance(record.get("prediction"), list):
        return record["input"] | {"entities": record["prediction"], "relations": None}
    return record
