"""fastText's .bin: the training arguments, the dictionary, the input matrix and the output matrix, little-endian.

Versions 11 and 12 add a magic number and a version in front, a pruning index to the dictionary, and to each matrix a
byte that says whether it is quantised. The input matrix has a row for each word, and then one for each n-gram bucket.
"""

import struct
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.vectors.byte_cursor import ByteCursor
from hf_reprlearn.formats.vectors.rows import (
    BLOCK_VALUES,
    MAX_SIZE,
    NgramTable,
    VectorRows,
    check_header,
    require_finite,
)

_MAGIC = struct.pack("<i", 793712314)
_VERSIONS = (11, 12)
_UNVERSIONED = 0
_ARGUMENTS = "<12id"
_SUPERVISED = 3
_MAX_NGRAM_LENGTH = 1000


class _Arguments(NamedTuple):
    dim: int
    ws: int
    epoch: int
    min_count: int
    neg: int
    word_ngrams: int
    loss: int
    model: int
    bucket: int
    minn: int
    maxn: int
    lr_update_rate: int
    t: float

    @property
    def plausible(self) -> bool:
        kinds = 1 <= self.loss <= 4 and 1 <= self.model <= _SUPERVISED
        lengths = all(0 <= length <= _MAX_NGRAM_LENGTH for length in (self.minn, self.maxn))
        return kinds and lengths and 1 <= self.dim <= MAX_SIZE and self.bucket >= 0


def is_fasttext(head: bytes) -> bool:
    """Recognise a fastText model by its magic number or, as the oldest have none, by plausible arguments."""
    if len(head) < struct.calcsize(_ARGUMENTS) or head.startswith(_MAGIC):
        return head.startswith(_MAGIC)
    return _Arguments(*struct.unpack_from(_ARGUMENTS, head)).plausible


def read_fasttext(stream: BinaryIO, rows: VectorRows) -> NgramTable | None:
    """Read the words' own input vectors into `rows`, and return those of the n-grams if the model uses any."""
    versioned = stream.read(len(_MAGIC)) == _MAGIC
    stream.seek(0)
    cursor = ByteCursor(stream, rows.source)
    version = cursor.unpack("<4xi")[0] if versioned else _UNVERSIONED
    if versioned and version not in _VERSIONS:
        raise UserError(
            f"{rows.source} is a fastText model of version {version}, and only versions 11, 12 and the unnumbered one "
            "before them are read. Use the model's .vec file."
        )
    arguments = _Arguments(*cursor.unpack(_ARGUMENTS))
    if not arguments.plausible:
        raise cursor.damaged("its training arguments are not ones that fastText saves")
    size = arguments.dim
    words = _read_dictionary(cursor, size, versioned)

    cursor.part = "its input matrix"
    shape, expected = cursor.unpack("<2q"), (len(words) + arguments.bucket, size)
    if shape != expected:
        raise cursor.damaged(f"its shape is {shape} where the header gives {expected}")
    for numbers in rows.blocks(len(words), size):
        decoded = [rows.decode(words[number - 1], "word", number) for number in numbers]
        rows.add(decoded, _read_block(cursor, len(numbers), size), "word", numbers)
    cursor.skip(4 * size * (len(words) - rows.num_read))

    ignores_ngrams = arguments.model == _SUPERVISED and version < 12  # whatever maxn says, as in fastText's loader
    ngrams = None
    if arguments.bucket and arguments.maxn >= max(arguments.minn, 1) and not ignores_ngrams:
        ngrams = NgramTable(arguments.minn, arguments.maxn, _read_buckets(cursor, arguments.bucket, size))
    else:
        cursor.skip(4 * size * arguments.bucket)
    if rows.num_read == len(words):
        _pass_output_matrix(cursor, size, versioned)
    return ngrams


def _read_dictionary(cursor: ByteCursor, size: int, versioned: bool) -> list[bytes]:
    """Return the words without the labels, and stop at the shape of the input matrix."""
    cursor.part = "its dictionary"
    entries, count, labels, _tokens = cursor.unpack("<3iq")
    pruned = cursor.unpack("<q")[0] if versioned else -1
    if entries != count + labels or min(count, labels) < 0:
        raise cursor.damaged(f"{count} words and {labels} labels do not make {entries} entries")
    words = []
    for index in range(entries):
        words.append(cursor.word(b"\0"))
        _frequency, kind = cursor.unpack("<qb")
        if kind != (index >= count):
            raise cursor.damaged(f"entry {index + 1} is not marked as a {'label' if index >= count else 'word'}")
    cursor.skip(8 * pruned)
    quantised = cursor.unpack("<B")[0] if versioned else 0
    if quantised == 1:
        raise UserError(
            f"{cursor.source} is a quantised fastText model (.ftz), which holds only approximations of its vectors. "
            "Use the .bin or .vec file that it was made from."
        )
    if quantised or pruned >= 0:
        raise cursor.damaged("it is marked neither as whole nor as quantised")
    check_header(cursor.source, count, size)
    return words[:count]


def _read_block(cursor: ByteCursor, count: int, size: int) -> NDArray[np.float32]:
    return np.frombuffer(cursor.take(4 * count * size), "<f4").astype(np.float32, copy=False).reshape(count, size)


def _read_buckets(cursor: ByteCursor, count: int, size: int) -> NDArray[np.float32]:
    values, step = bytearray(), BLOCK_VALUES // size

    def place(row: int) -> str:
        return f"{cursor.source}, n-gram bucket {len(values) // (4 * size) + row}"

    for done in range(0, count, step):
        block = _read_block(cursor, min(step, count - done), size)
        require_finite(block, place)
        values += block.data
    return np.frombuffer(values, np.float32).reshape(count, size)


def _pass_output_matrix(cursor: ByteCursor, size: int, versioned: bool) -> None:
    cursor.part = "its output matrix"
    height, width = cursor.unpack("<x2q" if versioned else "<2q")
    if height < 0 or (height and width != size):
        raise cursor.damaged(f"its shape is {(height, width)}, but the vectors have size {size}")
    cursor.skip(4 * height * width)
    if cursor.rest():
        raise cursor.damaged("more follows where the file should end")
