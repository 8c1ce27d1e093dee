"""Opening data files, plain or gzipped, and turning what goes wrong into a message that names the file."""

import gzip
import io
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from hf_reprlearn.errors import UserError
from hf_reprlearn.storage.claims import check_not_output

MAX_EXAMPLE_CHARACTERS = 1_000_000
STDIN = "-"
SURROGATE = re.compile("[\ud800-\udfff]")
"""Half of a UTF-16 pair, which JSON can hold, and no tokenizer can."""

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
TABLE_SUFFIXES = {".csv", ".tsv", ".parquet", *JSON_SUFFIXES}
"""The suffixes of files that hold records instead of plain lines. `register_format` adds to them."""

Lines = Iterator[tuple[int, str]]
"""Lines without their endings, each with its number from 1."""

_HEAD_LINES = 200
_ENCODING_ADVICE = (
    "Save it as UTF-8, or name its encoding with --encoding (such as cp1252 or utf-16). "
    "Of compressed and binary files, only those named *.gz are read."
)


def display_name(path: str | os.PathLike[str]) -> str:
    """Return what messages call this path."""
    return "standard input" if str(path) == STDIN else str(path)


def suffix_of(path: str | os.PathLike[str]) -> str:
    """Return ".csv" for both "a.CSV" and "a.csv.gz"."""
    return Path(str(path).lower().removesuffix(".gz")).suffix


def is_table_name(path: str | os.PathLike[str]) -> bool:
    """Say whether a file is named like a table, and so is not to be read as one text a line."""
    return suffix_of(path) in TABLE_SUFFIXES


class DataFile:
    """A file that a format is to recognise and read. Looking at its first lines loses nothing, even from a pipe.

    Args:
        path: The file, plain or gzipped, or "-" for standard input.
        encoding: The text encoding, if it is not UTF-8.
        line_aligned: Read lines with `read_aligned_lines`.

    Attributes:
        name: What messages call the file.
        suffix: The ending of its name, in lower case and without ".gz".
    """

    def __init__(self, path: str | os.PathLike[str], encoding: str | None = None, line_aligned: bool = False) -> None:
        self.path, self.encoding, self.line_aligned = path, encoding, line_aligned
        self.name, self.suffix = display_name(path), suffix_of(path)
        self._rest = self._read()

    @cached_property
    def head(self) -> list[tuple[int, str]]:
        """The first 200 numbered lines, from the first that is not empty."""
        return list(islice(self._rest, _HEAD_LINES))

    @cached_property
    def first_line(self) -> str:
        """The first line that is not empty. Of a *.json file, which may be one vast line, perhaps only its start."""
        if self.suffix == ".json":
            return "".join(islice(read_blocks(self.path, self.encoding), 2)).lstrip().partition("\n")[0]
        return self.head[0][1] if self.head else ""

    def lines(self) -> Lines:
        """Stream the numbered lines, from the first that is not empty. This can be done once."""
        return chain(self.head, self._rest)

    def preview(self) -> Lines:
        """Stream the lines in a pass of their own, which leaves `lines` untouched. A pipe gives only its `head`."""
        return iter(self.head) if is_pipe(self.path) else self._read()

    def _read(self) -> Lines:
        lines = (read_aligned_lines if self.line_aligned else read_lines)(self.path, self.encoding)
        return dropwhile(lambda line: not line[1].strip(), lines)


def too_long(place: str) -> UserError:
    """Return the error for an example of more than `MAX_EXAMPLE_CHARACTERS`."""
    return UserError(
        f"{place} is longer than the limit of {MAX_EXAMPLE_CHARACTERS:,} characters. Split it into shorter examples."
    )


def is_pipe(path: str | os.PathLike[str]) -> bool:
    """Say whether a path is standard input or a named pipe."""
    return str(path) == STDIN or Path(path).expanduser().is_fifo()


def refuse_pipe(path: str | os.PathLike[str]) -> None:
    """Raise `UserError` for a file that cannot be read twice."""
    if is_pipe(path):
        raise UserError(f"{display_name(path)} is a pipe, which can be read only once. Save it to a file first.")


def read_lines(path: str | os.PathLike[str], encoding: str | None = None, newline: str | None = None) -> Lines:
    """Stream (line number from 1, line without its ending) from a plain or gzipped file, or from stdin for "-".

    `newline` is passed to `open`.
    """
    number = 0
    with explaining_read_errors(path, encoding, lambda: number), _open_text(path, encoding, newline) as stream:
        for number, line in enumerate(iter(partial(stream.readline, MAX_EXAMPLE_CHARACTERS + 1), ""), 1):
            line = line.removesuffix("\n")
            if "\0" in line:
                raise _holds_nul(path, number, encoding)
            if len(line) > MAX_EXAMPLE_CHARACTERS:
                raise too_long(f"{display_name(path)}, line {number}")
            yield number, line.removeprefix("\ufeff") if number == 1 else line


def read_aligned_lines(path: str | os.PathLike[str], encoding: str | None = None) -> Lines:
    """Stream lines as `wc -l` counts them, since a stray carriage return would shift a file against its translation.

    A carriage return becomes a space. It ends a line only in a file without line feeds, as old Macs wrote them.
    """
    lines = read_lines(path, encoding, "\n")
    for number, line in lines:
        if number == 1 and "\r" in line.rstrip("\r"):
            if (second := next(lines, None)) is None:
                yield from enumerate(line.removesuffix("\r").split("\r"), 1)
                return
            yield number, _without_returns(line)
            number, line = second
        yield number, _without_returns(line)


def _without_returns(line: str) -> str:
    return line.rstrip("\r").replace("\r", " ")


def read_blocks(path: str | os.PathLike[str], encoding: str | None = None) -> Iterator[str]:
    """Stream running text whose lines may have any length. A block is cut only where white space begins."""
    lines, rest = 0, None
    with explaining_read_errors(path, encoding, lambda: lines), _open_text(path, encoding) as stream:
        for text in iter(partial(stream.read, MAX_EXAMPLE_CHARACTERS), ""):
            if "\0" in text:
                raise _holds_nul(path, lines + 1 + text.count("\n", 0, text.index("\0")), encoding)
            lines += text.count("\n")
            text = text.removeprefix("\ufeff") if rest is None else rest + text
            block = text.rsplit(maxsplit=1)[0] if len(text.split(maxsplit=1)) > 1 else ""
            rest = text[len(block) :]
            if len(rest) > MAX_EXAMPLE_CHARACTERS:
                raise UserError(
                    f"{display_name(path)}, line {lines + 1} has a word or a gap of more than "
                    f"{MAX_EXAMPLE_CHARACTERS:,} characters. Put spaces or line breaks between its words."
                )
            yield block
    yield rest or ""


@contextmanager
def open_binary(path: str | os.PathLike[str], encoding: str | None = None) -> Iterator[BinaryIO]:
    """Open a plain or gzipped file as bytes that can be read twice. `encoding` is only for the messages."""
    with explaining_read_errors(path, encoding):
        refuse_pipe(path)
        with _open_file(path, "rb") as stream:
            yield stream


def has_tagged_columns(path: str | os.PathLike[str]) -> bool:
    """Say whether a file is named like CoNLL or CoNLL-U."""
    return suffix_of(path) in (".conll", ".conllu")


def _open_file(path: str | os.PathLike[str], mode: str, **options: Any) -> Any:
    file = Path(path).expanduser()
    return (gzip.open if file.suffix.lower() == ".gz" else open)(file, mode, **options)


def _not_text(encoding: str | None) -> str:
    return f"is not {encoding or 'UTF-8'} text. {_ENCODING_ADVICE}"


def _holds_nul(path: str | os.PathLike[str], line: int, encoding: str | None) -> UserError:
    return UserError(f"{display_name(path)}, line {line} holds a NUL character, so the file {_not_text(encoding)}")


@contextmanager
def explaining_read_errors(
    path: str | os.PathLike[str], encoding: str | None = None, lines_read: Callable[[], int] = int
) -> Iterator[None]:
    """Turn what goes wrong in reading a file into one message, and refuse a file that is also an output."""
    name, not_text = display_name(path), _not_text(encoding)
    check_not_output(0 if str(path) == STDIN else Path(path).expanduser())
    try:
        yield
    except UnicodeDecodeError as error:
        number = lines_read() + 1 + error.object.count(b"\n", 0, error.start)  # the decoder is a block ahead
        raise UserError(f"{name}, line {number} {not_text}") from error
    except UnicodeError as error:
        raise UserError(f"{name} {not_text}") from error
    except (IndexError, KeyError):  # lookup errors too, but not those of an unknown encoding
        raise
    except LookupError as error:
        raise UserError(f"--encoding {encoding!r} is not a text encoding. Try utf-8, cp1252 or utf-16.") from error
    except FileNotFoundError as error:
        gzipped = f" Did you mean {name}.gz?" if Path(f"{path}.gz").is_file() else " Check the path."
        raise UserError(f"{name} does not exist.{gzipped}") from error
    except IsADirectoryError as error:
        raise UserError(f"{name} is a folder. Name a file in it.") from error
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UserError(
            f"{name} is not a complete gzip file ({error}). Fetch it again, or drop '.gz' if it is plain text."
        ) from error
    except OSError as error:
        raise UserError(f"{name} cannot be read ({error.strerror}). Check the path and its permissions.") from error


@contextmanager
def _open_text(path: str | os.PathLike[str], encoding: str | None, newline: str | None = None) -> Iterator[TextIO]:
    encoding = encoding or "utf-8-sig"
    if str(path) != STDIN:
        with _open_file(path, "rt", encoding=encoding, newline=newline) as stream:
            yield stream
    elif not hasattr(sys.stdin, "buffer"):  # notebooks and IDEs replace stdin with a stream that is already text
        yield sys.stdin
    else:
        wrapper = io.TextIOWrapper(sys.stdin.buffer, encoding=encoding, newline=newline)
        try:
            yield wrapper
        finally:
            wrapper.detach()  # or collecting the wrapper would close stdin
