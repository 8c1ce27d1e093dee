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
from itertools import islice, product, zip_longest

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.bad_rows import one_row
from hf_reprlearn.formats.conll_columns import (
    TAG_HEADING,
    WORD_HEADING,
    Sample,
    choose_columns,
    choose_layers,
    column_names,
    is_span_tag,
    matching,
)
from hf_reprlearn.formats.dialect import parse_line
from hf_reprlearn.formats.files import DataFile
from hf_reprlearn.formats.sentences import Block, sentence_table
from hf_reprlearn.formats.table import Format, Hints, Row, Table, numbered_columns
from hf_reprlearn.text.messages import counted
from hf_reprlearn.text.schemes import OUTSIDE, UNKNOWN_TAG, split_tag

logger = logging.getLogger(__name__)

_TITLE_LINES = 5
_IMPLAUSIBLE_SENTENCE = 1000
_MARKER = re.compile(r"\s*(-DOCSTART-|###MEDLINE:)", re.IGNORECASE)  # of CoNLL-2003, and of JNLPBA
_NEW_DOCUMENT = re.compile(r"# ?(newdoc|begin document)( |$)|# ?(\w+:)?doc(ument)?_id = ")
_SOURCE_LINE = re.compile(r"#[\t ,;].*\[\d{4}-\d\d-\d\d\][\t ,;]*$")  # GermEval's source of a sentence, and its date
_METADATA = re.compile(rf"# ?[\w.:]+( \w+)? = |# ?(newpar|end document)( |$)|{_SOURCE_LINE.pattern}")
_LANGUAGE = re.compile(r"([a-z]{2,3}(-[a-z-]+)?|simple):")  # WikiANN's, as in "en:Paris"
_DOCUMENT_HEADING = re.compile(r"doc(ument)?([ _-]?(id|idx|index|no|num|number|name|#))?", re.IGNORECASE)
_SENTENCE_HEADING = re.compile(r"sent(ence)?[ _-]?(id|idx|index|no|num|number|#)?", re.IGNORECASE)
_TAGS_OF_HASH = {"#", "SYM", "PUNCT", "X", OUTSIDE, UNKNOWN_TAG}


@dataclass(frozen=True, kw_only=True)
class _Layout:
    """A file's columns, as its first lines show them. Indices count from 0.

    Attributes:
        min_width: The fewest cells of a row. It may leave out further columns, such as one for notes.
        header_line: 0 without a header.
        layers: The columns of tags that are read. The first is `tag_index`.
        is_ragged: The layers are the last columns, and a row may have fewer or more of them.
        is_numbered: Each row starts with a number, so a line that starts with "#" is a comment.
        has_languages: Each word follows its language and a colon.
    """

    split: Callable[[str], list[str]]
    tabbed: bool
    width: int
    min_width: int
    columns: list[str]
    header: list[str]
    header_line: int
    word_index: int
    tag_index: int
    layers: list[int]
    is_ragged: bool
    sentence_index: int | None
    document_index: int | None
    is_numbered: bool
    has_languages: bool


def _open(file: DataFile, hints: Hints) -> Table:
    layout = _find_layout(file, hints)
    blocks = _warn_of_odd_lengths(_sentences(file.lines(), layout, file.name), file.name)
    if hints.keep_layers:
        rows = (_layered_row(block, layout) for block in blocks)
        columns = ["tokens", "layers", "document_id"]
        return Table(
            source=file.name, columns=columns, read=lambda _: rows, text_column="tokens", label_columns=["layers"]
        )
    table = sentence_table(blocks, file.name, layout.columns, layout.word_index, layout.tag_index)
    return replace(table, has_header=bool(layout.header))


def _layered_row(block: Block, layout: _Layout) -> Row:
    stacks = ([row[index] or OUTSIDE for index in layout.layers] + row[layout.width :] for row in block.rows)
    words, layers = [row[layout.word_index] for row in block.rows], zip_longest(*stacks, fillvalue=OUTSIDE)
    cells = {"tokens": words, "layers": list(map(list, layers)), "document_id": block.document}
    return Row(block.lines[0], cells, word_lines=block.lines)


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
    """Stream the sentences. Where rows name their sentence, the names decide, and not the empty lines."""
    sentence, document, sentence_id, document_id, warned_of_quotes = Block(), None, "", "", False
    tags: set[str] = set()
    doubtful: list[tuple[int, str, str]] = []  # rows that may be a title or a comment: line, word, tag
    for number, line in lines:
        cells = layout.split(line)
        marker = _NEW_DOCUMENT.match(line) or any(_MARKER.match(_cell(cells, at)) for at in (0, layout.word_index))
        is_empty = not any(cells) and len(cells) <= layout.width
        if marker or is_empty or cells == layout.header:
            if not (is_empty and sentence_id):
                yield from sentence.if_whole()
                document = number if marker else document
                sentence, sentence_id = Block(document), ""
            continue
        if number < layout.header_line:
            if not line.startswith("#"):
                logger.warning("%s, line %d: skipped %r, which is above the header.", source, number, line[:60])
            continue
        if line.lstrip().startswith("#") and _is_comment(line.strip(), cells, layout, tags):
            continue
        own_sentence, own_document = _cell(cells, layout.sentence_index), _cell(cells, layout.document_index)
        starts_document = own_document not in ("", document_id)
        if starts_document or own_sentence not in ("", sentence_id):
            yield from sentence.if_whole()
            document, document_id = (number, own_document) if starts_document else (document, document_id)
            sentence, sentence_id = Block(document), own_sentence
        if sentence.is_damaged:
            continue
        sentence.is_damaged = True
        with one_row:
            cells = _checked(cells, line, layout, f"{source}, line {number}")
            sentence.is_damaged = False
        if sentence.is_damaged:
            continue
        word, tag = cells[layout.word_index], cells[layout.tag_index]
        if word == '""""' and layout.tabbed and not warned_of_quotes:
            warned_of_quotes = True
            logger.warning(
                "%s, line %d: the word %s is read as it stands, but may be a spreadsheet's quoting of a quotation "
                "mark. If so, save the file without quoting, or separated by commas.",
                source,
                number,
                word,
            )
        if not (tags or doubtful or layout.header) or (word == "#" and not sentence.rows):
            doubtful.append((number, word, tag))
        else:
            tags.add(tag)
        sentence.add(cells, word, source, number)
    yield from sentence.if_whole()
    _refuse_headings(doubtful, tags, source)


def _cell(cells: list[str], index: int | None) -> str:
    return cells[index] if index is not None and index < len(cells) else ""


def _checked(cells: list[str], line: str, layout: _Layout, place: str) -> list[str]:
    """Return a row with a cell for every column, and its word without WikiANN's language."""
    if len(cells) < layout.width or not cells[layout.word_index]:
        cells = _with_blank_word(line, layout) or cells
    has_more_layers = layout.is_ragged and all(map(is_span_tag, cells[layout.width :]))
    lacks_word = layout.is_ragged and line.lstrip(" ").startswith("\t")  # or a tag would be taken for it
    if len(cells) < (layout.width if lacks_word else layout.min_width) or (
        len(cells) > layout.width and not has_more_layers
    ):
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
    if layout.has_languages:
        if not (language := _LANGUAGE.match(word)):
            raise UserError(
                f"{place}: {word!r:.60} lacks a language such as 'en:', which the first words have. Add it."
            )
        cells[layout.word_index] = word[language.end() :] or " "
    return cells + [""] * (layout.width - len(cells))


def _with_blank_word(line: str, layout: _Layout) -> list[str] | None:
    """Return the cells of a row whose word is a space, which splitting has taken for padding."""
    cells = line.rstrip().split("\t") if layout.tabbed else re.split(r"(?<=.) ", line.rstrip())
    if len(cells) != layout.width or not cells[layout.word_index].isspace():
        return None
    cells = [" " if index == layout.word_index else cell.strip() for index, cell in enumerate(cells)]
    return cells if layout.tabbed or is_span_tag(cells[layout.tag_index]) else None


def _split(line: str, delimiter: str | None = None, may_start_empty: bool = False) -> list[str]:
    """Split one line as CSV, so that a stray quotation mark cannot merge rows: its line comes back as one cell.

    Without a `delimiter`, split at tabs if there are any, so that a word may hold spaces, and else at plain spaces.
    """
    if not line.strip():
        return []
    cells: Iterable[str] | None
    if delimiter is None:
        line = line.rstrip(" \t") if may_start_empty else line.strip(" \t")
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
    for header in filter(_names_the_columns, map(_split, sample[:_TITLE_LINES])):
        if _SENTENCE_HEADING.fullmatch(header[0]) or _DOCUMENT_HEADING.fullmatch(header[0]):  # filled only at its start
            return partial(_split, may_start_empty=True)
    csv_rows = {mark: rf'(?![\d,.]+\s+\S+$)("[^\t]*"|[^\s{mark}]*[^\s{mark}"]) ?{mark}[^\t]*$' for mark in ",;"}
    csv_rows |= {mark: f'"[^"]+"{mark}(.*{mark})?"[^"]+"$' for mark in "\t "}
    for delimiter, row in csv_rows.items():
        if 2 * sum(bool(re.match(row, line.strip()[:1000])) for line in sample) > len(sample):
            return partial(_split, delimiter=delimiter)
    return _split


def _find_layout(file: DataFile, hints: Hints) -> _Layout:
    lines = {number: line for number, line in file.head if line.strip() and not _MARKER.match(line)}
    lines = {number: line for number, line in lines.items() if not line.startswith("#")} or lines
    split = row_splitter([line for line in lines.values() if line.strip(",; \t")])
    rows = {number: cells for number, line in lines.items() if any(cells := split(line))}
    named = column_names(hints.tag_column) if hints.keep_layers and hints.tag_column else [hints.tag_column]
    given = {str(name).lower() for name in (hints.word_column, *named) if name and str(name)[0].isalpha()}
    header_line = _find_header(rows, given)
    header = rows.get(header_line, [])
    if header:
        logger.info("%s, line %d: read as the header row.", file.name, header_line)
    rows = {number: row for number, row in rows.items() if number > header_line}
    widths = Counter(len(row) for row in rows.values() if len(row) > 1)
    has_source_lines = any(_SOURCE_LINE.match(line) for _, line in file.head)

    def sample_of(names: list[str]) -> Sample:
        whole = {number: row for number, row in rows.items() if len(row) == len(names)}
        return Sample(file.name, names, whole, has_source_lines)

    # A heading that is empty, repeated or reserved gives way to the column's number.
    names = [name if name not in ("", "document_id", *header[:at]) else str(at + 1) for at, name in enumerate(header)]
    width = len(header) or (widths.most_common(1)[0][0] if 2 * widths.total() >= len(rows) > 0 else 2)
    if not header and set(widths) == {3, 5} and sample_of(numbered_columns(5)).is_universal_ner:
        width = 5  # its first releases fill the last two columns only inside entities
    sample = sample_of(names or numbered_columns(width))
    if hints.keep_layers:
        word_index, layers = choose_layers(sample, hints)
    else:
        word_index, *layers = choose_columns(sample, hints)
    tag_index = layers[0]
    are_last = word_index < tag_index and layers == list(range(tag_index, width))
    is_ragged = hints.keep_layers and hints.tag_column is None and are_last and not header
    sentence_index, document_index = (
        next((index for index in matching(heading, header) if index not in (word_index, *layers)), None)
        for heading in (_SENTENCE_HEADING, _DOCUMENT_HEADING)
    )
    needed = 1 + max(word_index, tag_index, sentence_index or 0)
    return _Layout(
        split=split,
        tabbed=2 * sum("\t" in line.strip() for line in lines.values()) > len(lines),
        width=width,
        min_width=needed if header or is_ragged or sample.is_universal_ner else width,
        columns=sample.names,
        header=header,
        header_line=header_line,
        word_index=word_index,
        tag_index=tag_index,
        layers=layers,
        is_ragged=is_ragged,
        sentence_index=sentence_index,
        document_index=document_index,
        is_numbered=sample.is_numbered and word_index > 0,
        has_languages=_have_languages(sample.columns[word_index]),
    )


def _have_languages(words: list[str]) -> bool:
    """Say whether the words start with a language. Nearly all will do, so that one without it is reported."""
    return len(words) > 1 and 10 * sum(bool(_LANGUAGE.match(word)) for word in words) > 8 * len(words)


def _find_header(rows: dict[int, list[str]], names: set[str]) -> int:
    """Return the line of a row that names the columns and has only titles above it, or 0.

    `names` are those that the user gave. A heading that is also a tag of other rows, as "POS" may be, is a tag.
    """
    for number, row in islice(rows.items(), _TITLE_LINES):
        tags = {other[-1] for other in rows.values() if other != row and len(other) > 1} - {""}
        if row[-1] in tags or any(map(is_span_tag, row)):
            break
        named = bool(names) and names <= {cell.lower() for cell in row}
        if len(row) > 1 and (named or _names_the_columns(row)):
            return number
    return 0


def _names_the_columns(row: list[str]) -> bool:
    return bool(matching(WORD_HEADING, row) and matching(TAG_HEADING, row))


def _is_comment(line: str, cells: list[str], layout: _Layout, tags: set[str]) -> bool:
    """Say whether a line that starts with "#" is a comment. One that ends in a tag never is, so no word is lost."""
    if _METADATA.match(line):
        return True
    if cells[-1] in tags or is_span_tag(cells[-1]):
        return False
    fits = len(cells) == layout.width and not (layout.tabbed and "\t" not in line)
    return layout.is_numbered or (line.lstrip("#").startswith(" ") and (not fits or " " in cells[0]))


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
