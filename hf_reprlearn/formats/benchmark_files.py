"""The original TSV files of GLUE, SNLI, SICK and SST-5. They have no quoting, and some have no header."""

import logging
import re
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.bad_rows import one_row
from hf_reprlearn.formats.dialect import has_escaped_quote
from hf_reprlearn.formats.files import DataFile, Lines
from hf_reprlearn.formats.table import Format, Hints, Row, Table, empty

logger = logging.getLogger(__name__)

_COLA_ROW = re.compile(r"[a-z]+[-_]?\d\d\t[01]\t[*?]*\t[^\t]+")  # a source is authors and a year: gj04
_HEADERLESS = {"cola": ["source", "label", "mark", "sentence"], "sst5": ["label", "sentence"]}
_UNIQUE_COLUMNS = {
    "mrpc": {"#1 ID", "#2 ID", "#1 String", "#2 String"},
    "stsb": {"old_index", "source1", "source2", "sentence1", "sentence2"},
    "qqp": {"qid1", "qid2", "question1", "question2"},
    "mnli": {"promptID", "sentence1_binary_parse", "sentence1", "sentence2"},
    "sick": {"pair_ID", "sentence_A", "sentence_B"},
    "snli": {"captionID", "sentence1_binary_parse", "sentence1", "sentence2"},
}
# These do not say which task they belong to. SST-2's is left out: it is as likely to be a user's, and SST-2 holds no
# quotation mark.
_SHARED_HEADERS = {
    "index\tsentence",
    "index\tsentence1\tsentence2",
    "index\tsentence1\tsentence2\tlabel",
    "index\tquestion\tsentence",
    "index\tquestion\tsentence\tlabel",
    "id\tquestion1\tquestion2",
}


def benchmark_with(columns: Collection[str]) -> str | None:
    """Name the benchmark that alone has these columns."""
    return next((name for name, unique in _UNIQUE_COLUMNS.items() if unique <= set(columns)), None)


def _layout(file: DataFile) -> str | None:
    if _COLA_ROW.fullmatch(file.first_line):
        return "cola"
    if Path(file.path).name.startswith("stsa.fine.") and file.suffix not in (".csv", ".tsv"):
        return "sst5"
    return benchmark_with(file.first_line.split("\t"))


def _recognises(file: DataFile, hints: Hints) -> bool:
    if hints.default_format != "delimited" or hints.is_header:
        return False
    return bool(_layout(file)) or file.first_line in _SHARED_HEADERS or (hints.is_benchmark and file.suffix != ".csv")


def _open(file: DataFile, hints: Hints) -> Table:
    if not file.head:
        raise empty(file.name)
    layout, lines = _layout(file), file.lines()
    columns = _HEADERLESS.get(layout or "", file.first_line.split("\t"))
    if layout not in _HEADERLESS:
        lines = _checked_for_quoting(islice(lines, 1, None), file.name, hints.is_benchmark or layout is not None)

    def read(_: list[str]) -> Iterator[Row]:
        for number, line in lines:
            if not line.strip():
                continue
            cells = line.split(" ", 1) if layout == "sst5" else line.split("\t")
            if columns[-1] == "gold_label" and len(cells) > len(columns):  # some SNLI rows have more annotators
                cells[len(columns) - 1 :] = cells[-1:]
            with one_row:
                if len(cells) != len(columns):
                    raise UserError(
                        f"{file.name}, line {number} has {len(cells)} cells, but this benchmark's rows have "
                        f"{len(columns)} and no quoting. Repair the line, or fetch the file again."
                    )
                yield Row(number, dict(zip(columns, cells, strict=True)))

    return Table(source=file.name, columns=columns, read=read, layout=layout)


def _checked_for_quoting(lines: Lines, source: str, is_benchmark: bool) -> Lines:
    """Look for a sign that a spreadsheet has quoted the file. A known benchmark gets only a warning."""
    for number, line in lines:
        yield number, line
        if has_escaped_quote(line):
            found = f"{source}, line {number} has a cell in CSV quoting, but the header is that of a file without it."
            if not is_benchmark:
                raise UserError(f"{found} If the file is your own, rename its first column.")
            logger.warning("%s Its quotation marks are kept.", found)
            break
    yield from lines


FORMAT = Format("benchmark", _open, recognises=_recognises)
