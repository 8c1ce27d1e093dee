"""What the files of the CoNLL shared tasks share: blocks of rows, and records in JSON lines or a data set."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.conll import row_splitter
from hf_reprlearn.formats.files import MAX_EXAMPLE_CHARACTERS, SURROGATE, display_name, read_lines
from hf_reprlearn.tasks.tagging.corpus import format_of

Lines = Iterable[tuple[int, str]]
Records = Iterable[tuple[str, Mapping[str, Any]]]
"""Each record comes with what messages call its place."""

BEGIN = re.compile(r"#\s*begin document\b(.*)", re.IGNORECASE)
_HEAD_LINES = 50
_IN_A_FOLDER = re.compile(r"[^.].*(conllu?|\.jsonl(ines)?|\.bio)(\.gz)?", re.IGNORECASE)


class Block(NamedTuple):
    """A sentence: the comments above it, and each row's line and cells."""

    comments: list[str]
    lines: list[int]
    rows: list[list[str]]


def open_files(path: str | os.PathLike[str], encoding: str | None) -> Iterator[tuple[str, str, list[str], Lines]]:
    """Yield the name, the `format_of`, the first lines and all the lines of a file, or of each in a folder."""
    files = [path]
    if (folder := Path(path).expanduser()).is_dir() and not (files := list(files_in(folder))):
        raise UserError(f"{path} has no file whose name ends in conll, conllu, .bio or .jsonl. Name a file.")
    for file in files:
        lines = read_lines(file, encoding)
        head = list(islice(lines, _HEAD_LINES))
        yield display_name(file), format_of(file, head), [line for _, line in head], chain(head, lines)


def files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file() and _IN_A_FOLDER.fullmatch(path.name))


def read_blocks(lines: Lines, source: str) -> Iterator[Block]:
    """Split rows as a tagged file's are. Empty cells at a row's end are dropped."""
    lines = iter(lines)
    head = list(islice(lines, _HEAD_LINES))
    split = row_splitter([line for _, line in head if line.strip(",; \t") and not line.startswith("#")])
    block, size = Block([], [], []), 0
    for number, line in chain(head, lines, [(0, "")]):
        line = line.strip(" \t")
        cells = split(line)
        while cells and not cells[-1]:
            cells.pop()
        is_comment = line.startswith("#") and "\t" not in line and not _is_row(line, cells, block)
        if block.rows and (is_comment or not cells):
            yield block
            block, size = Block([], [], []), 0
        if is_comment:
            block.comments.append(line)
        elif cells:
            block.lines.append(number)
            block.rows.append(cells)
            if (size := size + len(line)) > 20 * MAX_EXAMPLE_CHARACTERS:
                raise UserError(f"{source}, line {block.lines[0]}: this sentence has no end. Put empty lines in.")


def _is_row(line: str, cells: list[str], block: Block) -> bool:
    """A word may be "#"."""
    fits = bool(block.rows) and len(cells) == len(block.rows[0])
    return fits and not re.match(r"#\s*(begin|end) document", line, re.IGNORECASE)


def words_of(value: Any, place: str, key: str) -> list[str]:
    if not isinstance(value, list) or not all(isinstance(word, str) and word for word in value):
        raise UserError(f"{place}: {key!r} has {value!r:.60}. Make each sentence a list of words.")
    if (size := sum(map(len, value)) + len(value)) > MAX_EXAMPLE_CHARACTERS:
        raise UserError(f"{place} has a sentence of {size:,} characters. The limit is {MAX_EXAMPLE_CHARACTERS:,}.")
    if SURROGATE.search("".join(value)):
        raise UserError(f"{place} has a word that is not valid Unicode. Check the encoding that it was written with.")
    return value
