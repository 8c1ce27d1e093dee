"""CoNLL-U, the format of Universal Dependencies (universaldependencies.org/format.html)."""

import re
from collections.abc import Iterator
from itertools import chain

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.files import DataFile, Lines
from hf_reprlearn.formats.sentences import Block, column_index, sentence_table
from hf_reprlearn.formats.table import Format, Hints, Table
from hf_reprlearn.text.schemes import UNKNOWN_TAG

COLUMNS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")

_ID = re.compile(r"[0-9]+([-.][1-9][0-9]*)?")
_NEW_DOCUMENT = re.compile(r"#\s*newdoc\b")
_NEVER_EMPTY = {COLUMNS.index(name) for name in ("upos", "xpos", "head", "deprel")}  # "_" there means "not annotated"


def is_conllu(file: DataFile) -> bool:
    """Say whether a file is named *.conllu, or its first row has ten columns with an ID and a head in their places."""
    cells = next((line for _, line in file.head if line.strip() and not line.startswith("#")), "").strip().split("\t")
    fits = len(cells) == len(COLUMNS) and bool(_ID.fullmatch(cells[0])) and (cells[6] == "_" or cells[6].isdigit())
    return fits or file.suffix == ".conllu"


def _recognises(file: DataFile, hints: Hints) -> bool:
    """A row of ten numbers would fit too, so the content counts only where a word on each line is expected."""
    is_named = hints.default_format == "delimited" and file.suffix in (".conll", ".conllu")
    return (is_named or hints.default_format == "conll") and is_conllu(file)


def _open(file: DataFile, hints: Hints) -> Table:
    words = "form" if hints.word_column is None else hints.word_column
    tags = "upos" if hints.tag_column is None else hints.tag_column
    word_index = column_index(words, COLUMNS, "text_column_name", file.name)
    tag_index = column_index(tags, COLUMNS, "label_column_name", file.name)
    blocks = _sentences(file.lines(), file.name, word_index, tag_index)
    return sentence_table(blocks, file.name, list(COLUMNS), word_index, tag_index)


def _sentences(lines: Lines, source: str, word_index: int, tag_index: int) -> Iterator[Block]:
    """Stream sentences of syntactic words, without multiword ranges ("1-2") and empty nodes ("8.1")."""
    sentence, document, width = Block(), None, 0
    for number, line in chain(lines, [(0, "")]):
        line = line.strip()
        if not line or _NEW_DOCUMENT.match(line):
            if sentence.rows:
                yield sentence
            document = number if line else document
            sentence = Block(document)
        elif not line.startswith("#") or (sentence.rows and line.count("\t") >= len(COLUMNS) - 1):
            cells = [cell.strip(" ") for cell in line.split("\t")]
            if len(cells) < len(COLUMNS) or not _ID.fullmatch(cells[0]) or not (cells[word_index] and cells[tag_index]):
                raise UserError(
                    f"{source}, line {number} is not a CoNLL-U row: {line[:60]!r}. A row has ten filled columns "
                    "separated by tabs, the first a word number, and a comment starts with '#'. "
                    "Name a file of other columns *.conll."
                )
            if not cells[0].isdigit():
                continue
            if cells[0] != str(len(sentence.rows) + 1):
                raise UserError(
                    f"{source}, line {number} has word number {cells[0][:20]} where {len(sentence.rows) + 1} is "
                    "expected. Number each sentence's words from 1, and put empty lines only between sentences."
                )
            if sentence.rows and len(cells) != width:
                raise UserError(
                    f"{source}, line {number} has {len(cells)} columns, but line {sentence.lines[-1]} has {width}. "
                    "Remove the stray tab."
                )
            width, word = len(cells), cells[word_index]
            cells = [
                UNKNOWN_TAG if cell == "_" and at in _NEVER_EMPTY else cell.strip() for at, cell in enumerate(cells)
            ]
            cells[word_index] = word
            sentence.add(cells, word, source, number)


FORMAT = Format("conllu", _open, recognises=_recognises)
