"""TMX 1.1 to 1.4, the XML in which translation memories are exchanged.

A record is one translation unit, with a column for each language, named as in "en" or "pt-BR". A language that a unit
has twice gives a list. `Table.text_column` is the source language of the header. No DTD or other file is ever fetched.
"""

import io
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any
from xml.parsers import expat

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.bad_rows import one_row
from hf_reprlearn.formats.files import MAX_EXAMPLE_CHARACTERS, DataFile, too_long
from hf_reprlearn.formats.table import Format, Hints, Records, Table, record_table

MAX_DEPTH = 50
MAX_NAMES = 1000
"""Of different elements and attributes. The parser remembers each until the end of the file."""
MAX_UNIT_BYTES = 8 << 20
"""From the end of one unit to the end of the next. This also bounds a tag, a comment and the DOCTYPE."""

_CHUNK = 1 << 18
_NATIVE_CODE = {"bpt", "ept", "it", "ph", "ut"}  # these hold the markup of the original document, and no text
_BREAK_TYPES = {"lb", "pb", "cb", "x-lb", "x-tab", "x-break"}
_BREAK_CODE = re.compile(r"\s*(<(\w+:)?(br|tab)\b|\\(line|tab|par|n|t)\b)", re.IGNORECASE)
_AGAIN = "Export the memory again."


def language_tag(code: str) -> str:
    """Spell a language code as BCP 47 recommends: "pt-BR" for "PT_br", and "zh-Hans" for "ZH-HANS"."""
    language, *others = code.strip().lower().replace("_", "-").split("-")
    return "-".join([language, *(part.upper() if len(part) == 2 else part.title() for part in others)])


class _Units:
    """Parses a file piece by piece, and holds only the units of the current piece."""

    def __init__(self, file: DataFile) -> None:
        self.file = file
        self.source_language = ""
        self._path: list[str] = []
        self._finished: list[tuple[int, dict[str, list[str]], UserError | None]] = []
        self._line, self._language = 0, ""
        self._segments: dict[str, list[str]] = {}
        self._fault: UserError | None = None
        self._text = io.StringIO()
        self._parser = parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler, parser.SkippedEntityHandler = self._add_text, self._unknown_entity
        parser.EntityDeclHandler = parser.AttlistDeclHandler = self._refuse_declaration

    @property
    def _place(self) -> str:
        return f"{self.file.name}, line {self._parser.CurrentLineNumber}"

    def records(self) -> Records:
        since_unit = 0
        for piece in self._pieces():
            self._parse(piece)
            since_unit = 0 if self._finished else since_unit + len(piece)
            if since_unit > MAX_UNIT_BYTES:
                raise UserError(f"{self._place}: no <tu> ends within the limit of {MAX_UNIT_BYTES >> 20} MB. {_AGAIN}")
            if len(self._parser.intern) > MAX_NAMES:
                raise UserError(f"{self._place} is past the limit of {MAX_NAMES:,} different XML names. {_AGAIN}")
            finished, self._finished = self._finished, []
            for line, segments, fault in finished:
                with one_row:
                    if fault:
                        raise fault
                    yield line, {tag: texts if texts[1:] else texts[0] for tag, texts in segments.items()}

    def _pieces(self) -> Iterator[bytes | str]:
        """Stream the file and then an empty piece. XML names its own encoding, which `--encoding` overrides."""
        with self.file.open_binary() as stream:
            if self.file.encoding:
                with io.TextIOWrapper(stream, self.file.encoding) as text:
                    yield from iter(partial(text.read, _CHUNK), "")
            else:
                yield from iter(partial(stream.read, _CHUNK), b"")
        yield b""

    def _parse(self, piece: bytes | str) -> None:
        advice = "Name its real encoding with --encoding, such as utf-8, utf-16 or shift_jis."
        try:
            self._parser.Parse(piece, not piece)
        except expat.ExpatError as error:
            reason = expat.ErrorString(error.code)
            if not piece:
                advice = f"The file is empty or cut short. {_AGAIN}"
            elif "encoding" not in reason:
                advice = "Look there for a bare & or <, a control character, or text that needs another --encoding."
            raise UserError(
                f"{self._place} is not valid XML ({reason}, column {error.offset + 1}). {advice}"
            ) from error
        except UserError:
            raise
        except (ValueError, LookupError) as error:
            raise UserError(f"{self.file.name} declares an encoding that the XML parser lacks. {advice}") from error

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        if not self._path and name != "tmx":
            raise UserError(f"{self.file.name} is XML with the root <{name:.40}>, and not <tmx>. Export it as TMX.")
        if len(self._path) >= MAX_DEPTH:
            raise UserError(f"{self._place} nests elements past the limit of {MAX_DEPTH} levels. {_AGAIN}")
        if name == "header":
            self.source_language = language_tag(attributes.get("srclang", ""))
        elif name == "tu":
            self._line, self._segments, self._fault = self._parser.CurrentLineNumber, {}, None
        elif name == "tuv":
            self._language = language_tag(attributes.get("xml:lang") or attributes.get("lang", ""))  # TMX 1.1 has lang
            if not self._language:
                self._fault = UserError(f'{self._place} has a <tuv> without a language. Add one, as in xml:lang="en".')
        elif name == "seg":
            self._text = io.StringIO()
        elif name == "br" or (name == "ph" and attributes.get("type") in _BREAK_TYPES):
            self._add_space()
        self._path.append(name)

    def _end(self, name: str) -> None:
        self._path.pop()
        if name == "seg":
            if self._text.tell() > MAX_EXAMPLE_CHARACTERS:
                self._fault = too_long(f"{self.file.name}, line {self._line}: a segment")
            self._segments.setdefault(self._language, []).append(self._text.getvalue())
            self._text = io.StringIO()
        elif name == "tu":
            self._finished.append((self._line, self._segments, self._fault))
            self._segments = {}

    def _add_text(self, text: str) -> None:
        if "seg" in self._path and _NATIVE_CODE.isdisjoint(self._path):
            self._text.write(text)
        elif self._path[-1] in ("ph", "ut") and _BREAK_CODE.match(text):
            self._add_space()

    def _add_space(self) -> None:
        """Keep apart the words around the code of a line break or a tab."""
        self._text.seek(max(self._text.tell() - 1, 0))
        if self._text.read().strip():
            self._text.write(" ")

    def _unknown_entity(self, name: str, is_parameter: bool) -> None:
        if "seg" in self._path:
            self._fault = UserError(f"{self._place} has &{name:.40};, which XML lacks. Write the character itself.")

    def _refuse_declaration(self, *declaration: Any) -> None:
        raise UserError(
            f"{self._place} declares an entity or an attribute, which is not read because it can expand without limit. "
            "Delete the [...] of the DOCTYPE, and write out the text of each entity."
        )


def _open(file: DataFile, hints: Hints) -> Table:
    units = _Units(file)
    table = record_table(units.records(), file.name)
    return replace(table, text_column=units.source_language if units.source_language not in ("", "*all*") else None)


def _recognises(file: DataFile, hints: Hints) -> bool:
    if file.suffix != ".xml":
        return False
    with file.open_binary() as stream:
        return b"<tmx" in stream.read(4096).replace(b"\0", b"")  # in UTF-8 or UTF-16


FORMAT = Format("tmx", _open, suffixes=(".tmx",), recognises=_recognises)
