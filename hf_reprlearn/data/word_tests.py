"""Tests of word vectors: pairs of words with a similarity score, and analogies of four words."""

import csv
import logging
import math
import os
import re
from collections import Counter
from typing import NamedTuple

from hf_reprlearn.data.files import display_name, read_lines
from hf_reprlearn.errors import UserError

logger = logging.getLogger(__name__)

_SEPARATORS = ("\t", ";", ",", " ")
_SAMPLE_LINES = 200
_TITLE_LINES = 5
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?", re.ASCII | re.IGNORECASE)
_SECTION = re.compile(r'\s*"?:\s*(\w[^\t;,"]*)"?[\s;,"]*')
_COMMENT = re.compile(r'\s*"?#')
# Headings are compared in lower case, without spaces and punctuation.
_WORD_HEADING = re.compile(r"(word|w|term|token|concept|text|lemma)[1-4a-d]|(first|second)(word|term)")
_SCORE_HEADING = re.compile(
    r"(human|gold|mean|average|avg|sim|similarity|relatedness|scores?|ratings?|judge?ments?|simlex|simverb)+\d*"
)
_ANALOGY_HEADINGS = (["a", "b", "c", "d"], ["a", "a", "b", "b"])
_ANSWER_HEADING = re.compile("target|answer|expected")
_LAYOUT = "A row holds two words and a score, or the four words of an analogy. Start a title or a comment with '# '."


class Similarities(NamedTuple):
    """Pairs of words, and how similar people judge each pair to be."""

    pairs: list[tuple[str, str]]
    scores: list[float]


class Analogies(NamedTuple):
    """Questions "a is to b as c is to d", and the section of each, which is "" if there is none."""

    questions: list[tuple[str, str, str, str]]
    sections: list[str]


class _Row(NamedTuple):
    number: int
    text: str
    cells: list[str]
    section: str

    @property
    def headings(self) -> list[str]:
        return [re.sub(r"[\W_]", "", cell.lower()) for cell in self.cells]

    @property
    def scored(self) -> bool:
        return any(map(_NUMBER.fullmatch, self.cells[2:]))


def read_word_test(path: str | os.PathLike[str], encoding: str | None = None) -> Similarities | Analogies:
    """Read a test of either kind, with its words as they are written."""
    source = display_name(path)
    lines = [(number, line) for number, line in read_lines(path, encoding) if line.strip().strip(' \t,;"')]
    separator = _find_separator([line for _, line in lines if not (_COMMENT.match(line) or _SECTION.fullmatch(line))])
    rows, comments, section = [], [], ""
    for number, line in lines:
        cells = _split(line, separator)
        if _is_comment(line, cells):
            comments.append(_Row(number, line, cells, section))
        elif (opening := _SECTION.fullmatch(line)) and not (len(cells) > 2 and _NUMBER.fullmatch(cells[-1])):
            section = opening[1].strip()
        else:
            rows.append(_Row(number, line, cells, section))
    if not rows:
        raise UserError(f"{source} has no rows. {_LAYOUT}")
    if 2 * sum(row.scored for row in rows[_TITLE_LINES:] or rows) >= len(rows[_TITLE_LINES:] or rows):
        return _read_similarities(rows, comments, source)
    return _read_analogies(rows, source)


def _split(line: str, separator: str) -> list[str]:
    """Split one line, so that a stray quotation mark cannot merge rows. Empty cells at the end are dropped."""
    line = line.replace("\t", " ").strip() if separator == " " else line.strip(" ")
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        cells = line.split() if separator == " " else line.split(separator)
        cells = [re.sub(r'^"(.+)"$', r"\1", cell.strip()) for cell in cells]
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _find_separator(lines: list[str]) -> str:
    """Take the first separator that gives most rows three cells, or else the one that gives the most rows that many."""
    sample = lines[:_SAMPLE_LINES]
    counts = {mark: sum(len(_split(line, mark)) > 2 for line in sample) for mark in _SEPARATORS}
    return max(_SEPARATORS, key=lambda mark: min(counts[mark], 0.9 * len(sample)))


def _is_comment(line: str, cells: list[str]) -> bool:
    """A hashtag with a second word and a score is a row."""
    is_pair = len(cells) == 3 and re.fullmatch(r"#\w+", cells[0]) and _NUMBER.fullmatch(cells[2])
    return bool(_COMMENT.match(line)) and not is_pair


def _names_words(row: _Row) -> bool:
    return sum(bool(_WORD_HEADING.fullmatch(heading)) for heading in row.headings) > 1


def _usual_width(rows: list[_Row]) -> int:
    return Counter(len(row.cells) for row in rows).most_common(1)[0][0]


def _skip_titles(titles: list[_Row], source: str) -> None:
    for row in titles:
        logger.warning("%s, line %d: skipped %r as a title or a header.", source, row.number, row.text[:60])


def _check_cells(row: _Row, width: int, columns: tuple[int, ...], source: str, ragged: bool = False) -> None:
    if not (max(columns) + 1 if ragged else width) <= len(row.cells) <= width:
        raise UserError(
            f"{source}, line {row.number} has {len(row.cells)} column{'s' * (len(row.cells) != 1)} where {width} are "
            f"expected: {row.text[:60]!r}. {_LAYOUT}"
        )
    if not all(row.cells[column] for column in columns):
        raise UserError(f"{source}, line {row.number} has an empty cell: {row.text[:60]!r}. Fill it in.")


def _read_similarities(rows: list[_Row], comments: list[_Row], source: str) -> Similarities:
    start = _first_pair(rows)
    above, rows = rows[:start], rows[start:]
    if not rows:
        raise UserError(f"{source} has a header but no rows. {_LAYOUT}")
    candidates = [row for row in comments if row.number < rows[0].number] + above
    header = next(filter(_names_words, reversed(candidates)), None)
    _skip_titles([row for row in above if row is not header], source)
    width = max(_usual_width(rows), 3)
    if header and len(header.cells) > width and header not in above:
        header = None  # a comment that only describes the columns
    width = max(width, len(header.cells)) if header else width
    columns = _choose_columns(header, rows, width, source)

    test = Similarities([], [])
    for row in rows:
        # Under a header, a row may leave out trailing columns that are not read, such as one for notes.
        _check_cells(row, width, columns, source, ragged=header is not None)
        first, second, score = (row.cells[column] for column in columns)
        value = float(score.replace(",", ".")) if _NUMBER.fullmatch(score) else math.nan
        if not math.isfinite(value):
            raise UserError(
                f"{source}, line {row.number} has {score[:60]!r} where a score is expected. Write a number, such as "
                "7.35, or delete the row."
            )
        test.pairs.append((first, second))
        test.scores.append(value)
    return test


def _first_pair(rows: list[_Row]) -> int:
    """Return the index of the first row below the header and the titles. A pair without its score is not a title."""
    for index, row in enumerate(rows[:_TITLE_LINES]):
        if _names_words(row) and not (len(row.cells) == 3 and row.scored):
            return index + 1
    for index, row in enumerate(rows[:_TITLE_LINES]):
        named = any(map(_SCORE_HEADING.fullmatch, row.headings[2:]))
        if row.scored or (len(row.cells) in (2, 3) and not named):
            return index
    return 0


def _choose_columns(header: _Row | None, rows: list[_Row], width: int, source: str) -> tuple[int, ...]:
    """Return the columns of the two words and of the score."""
    headings = header.headings if header and len(header.cells) == width else []
    words = [index for index, heading in enumerate(headings) if _WORD_HEADING.fullmatch(heading)]
    scores = [index for index, heading in enumerate(headings) if _SCORE_HEADING.fullmatch(heading)]
    if len(words) == 2 and len(scores) == 1:
        return (*words, *scores)
    if width == 3:
        return (*words, 3 - sum(words)) if len(words) == 2 else (0, 1, 2)
    place = f"{source}, line {(header or rows[0]).number}"
    cause = "its header does not say" if header else "no header says"
    raise UserError(
        f"{place} has {width} columns, and {cause} which hold the words and the score: "
        f"{(header or rows[0]).text[:100]!r}. Keep only those three, or name them word1, word2 and score in a header "
        "row. With commas between the columns, write decimal points."
    )


def _read_analogies(rows: list[_Row], source: str) -> Analogies:
    start = next((index for index, row in enumerate(rows[:_TITLE_LINES]) if len(row.cells) > 1), 0)
    for index, row in enumerate(rows[:_TITLE_LINES]):
        if _names_words(row) or row.headings in _ANALOGY_HEADINGS:
            start = index + 1
            if not _lists_four_words(row):
                raise UserError(f"{source}, line {row.number} names other columns: {row.text[:60]!r}. {_LAYOUT}")
            break
    else:
        # What stands above the first section is a title, unless it could be a question.
        while any(row.section for row in rows[start:_TITLE_LINES]) and not rows[start].section:
            if len(rows[start].cells) == 4:
                break
            start += 1
    _skip_titles([row for row in rows[:start] if not _lists_four_words(row)], source)
    rows = rows[start:]
    if not rows:
        raise UserError(f"{source} has a header but no rows. {_LAYOUT}")
    if _usual_width(rows) == 3:
        raise UserError(f"{source}, line {rows[0].number} has no score at its end: {rows[0].text[:60]!r}. {_LAYOUT}")
    test = Analogies([], [])
    for row in rows:
        _check_cells(row, 4, (0, 1, 2, 3), source)
        a, b, c, d = row.cells
        test.questions.append((a, b, c, d))
        test.sections.append(row.section)
    return test


def _lists_four_words(row: _Row) -> bool:
    named = all(_WORD_HEADING.fullmatch(heading) or _ANSWER_HEADING.fullmatch(heading) for heading in row.headings)
    return len(row.cells) == 4 and (named or row.headings in _ANALOGY_HEADINGS)
