"""Sentences: as the lines of a CoNLL file (`Block`), and as words with their tags (`Sentence`)."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from hf_reprlearn.errors import UserError, suggestion
from hf_reprlearn.formats.files import MAX_EXAMPLE_CHARACTERS
from hf_reprlearn.formats.table import Row, Table


@dataclass(slots=True)
class Sentence:
    """Words and their tags, as the source spells them.

    Attributes:
        document: Equal for consecutive sentences of one document. None if the source marks no documents.
        lines: The line or row number of each word, for messages.
        raw: If the words come from raw text, that `text` and its character `spans`.
        source: The file, if the corpus has several.
    """

    document: object = None
    tokens: list[str] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    raw: dict[str, Any] | None = None
    source: str | None = None


@dataclass(slots=True)
class Block:
    """The lines of one sentence, split into cells.

    Attributes:
        document: The line on which its document starts, if the file marks documents.
        is_damaged: One of its lines is bad. `--skip_bad_rows` then leaves out the whole sentence.
    """

    document: int | None = None
    rows: list[list[str]] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    characters: int = -1
    is_damaged: bool = False

    def if_whole(self) -> list["Block"]:
        """Return this sentence in a list, or nothing if it is empty or damaged."""
        return [self] if self.rows and not self.is_damaged else []

    def add(self, cells: list[str], word: str, source: str, line: int) -> None:
        """Append a word's cells. Refuse a sentence whose words and spaces pass the limit on an example's length."""
        self.rows.append(cells)
        self.lines.append(line)
        self.characters += len(word) + 1
        if self.characters > MAX_EXAMPLE_CHARACTERS:
            raise UserError(
                f"{source}, line {self.lines[0]}: the sentence that starts here is longer than the limit of "
                f"{MAX_EXAMPLE_CHARACTERS:,} characters. Put an empty line between sentences."
            )


def sentence_table(blocks: Iterator[Block], source: str, columns: list[str], word_index: int, tag_index: int) -> Table:
    """Make a table with a row for each sentence. Each column is a list, and `document_id` is added."""

    def read(wanted: list[str]) -> Iterator[Row]:
        indices = {name: columns.index(name) for name in wanted if name in columns}
        for block in blocks:
            cells = {name: [row[index] for row in block.rows] for name, index in indices.items()}
            yield Row(block.lines[0], {**cells, "document_id": block.document}, word_lines=block.lines)

    words, tags = columns[word_index], columns[tag_index]
    return Table(source=source, columns=columns, read=read, text_column=words, label_columns=[tags])


def column_index(column: str | int, columns: Sequence[str], flag: str, source: str) -> int:
    """Find a column by its name in any letter case, or by its number from 1 (-1 is the last)."""
    name, names = str(column).lower(), [each.lower() for each in columns]
    if name in names:
        return names.index(name)
    if not re.fullmatch(r"-?[0-9]{1,9}", name) or not 1 <= abs(int(name)) <= len(names):
        raise UserError(
            f"--{flag} {column} is no column of {source}. It has {', '.join(columns):.200}. Give a name, a number from "
            f"1 to {len(names)}, or -1 for the last.{suggestion(name, names)}"
        )
    return int(name) - 1 if int(name) > 0 else len(names) + int(name)
