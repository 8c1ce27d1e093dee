"""CoNLL-U, the format of Universal Dependencies (universaldependencies.org/format.html)."""

import re
from collections.abc import Iterator
from itertools import chain

from hf_reprlearn.errors import UserError, suggestion
from hf_reprlearn.formats.bad_rows import one_row
from hf_reprlearn.formats.files import DataFile, Lines
from hf_reprlearn.formats.sentences import Block, column_index, sentence_table
from hf_reprlearn.formats.table import Format, Hints, Table
from hf_reprlearn.text.schemes import OUTSIDE, UNKNOWN_TAG, split_tag

COLUMNS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")

_MISC = COLUMNS.index("misc")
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
    """The tags may be a key of the MISC column, as in "misc:NER". That key becomes a column of its own."""
    words = "form" if hints.word_column is None else hints.word_column
    tags, _, key = str("upos" if hints.tag_column is None else hints.tag_column).partition(":")
    word_index = column_index(words, COLUMNS, "text_column_name", file.name)
    tag_index = column_index(tags, COLUMNS, "label_column_name", file.name)
    if key and tag_index != _MISC:
        raise UserError(f"--label_column_name {hints.tag_column}: only misc has keys, as in misc:NER. Name a column.")
    blocks = _sentences(file.lines(), file.name, word_index, tag_index)
    if tag_index != _MISC or not (found := _find_key(file, key)):
        return sentence_table(blocks, file.name, list(COLUMNS), word_index, tag_index)
    columns = [*COLUMNS, f"misc:{found[0]}"]
    return sentence_table(_with_values(blocks, *found), file.name, columns, word_index, len(COLUMNS))


def _attributes(misc: str) -> dict[str, str]:
    pairs = (item.partition("=") for item in misc.strip().split("|"))
    return {key: value for key, _, value in pairs if value}


def _find_key(file: DataFile, key: str) -> tuple[str, str] | None:
    """Return the key of MISC that holds the tags, and the tag of a word without it. None if MISC has no keys.

    By default it is the only key with span tags. A word without it is outside all spans, unless the file writes "O".
    """
    places: dict[str, str] = {}
    with_spans, with_outside = set[str](), set[str]()
    for number, line in file.preview():
        if len(cells := line.split("\t")) > _MISC and not line.startswith("#"):
            for name, value in _attributes(cells[_MISC]).items():
                if name not in places:
                    places[name] = f"Line {number} has {cells[_MISC]!r:.100}"
                if value == OUTSIDE:
                    with_outside.add(name)
                elif value in ("B", "I") or split_tag(value)[1]:
                    with_spans.add(name)
    if key and key not in places:
        keys = ", ".join(places) or "none"
        raise UserError(f"{file.name} has no key {key!r} in MISC. Its keys: {keys:.200}.{suggestion(key, places)}")
    if not places:
        return None
    candidates = [key] if key else sorted(with_spans | with_outside)
    if len(candidates) != 1:
        choices = candidates or list(places)
        raise UserError(
            f"{file.name}: it is not clear which key of MISC holds the tags. {places[choices[-1]]}. Choose with "
            + " or ".join(f"--label_column_name misc:{name:.40}" for name in choices[:10])
            + "."
        )
    return candidates[0], UNKNOWN_TAG if candidates[0] in with_outside else OUTSIDE


def _with_values(blocks: Iterator[Block], key: str, default: str) -> Iterator[Block]:
    for block in blocks:
        block.rows = [[*row[: len(COLUMNS)], _attributes(row[_MISC]).get(key, default)] for row in block.rows]
        yield block


def _sentences(lines: Lines, source: str, word_index: int, tag_index: int) -> Iterator[Block]:
    """Stream sentences of syntactic words, without multiword ranges ("1-2") and empty nodes ("8.1")."""
    sentence, document = Block(), None
    for number, line in chain(lines, [(0, "")]):
        line = line.strip()
        is_row = not line.startswith("#") or (sentence.rows and line.count("\t") >= len(COLUMNS) - 1)
        if not line or _NEW_DOCUMENT.match(line):
            yield from sentence.if_whole()
            document = number if line else document
            sentence = Block(document)
        elif is_row and not sentence.is_damaged:
            sentence.is_damaged = True
            with one_row:
                if cells := _word_row(line, sentence, word_index, tag_index, f"{source}, line {number}"):
                    sentence.add(cells, cells[word_index], source, number)
                sentence.is_damaged = False


def _word_row(line: str, sentence: Block, word_index: int, tag_index: int, place: str) -> list[str] | None:
    """Return the cells of the sentence's next word, or None for a range or an empty node."""
    cells = [cell.strip(" ") for cell in line.split("\t")]
    if len(cells) < len(COLUMNS) or not _ID.fullmatch(cells[0]) or not (cells[word_index] and cells[tag_index]):
        raise UserError(
            f"{place} is not a CoNLL-U row: {line[:60]!r}. A row has ten filled columns separated by tabs, the first a "
            "word number, and a comment starts with '#'. Name a file of other columns *.conll."
        )
    if not cells[0].isdigit():
        return None
    if cells[0] != str(len(sentence.rows) + 1):
        raise UserError(
            f"{place} has word number {cells[0][:20]} where {len(sentence.rows) + 1} is expected. Number each "
            "sentence's words from 1, and put empty lines only between sentences."
        )
    if sentence.rows and len(cells) != len(sentence.rows[-1]):
        raise UserError(
            f"{place} has {len(cells)} columns, but line {sentence.lines[-1]} has {len(sentence.rows[-1])}. "
            "Remove the stray tab."
        )
    word = cells[word_index]
    cells = [UNKNOWN_TAG if cell == "_" and at in _NEVER_EMPTY else cell.strip() for at, cell in enumerate(cells)]
    cells[word_index] = word
    return cells


FORMAT = Format("conllu", _open, recognises=_recognises)
