"""Excel's workbooks. A sheet becomes the lines of a CSV file, one for each row, so every format of text can read it."""

import csv
import datetime
import io
import logging
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, closing
from itertools import repeat
from pathlib import Path
from typing import Any
from xml.parsers import expat

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.archives import check_members, choose_part, open_archive
from hf_reprlearn.formats.dialect import without_empty_end

logger = logging.getLogger(__name__)

MAX_WORKBOOK_BYTES = 250_000_000
MAX_CELLS = 5_000_000
"""The most cells of a sheet, with the empty ones between A1 and its last row and column."""

_ELEMENTS_AT_ONCE = 300_000
_ADVICE = "Save the sheet as CSV (UTF-8)."
_UNREAD_PARTS = re.compile(r"xl/(calcChain|pivotCache/|media/|comments)")
_PADDED_NUMBER = re.compile(r"(0+)(?:\.(0+))?")
_ESCAPED_CONTROL = re.compile("_x(00[01][0-9A-F])_")


def sheet_lines(file: Path, wanted: str | None) -> Iterator[tuple[int, str]]:
    """Stream (row number, the row as CSV) of the sheet that is `wanted`, or else of the only visible one with data."""
    with open_archive(file, "workbook") as archive, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions that it would not write back
        try:
            rows = _read_sheet(file, wanted, _Survey(file, archive))
        except (UserError, ImportError):
            raise
        except Exception as error:  # openpyxl raises whatever a damaged part happens to cause
            raise UserError(f"{file} is not a complete workbook ({error!s:.100}). {_ADVICE}") from error
    width = max(map(len, rows), default=0)
    margin = min((next(at for at, cell in enumerate(row) if cell) for row in rows if row), default=0)
    for number, row in enumerate(rows, 1):
        csv.writer(line := io.StringIO()).writerow([*row, *[""] * (width - len(row))][margin:])
        yield number, line.getvalue().removesuffix("\r\n")


class _Survey:
    """A pass over a workbook's XML that keeps nothing, and refuses what openpyxl would need too much memory for.

    openpyxl holds one row or one shared string at a time, and any other part whole.

    Attributes:
        has_formulas: Whether any cell has a formula.
        awaits_calculation: Whether the writer asks for formulas to be calculated. Such writers store 0 as each result.
    """

    def __init__(self, file: Path, archive: zipfile.ZipFile) -> None:
        self.file, self.has_formulas, self.awaits_calculation, self._rows = file, False, False, 0
        parts = [each for each in archive.infolist() if not _UNREAD_PARTS.match(each.filename)]
        check_members(file, parts, MAX_WORKBOOK_BYTES, _ADVICE)
        for part in parts:
            if part.filename.endswith((".xml", ".rels")):
                self._held, parser = 0, expat.ParserCreate()
                parser.StartElementHandler, parser.StartDoctypeDeclHandler = self._element, self._doctype
                with archive.open(part) as stream:
                    while block := stream.read(1 << 20):
                        parser.Parse(block)

    def _element(self, name: str, attributes: dict[str, str]) -> None:
        self._held += 1
        if (name := name.rpartition(":")[2]) in ("row", "si"):
            self._held, self._rows = 0, self._rows + 1
        elif name == "f":
            self.has_formulas = True
        elif name == "calcPr":
            self.awaits_calculation = attributes.get("fullCalcOnLoad") in ("1", "true")
        if self._held > _ELEMENTS_AT_ONCE or self._rows > MAX_CELLS:
            raise UserError(f"{self.file} has more cells, styles or links than can be held in memory. {_ADVICE}")

    def _doctype(self, *declaration: object) -> None:
        raise UserError(f"{self.file} declares XML entities, which no spreadsheet program does. {_ADVICE}")


def _read_sheet(file: Path, wanted: str | None, survey: _Survey) -> list[list[str]]:
    """Return each row's cells as text, without the empty cells and rows at the end."""
    import openpyxl

    with ExitStack() as stack:

        def load(data_only: bool) -> Any:
            book = openpyxl.load_workbook(file, read_only=True, data_only=data_only, keep_links=False)
            return stack.enter_context(closing(book))

        sheets = {sheet.title: sheet for sheet in load(True).worksheets}
        visible = (name for name, sheet in sheets.items() if sheet.sheet_state == "visible")
        filled = [] if wanted in sheets else [name for name in visible if _has_values(sheets[name], file)]
        name = choose_part(file, wanted, list(sheets), filled, "sheet")
        formulas = _rows(load(False)[name], file) if survey.has_formulas else repeat((0, ()))
        rows, errors, width = list[list[str]](), list[Any](), 0
        for (number, row), (_, written) in zip(_rows(sheets[name], file), formulas, strict=False):
            for cell, formula in zip(row, written, strict=False):
                is_missing = cell.value is None and cell.data_type != "str"
                if formula.data_type == "f" and (is_missing or (survey.awaits_calculation and cell.value == 0)):
                    raise UserError(
                        f"{file}, cell {cell.coordinate} has a formula that was never calculated. Open the workbook in "
                        "a spreadsheet program, recalculate it and save it. If the cell is text, store it as text."
                    )
            errors += [cell for cell in row if cell.data_type == "e"]
            if cells := without_empty_end([_shown(cell) for cell in row]):
                _check_size((width := max(width, len(cells))) * number, file, name)
                rows += [*repeat([], number - 1 - len(rows)), cells]
    if errors:
        first = f"{errors[0].value} in {errors[0].coordinate}"
        logger.warning("%s: %d cells show an error, such as %s. They are read as that text.", file, len(errors), first)
    return rows


def _rows(sheet: Any, file: Path) -> Iterator[tuple[int, Any]]:
    """Stream (number, cells) of the rows that a sheet really has. The size that it declares is often wrong."""
    sheet.reset_dimensions()
    cells = 0
    for number, row in enumerate(sheet.iter_rows(), 1):
        if row or number > MAX_CELLS:
            _check_size(max(cells := cells + len(row), number), file, sheet.title)
            yield number, row


def _has_values(sheet: Any, file: Path) -> bool:
    return any(cell.value is not None for _, row in _rows(sheet, file) for cell in row)


def _check_size(cells: int, file: Path, sheet: str) -> None:
    if cells > MAX_CELLS:
        raise UserError(
            f"{file}: the sheet {sheet!r} spans more than the limit of {MAX_CELLS:,} cells. Delete the rows and "
            "columns beyond its data, or save it as CSV (UTF-8)."
        )


def _shown(cell: Any) -> str:
    """Return a cell as a spreadsheet shows it, but with no digit rounded away and nothing that depends on a locale."""
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        plain = str(value) if isinstance(value, int) else f"{value:.15g}"  # Excel's own precision
        if padding := _PADDED_NUMBER.fullmatch(cell.number_format):  # as in the codes 007 and 1.10
            padded = f"{value:0{len(padding[0]) + (value < 0)}.{len(padding[2] or '')}f}"
            return padded if float(padded) == float(plain) else plain
        return plain
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return str(value.date())
    text = _ESCAPED_CONTROL.sub(lambda found: chr(int(found[1], 16)), str(value))
    return text.replace("\r\n", "\n").replace("\r", "\n")
