"""CoNLL-U, the format of Universal Dependencies (universaldependencies.org/format.html)."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain

from hf_reprlearn.errors import UserError, suggestion
from hf_reprlearn.formats.conll import column_index
from hf_reprlearn.formats.sentences import Sentence
from hf_reprlearn.text.schemes import UNKNOWN_TAG

COLUMNS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")

_ID = re.compile(r"[0-9]+([-.][1-9][0-9]*)?")
_NEW_DOCUMENT = re.compile(r"#\s*newdoc\b")
_NEVER_EMPTY = {COLUMNS.index(name) for name in ("upos", "xpos", "head", "deprel")}  # "_" there means "not annotated"


def is_conllu_row(line: str) -> bool:
    """Say whether a line has CoNLL-U's ten columns, with an ID and a head in their places."""
    cells = line.strip().split("\t")
    return len(cells) == len(COLUMNS) and bool(_ID.fullmatch(cells[0])) and (cells[6] == "_" or cells[6].isdigit())


def read_conllu(
    lines: Iterable[tuple[int, str]], source: str, text_column: str | int | None, label_column: str | int | None
) -> Iterator[Sentence]:
    """Stream sentences of syntactic words, without multiword ranges ("1-2") and empty nodes ("8.1")."""
    word_index = _index("form" if text_column is None else text_column, "text_column_name", source)
    tag_index = _index("upos" if label_column is None else label_column, "label_column_name", source)
    sentence, document, width = Sentence(), None, 0
    for number, line in chain(lines, [(0, "")]):
        line = line.strip()
        if not line or _NEW_DOCUMENT.match(line):
            if sentence.tokens:
                yield sentence
            document = number if line else document
            sentence = Sentence(document)
        elif not line.startswith("#") or (sentence.tokens and line.count("\t") >= len(COLUMNS) - 1):
            cells = [cell.strip(" ") for cell in line.split("\t")]
            if len(cells) < len(COLUMNS) or not _ID.fullmatch(cells[0]) or not (cells[word_index] and cells[tag_index]):
                raise UserError(
                    f"{source}, line {number} is not a CoNLL-U row: {line[:60]!r}. A row has ten filled columns "
                    "separated by tabs, the first a word number, and a comment starts with '#'. "
                    "Name a file of other columns *.conll."
                )
            if not cells[0].isdigit():
                continue
            if cells[0] != str(len(sentence.tokens) + 1):
                raise UserError(
                    f"{source}, line {number} has word number {cells[0][:20]} where {len(sentence.tokens) + 1} is "
                    "expected. Number each sentence's words from 1, and put empty lines only between sentences."
                )
            if sentence.tokens and len(cells) != width:
                raise UserError(
                    f"{source}, line {number} has {len(cells)} columns, but line {sentence.lines[-1]} has {width}. "
                    "Remove the stray tab."
                )
            width, tag = len(cells), cells[tag_index].strip()
            sentence.add(
                cells[word_index], UNKNOWN_TAG if tag == "_" and tag_index in _NEVER_EMPTY else tag, source, number
            )


def _index(column: str | int, flag: str, source: str) -> int:
    name = str(column).lower()
    if name in COLUMNS:
        return COLUMNS.index(name)
    if name.lstrip("-").isdigit():
        return column_index(column, len(COLUMNS), flag, source)
    raise UserError(
        f"--{flag} {column} is no column of {source}. CoNLL-U has {', '.join(COLUMNS)}.{suggestion(name, COLUMNS)}"
    )
