"""brat's standoff format: a text in `a.txt` and its annotations in `a.ann`, or a folder of such pairs."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.bad_rows import one_row
from hf_reprlearn.formats.files import MAX_EXAMPLE_CHARACTERS, DataFile, open_binary, read_lines, too_long
from hf_reprlearn.formats.table import Format, Hints, Row, Table
from hf_reprlearn.text.schemes import UNKNOWN_TAG

_ENTITY = re.compile(r"(T\S*)\s+(\S+)\s+(\d{1,9} \d{1,9}(?:;\d{1,9} \d{1,9})*)(?:\s(.*))?")
_OTHER = re.compile(r"([REAMN]\S*\t|[REAMN]\d+ |[#*])")  # relations, events, attributes, links, notes, equivalences
_RELATION = re.compile(r"R\S*\s+(\S+)\s+(\S+):(\S+)\s+(\S+):(\S+)(?:\t.*)?")


class _Entity(NamedTuple):
    id: str
    label: str
    fragments: list[tuple[int, int]]
    text: str | None


@dataclass(frozen=True, kw_only=True)
class _Documents(Table):
    """Each row is a document, which messages call by the name of its .ann file."""

    files: Sequence[Path]

    def place(self, number: int) -> str:
        return str(self.files[number - 1])


def _recognises(file: DataFile, hints: Hints) -> bool:
    """Where tagged text is expected, take a folder with .ann files, and a .txt that has one beside it."""
    path = Path(file.path).expanduser()
    if hints.default_format != "conll":
        return False
    if os.path.isdir(path):  # noqa: PTH112 - it never raises
        return bool(_annotation_files(path))
    return path.suffix == ".txt" and os.path.isfile(path.with_suffix(".ann"))  # noqa: PTH113


def _annotation_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("[!.]*.ann") if path.is_file())


def _open(file: DataFile, hints: Hints) -> Table:
    path = Path(file.path).expanduser()
    files = _annotation_files(path) if path.is_dir() else [path.with_suffix(".ann") if path.suffix == ".txt" else path]

    def read(_: list[str]) -> Iterator[Row]:
        for number, annotations in enumerate(files, 1):
            with one_row:  # the whole document, or the words of a bad entity would count as no entity
                entities, relations = _annotations(annotations, hints.encoding)
                text = _as_annotated(_read_text(annotations, hints.encoding), entities)
                spans = [span | {"id": each.id} for each in entities for span in _spans(each, text)]
                yield Row(number, {"text": text, "spans": spans, "relations": relations})

    return _Documents(source=file.name, columns=["text", "spans", "relations"], read=read, unit="document", files=files)


def _annotations(path: Path, encoding: str | None) -> tuple[list[_Entity], list[Any]]:
    """Return the text-bound annotations, and the relations. Among these are the events and the equivalences."""
    entities, relations = list[_Entity](), list[Any]()
    for number, line in read_lines(path, encoding):
        if match := _ENTITY.fullmatch(line := line.strip()):
            fragments = [(int(start), int(end)) for start, end in map(str.split, match[3].split(";"))]
            entities.append(_Entity(match[1], match[2], sorted(fragments), match[4]))
        elif line and not _OTHER.match(line):
            raise UserError(
                f"{path}, line {number} is {line!r:.60}, which is no annotation of brat's. Write an entity as "
                "'T1', a tab, 'PER 0 3', a tab and its text, on one line."
            )
        elif line.startswith(("R", "E", "*")):
            relations.append(_relation(line))
    return entities, relations


def _relation(line: str) -> Any:
    """A damaged line is passed on as it is, so that it stops only a reader that wants relations."""
    if not line.startswith("R"):
        return {"members": line.split()[1:]}
    if not (match := _RELATION.fullmatch(line)):
        return line
    head, tail = (match[5], match[3]) if (match[2], match[4]) == ("Arg2", "Arg1") else (match[3], match[5])
    return {"from_id": head, "to_id": tail, "type": match[1]}


def _read_text(annotations: Path, encoding: str | None) -> str:
    """Read the text with its line endings and any byte-order mark, since brat counts them."""
    path = annotations.with_name(re.sub(r"(?i)\.ann(\.gz)?$", r".txt\1", annotations.name))
    if not path.is_file():
        raise UserError(f"{annotations} has brat's annotations, but their text is missing. Put {path.name} beside it.")
    with open_binary(path, encoding) as stream:
        if len(content := stream.read(4 * MAX_EXAMPLE_CHARACTERS + 1)) > 4 * MAX_EXAMPLE_CHARACTERS:
            raise too_long(str(path))
        return content.decode(encoding or "utf-8")


def _as_annotated(text: str, entities: Sequence[_Entity]) -> str:
    """Undo a later change of the line endings or of the byte-order mark, if the entities' recorded text proves one."""
    bare = text.removeprefix("\ufeff")
    unix = bare.replace("\r\n", "\n")
    forms = [mark + form for form in (bare, unix, unix.replace("\n", "\r\n")) for mark in ("", "\ufeff")]

    def fits(form: str) -> int:
        return sum(" ".join(form[a:b] for a, b in fragments) == recorded for *_, fragments, recorded in entities)

    return max([text, *forms], key=fits)


def _spans(entity: _Entity, text: str) -> list[dict[str, Any]]:
    """Join fragments that only white space separates, as at a line break. No tags can mark others as one entity."""
    _, label, fragments, recorded = entity
    if any(text[end:start].strip() for (_, end), (start, _) in pairwise(fragments)):
        return [{"start": start, "end": end, "label": UNKNOWN_TAG} for start, end in fragments]
    return [{"start": fragments[0][0], "end": fragments[-1][1], "label": label, "text": recorded}]


FORMAT = Format("brat", _open, suffixes=(".ann",), recognises=_recognises)
