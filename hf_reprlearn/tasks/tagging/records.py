"""From a table to tagged sentences. A row has lists of words and tags, or a text and its character spans."""

import logging
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

from hf_reprlearn.data.annotated import checked_words
from hf_reprlearn.errors import UserError, suggestion
from hf_reprlearn.formats.annotations.layers import tag_name
from hf_reprlearn.formats.annotations.reading import WORD_A_LINE
from hf_reprlearn.formats.annotations.relations import RELATIONS, count_unused, listed_relations
from hf_reprlearn.formats.annotations.repairs import Repairs
from hf_reprlearn.formats.annotations.spans import HEAD_RECORDS, has_spans
from hf_reprlearn.formats.bad_rows import one_row
from hf_reprlearn.formats.sentences import Sentence, column_index
from hf_reprlearn.formats.table import Hints, Records, Table
from hf_reprlearn.tasks.tagging.raw_text import RAW, checked_raw
from hf_reprlearn.text.templates import with_columns

logger = logging.getLogger(__name__)

_WithFeatures = Iterator[tuple[Sentence, list[list[str]]]]


@dataclass(frozen=True)
class Columns:
    """The columns to read, by name or in CoNLL files by number. None is the format's default.

    Attributes:
        words: The column of words.
        tags: The column of tags.
        features: More columns, whose values are appended to each word, as in "runs/VBZ".
        tag_names: The names of integer tags, if the table does not have them.
    """

    words: str | int | None = None
    tags: str | int | None = None
    features: Sequence[str] = ()
    tag_names: Sequence[str] = ()

    def hints(self, encoding: str | None) -> Hints:
        """Return the hints with which a tagged file is opened."""
        return Hints(
            encoding=encoding,
            default_format="conll",
            columns=["tokens", "tags", "ner_tags", "spans", *(str(name) for name in (self.words, self.tags) if name)],
            keep_spaces=True,
            keep_annotations=True,
            word_column=self.words,
            tag_column=self.tags,
        )


SpanReader = Callable[[Records], Iterator[Sentence]]
"""Turns records that hold texts and their character spans into sentences."""


def read_sentences(
    table: Table, columns: Columns, read_spans: SpanReader | None = None, repairs: Repairs | None = None
) -> Iterator[Sentence]:
    """Stream a table's sentences. With `read_spans`, its rows may instead hold texts and their character spans.

    `repairs` counts the relations that rows have beside their tags.
    """
    if table.format in WORD_A_LINE:
        return _with_features(_of_word_lines(table, columns), columns.features, table.source)
    if read_spans is None:  # a data set of words, of which only the columns that are needed are read
        wanted = [
            *_keys(table.columns, columns, table.source),
            *{"document_id", RAW, RELATIONS}.intersection(table.columns),
        ]
        records: Records = ((row.number, dict(row.cells)) for row in table.read(wanted))
    else:
        head = list(islice(records := table.records(), HEAD_RECORDS))
        records = chain(head, records)
        if not columns.features and has_spans([record for _, record in head], columns.words, columns.tags):
            return read_spans(records)
    return _with_features(_of_lists(records, table, columns, repairs or Repairs()), columns.features, table.source)


def _of_word_lines(table: Table, columns: Columns) -> _WithFeatures:
    words, tags = str(table.text_column), table.label_columns[0]
    features = [
        table.columns[column_index(name, table.columns, "feature_column_names", table.source)]
        for name in columns.features
    ]
    for row in table.read([words, tags, *features]):
        values = [row.cells[name] for name in features]
        with one_row:
            for name, column in zip(features, values, strict=True):
                if "" in column:
                    raise UserError(
                        f"{table.place(row.word_lines[column.index('')])} has an empty column {name}. Fill it in."
                    )
            yield Sentence(row.cells["document_id"], row.cells[words], row.cells[tags], list(row.word_lines)), values


def _of_lists(records: Records, table: Table, columns: Columns, repairs: Repairs) -> _WithFeatures:
    empty, has_raw = 0, None
    for number, record in records:
        place = table.place(number)
        if has_raw is None:
            _keys(dict.fromkeys([*record, *table.columns]), columns, place)  # a fault of the whole file
        with one_row:
            keys = _keys(record, columns, place)
            for key in keys:
                if not isinstance(record[key], list):
                    raise UserError(
                        f"{place}: {key!r} is {record[key]!r:.60}. Make it a list with one item for each word."
                    )
                if len(record[key]) != len(record[keys[0]]):
                    raise UserError(
                        f"{place} has {len(record[keys[0]])} words in {keys[0]!r} but {len(record[key])} in {key!r}. "
                        "Give each word one tag, or null if it has none."
                    )
            if not (words := checked_words(record[keys[0]], place, keys[0])):
                empty += 1
                continue
            count_unused(listed_relations(record.get(RELATIONS)), place, repairs)
            names = {keys[1]: columns.tag_names, **table.class_names}
            tags, *features = ([tag_name(tag, names.get(key, ()), place) for tag in record[key]] for key in keys[1:])
            document = ("alone", number) if record.get("document_id") in (None, "") else str(record["document_id"])
            sentence = Sentence(document, words, tags, [number] * len(words))
            if has_raw is None:
                has_raw = isinstance(raw := record.get(RAW), dict) and "spans" in raw and keys == ["tokens", "tags"]
            yield checked_raw(sentence, record.get(RAW), place) if has_raw else sentence, features
    if empty:
        logger.warning("%s: skipped %d sentences without words.", table.source, empty)


def _with_features(
    sentences: Iterable[tuple[Sentence, list[list[str]]]], names: Sequence[str], source: str
) -> Iterator[Sentence]:
    """Append the values of the feature columns to each word, and refuse a column that gives the tags away."""
    equal_tags = [True] * len(names)
    for sentence, features in sentences:
        if features:
            sentence.tokens = [with_columns(word, rest) for word, *rest in zip(sentence.tokens, *features, strict=True)]
            equal_tags = [so and values == sentence.tags for so, values in zip(equal_tags, features, strict=True)]
        yield sentence
    if any(equal_tags):
        raise UserError(
            f"Column {names[equal_tags.index(True)]} of {source} holds the very tags, but is one of "
            "feature_column_names. Add the missing column, or name another."
        )


def _keys(keys: Collection[str], columns: Columns, place: str) -> list[str]:
    """Return the keys of the words, of the tags and of each feature."""
    if columns.tags is None and "tags" in keys and "ner_tags" in keys:
        raise UserError(f"{place} has both 'tags' and 'ner_tags'. Choose one with --label_column_name.")
    usual_tags = "ner_tags" if "ner_tags" in keys else "tags"
    wanted = [
        ("tokens" if columns.words is None else str(columns.words), "text_column_name"),
        (usual_tags if columns.tags is None else str(columns.tags), "label_column_name"),
        *((name, "feature_column_names") for name in columns.features),
    ]
    for key, flag in wanted:
        if key not in keys:
            raise UserError(
                f"{place} has no {key!r}, only {list(keys)!r:.200}. Add it, or name another with --{flag}."
                f"{suggestion(key, keys)}"
            )
    return [key for key, _ in wanted]
