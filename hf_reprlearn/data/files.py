"""The one place where text files are opened."""

import gzip
import io
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TextIO

from hf_reprlearn.errors import UserError

MAX_EXAMPLE_CHARACTERS = 1_000_000
STDIN = "-"

_ENCODING_ADVICE = (
    "Save it as UTF-8, or name its encoding with --encoding (such as cp1252 or utf-16). "
    "Of compressed and binary files, only those named *.gz are read."
)


def display_name(path: str | os.PathLike[str]) -> str:
    """What messages call this path."""
    return "standard input" if str(path) == STDIN else str(path)


def read_lines(path: str | os.PathLike[str], encoding: str | None = None) -> Iterator[tuple[int, str]]:
    """Stream (line number from 1, line without its ending) from a plain or gzipped file, or from stdin for "-"."""
    name, number = display_name(path), 0
    not_text = f"is not {encoding or 'UTF-8'} text. {_ENCODING_ADVICE}"
    try:
        with _open_text(path, encoding or "utf-8-sig") as stream:
            for number, line in enumerate(iter(partial(stream.readline, MAX_EXAMPLE_CHARACTERS + 1), ""), 1):
                line = line.removesuffix("\n")
                if "\0" in line:
                    raise UserError(f"{name}, line {number} holds a NUL character, so the file {not_text}")
                if len(line) > MAX_EXAMPLE_CHARACTERS:
                    raise UserError(
                        f"{name}, line {number} is longer than the limit of {MAX_EXAMPLE_CHARACTERS:,} characters. "
                        "Split it into shorter examples."
                    )
                yield number, line.removeprefix("\ufeff") if number == 1 else line
    except UnicodeDecodeError as error:
        number += 1 + error.object.count(b"\n", 0, error.start)  # the decoder works a block ahead of the lines
        raise UserError(f"{name}, line {number} {not_text}") from error
    except UnicodeError as error:
        raise UserError(f"{name} {not_text}") from error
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
def _open_text(path: str | os.PathLike[str], encoding: str) -> Iterator[TextIO]:
    if str(path) != STDIN:
        file = Path(path).expanduser()
        opener = gzip.open if file.suffix.lower() == ".gz" else open
        with opener(file, "rt", encoding=encoding) as stream:
            yield stream
    elif not hasattr(sys.stdin, "buffer"):  # notebooks and IDEs replace stdin with a stream that is already text
        yield sys.stdin
    else:
        wrapper = io.TextIOWrapper(sys.stdin.buffer, encoding=encoding)
        try:
            yield wrapper
        finally:
            wrapper.detach()  # or collecting the wrapper would close stdin
