"""Tests of word vectors: pairs of words with a similarity score, and analogies of four words."""

import logging
import math
import os
import re
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.bad_rows import one_row
from hf_reprlearn.formats.dialect import Dialect, find_delimiter
from hf_reprlearn.formats.files import display_name, read_lines
from hf_reprlearn.text.messages import counted

logger = logging.getLogger(__name__)

_SAMPLE_LINES = 200
_TITLE_LINES = 5
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?", re.ASCII | re.IGNORECASE)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_SECTION = re.compile(r'\s*"?:\s*(\w[^\t;"]*?)"?[\s;,"]*')
_COMMENT = re.compile(r'\s*"?#')
_LAYOUT = "A row holds two words and a score, or the four words of an analogy. Start a title or a comment with '# '."

# Headings are compared in lower case, without spaces and punctuation.
_WORD = "(word|w|term|token|concept|text|lemma)"
_WORD_HEADINGS = (
    re.compile(f"{_WORD}(1|a|one)|first{_WORD}"),
    re.compile(f"{_WORD}(2|b|two)|second{_WORD}"),
    re.compile(f"{_WORD}(3|c|three)|third{_WORD}"),
    re.compile(f"{_WORD}(4|d|four)|fourth{_WORD}"),
)
_ANSWER_HEADING = re.compile("target|answer|expected")
_SECTION_HEADING = re.compile("section|category|relation")
_SCORE_HEADING = re.compile(
    r"(human|gold|mean|average|avg|sim|similarity|relatedness|scores?|ratings?|judge?ments?|simlex|simverb)+\d*"
)
_MISSING_SCORES = ("na", "nan", "inf", "infinity", "none", "null", "missing", "unknown")


class Similarities(NamedTuple):
    """Pairs of words, and how similar people judge each pair to be.

    Attributes:
        pairs: The pairs of words.
        scores: The human score of each pair.
    """

    pairs: list[tuple[str, str]]
    scores: list[float]


class Analogies(NamedTuple):
    """Analogy questions, "a is to b as c is to d".

    Attributes:
        questions: Each `(a, b, c, d)`.
        sections: The section of each question, or "" if it has none.
    """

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

    def columns(self, heading: re.Pattern[str]) -> list[int]:
        return [column for column, name in enumerate(self.headings) if heading.fullmatch(name)]

    def mistake(self, source: str, cause: str, advice: str = _LAYOUT) -> UserError:
        return UserError(f"{source}, line {self.number} {cause}: {self.text[:80]!r}. {advice}")


def read_word_test(path: str | os.PathLike[str], encoding: str | None = None) -> Similarities | Analogies:
    """Read a test set of word similarities or of analogies, with its words as they are written.

    Args:
        path: The file. Its kind is recognised by its content.
        encoding: The file's encoding, if it is not UTF-8.

    Returns:
        `Similarities`, with `pairs` and `scores`, or `Analogies`, with `questions` and `sections`.
    """
    source = display_name(path)
    rows, comments = _read_rows(path, encoding)
    if not rows:
        raise UserError(f"{source} has no rows. {_LAYOUT}")
    header, rows = _take_header(rows, comments, source)
    if not rows:
        raise UserError(f"{source} has a header but no rows. {_LAYOUT}")
    body = rows[min(_TITLE_LINES, len(rows) // 2) :]
    of_pairs = len(_word_columns(header)) == 2 if header else 2 * sum(row.scored for row in body) >= len(body)
    test = (_read_similarities if of_pairs else _read_analogies)(header, rows, source)
    if not test[0]:
        raise UserError(f"{source} has no row that can be read. {_LAYOUT}")
    return test


def _read_rows(path: str | os.PathLike[str], encoding: str | None) -> tuple[list[_Row], list[_Row]]:
    """Return the rows and the comments, without empty rows and the lines that open sections."""
    lines = [(number, line) for number, line in read_lines(path, encoding) if re.search(r'[^\s,;"]', line)]
    sample = [line for _, line in lines if not (_COMMENT.match(line) or _SECTION.fullmatch(line))]
    separator = find_delimiter((sample[_TITLE_LINES:] or sample)[:_SAMPLE_LINES], "\t;, ", min_cells=3, enough=0.6)
    split = Dialect(separator).split  # a line at a time, so that a stray quotation mark cannot merge rows
    rows, comments, section = [], [], ""
    for number, line in lines:
        row = _Row(number, line, split(line), section)
        if _is_comment(row, separator):
            comments.append(row._replace(cells=split(line.replace("#", "", 1))))
        elif (opening := _SECTION.fullmatch(line)) and (len(row.cells) < 3 or row.cells[0] == ":"):
            section = opening[1]
        else:
            rows.append(row)
    return rows, comments


def _is_comment(row: _Row, separator: str) -> bool:
    """Say whether a line is a comment. A hashtag with a second word and a score is a row of data."""
    if not _COMMENT.match(row.text):
        return False
    hashtag = re.fullmatch(r"#\w+" if separator == " " else r"#\w*", "".join(row.cells[:1]))
    return not (hashtag and row.scored) or bool(_word_columns(row))


def _word_columns(row: _Row) -> tuple[int, ...]:
    """Return the columns of the two or four words, in their order, if the row is a header that names them."""
    headings = row.headings
    if headings == ["a", "a", "b", "b"] and len(set(row.cells)) == 4:  # a, a*, b, b*
        return 0, 1, 2, 3
    if all(headings.count(letter) == 1 for letter in "abcd"):
        return tuple(map(headings.index, "abcd"))
    found = [row.columns(heading) for heading in _WORD_HEADINGS]
    if found[2]:
        found[3] = found[3] or row.columns(_ANSWER_HEADING)
    is_pair = len(headings) == 3 and row.scored
    if is_pair or list(map(len, found)) not in ([1, 1, 0, 0], [1, 1, 1, 1]):
        return ()
    return tuple(columns[0] for columns in found if columns)


def _take_header(rows: list[_Row], comments: list[_Row], source: str) -> tuple[_Row | None, list[_Row]]:
    """Return the row or the comment that names the columns of the words, if any does, and the rows below it."""
    for index, row in enumerate(rows[:_TITLE_LINES]):
        if _word_columns(row):
            _skip_titles(rows[:index], source)
            return row, rows[index + 1 :]
    first = next((row for row in rows[:_TITLE_LINES] if len(row.cells) > 2), rows[0])
    width = _usual_width(rows)
    for comment in reversed(comments):
        if comment.number < first.number and len(comment.cells) == width and _word_columns(comment):
            _skip_titles([row for row in rows if row.number < comment.number], source)
            return comment, [row for row in rows if row.number > comment.number]
    return None, rows


def _usual_width(rows: list[_Row]) -> int:
    return Counter(len(row.cells) for row in rows[_TITLE_LINES:] or reversed(rows)).most_common(1)[0][0]


def _skip_titles(titles: list[_Row], source: str) -> None:
    for row in titles:
        if row.text.startswith('"') and row.text.count('"') % 2:
            raise row.mistake(source, "does not close its quotation mark", "Remove the line break from that cell.")
        logger.warning("%s, line %d: skipped %r as a title or a header.", source, row.number, row.text[:60])


def _pick(row: _Row, columns: tuple[int, ...], header: _Row | None, width: int, source: str) -> list[str]:
    """Return the cells of `columns`. Below a header, a row may leave out later ones, such as one for notes."""
    if not (max(columns) + 1 if header else width) <= len(row.cells) <= width:
        raise row.mistake(source, f"has {counted(len(row.cells), 'column')} where {width} are expected")
    cells = [row.cells[column] for column in columns]
    if not all(cells):
        raise row.mistake(source, "has an empty cell", "Fill it in, or delete the row.")
    return cells


def _read_similarities(header: _Row | None, rows: list[_Row], source: str) -> Similarities:
    if not header:
        start = next((index for index, row in enumerate(rows[:_TITLE_LINES]) if _may_be_pair(row)), 0)
        _skip_titles(rows[:start], source)
        rows = rows[start:]
    width = max(_usual_width(rows), len(header.cells) if header else 3)
    columns = _named_columns(header, rows, source) if header else _unnamed_columns(rows, width, source)
    test, written = Similarities([], []), []
    for row in rows:
        with one_row:
            first, second, cell = _pick(row, columns, header, width, source)
            test.scores.append(_score(cell, row, source))
            test.pairs.append((first, second))
            written.append((cell, row))
    _refuse_thousands(written, source)
    scores = test.scores
    if not header and len(scores) >= 10 and scores[0] > 10 * max(map(abs, scores[1:])) > 0:
        advice = "If it is a title, start it with '# '. If it is a pair, put a header 'word1 word2 score' above it."
        raise written[0][1].mistake(source, "ends in a number far above all other scores", advice)
    return test


def _may_be_pair(row: _Row) -> bool:
    """Say whether a row may be a pair. One whose score is missing or mistyped must not be skipped as a title."""
    if len(row.cells) == 3:
        return not re.fullmatch(r"[^\W\d]\D*", row.cells[2]) or row.headings[2] in _MISSING_SCORES
    return row.scored or len(row.cells) == 2


def _numeric_columns(rows: list[_Row]) -> list[int]:
    sample = rows[:_SAMPLE_LINES]
    counts = Counter(column for row in sample for column, cell in enumerate(row.cells) if _NUMBER.fullmatch(cell))
    return sorted(column for column, count in counts.items() if 2 * count > len(sample))


def _numbers_rows(column: int, rows: list[_Row]) -> bool:
    cells = ["".join(row.cells[column : column + 1]) for row in rows[:_SAMPLE_LINES]]
    whole = len(cells) > 1 and all(re.fullmatch(r"[0-9]{1,9}", cell) for cell in cells)
    return whole and all(int(after) == int(before) + 1 for before, after in pairwise(cells))


def _named_columns(header: _Row, rows: list[_Row], source: str) -> tuple[int, ...]:
    """Return the columns of the words and the score: the one named so, the only other, or the only one of numbers."""
    words = _word_columns(header)
    others = [column for column in range(len(header.cells)) if column not in words]
    if len(others) > 1:
        numeric = [column for column in _numeric_columns(rows) if column in others and not _numbers_rows(column, rows)]
        others = header.columns(_SCORE_HEADING) or numeric
    if len(others) != 1:
        raise header.mistake(source, "does not say which column holds the score", "Name just one column 'score'.")
    if _usual_width(rows) > len(header.cells):
        advice = "Name every column. With commas between the columns, write decimal points."
        raise header.mistake(source, f"names fewer columns than the {_usual_width(rows)} below it", advice)
    return (*words, *others)


def _unnamed_columns(rows: list[_Row], width: int, source: str) -> tuple[int, ...]:
    """Return the columns of a file without a header: two words and a score, perhaps after a row number."""
    numeric = _numeric_columns(rows)
    if numeric == [2] or (width == 3 and not numeric):
        return 0, 1, 2
    if numeric == [0, 3] and _numbers_rows(0, rows):
        return 1, 2, 3
    raise rows[0].mistake(
        source,
        f"has {len(rows[0].cells)} columns, and no header says which hold the words and the score",
        "Keep only those three, or name them word1, word2 and score in a header row. With commas between the columns, "
        "write decimal points.",
    )


def _score(cell: str, row: _Row, source: str) -> float:
    if not _NUMBER.fullmatch(cell) or not math.isfinite(score := float(cell.replace(",", "."))):
        advice = "Write a number, such as 7.35, or delete the row."
        raise row.mistake(source, f"has {cell[:60]!r} where a score is expected", advice)
    return score


def _refuse_thousands(scores: list[tuple[str, _Row]], source: str) -> None:
    with_commas = [(cell, row) for cell, row in scores if "," in cell]
    if 0 < len(with_commas) < len(scores) and all(_THOUSANDS.fullmatch(cell) for cell, _ in with_commas):
        cell, row = with_commas[0]
        advice = "Write decimal points, and no separators of thousands."
        raise row.mistake(source, f"has {cell!r}, whose comma may mark decimals or thousands", advice)


def _read_analogies(header: _Row | None, rows: list[_Row], source: str) -> Analogies:
    if header:
        columns, width = _word_columns(header), len(header.cells)
        columns += tuple(header.columns(_SECTION_HEADING)[:1])
    else:
        columns, width, start = (0, 1, 2, 3), 4, _first_question(rows)
        _skip_titles(rows[:start], source)
        rows = rows[start:]
        if _usual_width(rows) in (2, 3):
            raise rows[0].mistake(source, "has no score at its end")
    test = Analogies([], [])
    for row in rows:
        with one_row:
            a, b, c, d, *section = _pick(row, columns, header, width, source)
            test.questions.append((a, b, c, d))
            test.sections.append(section[0] if section else row.section)
    return test


def _first_question(rows: list[_Row]) -> int:
    """Skip titles: the lines above the first section, unless several could be questions, or else single cells."""
    top = rows[:_TITLE_LINES]
    start = next((index for index, row in enumerate(top) if row.section), None)
    if start is not None and sum(len(row.cells) == 4 for row in top[:start]) < 2:
        return start
    return next((index for index, row in enumerate(top) if len(row.cells) > 1), 0)
