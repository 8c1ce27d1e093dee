"""WebAnno TSV 3, which INCEpTION also writes, as a text and the spans of one feature of one layer."""

import logging
import re
from collections.abc import Iterator
from itertools import chain, groupby
from typing import Any, NamedTuple

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.bad_rows import one_row
from hf_reprlearn.formats.files import MAX_EXAMPLE_CHARACTERS, DataFile, Lines
from hf_reprlearn.formats.table import Format, Hints, Records, Table, record_table
from hf_reprlearn.text.schemes import UNKNOWN_TAG

logger = logging.getLogger(__name__)

_TOKEN = re.compile(r"\d+-\d+(\.\d+)?\t(\d{1,12})-(\d{1,12})\t([^\t]*)\t?(.*)")
_STACKED = re.compile(r"(?:\\.|[^|])+")
_VALUE = re.compile(r"((?:\\.|[^\\]|\\$)*?)(?:\[(\d+)\])?")
_ESCAPES = {"t": "\t", "n": "\n", "r": "\r", "f": "\f", "b": "\b"}
_NO_ENTITIES = re.compile(r".*dkpro\.core\.api\.(lexmorph|segmentation)\..*|.*\.NamedEntity\.identifier")
"""The built-in features that describe each word, or link an entity. They are read only if they are named."""


class _Column(NamedTuple):
    """A feature's `position` after the token, and the label of "*": the layer's name, if it has no feature."""

    position: int
    without_value: str


class _Piece(NamedTuple):
    """The part of a span that lies on one token or subtoken. The pieces of one span share an `id`."""

    start: int
    end: int
    label: str
    id: str


def _recognises(file: DataFile, hints: Hints) -> bool:
    return file.suffix != ".json" and file.first_line.startswith("#FORMAT=WebAnno TSV 3")


def _open(file: DataFile, hints: Hints) -> Table:
    column = _chosen_column(_features(file), hints.tag_column, file.name)
    if hints.keep_layers and any(line.startswith("#T_RL=") for _, line in file.head):
        logger.warning("%s declares a layer of relations, which is not read from WebAnno TSV.", file.name)
    return record_table(_documents(file, column, str(hints.tag_column or "spans")), file.name)


def _features(file: DataFile) -> dict[str, _Column]:
    """Map each "layer.feature" of the span layers to its column after the token. Other layers' columns come later."""
    features, column = {}, 0
    for _, line in file.head:
        if line.startswith("#T_SP="):
            layer, *names = line.removeprefix("#T_SP=").strip().split("|")
            for previous, name in zip(["", *names], names or [""], strict=False):
                if not (name.startswith("ROLE_") or previous.startswith("ROLE_")):  # a slot, and then its target
                    without_value = UNKNOWN_TAG if name else layer.rpartition(".")[2]
                    features[f"{layer}.{name}".rstrip(".")] = _Column(column, without_value)
                column += 1
    return features


def _chosen_column(features: dict[str, _Column], named: object, source: str) -> _Column:
    """Return the column that is `named` by its layer, its feature or both, or else the only one with entities."""
    if named is None:
        found = [name for name in features if not _NO_ENTITIES.fullmatch(name)]
    else:
        wanted = f".{named}".lower()
        found = [name for name in features if f".{name}".lower().endswith(wanted)]
        found = found or [name for name in features if name.lower().rpartition(".")[0].endswith(wanted)]
        found = [name for name in found if not _NO_ENTITIES.fullmatch(name)] or found
    if not features:
        raise UserError(f"{source} declares no span layer (#T_SP). Export a document that has been annotated.")
    if len(found) != 1:
        names = ", ".join(".".join(name.split(".")[-2:]) for name in features)
        raise UserError(f"{source} has the span features {names:.400}. Choose one with --label_column_name.")
    return features[found[0]]


def _documents(file: DataFile, column: _Column, key: str) -> Records:
    """Stream the file as one text, with an empty line after each sentence. A vast one is divided between sentences."""
    parts, size, start_line = list[str](), 0, 0
    spans: dict[str, _Piece] = {}

    def record() -> tuple[int, dict[str, Any]]:
        text = "\n\n".join(parts)
        return start_line, {"text": text, key: [[a, b, label, text[a:b]] for a, b, label, _ in spans.values()]}

    for lines in _sentences(file.lines()):
        with one_row:
            text, pieces = _sentence(lines, column, file.name)
            if size > MAX_EXAMPLE_CHARACTERS // 2 and not any(piece.id in spans for piece in pieces):
                yield record()
                parts, size, spans = [], 0, {}
            for piece in pieces:
                start = spans[piece.id].start if piece.id in spans else size + piece.start
                spans[piece.id] = piece._replace(start=start, end=size + piece.end)
            start_line = start_line if parts else lines[0][0]
            parts.append(text)
            size += len(text) + 2
    if parts:
        yield record()


def _sentences(lines: Lines) -> Iterator[list[tuple[int, str]]]:
    """Group the lines into sentences: each has its #Text lines, and then its tokens."""
    body = (line for line in lines if line[1].startswith("#Text=") or line[1].strip()[:1] not in ("", "#"))
    groups = (list(group) for _, group in groupby(body, lambda line: line[1].startswith("#")))
    for first in groups:
        yield list(chain(first, next(groups, ()))) if first[0][1].startswith("#") else first


def _sentence(lines: list[tuple[int, str]], column: _Column, source: str) -> tuple[str, list[_Piece]]:
    """Return a sentence's text and the pieces of its spans. A subtoken is found by its UTF-16 offsets in its token."""
    text = "\n".join(_unescaped(line.removeprefix("#Text=")) for _, line in lines if line.startswith("#"))
    (index, without_value), pieces = column, []
    token, token_start, token_offset = "", 0, 0
    for number, line in (each for each in lines if not each[1].startswith("#")):
        if not (match := _TOKEN.fullmatch(line)) or len(cells := match[5].split("\t")) <= index or not cells[index]:
            raise UserError(
                f"{source}, line {number} is {line!r:.60}. In WebAnno TSV, a token has its number, its offsets, its "
                "text and each declared feature, between tabs. Export again."
            )
        content = _unescaped(match[4])
        if match[1]:
            before = token.encode("utf-16-le")[: 2 * max(int(match[2]) - token_offset, 0)]
            start = token_start + len(before.decode("utf-16-le", "ignore"))
        else:
            start = token_start = text.find(content, token_start + len(token))
            token, token_offset = content, int(match[2])
        if start < 0 or not text.startswith(content, start):
            raise UserError(f"{source}, line {number}: {content!r:.60} is not in the #Text above it. Export again.")
        for at, value in enumerate(_STACKED.findall(cells[index].strip())):
            if value != "_" and (parsed := _VALUE.fullmatch(value)):
                label = without_value if parsed[1] == "*" else _unescaped(parsed[1])
                pieces.append(_Piece(start, start + len(content), label, parsed[2] or f"{number}.{at}"))
    return text, pieces


def _unescaped(text: str) -> str:
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), text)


FORMAT = Format("webanno", _open, recognises=_recognises)
