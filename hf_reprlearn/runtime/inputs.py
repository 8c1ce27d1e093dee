"""Where the inputs of a prediction come from: a command's arguments, a file's lines or rows, or standard input."""

import argparse
import logging
import mimetypes
import os
import queue
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextvars import copy_context
from dataclasses import dataclass, fields
from itertools import count
from typing import Any, NamedTuple, Self

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.columns import NO_PREFERENCE, PreferredColumns
from hf_reprlearn.formats.files import STDIN
from hf_reprlearn.formats.registry import is_table
from hf_reprlearn.formats.texts import TextRow, read_text_rows, text_lines

logger = logging.getLogger(__name__)

Groups = Iterable[Iterable[Any]]
"""Inputs in groups. Each group is answered before the next one is waited for, so that a dialogue over a pipe works."""

LineReader = Callable[[Any, str | None], Iterable[str]]
"""Streams the lines of a file, given its path and its encoding."""

_LINES_AT_ONCE = 2000
_LONG_LINE = 10_000


class Line(NamedTuple):
    """A line of input with its number, from 1, for error messages."""

    number: int
    example: str


def example_in(item: Any) -> Any:
    """Return the text or pair of a `Line` or a table's `TextRow`. Any other input is returned as it is."""
    if not isinstance(item, Line | TextRow):
        return item
    return item.example["text"] if isinstance(item.example, dict) and len(item.example) == 1 else item.example


def add_input_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the flags that `Inputs.pop_from` reads."""
    parser.add_argument("texts", metavar="TEXT", nargs="*", default=[])
    parser.add_argument("--input_file", help="one text a line, a table, or Label Studio's tasks; plain or gzipped")
    parser.add_argument("--encoding", help="the input's encoding, if it is not UTF-8")
    parser.add_argument("--text_column_names", nargs="+", metavar="NAME", help="the table's one or two columns of text")
    parser.add_argument("--text_pair", help="the second text, for one TEXT; a pair may also have a tab between")


@dataclass(frozen=True)
class Inputs:
    """The source of a command's inputs: `texts` if there are any, or else `input_file`, or else standard input.

    With `keep_cells`, a table's other columns are read too, for a writer that passes them on.
    """

    texts: Sequence[str] = ()
    input_file: str | os.PathLike[str] | None = None
    encoding: str | None = None
    text_column_names: Sequence[str] | None = None
    text_pair: str | None = None
    keep_cells: bool = False

    def __post_init__(self) -> None:
        if self.text_pair is not None and len(self.texts) != 1:
            raise UserError("--text_pair goes with exactly one TEXT.")
        if self.texts and self.input_file is not None:
            raise UserError("Texts and --input_file are both given. Leave one out.")
        if self.texts and self.text_column_names:
            raise UserError("--text_column_names is for an --input_file.")
        is_file = len(self.texts) == 1 and os.path.isfile(self.texts[0])  # noqa: PTH113 - `Path` raises for a long text
        if is_file and not str(mimetypes.guess_type(self.texts[0], strict=False)[0]).startswith("image/"):
            logger.warning("%s is taken as the text itself. To read that file, use --input_file.", self.texts[0])

    @classmethod
    def pop_from(cls, options: dict[str, Any], keep_cells: bool = False) -> Self:
        """Build the inputs from parsed flags, and remove those flags from `options`."""
        given = {field.name: options.pop(field.name) for field in fields(cls) if field.name in options}
        return cls(**given, keep_cells=keep_cells)

    @property
    def path(self) -> str | os.PathLike[str]:
        """The file to read if there are no `texts`. "-" is standard input."""
        return STDIN if self.input_file is None else self.input_file

    def read(
        self,
        preferred: PreferredColumns = NO_PREFERENCE,
        is_pair: bool | None = None,
        keep_spaces: bool = False,
        read_lines: LineReader = text_lines,
    ) -> Groups:
        """Return the texts or pairs: each argument, each row of a table, or each `Line` of any other file.

        Args:
            preferred: The columns to read if a table has them and the user has named none.
            is_pair: Whether the model reads pairs. Two arguments are then one pair.
            keep_spaces: Read one column, and do not strip its cells, so that predicted offsets fit them.
            read_lines: Reads a file that is not a table.
        """
        if self.text_pair is not None:
            return [[{"text": self.texts[0], "text_pair": self.text_pair}]]
        if is_pair and len(self.texts) == 2 and "\t" not in "".join(self.texts):
            return [[self.texts]]
        if not (self.text_column_names or is_table(self.path, self.encoding)):
            return self.lines(read_lines)
        keep_cells = keep_spaces or self.keep_cells
        rows = read_text_rows(self.path, self.encoding, self.text_column_names, preferred, keep_spaces, keep_cells)
        return [rows if keep_cells else map(example_in, rows)]

    def single_texts(self) -> Iterator[Iterator[str]]:
        """Return the inputs as strings, in groups, and refuse a table of pairs."""
        return (map(self._single_text, group) for group in self.read())

    def _single_text(self, item: Any) -> str:
        if not isinstance(text := example_in(item), str):
            raise UserError(f"{self.path} has several texts in a row. Name one column with --text_column_names.")
        return text

    def lines(self, read_lines: LineReader = text_lines) -> Groups:
        """Return the arguments, or else each `Line` of the file, whatever its format."""
        if self.texts:
            return [self.texts]
        lines = map(Line, count(1), read_lines(self.path, self.encoding))
        is_regular_file = self.path != STDIN and os.path.isfile(self.path)  # noqa: PTH113 - it never raises
        return [lines] if is_regular_file else _as_they_arrive(lines)


def _as_they_arrive(lines: Iterable[Line]) -> Iterator[list[Line]]:
    """Group the lines that are waiting in a pipe: many from a fast writer, one from a program that awaits a reply."""
    waiting: queue.Queue[Line | Exception | None] = queue.Queue(_LINES_AT_ONCE)

    def read() -> None:
        try:
            for line in lines:
                waiting.put(line)
                if len(line.example) > _LONG_LINE:  # or the queue could hold gigabytes
                    waiting.join()
            waiting.put(None)
        except Exception as error:
            waiting.put(error)

    threading.Thread(target=copy_context().run, args=[read], daemon=True).start()
    while True:
        items = [waiting.get(), *(waiting.get() for _ in range(waiting.qsize()))]
        for _ in items:
            waiting.task_done()
        yield [item for item in items if isinstance(item, Line)]
        if isinstance(items[-1], Exception):
            raise items[-1]
        if items[-1] is None:
            return
