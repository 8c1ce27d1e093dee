"""Sentences with their dependency trees and their raw text, from CoNLL-U and CoNLL-X.

The files are opened in the format "blocks", which keeps the comments and the multiword tokens that taggers do without.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.bad_rows import one_row
from hf_reprlearn.formats.files import MAX_EXAMPLE_CHARACTERS, too_long
from hf_reprlearn.formats.table import Row, Table
from hf_reprlearn.text.parsed import ParsedSentence
from hf_reprlearn.text.schemes import UNKNOWN_TAG
from hf_reprlearn.text.typography import UNSPACED_CHARACTER, Offsets

UNKNOWN_HEAD = -1
"""The head of a word that nobody attached."""

_FORM, _UPOS, _HEAD, _DEPREL, _MISC = 1, 3, 6, 7, 9
_RANGE = re.compile(r"([0-9]{1,9})-([0-9]{1,9})")
_EMPTY_NODE = re.compile(r"[0-9]+\.[0-9]+")
_NUMBER = re.compile(r"-?[0-9]{1,9}")
_TEXT = re.compile(r"#\s*text\s*=(.*)")
_BREAK = re.compile(r"#\s*new(doc|par)\b")
_SPACE = re.compile(r"\s*")


class Token(NamedTuple):
    """A token as the text spells it, and the number of its syntactic words."""

    form: str
    size: int = 1
    space_after: bool = True


class Tree(NamedTuple):
    """A sentence in its running text.

    Attributes:
        sentence: Its text, words and tree.
        gap: What follows it within a paragraph: "" or " ".
        starts_paragraph: Whether it begins a paragraph, as it does if it begins a document.
        document: Equal for consecutive sentences of one document. None if the source marks no documents.
    """

    sentence: ParsedSentence
    gap: str
    starts_paragraph: bool = False
    document: object = None


def read_trees(table: Table) -> Iterator[Tree]:
    """Stream the sentences of a table in the format "blocks". Empty nodes ("8.1") are left out."""
    document = None
    for block in table:
        comments = [*block.cells["comments"], *(" ".join(row) for row in block.cells["rows"] if row[0][:1] == "#")]
        breaks = {match[1] for match in map(_BREAK.match, comments) if match}
        document = table.place(block.number) if "doc" in breaks else document
        text = next((match[1].strip() for match in map(_TEXT.match, comments) if match), None)
        with one_row:
            tokens, rows, lines = _tokens_and_words(block, table)
            if rows:
                words, tags, heads, relations = ([row[at] for row in rows] for at in (_FORM, _UPOS, _HEAD, _DEPREL))
                tree = checked_tree(text, tokens, words, tags, heads, relations, [table.place(at) for at in lines])
                yield tree._replace(starts_paragraph=bool(breaks), document=document)


def _tokens_and_words(block: Row, table: Table) -> tuple[list[Token], list[list[str]], list[int]]:
    """Return a sentence's tokens, and the cells and the line of each word."""
    tokens, rows, lines, covered = list[Token](), list[list[str]](), list[int](), 0
    for line, row in zip(block.word_lines, block.cells["rows"], strict=True):
        if row[0][:1] == "#" or _EMPTY_NODE.fullmatch(row[0]):
            continue
        span, expected = _RANGE.fullmatch(row[0]), len(rows) + 1
        if len(row) <= (_FORM if span else _DEPREL) or not (span or row[0].isdigit()) or not row[_FORM].strip():
            raise UserError(
                f"{table.place(line)} is not a row of CoNLL-U or CoNLL-X: {' '.join(row)!r:.60}. A row has ten columns "
                "separated by tabs: the first is the word's number, the second the word, the seventh its head and the "
                "eighth its relation. A comment starts with '#'."
            )
        if (span[1] if span else row[0]) != str(expected) or (span and not covered < expected <= int(span[2])):
            raise UserError(
                f"{table.place(line)} has the number {row[0]:.20} where word {expected} is expected. Number each "
                "sentence's words from 1, put a range such as 1-2 just before its words, and put empty lines only "
                "between sentences."
            )
        if covered < expected:
            covered = int(span[2]) if span else expected
            is_joined = len(row) > _MISC and "spaceafter=no" in row[_MISC].lower().split("|")
            tokens.append(Token(row[_FORM], covered - len(rows), not is_joined))
        if not span:
            rows.append(row)
            lines.append(line)
    if covered > len(rows):
        raise UserError(
            f"{table.place(block.word_lines[-1])}: the sentence ends before word {covered}, which is part of the token "
            f"{tokens[-1].form!r:.60}. Correct that token's range."
        )
    return tokens, rows, lines


def checked_tree(
    text: str | None,
    tokens: Sequence[Token],
    words: list[str],
    tags: Sequence[str],
    heads: Sequence[Any],
    relations: Sequence[str],
    places: Sequence[str],
) -> Tree:
    """Put a sentence together, and refuse heads that cannot be part of a tree.

    Args:
        text: The sentence as it was written. If it is None or disagrees with the tokens, they are joined instead.
        tokens: If none has `space_after=False`, their script decides whether spaces separate them.
        words: The syntactic words.
        tags: Each word's part of speech. Here and in the next two lists, "_" means that it is not annotated.
        heads: Each word's head, as a number or in digits.
        relations: Each word's relation.
        places: What messages call each word's row.
    """
    is_unspaced = all(token.space_after for token in tokens) and _is_unspaced(tokens)
    gaps = [" " if token.space_after and not is_unspaced else "" for token in tokens]
    if text is None or (offsets := _offsets_in(text, tokens)) is None:
        spaced = [token.form + gap for token, gap in zip(tokens, gaps, strict=True)]
        starts = accumulate(map(len, spaced), initial=0)
        offsets = [(start, start + len(token.form)) for token, start in zip(tokens, starts, strict=False)]
        text = "".join(spaced)[: offsets[-1][1]]
    if len(text) > MAX_EXAMPLE_CHARACTERS:
        raise too_long(f"{places[0]}: the sentence")
    numbers = [_head(head, len(words), place) for head, place in zip(heads, places, strict=True)]
    _check_tree(numbers, places)
    sentence = ParsedSentence(
        text,
        words,
        [span for span, token in zip(offsets, tokens, strict=True) for _ in range(token.size)],
        [_label(tag) for tag in tags],
        numbers,
        [UNKNOWN_TAG if head == UNKNOWN_HEAD else _label(name) for name, head in zip(relations, numbers, strict=True)],
    )
    return Tree(sentence, gaps[-1])


def _is_unspaced(tokens: Sequence[Token]) -> bool:
    """Say whether at least half of the tokens with letters are in a script that puts no spaces between words."""
    unspaced = sum(1 for token in tokens if UNSPACED_CHARACTER.search(token.form))
    return unspaced > 0 and 2 * unspaced >= sum(any(map(str.isalpha, token.form)) for token in tokens)


def _offsets_in(text: str, tokens: Sequence[Token]) -> list[Offsets] | None:
    """Find the tokens in a text. Return None unless it is just those, and white space."""
    offsets, end = [], 0
    for token in tokens:
        start = after_space(text, end)
        if not text.startswith(token.form, start):
            return None
        offsets.append((start, end := start + len(token.form)))
    return None if text[end:].strip() else offsets


def after_space(text: str, start: int) -> int:
    """Return where a text goes on after the white space at `start`, if there is any."""
    return match.end() if (match := _SPACE.match(text, start)) else start


def _label(name: str) -> str:
    return UNKNOWN_TAG if name in ("_", "") else name


def _head(value: Any, length: int, place: str) -> int:
    if value in ("_", "", UNKNOWN_TAG, None):
        return UNKNOWN_HEAD
    if not _NUMBER.fullmatch(digits := str(value).removesuffix(".0")) or not UNKNOWN_HEAD <= int(digits) <= length:
        raise UserError(
            f"{place} has the head {value!r:.20}. Give the number of a word from 1 to {length}, 0 for the root, or _ "
            "if it is not annotated."
        )
    return int(digits)


def _check_tree(heads: list[int], places: Sequence[str]) -> None:
    roots = [word for word, head in enumerate(heads, 1) if head == 0]
    if len(roots) > 1:
        raise UserError(
            f"{places[roots[1] - 1]}: words {roots[0]} and {roots[1]} both have the head 0. A sentence has one root: "
            "attach the other word to it, or split the sentence."
        )
    reached_from = [0] * (len(heads) + 1)
    for first in range(1, len(heads) + 1):
        word = first
        while word > 0 and not reached_from[word]:
            reached_from[word], word = first, heads[word - 1]
        if word > 0 and reached_from[word] == first:
            raise UserError(
                f"{places[word - 1]}: the heads form a cycle, which leads from word {word} back to it. Correct one. "
                "Words are counted from 1, and the root has the head 0."
            )
