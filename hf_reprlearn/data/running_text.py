"""Unlabelled text, read once into a file of word numbers."""

import hashlib
import os
import re
from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm.auto import tqdm

from hf_reprlearn.data.record_file import RecordFile
from hf_reprlearn.errors import UserError, suggestion
from hf_reprlearn.formats.bad_rows import one_row
from hf_reprlearn.formats.files import display_name, read_blocks
from hf_reprlearn.formats.registry import is_table
from hf_reprlearn.formats.texts import read_texts
from hf_reprlearn.text.words import split_words

TOKEN = np.dtype([("input_ids", np.int32)])

_BREAK = "\0"  # which no text holds
_EMPTY_LINE = re.compile(r"\n[^\S\n]*\n")
_NOT_CORPUS = re.compile(r"\..*|__MACOSX|(?i:(readme|licen[cs]e)(\.(md|txt|rst))?|thumbs\.db|desktop\.ini)")
_ANNOTATED = re.compile(r".*\.(conllu?|xml|html?)(\.gz)?", re.IGNORECASE)
_CHUNKS_REMEMBERED = 2_000_000
_BLOCK = 1 << 20


def files_in(path: str | os.PathLike[str]) -> list[Path]:
    """List a file, or the files under a folder except hidden ones, READMEs and licences."""
    folder = Path(path).expanduser()
    if not folder.is_dir():
        return [folder]
    files = sorted(file for file in folder.rglob("*") if not file.is_dir())
    files = [file for file in files if not any(map(_NOT_CORPUS.fullmatch, file.relative_to(folder).parts))]
    if not files:
        raise UserError(f"The folder {path} has no files. Check the path.")
    return files


def text_of_files(files: Iterable[Path], encoding: str | None, column: str | None = None) -> Iterator[str]:
    """Stream blocks of text, with an empty line after each file and after each row of a table."""
    files = list(files)
    for file in files:
        if _ANNOTATED.fullmatch(file.name):
            raise UserError(
                f"{display_name(file)} is named like tagged words or markup, whose tags would be learnt as words. "
                "Name it *.txt if it is plain text."
            )
    for file in files:
        if is_table(file, encoding):
            yield from (f"{text}\n\n".replace(_BREAK, " ") for text in text_of_table(file, encoding, column))
        else:
            yield from read_blocks(file, encoding)
            yield "\n\n"


def text_of_table(file: Path, encoding: str | None, column: str | None) -> Iterator[str]:
    """Stream the text of each row. The two texts of a pair, or a text and its choices, are on lines of their own."""
    for found in read_texts(file, encoding, column):
        texts = [found["text"], *found["choices"]] if isinstance(found, dict) else found
        yield texts if isinstance(texts, str) else "\n".join(texts)


def text_of_rows(rows: Iterable[Mapping[str, Any]], column: str | None, source: str) -> Iterator[str]:
    """Stream a data set's texts or lists of words, with an empty line after each. A skipped row gives no words."""
    for number, row in enumerate(rows, 1):
        column = column or next((name for name in ("text", "tokens", "sentence") if name in row), "text")
        if column not in row:
            raise UserError(
                f"{source} has no column {column!r}, only {', '.join(row)}.{suggestion(column, row)} Name it with "
                "--text_column_name."
            )
        parts = [row[column] or ""] if not isinstance(row[column], list) else row[column]
        text = ""
        with one_row:
            if not all(isinstance(part, str) and _BREAK not in part for part in parts):
                raise UserError(f"{source}, row {number}: {column!r} is not text. Check --text_column_name.")
            text = " ".join(parts)
        yield f"{text}\n\n"


class _Numbering(dict[str, bytes]):
    """A cache from each space-separated chunk to its words' numbers, packed as bytes. Number 0 ends a sentence."""

    def __init__(self, word_pattern: str) -> None:
        self.word_pattern = word_pattern
        self.numbers = {_BREAK: 0}

    def __missing__(self, chunk: str) -> bytes:
        plain = chunk == _BREAK or (chunk.isascii() and chunk.isalnum())
        words = [chunk] if plain else split_words(chunk, self.word_pattern).words
        if len(self) >= _CHUNKS_REMEMBERED:
            self.clear()
        numbers = [self.numbers.setdefault(word, len(self.numbers)) for word in words]
        self[chunk] = packed = array("i", numbers).tobytes()
        return packed


class RunningText:
    """A corpus stored on the disk as word numbers. Only its distinct words and their `counts` are in memory.

    Args:
        blocks: Text, cut only at white space.
        word_pattern: It must not look past a space, and must take a run of ASCII letters and digits as one word.
        join_lines: Whether only an empty line ends a sentence. Otherwise every line does.
        max_sentences: Stop reading after this many sentences.
    """

    def __init__(
        self, blocks: Iterable[str], word_pattern: str, join_lines: bool = False, max_sentences: int | None = None
    ) -> None:
        numbering, counts, last = _Numbering(word_pattern), np.zeros(1, np.int64), 0
        self._numbers, digest = RecordFile(np.int32), hashlib.sha256()
        with tqdm(desc="Reading", unit=" words", unit_scale=True, leave=False, disable=None) as progress:
            for block in _joined(blocks):
                block = _EMPTY_LINE.sub(f" {_BREAK} ", block) if join_lines else block.replace("\n", f" {_BREAK} ")
                numbers = np.frombuffer(b"".join(map(numbering.__getitem__, block.split())), np.int32)
                numbers = _single_breaks(numbers, 0, last)
                if max_sentences is not None:
                    numbers = numbers[np.cumsum(numbers == 0) - (numbers == 0) < max_sentences - counts[0]]
                self._numbers.append(numbers)
                digest.update(numbers.tobytes())
                last = numbers[-1] if len(numbers) else last
                counts = np.pad(counts, (0, len(numbering.numbers) - len(counts)))
                counts += np.bincount(numbers, minlength=len(counts))
                progress.update(len(numbers))
                if counts[0] == max_sentences:
                    break
        self.num_sentences, self.num_words = int(counts[0]) + bool(last), int(counts[1:].sum())
        self._counts = np.trim_zeros(counts[1:], "b")  # the words past `max_sentences` have none
        self._words = list(numbering.numbers)[1 : 1 + len(self._counts)]
        digest.update(" ".join(self._words).encode())
        self.digest = digest.hexdigest()[:12]

    @property
    def counts(self) -> dict[str, int]:
        return dict(zip(self._words, self._counts.tolist(), strict=True))

    def id_counts(self, id_of: Callable[[str], int], vocab_size: int) -> NDArray[np.int64]:
        """Count how often each vocabulary id occurs. `id_of` returns a word's id, or -1 if it has none."""
        ids = np.fromiter(map(id_of, self._words), np.int64, len(self._words))
        return np.bincount(ids + 1, self._counts, vocab_size + 1)[1:].astype(np.int64)

    def encode(
        self, id_of: Callable[[str], int], boundary: int, keep: NDArray[np.float32] | None = None, seed: int = 0
    ) -> RecordFile:
        """Return the ids of the words that have one, with `boundary` after each sentence.

        With `keep`, the probability of keeping each id, frequent words are subsampled.
        """
        table = np.array([boundary, *map(id_of, self._words)], np.int32)
        tokens, last, random = RecordFile(TOKEN), boundary, np.random.default_rng(seed)
        for numbers in self._numbers.blocks(_BLOCK):
            ids = table[numbers]
            stays = ids >= 0 if keep is None else (ids >= 0) & (random.random(len(ids)) < keep[ids])
            ids = _single_breaks(ids[stays], boundary, last)
            tokens.append(ids.view(TOKEN))
            last = ids[-1] if len(ids) else last
        return tokens


def _joined(blocks: Iterable[str]) -> Iterator[str]:
    """Join short texts into large blocks, since each block costs a pass over the counts."""
    waiting, size = [], 0
    for block in blocks:
        waiting.append(block)
        if (size := size + len(block)) >= _BLOCK:
            yield "".join(waiting)
            waiting, size = [], 0
    yield "".join(waiting)


def _single_breaks(ids: NDArray[np.int32], boundary: int, previous: int) -> NDArray[np.int32]:
    is_break = np.concatenate([[previous], ids]) == boundary
    return ids[~(is_break[1:] & is_break[:-1])]
