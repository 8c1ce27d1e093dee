"""Vectors as text: a word and its numbers on each line, below a line "count size" (word2vec, .vec) or none (GloVe).

A word may hold spaces, so the numbers are counted from the right. What is left must not look like more numbers.
"""

import io
import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, islice, takewhile
from typing import BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.vectors.rows import MAX_SIZE, VectorRows, check_header
from hf_reprlearn.text.messages import counted

logger = logging.getLogger(__name__)

_MAX_LINE = 30 * MAX_SIZE
_SAMPLE_LINES = 20
_SPACE = " \t\n\v\f"  # a no-break space is part of a word
_HEADER = re.compile(r"\s*(\d{1,18})\s+(\d{1,18})\s*", re.ASCII)
_FIELD = re.compile(r"\S+", re.ASCII)
_NUMBER = re.compile(r"[-+]?((\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?|nan|inf(inity)?)", re.ASCII | re.IGNORECASE)
_FRACTION = re.compile(r"[-+\u2212]?\d*[.,]\d", re.ASCII)
_COUNTED = re.compile(r"\S+(\t\d+\s| +\d+ )\s*[-+]?\d*\.\d", re.ASCII)
_UNDECODED = re.compile("[\udc80-\udcff]")
_LAYOUT = "Each line must hold a word and then its numbers, separated by spaces or tabs."

# Without a header, tables of other things would pass for vectors. Each shows in what all of its "words" look like.
_NOT_WORDS = {
    r"[-+]?\d*\.\d+([eE][-+]?\d+)?": "begins with a fraction, so the words are missing. Put each before its numbers.",
    r'"?\d+"? .+': "has a number before its word. Remove the column of row numbers.",
    r'".+"': "has its word in quotation marks. Export the vectors without quoting.",
}


class _Line(NamedTuple):
    number: int
    text: str


def read_vector_text(stream: BinaryIO, rows: VectorRows) -> bool:
    """Read a text file into `rows`, and say whether it has a header."""
    source = rows.source
    with io.TextIOWrapper(stream, rows.encoding, "surrogateescape") as text:
        lines = _filled_lines(text, source)
        first = next(lines, None)
        if first is None:
            raise UserError(f"{source} is empty. Fetch or export it again.")
        sample = list(islice(lines, _SAMPLE_LINES))
        if header := _HEADER.fullmatch(first.text):
            count, size = map(int, header.groups())
            check_header(source, count, size)
        else:
            sample.insert(0, first)
            count, size = None, _infer_size(sample, source)
        _refuse_column_of_counts(sample, source)

        lines, last_lines = chain(sample, lines), list[_Line]()
        while block := list(islice(lines, rows.wanted(size))):
            words, vectors = _parse(block, size, source)
            numbers = [line.number for line in block]
            words = [_decoded(word, number, rows) for word, number in zip(words, numbers, strict=True)]
            rows.add(words, vectors, "line", numbers)
            last_lines = (last_lines + block)[-_SAMPLE_LINES:]

    if count is not None and (rows.num_read > count or (rows.num_read < count and rows.wanted(size))):
        found = f"{rows.num_read:,}" if rows.num_read < count else "more"
        raise UserError(
            f"{source}, line {first.number} announces {count:,} words, but {found} follow. If the file is cut short, "
            "fetch it again. If it was edited, correct or delete that line."
        )
    if last_lines and not last_lines[-1].text[-1].isspace():
        _check_last_number(last_lines, size, source)
    if count is None:
        _refuse_other_tables(rows)
    if numbered := [word for word in rows.words if " " in word and word.rpartition(" ")[2].isdecimal()]:
        logger.warning(
            "%s: read %d words that end in a number, such as %r. If those numbers are values, the lines have too many.",
            source,
            len(numbered),
            numbered[0][:60],
        )
    return count is not None


def format_text(words: Sequence[str], vectors: NDArray[np.float32]) -> bytes:
    """Return the lines of a block of shape `(words, size)`, with the fewest digits that tell float32 values apart."""
    digits = pc.cast(pa.array(vectors.ravel()), pa.string())
    starts = np.arange(0, vectors.size + 1, vectors.shape[1], dtype=np.int32)
    numbers = pc.binary_join(pa.ListArray.from_arrays(starts, digits), " ").to_pylist()
    return "".join(f"{word} {row}\n" for word, row in zip(words, numbers, strict=True)).encode()


def _filled_lines(text: io.TextIOWrapper, source: str) -> Iterator[_Line]:
    for number, line in enumerate(iter(partial(text.readline, _MAX_LINE), ""), 1):
        if "\0" in line:
            raise UserError(
                f"{source}, line {number} holds a NUL character, so the file is damaged, or is in none of the formats "
                "of word2vec, GloVe and fastText. If it is UTF-16 text, pass --encoding utf-16."
            )
        if len(line) == _MAX_LINE:
            raise UserError(f"{source}, line {number} is longer than {_MAX_LINE:,} characters. {_LAYOUT}")
        line = line.removeprefix("\ufeff") if number == 1 else line
        if line and not line.isspace():
            yield _Line(number, line)


def _count_numbers(fields: Sequence[str]) -> int:
    """Count the numbers at the end of a line. The first field is a word even if it is a number."""
    return sum(1 for _ in takewhile(_NUMBER.fullmatch, reversed(fields[1:])))


def _infer_size(sample: list[_Line], source: str) -> int:
    """Return the commonest vector size of the first lines, so that a faulty first line is reported as such."""
    table = [_FIELD.findall(line.text) for line in sample]
    sizes = Counter(size for size in map(_count_numbers, table) if size > 1)
    if not sizes:
        number, text = sample[0]
        raise UserError(
            f"{source}, line {number} is not a word with its vector: {text.strip()[:60]!r}. "
            f"{_advice(sample[-1].text)} Vectors of size 1 need a first line 'count size'. "
            "If this is running text, make vectors from it with 'reprlearn train'."
        )
    size = sizes.most_common(1)[0][0]
    if size > MAX_SIZE:
        raise UserError(f"{source}, line {sample[0].number} has more than {MAX_SIZE:,} numbers. {_LAYOUT}")
    counts_up = any(table[0][-size:] == [str(start + column) for column in range(size)] for start in (0, 1))
    named = size > 4 or table[0][0].lower() in ("word", "words", "token")
    if counts_up and named and any("." in field for fields in table[1:] for field in fields[1:]):
        raise UserError(f"{source}, line {sample[0].number} numbers the columns, and is no vector. Delete the line.")
    return size


def _refuse_column_of_counts(sample: list[_Line], source: str) -> None:
    """Refuse a column of counts or ids after the words, which would be read as a dimension."""
    matches = [_COUNTED.match(line.text) for line in sample]
    if len(sample) >= 10 and all(matches) and len({match[1] for match in matches if match}) > 2:
        raise UserError(
            f"{source} has a whole number after each word, as in line {sample[0].number}: "
            f"{sample[0].text.strip()[:60]!r}. Remove that column if it holds counts or ids. If it holds values, "
            "write them with a decimal point."
        )


def _parse(block: list[_Line], size: int, source: str) -> tuple[list[str], NDArray[np.float32]]:
    """Parse a block in Arrow's kernels. Only lines without the usual number of fields get a closer look."""
    words, tails = [], []
    for line in block:
        end = field.end() if (field := _FIELD.match(line.text)) else 0
        words.append(line.text[:end])
        tails.append(line.text[end:].strip(_SPACE) if end else "")
    try:
        fields = _split_fields(tails)
        lengths = fields.value_lengths().to_pylist()
        unusual = [row for row, word in enumerate(words) if not word or lengths[row] != size]
        for row in unusual:
            words[row], numbers = _split_row(block[row], size, source)
            tails[row] = " ".join(numbers)
        return words, _to_floats(_split_fields(tails) if unusual else fields, size)
    except (pa.ArrowInvalid, UnicodeError):  # something is no number, and the plain reading says what
        return _parse_plainly(block, size, source)


def _parse_plainly(block: list[_Line], size: int, source: str) -> tuple[list[str], NDArray[np.float32]]:
    """The reference for `_parse`."""
    words, numbers = zip(*(_split_row(line, size, source) for line in block), strict=True)
    return list(words), _to_floats(pa.array(numbers), size)


def _split_fields(tails: list[str]) -> pa.Array:
    return pc.ascii_split_whitespace(pa.array(tails, pa.large_string()))


def _to_floats(fields: pa.Array, size: int) -> NDArray[np.float32]:
    return pc.cast(fields.values, pa.float32()).to_numpy().reshape(-1, size)


def _split_row(line: _Line, size: int, source: str) -> tuple[str, list[str]]:
    """Return the word, which may be empty or hold spaces, and exactly `size` numbers."""
    place, text = f"{source}, line {line.number}", line.text
    matches = list(_FIELD.finditer(text))
    fields = [match[0] for match in matches]
    if len(fields) == size and text[0] in _SPACE and all(map(_NUMBER.fullmatch, fields)):
        return "", fields
    found = _count_numbers(fields)
    if found >= size:
        end = matches[-size - 1].end()
        word, inner = text[matches[0].start() : end], fields[1:-size]
        whole_numbers = sum(bool(_NUMBER.fullmatch(field)) for field in inner)
        closed = found == size or text[end] == "\t" or _ends_in_whole_numbers(fields[-found:-size], fields[-size:])
        if closed and "\t" not in word and whole_numbers < size and not any(map(_FRACTION.match, inner)):
            return word, fields[-size:]
        if found == size:
            raise UserError(f"{place} has more than a word before its last {size} numbers: {word[:60]!r}. {_LAYOUT}")
    elif len(fields) > size:
        raise UserError(f"{place} has {fields[-found - 1][:60]!r} where a number is expected. {_advice(text)}")
    advice = _advice(text) if text.endswith("\n") else "The file ends there, so it may be cut short. Fetch it again."
    if found > size:
        advice = "Remove what is too many. If the word ends in a number, join its parts with '_'."
    raise UserError(
        f"{place} has {counted(found, 'number')} after its word, but the vectors have size {size}: "
        f"{text.strip()[:60]!r}. {advice}"
    )


def _ends_in_whole_numbers(surplus: list[str], vector: list[str]) -> bool:
    """Say whether extra numbers belong to the word, as in "route 66": they are whole, and no value is."""
    return all(map(str.isdecimal, surplus)) and not any(number.lstrip("+-").isdecimal() for number in vector)


def _advice(text: str) -> str:
    text = text.rstrip()[-100:]
    if re.search(r'[\s;]"?-?\d+,\d+(e[-+]?\d+)?"?$', text, re.IGNORECASE):
        return f"Write decimal points, not commas. {_LAYOUT}"
    if re.search(r'\d"?[,;] ?"?-?\d[-+.\deE]*[",;]*$', text):
        return f"CSV is not read. {_LAYOUT}"
    return f"{_LAYOUT} Delete titles, comments and column names."


def _decoded(word: str, number: int, rows: VectorRows) -> str:
    """Decode a word's stray bytes as the user asked. They were kept until now so that numbers never lose any."""
    if word.isascii() or not _UNDECODED.search(word):
        return word
    return rows.decode(word.encode(rows.encoding, "surrogateescape"), "line", number)


def _check_last_number(lines: list[_Line], size: int, source: str) -> None:
    """Check a file without a final line break for lost digits, by comparing its last number with the others."""
    *others, last = (field for line in lines for field in _FIELD.findall(line.text)[-size:])
    decimals = {len(field.partition(".")[2]) for field in others}
    place = f"{source}, line {lines[-1].number}"
    if len(others) < 10 or len(decimals) > 1:
        logger.warning("%s ends without a line break. If the file was cut short, %r has lost digits.", place, last)
    elif len(last.partition(".")[2]) < min(decimals):
        raise UserError(
            f"{place} ends in {last!r}, which is shorter than the other numbers, so the file is cut short. "
            "Fetch it again, or end it with a line break if it is whole."
        )


def _refuse_other_tables(rows: VectorRows) -> None:
    for pattern, cause in _NOT_WORDS.items():
        if len(rows.words) > 1 and all(map(re.compile(pattern).fullmatch, rows.words)):
            raise UserError(f"{rows.source}: every line {cause} If the words are right, add a first line 'count size'.")
