"""Reading a name list: a table of names and types, the JSON lines of spaCy's `EntityRuler`, or a folder of TYPE.txt."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.columns import folded
from hf_reprlearn.formats.files import SURROGATE, EncodingError, read_lines, suffix_of
from hf_reprlearn.formats.registry import open_table
from hf_reprlearn.formats.table import Hints, Row, Table
from hf_reprlearn.formats.token_patterns import token_entry
from hf_reprlearn.text.messages import listed
from hf_reprlearn.text.name_list import LONGEST_NAME, MOST_NAMES, NO_LIST, Entry, NameList, plain_name
from hf_reprlearn.text.name_patterns import MOST_PATTERNS, compile_pattern

_NAMES = ("name", "names", "entity_name", "pattern", "term", "phrase", "keyword", "alias", "text", "entity")
_TYPES = ("type", "entity_type", "entity_group", "label", "tag", "category", "class", "kind", "entity")
_REGEX, _IGNORE_CASE = "regex", "ignore_case"
_TRUTH = dict.fromkeys(("true", "yes", "1", "x"), True) | dict.fromkeys(("false", "no", "0", ""), False)
_LIKE_A_PATTERN = re.compile(r"\\[dwsb]|\[[^\]]*\w-\w[^\]]*\][{+*]")
_HOW = "Give it the header name,type, and a name with its type in each row."
_TELLING_ROWS = 10


class _Columns(NamedTuple):
    name: str | None
    type: str
    regex: str | None = None
    ignore_case: str | None = None


def read_name_list(path: str | os.PathLike[str]) -> NameList | None:
    """Read a file or a folder, in UTF-8. The path "none" gives None."""
    if str(path).lower() == NO_LIST:
        return None
    try:
        entries = _of_folder(folder) if (folder := Path(path).expanduser()).is_dir() else _of_table(path)
        names = NameList.of(_in_one_case(list(_within_limits(entries, path))))
    except EncodingError as error:  # whose --encoding is for the data
        raise UserError(f"{str(error).partition(' text. ')[0]} text. Save the name list as UTF-8.") from error
    if not names.size:
        raise UserError(f"{path} has no names. {_HOW} A folder has a file for each type, such as PER.txt.")
    return names


def _within_limits(entries: Iterable[Entry], path: object) -> Iterator[Entry]:
    patterns = 0
    for count, entry in enumerate(entries, 1):
        if (patterns := patterns + entry.is_pattern) > MOST_PATTERNS or count > MOST_NAMES:
            raise UserError(f"{path} has more than {MOST_NAMES:,} names or {MOST_PATTERNS:,} patterns. Shorten it.")
        yield entry


def _in_one_case(entries: list[Entry]) -> Iterator[Entry]:
    """Give types that differ only in letter case their commonest spelling."""
    counts, usual = Counter(entry.type for entry in entries), dict[str, str]()
    spellings = {kind: usual.setdefault(kind.casefold(), kind) for kind, _ in counts.most_common()}
    return (each if spellings[each.type] == each.type else each._replace(type=spellings[each.type]) for each in entries)


def _of_folder(folder: Path) -> Iterator[Entry]:
    for file in sorted(folder.iterdir()):
        if suffix_of(file) == ".txt" and not file.name.startswith("."):
            kind = re.sub(r"(?i)\.txt(\.gz)?$", "", file.name)
            for number, line in read_lines(file):
                try:
                    yield from [_checked(Entry(name, kind))] if (name := plain_name(line)) else ()
                except UserError as error:
                    raise UserError(f"{file}, line {number}: {error}") from error


def _of_table(path: str | os.PathLike[str]) -> Iterator[Entry]:
    table = open_table(path, Hints(columns=(*_NAMES, *_TYPES, _REGEX, _IGNORE_CASE)))
    rows: Iterable[Row] = table
    if (columns := _named_columns(table)) is None:
        columns, rows = _without_header(table)
    for row in rows:
        try:
            entry = _entry(row.cells, columns)
        except UserError as error:
            raise UserError(f"{table.place(row.number) if row.number else table.source}: {error}") from error
        if entry is not None:
            yield entry


def _named_columns(table: Table) -> _Columns | None:
    """Return the columns that a header names, or None if the first row names no column of types."""
    present = {folded(column): column for column in table.columns}

    def take(*names: str) -> str | None:
        return next((present.pop(key) for key in map(folded, names) if key in present), None)

    if (kind := take(*_TYPES)) is None:
        return None
    regex, ignore_case = take(_REGEX), take(_IGNORE_CASE)
    name = take(*_NAMES)
    if name is None and regex is None:
        if len(others := [column for key, column in present.items() if key not in ("", "id")]) != 1:
            raise UserError(f"{table.source} has the columns {listed(table.columns)}. Call that of the names 'name'.")
        name = others[0]
    return _Columns(name, kind, regex, ignore_case)


def _without_header(table: Table) -> tuple[_Columns, Iterable[Row]]:
    """The table has taken its first row for a header. Give that row back, unless it may well be one."""
    if table.format != "delimited" or len(set(table.columns)) != 2:
        raise UserError(f"{table.source} has no column called 'type' or 'label', only {listed(table.columns)}. {_HOW}")
    (name, kind), rows = table.columns[:2], iter(table)
    head = list(islice(rows, MOST_NAMES))
    names, types = (Counter(row.cells[column] for row in head) for column in (name, kind))
    if len(head) > 1 and 2 * len(names) <= len(types):
        raise UserError(f"{table.source} has no header, and its types seem to come before its names. {_HOW}")
    may_be_header = len(head) >= _TELLING_ROWS and kind not in types and not kind.isupper()
    if may_be_header or folded(name) in ("name", "names", _REGEX):
        raise UserError(f"The first row of {table.source}, {listed(table.columns)}, may be a header or a name. {_HOW}")
    return _Columns(name, kind), chain([Row(0, {name: name, kind: kind})], head, rows)


def _entry(cells: Mapping[str, Any], columns: _Columns) -> Entry | None:
    """Return a row's entry, or None if it is empty. Beside a name, `regex` may say whether that is an expression."""
    given, kind = cells.get(columns.name or ""), plain_name(_text(cells.get(columns.type)))
    if isinstance(given, list):
        entry = token_entry(given, kind)
    else:
        name, regex = _text(given), _text(cells.get(columns.regex)) if columns.regex else ""
        if name and regex:
            if regex.lower() not in _TRUTH:
                raise UserError(f"It has both the name {name!r:.60} and a regex. Give each a row of its own.")
            regex = name if _TRUTH[regex.lower()] else ""
        entry = Entry(regex, kind, True) if regex else Entry(plain_name(name), kind)
    if not entry.text and not kind:
        return None
    if not entry.text or not kind:
        raise UserError(f"{entry.text or kind!r:.60} has no {'type' if entry.text else 'name'} beside it. Add one.")
    if columns.ignore_case:
        if (answer := _text(cells.get(columns.ignore_case)).lower()) not in _TRUTH:
            raise UserError(f"{_IGNORE_CASE} is {answer!r:.60}. Write yes or no.")
        entry = entry._replace(ignore_case=entry.ignore_case or _TRUTH[answer])
    return _checked(entry)


def _text(cell: Any) -> str:
    if isinstance(cell, str):
        return cell.strip()
    if isinstance(cell, list | dict):
        raise UserError(f"{cell!r:.60} stands where a text belongs. Give each name a row, with one type.")
    return "" if cell is None else str(cell)


def _checked(entry: Entry) -> Entry:
    if not (entry.text.isascii() and entry.type.isascii()) and SURROGATE.search(entry.text + entry.type):
        raise UserError(f"{entry.text!r:.60} or its type is not valid Unicode. Correct it.")
    if entry.is_pattern:
        compile_pattern(entry.text, entry.ignore_case)
    elif len(entry.text) > LONGEST_NAME:
        raise UserError(f"The name {entry.text!r:.60} is longer than the limit of {LONGEST_NAME} characters.")
    elif _LIKE_A_PATTERN.search(entry.text):
        raise UserError(f"The name {entry.text!r:.60} looks like a regular expression. Put it in a column 'regex'.")
    return entry
