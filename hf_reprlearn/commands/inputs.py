"""The texts of a command: its arguments, a file's lines, or standard input."""

import argparse
import logging
import os
import queue
import threading
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import count
from typing import Any

from hf_reprlearn.data.files import STDIN, is_table_name
from hf_reprlearn.data.labelled.columns import Preferred
from hf_reprlearn.data.labelled.texts import read_text_rows, read_texts, text_lines
from hf_reprlearn.errors import UserError

logger = logging.getLogger(__name__)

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


def is_table(path: str | None, columns: list[str] | None) -> bool:
    """Whether an input file is named like a table, or its columns are named."""
    return path is not None and bool(columns or is_table_name(path))


def check_inputs(texts: list[str], path: str | None, second: str | None = None) -> None:
    if second is not None and len(texts) != 1:
        raise UserError("--text_pair goes with exactly one TEXT.")
    if texts and path is not None:
        raise UserError("Texts and --input_file are both given. Leave one out.")
    if len(texts) == 1 and os.path.isfile(texts[0]):  # noqa: PTH113 - `Path` raises for a long text
        logger.warning("%s is taken as the text itself. To read that file, use --input_file.", texts[0])


def input_groups(
    texts: list[str],
    path: str | None,
    encoding: str | None,
    read: Callable[[str, str | None], Iterable[str]] = text_lines,
) -> Iterable[list[str]]:
    """Return the texts in groups. Nothing is read until the first group is asked for."""
    return [texts] if texts else _as_they_come(read(STDIN if path is None else path, encoding))


def groups_to_tag(
    texts: list[str], path: str | None, encoding: str | None, columns: list[str] | None
) -> Iterable[Iterable[str]]:
    if path is not None and is_table(path, columns):
        return [(row.example for row in read_text_rows(path, encoding, columns, to_tag=True))]
    _refuse_columns(columns)
    return input_groups(texts, path, encoding)


def example_groups(
    texts: list[str],
    path: str | None,
    encoding: str | None,
    columns: list[str] | None,
    second: str | None,
    *,
    is_pair: bool | None,
    preferred: Preferred | None,
    check: Callable[[str], Any] | None,
) -> Iterable[Iterable[Any]]:
    """Return texts or pairs in groups. A model that reads tables has `preferred` columns. `check` reads a line."""
    if preferred is not None and path is not None and is_table(path, columns):
        rows = read_texts(path, encoding, columns, preferred)
        return [({"text": row[0], "text_pair": row[1]} if isinstance(row, tuple) else row for row in rows)]
    _refuse_columns(columns)
    if second is not None:
        return [[{"text": texts[0], "text_pair": second}]]
    if is_pair and len(texts) == 2 and "\t" not in "".join(texts):
        return [[texts]]
    groups = input_groups(texts, path, encoding)
    return groups if texts or check is None else checked_lines(groups, partial(numbered_example, check))


def _refuse_columns(columns: list[str] | None) -> None:
    if columns:
        raise UserError("--text_column_names is for a tagger's or a classifier's --input_file.")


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

    threading.Thread(target=read, daemon=True).start()
    while True:
        items = [waiting.get(), *(waiting.get() for _ in range(waiting.qsize()))]
        for _ in items:
            waiting.task_done()
        yield [item for item in items if isinstance(item, str)]
        if isinstance(items[-1], Exception):
            raise items[-1]
        if items[-1] is None:
            return


def numbered_example(read: Callable[[str], Any], number: int, line: str) -> list[Any]:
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
