"""The texts of a command: its arguments, a file's lines, or standard input."""

import argparse
import logging
import os
import queue
import threading
from collections.abc import Callable, Iterable, Iterator
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.columns import Preferred
from hf_reprlearn.formats.files import STDIN, is_table_name
from hf_reprlearn.formats.texts import read_text_rows, read_texts, text_lines

logger = logging.getLogger(__name__)

PREDICTS = "Print one line of JSON for each text, in order. With no TEXT and no file, read standard input."

_LINES_AT_ONCE = 2000
_LONG_LINE = 10_000


def add_text_arguments(parser: argparse.ArgumentParser) -> None:
    """Add what `reprlearn predict` and an exported model's predict.py both take."""
    parser.add_argument("texts", metavar="TEXT", nargs="*", default=[])
    parser.add_argument("--encoding", help="the input's encoding, if it is not UTF-8")
    parser.add_argument("--text_column_names", nargs="+", metavar="NAME", help="the table's one or two columns of text")
    parser.add_argument(
        "--text_pair", help="the second text, for one TEXT; a pair may also have a tab between its texts"
    )
    parser.add_argument("--aggregation_strategy", help="'none' gives every word's tag instead of spans")
    parser.add_argument("--ignore_labels", nargs="*", metavar="LABEL", help="labels to leave out (default: O)")
    parser.add_argument("--is_split_into_words", action="store_true", help="split words only at spaces")


@dataclass(frozen=True)
class Inputs:
    """The texts of a command line, or else its file, or else standard input. `second` is the --text_pair."""

    texts: list[str]
    path: str | None = None
    encoding: str | None = None
    columns: list[str] | None = None
    second: str | None = None

    def __post_init__(self) -> None:
        if self.second is not None and len(self.texts) != 1:
            raise UserError("--text_pair goes with exactly one TEXT.")
        if self.texts and self.path is not None:
            raise UserError("Texts and --input_file are both given. Leave one out.")
        if len(self.texts) == 1 and os.path.isfile(self.texts[0]):  # noqa: PTH113 - `Path` raises for a long text
            logger.warning("%s is taken as the text itself. To read that file, use --input_file.", self.texts[0])

    @property
    def table(self) -> str | None:
        """The file, if it is named like a table or its columns are named."""
        return self.path if self.path is not None and (self.columns or is_table_name(self.path)) else None

    def pair(self, is_pair: bool | None) -> dict[str, str] | list[str] | None:
        """Return the one pair that the arguments make, if they do."""
        if self.second is not None:
            return {"text": self.texts[0], "text_pair": self.second}
        if is_pair and len(self.texts) == 2 and "\t" not in "".join(self.texts):
            return self.texts
        return None

    def lines(self, read: Callable[[str, str | None], Iterable[str]] = text_lines) -> Iterable[list[str]]:
        """Return the texts in groups. Nothing is read until the first group is asked for."""
        if self.texts:
            return [self.texts]
        return _as_they_come(read(STDIN if self.path is None else self.path, self.encoding))

    def to_tag(self) -> Iterable[Iterable[Any]]:
        """Return a tagger's texts in groups."""
        if self.table is None:
            return self.examples()
        return [(row.example for row in read_text_rows(self.table, self.encoding, self.columns, to_tag=True))]

    def examples(
        self, is_pair: bool | None = None, preferred: Preferred | None = None, check: Callable[[str], Any] | None = None
    ) -> Iterable[Iterable[Any]]:
        """Return texts or pairs in groups. A model that reads tables has `preferred` columns. `check` reads a line."""
        if preferred is not None and self.table is not None:
            rows = read_texts(self.table, self.encoding, self.columns, preferred)
            return [({"text": row[0], "text_pair": row[1]} if isinstance(row, tuple) else row for row in rows)]
        if self.columns:
            raise UserError("--text_column_names is for a tagger's or a classifier's --input_file.")
        if pair := self.pair(is_pair):
            return [[pair]]
        if self.texts or check is None:
            return self.lines()
        return checked_lines(self.lines(), partial(_numbered_example, check))


def _as_they_come(lines: Iterable[str]) -> Iterator[list[str]]:
    """Group the lines that are waiting: many from a file, and each at once from a program that awaits the answer."""
    waiting: queue.Queue[str | Exception | None] = queue.Queue(_LINES_AT_ONCE)

    def read() -> None:
        try:
            for line in lines:
                waiting.put(line)
                if len(line) > _LONG_LINE:  # or the queue could hold gigabytes
                    waiting.join()
            waiting.put(None)
        except Exception as error:
            waiting.put(error)

    threading.Thread(target=copy_context().run, args=[read], daemon=True).start()
    while True:
        items = [waiting.get(), *(waiting.get() for _ in range(waiting.qsize()))]
        for _ in items:
            waiting.task_done()
        yield [item for item in items if isinstance(item, str)]
        if isinstance(items[-1], Exception):
            raise items[-1]
        if items[-1] is None:
            return


def _numbered_example(read: Callable[[str], Any], number: int, line: str) -> list[Any]:
    try:
        return [read(line)]
    except UserError as error:
        raise UserError(f"Line {number}: {error}") from error


def checked_lines(groups: Iterable[Iterable[str]], read: Callable[[int, str], list[Any]]) -> Iterator[list[Any]]:
    """Read each numbered line. Those before one that cannot be read are still passed on."""
    numbers = count(1)
    for group in groups:
        examples: list[Any] = []
        try:
            for line in group:
                examples += read(next(numbers), line)
        except UserError:
            yield examples
            raise
        yield examples
