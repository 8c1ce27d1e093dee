"""Files of word vectors: telling their formats apart by content, reading them, and writing word2vec's two."""

import logging
import os
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.files import display_name, open_binary
from hf_reprlearn.formats.vectors.binary import format_binary, is_word2vec_binary, read_word2vec_binary
from hf_reprlearn.formats.vectors.fasttext import is_fasttext, read_fasttext
from hf_reprlearn.formats.vectors.rows import BLOCK_VALUES, NgramTable, VectorRows, require_finite
from hf_reprlearn.formats.vectors.text import format_text, read_vector_text
from hf_reprlearn.storage.files import write_atomically

logger = logging.getLogger(__name__)

ENCODING_ERRORS = ("keep", "strict", "replace", "ignore", "backslashreplace")

_HEAD_BYTES = 1 << 18
_SEPARATOR = re.compile(r"[\s\0]", re.ASCII)
_EXPORT = "Export the words with their vectors in word2vec's text or binary format."
_OTHER_FILES = {
    rb"PK\x03\x04": "a zip archive. Unpack it and name the file of vectors. Files of torch.save or .npz are not read.",
    rb"\x1f\x8b": "gzipped. End its name in .gz, or unpack it if it is gzipped twice.",
    rb"BZh\d1AY&SY|\xfd7zXZ\0|\x28\xb5\x2f\xfd|7z\xbc\xaf": "compressed, but not by gzip. Unpack it first.",
    rb".{257}ustar(\x0000|  \0)": "a tar archive. Unpack it and name the file of vectors.",
    rb"\x80[\x02-\x05]|\(?c(gensim|copy_reg)[\w.]*\n": (
        "a Python pickle, which is not opened because that can run code. If it is a gensim model that you trust, "
        "load it in gensim and call save_word2vec_format on its vectors."
    ),
    rb"\x93NUMPY": f"a NumPy array, which has no words. {_EXPORT}",
    rb'.{4}\0{4}\{\s*"': f"a safetensors file, which has no words. Name its model's folder instead. Or: {_EXPORT}",
    rb"\x89HDF|PAR1\x15|SQLite format 3\0": f"an HDF5, Parquet or SQLite file. {_EXPORT}",
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype\s+html|\?xml\s+v|html(\s+[a-z]|>\s*<))": (
        "a web page, as a failed download leaves one. Fetch the file again from its direct link."
    ),
    rb"version https://git-lfs": "a Git LFS pointer, not the file itself. Fetch that with 'git lfs pull'.",
    rb'\s*[\[{]\s*("[^"\n]*"\s*[:,]|[\[{]\s*")': f"JSON. {_EXPORT}",
}


class VectorFile(NamedTuple):
    """The content of a file of word vectors.

    Attributes:
        format: "word2vec-text", "word2vec-binary", "glove" or "fasttext-bin".
        words: The distinct words, in the file's order.
        vectors: `(words, size)`. For "fasttext-bin" these are the words' own rows of the input matrix, not yet averaged
            with the rows of their n-grams.
        ngrams: For "fasttext-bin", the n-grams' `min_length`, `max_length` and `vectors`, `(buckets, size)`.
    """

    format: str
    words: list[str]
    vectors: NDArray[np.float32]
    ngrams: NgramTable | None = None


def read_vectors(
    path: str | os.PathLike[str], *, encoding: str | None = None, errors: str = "keep", max_words: int | None = None
) -> VectorFile:
    """Read a word2vec, GloVe or fastText file into arrays. The format is recognised by its content.

    Args:
        path: The file, plain or gzipped.
        encoding: The words' encoding, if it is not UTF-8.
        errors: What to do with bytes that do not fit the encoding: "keep", "strict", "replace", "ignore" or
            "backslashreplace".
        max_words: Read only this many distinct words, from the start.

    Returns:
        The file's `format`, its `words`, their `vectors`, `(words, size)`, and any `ngrams`.

    Examples:
        >>> file = hf_reprlearn.read_vectors("vectors.txt", max_words=2)
        >>> file.words, file.vectors.shape
        (['king', 'queen'], (2, 3))
    """
    if errors not in ENCODING_ERRORS:
        raise UserError(f"--encoding_errors {errors!r} is unknown. Choose from {', '.join(ENCODING_ERRORS)}.")
    if max_words is not None and max_words < 1:
        raise UserError(f"--max_words {max_words} would keep nothing. Give 1 or more, or leave it out to keep all.")
    rows, ngrams = VectorRows(display_name(path), encoding, errors, max_words), None
    with open_binary(path, encoding) as stream:
        "".encode(rows.encoding)  # an unknown encoding is reported before any word is
        head = stream.read(_HEAD_BYTES)
        stream.seek(0)
        if is_fasttext(head):
            kind, ngrams = "fasttext-bin", read_fasttext(stream, rows)
        elif is_word2vec_binary(head):
            kind = "word2vec-binary"
            read_word2vec_binary(stream, rows)
        else:
            _refuse_other_files(head, rows.source)
            kind = "word2vec-text" if read_vector_text(stream, rows) else "glove"
    return VectorFile(kind, *rows.finish(), ngrams)


def write_vectors(
    path: str | os.PathLike[str],
    words: Sequence[str],
    blocks: Iterable[NDArray[np.float32]],
    size: int,
    *,
    binary: bool,
    overwrite: bool = False,
) -> None:
    """Write word vectors in word2vec's text or binary format, in UTF-8.

    Args:
        path: The file to write.
        words: The words. White space in a word is replaced by "_", with a warning.
        blocks: Their vectors in order, in one or more arrays of shape `(rows, size)`.
        size: The width of a vector.
        binary: Whether to write the binary format.
        overwrite: Replace the file if it exists.
    """
    names, done = _storable(words, path), 0
    format_rows, step = format_binary if binary else format_text, max(BLOCK_VALUES // size, 1)
    with write_atomically(path, overwrite) as stream:
        stream.write(f"{len(names)} {size}\n".encode())
        for block in blocks:
            if block.shape[1:] != (size,) or done + len(block) > len(names):
                raise ValueError(f"A block of shape {block.shape} does not fit {len(names)} words of size {size}.")
            for start in range(0, len(block), step):
                vectors = np.asarray(block[start : start + step], np.float32)
                _require_storable(vectors, names[done : done + len(vectors)], path)
                stream.write(format_rows(names[done : done + len(vectors)], vectors))
                done += len(vectors)
        if done != len(names):
            raise ValueError(f"The blocks have {done} rows for {len(names)} words.")


def _refuse_other_files(head: bytes, source: str) -> None:
    for signature, description in _OTHER_FILES.items():
        if re.match(signature, head[:1000], re.DOTALL):
            raise UserError(f"{source} is {description}")


def _require_storable(vectors: NDArray[np.float32], names: Sequence[str], path: str | os.PathLike[str]) -> None:
    require_finite(vectors, lambda row: f"{path} is not written, because {names[row][:60]!r}")


def _storable(words: Sequence[str], path: str | os.PathLike[str]) -> list[str]:
    """Replace what would end a word by "_", and add more of them where that name is taken."""
    names, taken, renamed = list(words), set(words), []
    for index, word in enumerate(words):
        if not word or _SEPARATOR.search(word):
            name = _SEPARATOR.sub("_", word)
            while name in taken:
                name += "_"
            names[index] = name
            taken.add(name)
            renamed.append((word, name))
    if renamed:
        logger.warning(
            "%s: renamed %d words, such as %r to %r, because the format cannot hold spaces or line breaks in a word.",
            path,
            len(renamed),
            *renamed[0],
        )
    return names
