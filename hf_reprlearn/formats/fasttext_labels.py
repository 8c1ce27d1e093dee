"""fastText's training files: a text on each line, in which every word that starts with `__label__` is a label."""

import re
from collections.abc import Iterator

from hf_reprlearn.formats.files import DataFile
from hf_reprlearn.formats.table import Format, Hints, Row, Table

_LABEL = re.compile(r"(?<!\S)__label__(\S*)\s*")


def _recognises(file: DataFile, hints: Hints) -> bool:
    if hints.default_format not in ("delimited", "conll") or hints.is_header:
        return False
    lines = [line for _, line in file.head if line.strip()]
    labels = [match[1] for match in map(_LABEL.search, lines) if match]
    if 2 * len(labels) <= len(lines) or (file.suffix == ".csv" and re.search("[,;]", labels[0])):
        return False
    return bool(_LABEL.search(lines[0])) or not re.search("[\t,;]", lines[0])  # or the first line is a table's header


def _open(file: DataFile, hints: Hints) -> Table:
    def read(_: list[str]) -> Iterator[Row]:
        for number, line in file.lines():
            if line.strip():
                labels = list(dict.fromkeys(_LABEL.findall(line)))
                label = labels if len(labels) > 1 else "".join(labels)
                yield Row(number, {"text": _LABEL.sub("", line).strip(), "label": label})

    return Table(source=file.name, columns=["text", "label"], read=read)


FORMAT = Format("fasttext", _open, recognises=_recognises)
