"""Tagging each character, as for Chinese: word boundaries as tags, and entity tags spread over characters."""

import logging
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice, starmap
from typing import Any

from datasets import Dataset

from hf_reprlearn.data.arrow import iter_rows, write_dataset
from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.annotations.reading import WORD_A_LINE
from hf_reprlearn.formats.files import DataFile
from hf_reprlearn.formats.registry import find_format, open_table
from hf_reprlearn.formats.sentences import Sentence
from hf_reprlearn.formats.table import Table
from hf_reprlearn.tasks.tagging.corpus import FEATURES
from hf_reprlearn.tasks.tagging.records import Columns, read_sentences
from hf_reprlearn.text.schemes import PREFIX_OF_OPENS_AND_CLOSES, WORD, split_tag
from hf_reprlearn.text.words import CHARACTER_PATTERN, split_words

logger = logging.getLogger(__name__)

_HEAD_SENTENCES = 20
_POSITIONED = re.compile(r"(.[^0-9]?)([0-9]{1,4})")  # the revised Weibo files have some pairs of U+FFFD
_BOUNDARY_TAG = re.compile(r"([BMIES])(?:[-_](?:word|seg|cws))?", re.IGNORECASE)
_WITH_CLASS = re.compile(r"\[?(.+?)[/_][A-Za-z]\w*(?:\]/?\w*)?", re.ASCII)  # People's Daily has [中国/ns 政府/n]nt
_TAG = re.compile(r"[A-Za-z?][\w.$+-]*", re.ASCII)


def read_segmented(
    path: str | os.PathLike[str], encoding: str | None = None, text_column_name: str | None = None
) -> tuple[str, Iterator[Sentence]]:
    """Read segmented text. Return how the file marks its words, and its sentences as characters with boundary tags."""
    file, columns = DataFile(path, encoding), Columns(text_column_name)
    source, hints = file.name, replace(columns.hints(encoding), keep_annotations=False)
    if (kind := find_format(file, hints).name) not in WORD_A_LINE:
        return "lists of words", segmented_lists(open_table(file, hints), text_column_name)
    if kind == "conllu":
        return "CoNLL-U", tag_words(read_sentences(open_table(file, hints), columns))
    lines = [line.strip() for _, line in file.head if not line.startswith(("# ", "#\t"))]
    rows = [re.split(r"[\s,;]+", line) for line in lines if line]
    in_columns = [1 < len(cells) < 20 and _TAG.fullmatch(cells[-1].strip('"')) for cells in rows]
    if text_column_name is None and 10 * sum(map(bool, in_columns)) < 8 * len(rows):
        if len(set(map(len, rows))) == 1 < len(rows[0]) and 0 < 3 * lines[:-1].count("") < len(rows):
            raise UserError(
                f"{source} may have a sentence a line, or columns with a word a line: it starts with {lines[0]!r:.60}. "
                "For columns, pass --text_column_name 1. For sentences, delete the empty lines."
            )
        return _between_spaces(file.lines(), source, [line.split() for _, line in file.head])
    sentences = read_sentences(open_table(file, hints), columns)
    first = list(islice(sentences, _HEAD_SENTENCES))
    sentences = chain(first, sentences)
    if _have_positions([each.tokens for each in first]):
        return "position digits", (_from_positions(each, source) for each in sentences)
    if all(_BOUNDARY_TAG.fullmatch(tag) for each in first for tag in each.tags):
        return "boundary tags", (_from_boundary_tags(each, source) for each in sentences)
    if all(len(token) == 1 or not token.isalpha() for each in first for token in each.tokens):
        raise UserError(
            f"{source} has a character a line, but neither position digits nor the tags B, M, E and S, so it does not "
            "say where words end. Name a file of segmented text."
        )
    return "a word a line", tag_words(sentences)


def segmented_lists(table: Table, column: str | None) -> Iterator[Sentence]:
    """Read a table whose rows hold lists of words, and tag their characters."""
    return tag_words(read_sentences(table, Columns(column or "tokens", column or "tokens")))


def tag_words(sentences: Iterable[Sentence]) -> Iterator[Sentence]:
    """Turn sentences of words into sentences of characters, tagged with where each word begins and ends."""
    for sentence in sentences:
        tagged = Sentence(sentence.document)
        for word, line in zip(sentence.tokens, sentence.lines, strict=True):
            characters = _characters(word)
            tagged.tokens += characters
            tagged.tags += _spread(f"S-{WORD}", len(characters))
            tagged.lines += [line] * len(characters)
        if tagged.tokens:
            yield tagged


def split_into_characters(corpus: Dataset, source: str) -> Dataset:
    """Give each character of a tagged corpus its own tag. Position digits are dropped."""
    has_positions = _have_positions(corpus[:_HEAD_SENTENCES]["tokens"])
    if has_positions:
        logger.info("%s: the digits after each character are its position in its word, and are dropped.", source)

    def rows() -> Iterator[dict[str, Any]]:
        for number, row in enumerate(iter_rows(corpus), 1):
            if has_positions:
                words = [[_positioned(token, f"{source}, sentence {number}")[0]] for token in row["tokens"]]
            else:
                words = [_characters(token) or [token] for token in row["tokens"]]
            tags = [_spread(tag, len(word)) for word, tag in zip(words, row["tags"], strict=True)]
            yield row | {"tokens": list(chain.from_iterable(words)), "tags": list(chain.from_iterable(tags))}

    return write_dataset(rows(), FEATURES)


def _characters(word: str) -> list[str]:
    return [word] if len(word) == 1 and word.strip() else split_words(word, CHARACTER_PATTERN).words


def _spread(tag: str, count: int) -> list[str]:
    """Return the tags of a word's characters."""
    prefix, name = split_tag(tag)
    if count < 2 or not name:
        return [tag] * count
    letters = ("B" if prefix in "BS" else "I") + "I" * (count - 2) + ("E" if prefix in "ES" else "I")
    return [f"{letter}-{name}" for letter in letters]


def _between_spaces(
    lines: Iterable[tuple[int, str]], source: str, head: list[list[str]]
) -> tuple[str, Iterator[Sentence]]:
    """Read a sentence a line. A word may carry its class, as "中国/ns" does. Empty lines are ignored."""
    if any(head) and max(map(len, head)) == 1:
        raise UserError(f"{source} has no spaces in its lines. Write a sentence a line, with spaces between its words.")
    words = list(chain(*head))
    classed = [word for word in words if _WITH_CLASS.fullmatch(word)]
    has_classes = 4 * len(classed) > 3 * len(words)
    if not has_classes and 4 * len(classed) > len(words):
        raise UserError(
            f"{source}: some words, such as {classed[0]!r:.60}, may end in a class, and many do not. Give every word a "
            "class, or put the words in JSON lines of 'tokens', which are read as written."
        )

    def sentence(number: int, line: str) -> Sentence:
        words = line.split()
        if has_classes:
            words = [match[1] if (match := _WITH_CLASS.fullmatch(word)) else word for word in words]
        return Sentence(None, words, [], [number] * len(words))

    return "spaces, without their classes" if has_classes else "spaces", tag_words(starmap(sentence, lines))


def _have_positions(sentences: Sequence[Sequence[str]]) -> bool:
    matches = [[_POSITIONED.fullmatch(token) for token in tokens] for tokens in sentences]
    return all(all(row) and row[0] and row[0][2] == "0" for row in matches)


def _positioned(token: str, place: str) -> tuple[str, int]:
    if not (match := _POSITIONED.fullmatch(token)):
        raise UserError(f"{place}: {token!r:.60} is not a character and its position, as the first ones are. Add it.")
    return match[1], int(match[2])


def _from_positions(sentence: Sentence, source: str) -> Sentence:
    pairs = list(map(_positioned, sentence.tokens, (f"{source}, line {line}" for line in sentence.lines)))
    return _with_starts(sentence, [character for character, _ in pairs], [position == 0 for _, position in pairs])


def _from_boundary_tags(sentence: Sentence, source: str) -> Sentence:
    letters = ""
    for tag, line in zip(sentence.tags, sentence.lines, strict=True):
        if not (match := _BOUNDARY_TAG.fullmatch(tag)):
            raise UserError(f"{source}, line {line}: {tag!r:.60} is not B, M, I, E or S, as the first tags are.")
        letters += match[1].upper()
    starts = [letter in "BS" or before in "ES" for before, letter in zip(f"S{letters}", letters, strict=False)]
    return _with_starts(sentence, sentence.tokens, starts)


def _with_starts(sentence: Sentence, characters: list[str], starts: list[bool]) -> Sentence:
    edges = zip([True, *starts[1:]], [*starts[1:], True], strict=True)
    tags = [f"{PREFIX_OF_OPENS_AND_CLOSES[opens, closes]}-{WORD}" for opens, closes in edges]
    return Sentence(sentence.document, characters, tags, sentence.lines)
