"""CoNLL columns: one word a line, and an empty line between sentences.

The format has no syntax for headers or comments, and `#` is a word in real corpora. So a line is skipped only when it
cannot be a row, and a line that may or may not be one is refused.
"""

import logging
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice, product

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.dialect import parse_line
from hf_reprlearn.formats.files import DataFile
from hf_reprlearn.formats.sentences import Block, column_index, sentence_table
from hf_reprlearn.formats.table import Format, Hints, Table, numbered_columns
from hf_reprlearn.text.messages import counted
from hf_reprlearn.text.schemes import OUTSIDE, UNKNOWN_TAG, split_tag

logger = logging.getLogger(__name__)

DOCUMENT_MARKER = "-DOCSTART-"

_TITLE_LINES = 5
_IMPLAUSIBLE_SENTENCE = 1000
_METADATA = re.compile(r"# ?[\w.]+( \w+)? = |# ?(newdoc|newpar|begin document|end document)( |$)")
_WORD_HEADING = re.compile(r"(word|token|form|text)s?", re.IGNORECASE)
_TAG_HEADING = re.compile(r"(\w+[ _-])?(tag|label|class|entity|ner?|[ux]?pos|chunk|bio|iob)s?", re.IGNORECASE)
_SYNTAX_HEADING = re.compile("pos|chunk", re.IGNORECASE)  # the default only if no other column has tags
_SENTENCE_HEADING = re.compile(r"sent(ence)?[ _-]?(id|idx|index|no|num|number|#)?", re.IGNORECASE)
_TAGS_OF_HASH = {"#", "SYM", "PUNCT", "X", OUTSIDE, UNKNOWN_TAG}


@dataclass(frozen=True, kw_only=True)
class _Layout:
    """A file's columns, as its first lines show them. Indices count from 0. `header_line` is 0 without a header."""

    split: Callable[[str], list[str]]
    tabbed: bool
    width: int
    columns: list[str]
    header: list[str]
    header_line: int
    word_index: int
    tag_index: int
    sentence_index: int | None


def _open(file: DataFile, hints: Hints) -> Table:
    """The words and tags are in the hinted columns, or those that the header names, or the first and the last."""
    layout = _find_layout(file, hints)
    blocks = _warn_of_odd_lengths(_sentences(file.lines(), layout, file.name), file.name)
    table = sentence_table(blocks, file.name, layout.columns, layout.word_index, layout.tag_index)
    return replace(table, has_header=bool(layout.header))


def _warn_of_odd_lengths(blocks: Iterator[Block], source: str) -> Iterator[Block]:
    sentences = words = 0
    for block in blocks:
        sentences, words = sentences + 1, words + len(block.rows)
        yield block
    if words == sentences >= 10:
        logger.warning("%s: every sentence is one word long. Put empty lines only between sentences.", source)
    elif sentences == 1 and words > _IMPLAUSIBLE_SENTENCE:
        logger.warning("%s is read as one sentence of %d words. Put an empty line between sentences.", source, words)


def _sentences(lines: Iterable[tuple[int, str]], layout: _Layout, source: str) -> Iterator[Block]:
    sentence, document, sentence_id, warned_of_quotes = Block(), None, "", False
    tags: set[str] = set()
    doubtful: list[tuple[int, str, str]] = []  # rows that may be a title or a comment: line, word, tag
    for number, line in chain(lines, [(0, "")]):
        cells = layout.split(line)
        marker = any(map(_is_marker, cells[:1] + cells[layout.word_index : layout.word_index + 1]))
        if marker or (not any(cells) and len(cells) <= layout.width) or cells == layout.header:
            if sentence.rows:
                yield sentence
            document = number if marker else document
            sentence = Block(document)
            continue
        if number < layout.header_line:
            if not line.startswith("#"):
                logger.warning("%s, line %d: skipped %r, which is above the header.", source, number, line[:60])
            continue
        fits = len(cells) == layout.width and not (layout.tabbed and "\t" not in line)
        if line.lstrip().startswith("#") and _is_comment(line.strip(), cells, fits, tags):
            continue
        word, tag = _word_and_tag(cells, line, layout, f"{source}, line {number}")
        if word == '""""' and layout.tabbed and not warned_of_quotes:
            warned_of_quotes = True
            logger.warning(
                "%s, line %d: the word %s is read as it stands, but may be a spreadsheet's quoting of a quotation "
                "mark. If so, save the file without quoting, or separated by commas.",
                source,
                number,
                word,
            )
        if layout.sentence_index is not None and cells[layout.sentence_index] not in ("", sentence_id):
            if sentence.rows:
                yield sentence
            sentence, sentence_id = Block(document), cells[layout.sentence_index]
        if not (tags or doubtful or layout.header) or (word == "#" and not sentence.rows):
            doubtful.append((number, word, tag))
        else:
            tags.add(tag)
        sentence.add(cells + [""] * (layout.width - len(cells)), word, source, number)
    _refuse_headings(doubtful, tags, source)


def _word_and_tag(cells: list[str], line: str, layout: _Layout, place: str) -> tuple[str, str]:
    needed = 1 + max(layout.word_index, layout.tag_index, layout.sentence_index or 0)
    # Under a header, a row may leave out trailing columns that are not read, such as one for notes.
    if not (needed if layout.header else layout.width) <= len(cells) <= layout.width:
        raise UserError(
            f"{place} has {counted(len(cells), 'column')} where {layout.width} are expected: "
            f"{line[:60]!r}. Give each word a line with its tag ({UNKNOWN_TAG!r} if it has none), and separate the "
            "columns of all lines alike. Start a title or a comment with '# '."
        )
    word, tag = cells[layout.word_index], cells[layout.tag_index]
    if not word or not tag:
        raise UserError(
            f"{place} has an empty {'tag' if word else 'word'} column. "
            f"Fill it in; the tag of an unlabelled word is {UNKNOWN_TAG!r}."
        )
    if word[0] == tag[0] == "[" and word[-1] == tag[-1] == "]" and tag[1] in "'\"":
        raise UserError(
            f"{place} holds a list of words and a list of tags. Give each word a line of its own, or put lists in "
            "every row, below a header such as tokens,tags."
        )
    return word, tag


def _is_marker(text: str) -> bool:
    return text.lstrip()[: len(DOCUMENT_MARKER)].upper() == DOCUMENT_MARKER


def _split(line: str, delimiter: str | None = None) -> list[str]:
    """Split one line as CSV, so that a stray quotation mark cannot merge rows: its line comes back as one cell.

    Without a `delimiter`, split at tabs if there are any, so that a word may hold spaces, and else at plain spaces.
    """
    if not line.strip():
        return []
    cells: Iterable[str] | None
    if delimiter is None:
        line = line.strip(" \t")
        cells = line.split("\t") if "\t" in line else filter(None, line.split(" "))
    elif (cells := parse_line(line.strip(" "), delimiter)) is None:
        return [line]
    return [cell.strip() or cell.strip(" ") for cell in cells]


def row_splitter(sample: list[str]) -> Callable[[str], list[str]]:
    """Choose how the lines of a file with a word on each line are split.

    Commas and quotation marks are words here. So CSV applies only if the header or most rows plainly are CSV.
    """
    for delimiter, line in product(",;", sample[:_TITLE_LINES]):
        if _names_the_columns(_split(line, delimiter)):
            return partial(_split, delimiter=delimiter)
    csv_rows = {mark: rf'(?![\d,.]+\s+\S+$)("[^\t]*"|[^\s{mark}]*[^\s{mark}"]) ?{mark}[^\t]*$' for mark in ",;"}
    csv_rows |= {mark: f'"[^"]+"{mark}(.*{mark})?"[^"]+"$' for mark in "\t "}
    for delimiter, row in csv_rows.items():
        if 2 * sum(bool(re.match(row, line.strip()[:1000])) for line in sample) > len(sample):
            return partial(_split, delimiter=delimiter)
    return _split


def _find_layout(file: DataFile, hints: Hints) -> _Layout:
    source, text_column, label_column = file.name, hints.word_column, hints.tag_column
    sample = {number: line for number, line in file.head if line.strip() and not _is_marker(line)}
    sample = {number: line for number, line in sample.items() if not line.startswith("#")} or sample
    split = row_splitter([line for line in sample.values() if line.strip(",; \t")])
    numbered = {number: cells for number, line in sample.items() if any(cells := split(line))}
    given = {str(column).lower() for column in (text_column, label_column) if column and str(column)[0].isalpha()}
    header_line = _find_header(numbered, given)
    header = numbered.get(header_line, [])
    if header:
        logger.info("%s, line %d: read as the header row.", source, header_line)
    rows = [row for number, row in numbered.items() if number > header_line]
    widths = Counter(len(row) for row in rows if len(row) > 1)
    width = len(header) or (widths.most_common(1)[0][0] if 2 * widths.total() >= len(rows) > 0 else 2)

    # A heading that is empty, repeated or reserved gives way to the column's number.
    names = [name if name not in ("", "document_id", *header[:at]) else str(at + 1) for at, name in enumerate(header)]
    names = names or numbered_columns(width)
    tag_columns = sorted(_matching(_TAG_HEADING, header), key=lambda index: not _SYNTAX_HEADING.search(header[index]))
    word_index, tag_index = [*_matching(_WORD_HEADING, header), 0][0], [width - 1, *tag_columns][-1]
    if text_column is not None:
        word_index = column_index(text_column, names, "text_column_name", source)
    if label_column is not None:
        tag_index = column_index(label_column, names, "label_column_name", source)
    if word_index == tag_index:
        raise UserError(
            f"{source}: column {word_index + 1} cannot hold both the words and the tags. "
            "Set --text_column_name and --label_column_name to different columns."
        )
    columns = list(zip(*(row for row in rows if len(row) == width), strict=True))
    if columns and not header:
        _refuse_other_orders(columns, word_index, tag_index, hints, source)
    return _Layout(
        split=split,
        tabbed=2 * sum("\t" in line.strip() for line in sample.values()) > len(sample),
        width=width,
        columns=names,
        header=header,
        header_line=header_line,
        word_index=word_index,
        tag_index=tag_index,
        sentence_index=next(
            (i for i in _matching(_SENTENCE_HEADING, header) if i not in (word_index, tag_index)), None
        ),
    )


def _find_header(rows: dict[int, list[str]], names: set[str]) -> int:
    """Return the line of a row that names the columns and has only titles above it, or 0.

    `names` are those that the user gave. A heading that is also a tag of other rows, as "POS" may be, is a tag.
    """
    for number, row in islice(rows.items(), _TITLE_LINES):
        tags = {other[-1] for other in rows.values() if other != row and len(other) > 1}
        if row[-1] in tags or any(map(_is_span_tag, row)):
            break
        named = bool(names) and names <= {cell.lower() for cell in row}
        if len(row) > 1 and (named or _names_the_columns(row)):
            return number
    return 0


def _names_the_columns(row: list[str]) -> bool:
    return bool(_matching(_WORD_HEADING, row) and _matching(_TAG_HEADING, row))


def _matching(heading: re.Pattern[str], header: list[str]) -> list[int]:
    return [index for index, name in enumerate(header) if heading.fullmatch(name)]


def _is_span_tag(cell: str) -> bool:
    return cell == OUTSIDE or bool(split_tag(cell)[1])


def _refuse_other_orders(
    columns: list[tuple[str, ...]], word_index: int, tag_index: int, hints: Hints, source: str
) -> None:
    """Refuse a file whose first column is plainly not the words, or whose last is plainly not the tags."""
    default_words = hints.word_column is None
    words, tags = columns[word_index], columns[tag_index]
    if default_words and len(columns) > 2 and len(words) > 2 and all(map(str.isdigit, words[1:])):
        raise UserError(
            f"{source}: column 1 holds numbers, not words. Name the words' column, as in --text_column_name 2."
        )
    if hints.tag_column is not None:
        return
    spans = [index for index, column in enumerate(columns) if 2 * sum(map(_is_span_tag, column)) > len(column)]
    if spans and 2 * sum(tag == UNKNOWN_TAG or _is_span_tag(tag.upper()) for tag in tags) < len(tags):
        raise UserError(
            f"{source}: column {spans[-1] + 1} holds span tags and the last column does not. Name the columns, as in "
            f"--text_column_name {2 if spans[-1] == word_index == 0 else word_index + 1} "
            f"--label_column_name {spans[-1] + 1}."
        )
    if default_words and len(set(tags)) > max(10, 1.3 * len(set(words))):
        raise UserError(
            f"{source}: the last column has more distinct values than the first, so it may hold the words, not the "
            "tags. Name both columns with --text_column_name and --label_column_name."
        )


def _is_comment(line: str, cells: list[str], fits: bool, tags: set[str]) -> bool:
    """Say whether a line that starts with "#" is a comment. One that ends in a tag never is, so no word is lost."""
    if _METADATA.match(line):
        return True
    ends_in_tag = cells[-1] in tags or _is_span_tag(cells[-1])
    return line.lstrip("#").startswith(" ") and not ends_in_tag and (not fits or " " in cells[0])


def _refuse_headings(doubtful: list[tuple[int, str, str]], tags: set[str], source: str) -> None:
    """Catch a title or a comment that happens to have as many columns as the data, by a tag unlike all the others."""
    known = {tag.upper() for tag in tags} | {f"B{tag[1:].upper()}" for tag in tags if split_tag(tag)[1]}
    for number, word, tag in doubtful:
        if not tags or tag.upper() in known or tag in _TAGS_OF_HASH or split_tag(tag)[1]:
            continue
        if word == "#" or any(
            re.search(kind, tag) and not re.search(kind, " ".join(tags)) for kind in ("[a-z]", r"\d")
        ):
            raise UserError(
                f"{source}, line {number} looks like a title, a header or a comment: no other word has a tag like "
                f"{tag[:60]!r}. Delete the line, or correct the tag."
            )


FORMAT = Format(
    "conll", _open, recognises=lambda file, hints: file.suffix == ".conll" and hints.default_format == "delimited"
)
