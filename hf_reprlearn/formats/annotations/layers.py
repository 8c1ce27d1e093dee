"""Words with one or more layers of tags, as records of words and spans."""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from hf_reprlearn.errors import UserError, suggestion
from hf_reprlearn.formats.annotations.relations import RELATIONS, relations_in
from hf_reprlearn.formats.annotations.spans import SpanOptions
from hf_reprlearn.formats.bad_rows import one_row
from hf_reprlearn.formats.conll_columns import column_names
from hf_reprlearn.formats.files import SURROGATE
from hf_reprlearn.formats.table import Records, Row, Table
from hf_reprlearn.text.schemes import OUTSIDE, UNKNOWN_TAG, Span, spans_from_tags

_SPAN_TAG = re.compile(r"([BIMELSU])[-_](\S.*)", re.IGNORECASE)


def tag_keys(keys: Collection[str], options: SpanOptions, source: str) -> tuple[str, list[str]]:
    """Return the key of the words, and those of the tags, in a table of lists."""
    tags = [key for key in ("tags", "ner_tags", "layers") if key in keys]
    if options.label_column is not None:
        tags = column_names(options.label_column, keys)
    elif len(tags) > 1:
        raise UserError(f"{source} has both {tags[0]!r} and {tags[1]!r}. Choose with --label_column_name.")
    words = str(options.text_column or "tokens")
    if missing := [key for key in [*(tags or ["entities"]), words] if key not in keys]:
        raise UserError(
            f"{source} has no {missing[0]!r}, only {list(keys)!r:.200}. Give each row a 'text' with its 'entities', "
            "'tokens' with their 'tags', or a text that marks <e1> and <e2> with its 'relation'. --text_column_name "
            f"and --label_column_name name other columns.{suggestion(missing[0], keys)}"
        )
    return words, tags


def layer_records(rows: Iterable[Row], table: Table, word_key: str, keys: Sequence[str]) -> Records:
    """Stream records of `tokens`, `entities` and `relations`. Entities are listed from the left, as CoNLL04 counts."""
    for row in rows:
        words, place = row.cells.get(word_key), table.place(row.number)
        with one_row:
            spans, unknown = list[Span](), set[int]()
            for key in keys:
                value = row.cells.get(key)
                for layer in value if key == "layers" and isinstance(value, list) else [value]:
                    if not (isinstance(words, list) and isinstance(layer, list) and len(words) == len(layer)):
                        raise UserError(
                            f"{place}: {word_key!r} is {words!r:.60}, and {key!r} is {layer!r:.60}. Make them lists "
                            "with one tag for each word."
                        )
                    tags = [tag if tag == OUTSIDE else _spelt(tag, row, at, key, table) for at, tag in enumerate(layer)]
                    spans += spans_from_tags(tags)
                    unknown.update(at for at, tag in enumerate(tags) if tag == UNKNOWN_TAG)
            spans.sort(key=lambda span: (span.start, -span.end))
            spans += [Span(at, at + 1, UNKNOWN_TAG) for at in sorted(unknown)]
            yield row.number, {"tokens": words, "entities": list(map(list, spans)), RELATIONS: relations_in(row.cells)}


def _spelt(tag: Any, row: Row, position: int, key: str, table: Table) -> str:
    """Return a span tag in its usual spelling, and refuse any other tag."""
    place = table.place(row.word_lines[position] if row.word_lines else row.number)
    tag = tag_name(tag, table.class_names.get(key, ()), place)
    if match := _SPAN_TAG.fullmatch(tag):
        return f"{match[1].upper()}-{match[2]}"
    if tag.upper() not in (OUTSIDE, UNKNOWN_TAG):
        raise UserError(
            f"{place}: {tag[:60]!r} is not a span tag. Write O, B-TYPE or I-TYPE, or {UNKNOWN_TAG!r} for an unlabelled "
            "word, or name another column with --label_column_name."
        )
    return tag.upper()


def tag_name(tag: Any, names: Sequence[str], place: str) -> str:
    """Return a tag of a table as a string. `names` are those of integer tags."""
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
