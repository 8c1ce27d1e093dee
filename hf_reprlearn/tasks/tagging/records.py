"""Tagged sentences from records with named fields: JSON objects, or the rows of a `Dataset`."""

import logging
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from datasets import Dataset, IterableDataset

from hf_reprlearn.errors import UserError, suggestion
from hf_reprlearn.formats.files import MAX_EXAMPLE_CHARACTERS, SURROGATE
from hf_reprlearn.formats.sentences import Sentence
from hf_reprlearn.text.schemes import UNKNOWN_TAG

logger = logging.getLogger(__name__)


def read_records(
    records: Iterable[tuple[int, dict[str, Any]]],
    source: str,
    text_column: str | int | None,
    label_column: str | int | None,
    tag_names: Sequence[str] = (),
    unit: str = "line",
) -> Iterator[Sentence]:
    """Stream the sentences of numbered records. `tag_names` names integer tags; null is an unknown tag."""
    empty = 0
    for number, record in records:
        place = f"{source}, {unit} {number}"
        text_key, label_key = _keys(record, text_column, label_column, place)
        words, tags = record[text_key], record[label_key]
        for key in (text_key, label_key):
            if not isinstance(record[key], list):
                raise UserError(f"{place}: {key!r} is {record[key]!r:.60}. Make it a list with one item for each word.")
        if len(words) != len(tags):
            raise UserError(
                f"{place} has {len(words)} words in {text_key!r} but {len(tags)} in {label_key!r}. "
                "Give each word one tag, or null if it has none."
            )
        if not words:
            empty += 1
            continue
        _check_words(words, place)
        document = record.get("document_id")
        yield Sentence(
            ("alone", number) if document is None else str(document),
            words,
            [_tag_name(tag, tag_names, place) for tag in tags],
            [number] * len(words),
        )
    if empty:
        logger.warning("%s: skipped %d sentences without words.", source, empty)


def read_dataset(
    dataset: Dataset | IterableDataset,
    source: str,
    text_column: str | int | None,
    label_column: str | int | None,
    tag_names: Sequence[str] = (),
) -> Iterator[Sentence]:
    """Stream a data set's sentences. Its `ClassLabel` names, if it has them, come before `tag_names`."""
    if dataset.features is None:  # a stream whose columns are known only from its rows
        return read_records(enumerate(dataset), source, text_column, label_column, tag_names, unit="row")
    text_key, label_key = _keys(dataset.column_names, text_column, label_column, source)
    tag_names = getattr(getattr(dataset.features[label_key], "feature", None), "names", tag_names)
    columns = [name for name in dataset.column_names if name in (text_key, label_key, "document_id")]
    rows = enumerate(dataset.with_format(None).select_columns(columns))
    return read_records(rows, source, text_key, label_key, tag_names, unit="row")


def _keys(
    keys: Collection[str], text_column: str | int | None, label_column: str | int | None, place: str
) -> tuple[str, str]:
    text_key = "tokens" if text_column is None else str(text_column)
    default_label_key = "ner_tags" if "ner_tags" in keys and "tags" not in keys else "tags"
    label_key = default_label_key if label_column is None else str(label_column)
    for key, flag in ((text_key, "text_column_name"), (label_key, "label_column_name")):
        if key not in keys:
            raise UserError(
                f"{place} has no {key!r}, only {list(keys)!r:.200}. Add it, or name another with --{flag}."
                f"{suggestion(key, keys)}"
            )
    return text_key, label_key


def _check_words(words: list[Any], place: str) -> None:
    for word in words:
        if not isinstance(word, str) or not word or SURROGATE.search(word):
            raise UserError(f"{place} has the word {word!r:.60}. Make every word a non-empty string of valid Unicode.")
    if sum(map(len, words)) + len(words) - 1 > MAX_EXAMPLE_CHARACTERS:
        raise UserError(
            f"{place} is longer than the limit of {MAX_EXAMPLE_CHARACTERS:,} characters. Split it into sentences."
        )


def _tag_name(tag: Any, names: Sequence[str], place: str) -> str:
    if tag is None:
        return UNKNOWN_TAG
    if isinstance(tag, str) and tag.strip() and not SURROGATE.search(tag):
        return tag.strip()
    if type(tag) is not int:
        raise UserError(f"{place} has the tag {tag!r:.60}. Write a name such as 'B-PER', or null for no tag.")
    if tag >= len(names) or not names:
        raise UserError(
            f"{place} has the integer tag {tag}, and nothing gives its name. Write tags as strings such as 'B-PER', "
            "or use a data set whose tags are a list of ClassLabel."
        )
    return names[tag] if tag >= 0 else UNKNOWN_TAG
