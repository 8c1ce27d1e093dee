"""Files whose texts mark two entities with <e1> and <e2>: SemEval-2010 task 8's own, and CSV or TSV."""

import re
from dataclasses import replace

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.bad_rows import one_row
from hf_reprlearn.formats.delimited import open_delimited
from hf_reprlearn.formats.files import DataFile
from hf_reprlearn.formats.table import Format, Hints, Records, Table, record_table
from hf_reprlearn.text.entity_marks import MARK

_SENTENCE = re.compile(r'\d+[\t ]+"(.*)"')
_COMMENT = re.compile(r"comment\s*(:|$)", re.IGNORECASE)


def _is_marked(line: str) -> bool:
    return len(MARK.findall(line)) > 1


def _recognises(file: DataFile, hints: Hints) -> bool:
    return hints.keep_layers and any(_is_marked(line) for _, line in file.head)


def _open(file: DataFile, hints: Hints) -> Table:
    if any(_SENTENCE.fullmatch(line.strip()) for _, line in file.head[:2]) and not _has_label_column(file):
        return record_table(_records(file), file.name)
    if _is_marked(file.first_line):
        return open_delimited(file, replace(hints, is_header=lambda cells: not any(map(_is_marked, cells))))
    return open_delimited(file, replace(hints, columns=[*hints.columns, "sentence", "relation"]))


def _has_label_column(file: DataFile) -> bool:
    """Tell a TSV with quoted cells from the original, in which no text holds a tab."""
    return any(line.strip().count("\t") > 1 for _, line in file.head if _is_marked(line))


def _records(file: DataFile) -> Records:
    """A record is a line with a number and the quoted sentence, a line with the label, and perhaps a comment."""
    waiting: tuple[int, dict[str, str | None]] | None = None
    for number, line in file.lines():
        if not (line := line.strip()) or _COMMENT.match(line):
            continue
        if sentence := _SENTENCE.fullmatch(line):
            yield from [waiting] if waiting else ()
            waiting = number, {"sentence": sentence[1], "relation": None}
            continue
        record, waiting = waiting, None
        with one_row:
            if record is None or MARK.search(line):
                raise UserError(
                    f"{file.name}, line {number} is {line!r:.60}. Write a number, a tab and the sentence in quotation "
                    "marks, and on the next line its label, such as Cause-Effect(e1,e2)."
                )
            yield record[0], record[1] | {"relation": line}
    yield from [waiting] if waiting else ()


FORMAT = Format("marks", _open, recognises=_recognises)
