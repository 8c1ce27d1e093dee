"""The registry of file formats, and `open_table`, which reads a file in any of them."""

import os
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats import delimited, headerless, json
from hf_reprlearn.formats.files import STDIN, TABLE_SUFFIXES, DataFile, is_pipe, is_table_name
from hf_reprlearn.formats.kinds import refuse_markup
from hf_reprlearn.formats.table import Format, Hints, Table

_FORMATS: dict[str, Format] = {}


def register_format(format: Format) -> None:
    """Add a file format, for every task and command.

    A file's suffix decides first. Otherwise each format's `recognises` is tried, starting with the latest registered.
    docs/file-formats.md has an example, under "Adding a format".

    Args:
        format: The format.

    Raises:
        ValueError: If another format has its name or one of its suffixes.
    """
    for other in _FORMATS.values():
        if other.name == format.name or set(other.suffixes) & set(format.suffixes):
            raise ValueError(f"The format {format.name!r} has the name or a suffix of {other.name!r}. Choose another.")
    _FORMATS[format.name] = format
    TABLE_SUFFIXES.update(format.suffixes)


def open_table(source: str | os.PathLike[str] | DataFile, hints: Hints | None = None) -> Table:
    """Open a file of any registered format, plain, gzipped or zipped. "-" is standard input.

    Args:
        source: The path, or a `DataFile` whose first lines the caller has already looked at.
        hints: What the caller knows about the file, such as its encoding.

    Returns:
        The table. Its rows are read as they are asked for.
    """
    hints = hints or Hints()
    file = source if isinstance(source, DataFile) else DataFile(source, hints.encoding, hints.line_aligned)
    format = find_format(file, hints)
    return replace(format.open(file, hints), format=format.name)


def find_format(file: DataFile, hints: Hints) -> Format:
    """Choose a file's format by its suffix, or else by its first lines, or else take `hints.default_format`."""
    formats = list(reversed(_FORMATS.values()))
    found = next((each for each in formats if file.suffix in each.suffixes), None)
    found = found or next((each for each in formats if each.recognises and each.recognises(file, hints)), None)
    if found is None and hints.default_format not in _FORMATS:
        raise UserError(f"There is no format {hints.default_format!r}. The formats are {', '.join(_FORMATS)}.")
    if (found is None or found.name in ("json", "conll", "conllu")) and not is_pipe(file.path):
        refuse_markup(file.name, file.suffix, file.first_line)
    return found or _FORMATS[hints.default_format]


def is_table(path: str | os.PathLike[str], encoding: str | None) -> bool:
    """Say whether a file that could also be one text a line is a table.

    It is if it is named like one, or if a format registered from outside recognises it. The built-in formats are not
    asked, since a text may look like JSON or CSV. A pipe is not looked at, since its writer may be awaiting a reply.
    """
    if is_table_name(path):
        return True
    if str(path) == STDIN or not os.path.isfile(Path(path).expanduser()):  # noqa: PTH113 - it never raises
        return False
    file, hints = DataFile(path, encoding), Hints(encoding=encoding)
    return any(each.recognises(file, hints) for each in _FORMATS.values() if each.recognises and each not in _BUILT_IN)


def _refuse_parquet(file: DataFile, hints: Hints) -> Table:
    raise UserError(f"{file.name} is Parquet, which `reprlearn predict` reads. Here, save it as CSV.")


def _if_present(*modules: str) -> list[Format]:
    """Import formats by name. An exported model copies only what is imported above, and does without these."""
    names = (f"{__package__}.{module}" for module in modules)
    return [import_module(name).FORMAT for name in names if find_spec(name)]


_BUILT_IN = (
    *_if_present("blocks", "conll", "conllu", "spacy_iob", "slot_files"),
    delimited.FORMAT,
    *_if_present("benchmark_files", "webanno"),
    headerless.FORMAT,
    *_if_present("fasttext_labels", "brackets", "semeval"),
    json.FORMAT,
    *(_if_present("parquet") or [Format("parquet", _refuse_parquet, suffixes=(".parquet", ".pq"))]),
    *_if_present("tmx", "numbers", "arrays", "docbin", "brat"),
)
for _format in _BUILT_IN:
    register_format(_format)
