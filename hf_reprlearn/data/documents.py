"""Reading unlabelled text into rows of `text` and `document_id`. A row is a line, a paragraph or a sentence."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby, pairwise, tee
from operator import itemgetter
from pathlib import Path
from typing import Any

from datasets import Features, Value

from hf_reprlearn.data.running_text import files_in, text_of_rows, text_of_table
from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.bad_rows import one_row
from hf_reprlearn.formats.files import (
    MAX_EXAMPLE_CHARACTERS,
    display_name,
    has_tagged_columns,
    read_lines,
    suffix_of,
    too_long,
)
from hf_reprlearn.formats.registry import is_table, open_table
from hf_reprlearn.formats.table import Hints
from hf_reprlearn.text.sentences import OTHER_STOPS
from hf_reprlearn.text.words import split_words

FEATURES = Features(text=Value("string"), document_id=Value("int64"))

Lines = Iterable[str]
"""The lines of a file, or of one row of a table."""

_NOT_TEXT = {".xml", ".html", ".htm", ".sgm"}
_ENDS = {".", "!", "?", "...", *OTHER_STOPS}
_CLOSING, _OPENING = set("\"')]”’_"), set("\"'([“‘_")
_TAGGED_LINE = re.compile(r"\S+(\s\S+){0,3}\s(O|[BI]-\S+)")


def documents_of_path(path: str | os.PathLike[str], encoding: str | None, column: str | None) -> Iterator[Lines]:
    """Stream the lines of each plain file, table row or CoNLL document in a file or a folder, without labels."""
    for file in files_in(path):
        if suffix_of(file) in _NOT_TEXT:
            raise UserError(f"{file} is named like markup, whose tags would be learnt as words. Give plain text.")
        if is_table(file, encoding):
            yield from (text.splitlines() for text in text_of_table(file, encoding, column))
        elif has_tagged_columns(file):
            table = open_table(file, Hints(encoding=encoding, default_format="conll", word_column=column))
            words = table.text_column or "tokens"
            for _, rows in groupby(table.read([words]), lambda row: row.cells.get("document_id")):
                yield (" ".join(row.cells[words]) for row in rows)
        else:
            yield _plain_lines(file, encoding)


def _plain_lines(file: Path, encoding: str | None) -> Iterator[str]:
    tagged = 0
    for number, line in read_lines(file, encoding):
        if number <= 100 and (tagged := tagged + bool(_TAGGED_LINE.fullmatch(line))) > 50:
            raise UserError(
                f"{display_name(file)} has columns of words and tags. Name it *.conll to learn from its words alone."
            )
        yield line


def documents_of_rows(rows: Iterable[Mapping[str, Any]], column: str | None, source: str) -> Iterator[Lines]:
    """Stream the lines of each row of a data set. Consecutive rows with the same `document_id` are joined."""
    rows, again = tee(rows)
    documents = (row.get("document_id", number) for number, row in enumerate(again))
    for _, group in groupby(zip(documents, text_of_rows(rows, column, source), strict=True), itemgetter(0)):
        yield (line for _, text in group for line in text.strip().splitlines())


def document_rows(
    documents: Iterable[Lines], source: str, join_lines: bool, as_sentences: bool
) -> Iterator[dict[str, Any]]:
    """Turn lines into rows of `text` and `document_id`.

    Args:
        documents: The lines of each file or table row. An empty line among them starts a new document.
        source: What messages call the data.
        join_lines: Make one row of each paragraph. An empty line then ends only the paragraph.
        as_sentences: Make one row of each sentence.
    """
    document = 0
    for lines in documents:
        for has_text, run in groupby(map(str.strip, lines), bool):
            if not has_text:
                document += not join_lines
                continue
            for text in _paragraph(run, source) if join_lines else run:
                with one_row:
                    if len(text) > MAX_EXAMPLE_CHARACTERS:
                        raise too_long(f"{source}: the line {text[:40]!r}")
                    for piece in _sentences(text) if as_sentences else [text]:
                        yield {"text": piece, "document_id": document}
        document += 1


def _paragraph(lines: Lines, source: str) -> list[str]:
    kept, size = [], -1
    for line in lines:
        kept.append(line)
        if (size := size + 1 + len(line)) > MAX_EXAMPLE_CHARACTERS:
            raise UserError(
                f"{source} has a paragraph of more than {MAX_EXAMPLE_CHARACTERS:,} characters. Put empty lines between "
                "paragraphs, or leave --join_lines out."
            )
    return [" ".join(kept)]


def _sentences(text: str) -> list[str]:
    """Cut after a stop and any quotes that touch it, unless a small letter or more punctuation follows.

    This is coarser than `text.sentences`, and must stay as it is: checkpoints record a digest of these rows, and could
    not be resumed on others.
    """
    words, offsets = split_words(text)
    cuts, has_ended = [0], False
    for index, (word, (start, _)) in enumerate(zip(words, offsets, strict=True)):
        if has_ended and word in _CLOSING and start == offsets[index - 1][1]:
            continue
        first = next((each[0] for each in words[index : index + 3] if each not in _OPENING), ".")
        if has_ended and first.isalnum() and not first.islower():
            cuts.append(start)
        has_ended = word in _ENDS
    return [sentence for start, end in pairwise([*cuts, len(text)]) if (sentence := text[start:end].strip())]
