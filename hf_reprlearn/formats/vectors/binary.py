"""word2vec's binary format: a line "count size", then for each word its bytes, a space and `size` float32 values.

The original tool ends each record with a line break, and gensim does not.
"""

import logging
import re
from collections.abc import Sequence
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.vectors.byte_cursor import ByteCursor
from hf_reprlearn.formats.vectors.rows import VectorRows, check_header

logger = logging.getLogger(__name__)

_HEADER = re.compile(rb"[ \t]*(\d{1,18})[ \t]+(\d{1,18})[ \t]*\r?\n")
_ENDS_IN_NUMBER = re.compile(rb'[ \t,;]"?[-+]?(\.?\d[-+.,\de]*|nan|inf(inity)?)[ \t",;]*$', re.IGNORECASE)
_NOT_PRINTABLE = re.compile(rb"[^\t\n\r -~]")
_SAMPLE_LINES = 20
_IMPLAUSIBLE_VALUE = 1e15
_SHIFTED = "Or this word or the one before holds a space, which the binary format cannot store. Then export as text."


def is_word2vec_binary(head: bytes) -> bool:
    """Recognise the binary format. The text format has the same header, so look for raw bytes below it."""
    header = _HEADER.match(head)
    if not header:
        return False
    body = head[header.end() :]
    lines = [line for line in map(bytes.rstrip, body.splitlines()) if line.strip(b",;")][:_SAMPLE_LINES]
    textual = sum(bool(_ENDS_IN_NUMBER.search(line[-100:])) for line in lines)
    return 2 * textual < len(lines) and bool(_NOT_PRINTABLE.search(body.partition(b" ")[2]))


def read_word2vec_binary(stream: BinaryIO, rows: VectorRows) -> None:
    """Read a file that `is_word2vec_binary` accepts into `rows`."""
    cursor = ByteCursor(stream, rows.source)
    count, size = map(int, cursor.word(b"\n").split())
    check_header(rows.source, count, size)
    line_breaks, warned = False, False
    for numbers in rows.blocks(count, size):
        fields, values = [], []
        for number in numbers:
            cursor.part = f"word {number} of {count}"
            field = cursor.word(b" ")
            word = field.lstrip(b"\n")
            if number == 2:
                line_breaks = bool(word) and word != field
            if b"\n" in word or b"\0" in word or (line_breaks and word == field):
                raise cursor.damaged(
                    f"{field[:30]!r} is no word, so the word before it holds a space or has not {size} float32 values"
                )
            fields.append(word)
            values.append(cursor.take(4 * size))
        vectors = np.frombuffer(b"".join(values), "<f4").astype(np.float32, copy=False).reshape(-1, size)
        try:
            # Without line breaks, a word that does not decode may be the only sign that the records have shifted.
            words = [rows.decode(field, "word", at, line_breaks) for field, at in zip(fields, numbers, strict=True)]
            rows.add(words, vectors, "word", numbers)
        except UserError as error:
            if line_breaks:
                raise
            raise UserError(f"{error} {_SHIFTED}") from error
        warned = warned or _warn_of_shifted_bytes(rows.source, words, vectors)
    if rows.num_read == count and cursor.rest().strip():
        raise cursor.damaged(f"more follows the {count} words of size {size} that the header announces")


def format_binary(words: Sequence[str], vectors: NDArray[np.float32]) -> bytes:
    """Return the records of a block of shape `(words, size)`."""
    records = zip(words, vectors.astype("<f4", copy=False), strict=True)
    return b"".join(b"%b %b\n" % (word.encode(), vector.tobytes()) for word, vector in records)


def _warn_of_shifted_bytes(source: str, words: list[str], vectors: NDArray[np.float32]) -> bool:
    """Warn of huge values. In a file without line breaks they may be the only sign of a space inside a word."""
    wild = np.flatnonzero(np.abs(vectors).max(axis=1) > _IMPLAUSIBLE_VALUE)
    if wild.size:
        logger.warning(
            "%s: the vector of %r has a value beyond %g. The file may be damaged there, or the word may hold a space, "
            "which the binary format cannot store. If so, export the vectors as text.",
            source,
            words[wild[0]][:60],
            _IMPLAUSIBLE_VALUE,
        )
    return bool(wild.size)
