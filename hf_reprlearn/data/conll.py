"""CoNLL columns: one word a line, and an empty line between sentences.

The format has no syntax for headers or comments, and `#` is a word in real corpora. So a line is skipped only when it
cannot be a row, and a line that may or may not be one is refused.
"""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from hf_reprlearn.data.sentences import Sentence
from hf_reprlearn.errors import UserError
from hf_reprlearn.text.schemes import OUTSIDE, UNKNOWN_TAG, split_tag

logger = logging.getLogger(__name__)

DOCUMENT_MARKER = "-DOCSTART-"

_SAMPLE_LINES = 200
_METADATA = re.compile(r"# ?[\w.]+( \w+)? = |# ?(newdoc|newpar|begin document|end document)( |$)")
_WORD_HEADING = re.compile(r"(word|token|form|text)s?", re.IGNORECASE)
_TAG_HEADING = re.compile(r"(\w+[ _-])?(tag|label|class|entity|ner?|[ux]?pos|chunk|bio|iob)s?", re.IGNORECASE)
_TAGS_OF_HASH = {"#", "SYM", "PUNCT", "X", OUTSIDE, UNKNOWN_TAG}


def read_conll(
    lines: Iterable[tuple[int, str]], source: str, text_column: str | int | None, label_column: str | int | None
) -> Iterator[Sentence]:
    """Stream sentences. Columns are numbered from 1, or from -1 at the end; the default is the first and the last."""
    lines = iter(lines)
    head = list(islice(lines, _SAMPLE_LINES))
    sample = [(number, line) for number, line in head if line.strip() and not line.lstrip().startswith(DOCUMENT_MARKER)]
    sample = [(number, line) for number, line in sample if not line.startswith("#")] or sample
    rows = [_cells(line) for _, line in sample]
    width = Counter(len(row) for row in rows if len(row) > 1).most_common(1)[0][0] if _has_tags(rows) else 2
    tabbed = 2 * sum("\t" in line.strip() for _, line in sample) > len(sample)
    word_index, tag_index = _choose_columns(rows, width, text_column, label_column, source)

    sentence, document = Sentence(), None
    tags: set[str] = set()
    doubtful: list[tuple[int, str, str]] = []  # rows that may be a title or a comment: line, word, tag
    for number, line in chain(head, lines, [(0, "")]):
        cells = _cells(line)
        if not cells or DOCUMENT_MARKER in cells[0].split()[:1] + cells[word_index : word_index + 1]:
            if sentence.tokens:
                yield sentence
            document = number if cells else document
            sentence = Sentence(document)
            continue
        fits = len(cells) == width and not (tabbed and "\t" not in line)
        if line.lstrip().startswith("#") and _is_comment(line.strip(), cells, fits, tags):
            continue
        if len(cells) != width:
            raise UserError(
                f"{source}, line {number} has {len(cells)} column{'s' * (len(cells) > 1)} where {width} are expected: "
                f"{line[:60]!r}. Give each word a line with its tag ({UNKNOWN_TAG!r} if it has none), separated by "
                "tabs or spaces. Start a title or a comment with '# '."
            )
        word, tag = cells[word_index], cells[tag_index]
        if not word or not tag:
            raise UserError(
                f"{source}, line {number} has an empty {'tag' if word else 'word'} column. "
                f"Fill it in; the tag of an unlabelled word is {UNKNOWN_TAG!r}."
            )
        first_row = not tags and not doubtful
        if first_row and any(map(_WORD_HEADING.fullmatch, cells)) and _TAG_HEADING.fullmatch(cells[-1]):
            logger.info("%s, line %d: skipped the header row.", source, number)
            continue
        if first_row or (word == "#" and not sentence.tokens):
            doubtful.append((number, word, tag))
        else:
            tags.add(tag)
        sentence.add(word, tag, source, number)
    _refuse_headings(doubtful, tags, source)


def column_index(column: str | int, width: int, flag: str, source: str) -> int:
    """Turn a column's number, from 1 or from -1, into an index from 0."""
    if not re.fullmatch(r"-?[0-9]{1,9}", str(column)) or not 1 <= abs(int(column)) <= width:
        raise UserError(
            f"--{flag} {column} is no column of {source}. Its {width} columns have numbers: "
            f"1 to {width}, or -1 for the last."
        )
    return int(column) - 1 if int(column) > 0 else width + int(column)


def _cells(line: str) -> list[str]:
    """Split at tabs if there are any, so that a word may hold spaces, and else at runs of plain spaces."""
    if not line.strip():
        return []
    line = line.strip(" \t")
    cells = line.split("\t") if "\t" in line else filter(None, line.split(" "))
    return [cell.strip() or cell.strip(" ") for cell in cells]


def _has_tags(rows: list[list[str]]) -> bool:
    return 2 * sum(len(row) > 1 for row in rows) >= len(rows) > 0


def _choose_columns(
    rows: list[list[str]], width: int, text_column: str | int | None, label_column: str | int | None, source: str
) -> tuple[int, int]:
    word_index = column_index(1 if text_column is None else text_column, width, "text_column_name", source)
    tag_index = column_index(-1 if label_column is None else label_column, width, "label_column_name", source)
    if word_index == tag_index:
        raise UserError(
            f"{source}: column {word_index + 1} cannot hold both the words and the tags. "
            "Set --text_column_name and --label_column_name to different columns."
        )
    if text_column is None and width > 2 and len(rows) > 2 and all(row[0].isdigit() for row in rows[1:]):
        raise UserError(
            f"{source}: column 1 holds numbers, not words. Name the words' column, as in --text_column_name 2."
        )
    return word_index, tag_index


def _is_comment(line: str, cells: list[str], fits: bool, tags: set[str]) -> bool:
    """A line that ends in a tag is a row even when it is ragged, so that no word is dropped in silence."""
    if _METADATA.match(line):
        return True
    ends_in_tag = cells[-1] in tags or cells[-1] == OUTSIDE or bool(split_tag(cells[-1])[1])
    return line.lstrip("#").startswith(" ") and not ends_in_tag and (not fits or " " in cells[0])


def _refuse_headings(doubtful: list[tuple[int, str, str]], tags: set[str], source: str) -> None:
    """Catch a title or a comment that happens to have as many columns as the data, by a tag unlike all the others."""
    for number, word, tag in doubtful:
        if not tags or tag in tags or tag in _TAGS_OF_HASH or split_tag(tag)[1]:
            continue
        if word == "#" or any(
            re.search(kind, tag) and not re.search(kind, " ".join(tags)) for kind in ("[a-z]", r"\d")
        ):
            raise UserError(
                f"{source}, line {number} looks like a title, a header or a comment: no other word has a tag like "
                f"{tag[:60]!r}. Delete the line, or correct the tag."
            )
