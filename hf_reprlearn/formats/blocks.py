"""Files of the CoNLL shared tasks on semantic roles and coreference, whose columns differ from sentence to sentence.

A record is one sentence: its `comments`, and its `rows` of cells. `Table.layout` is "conllu" or "conll-2012" if the
file is one of those, and "lines" if each line is a record with "|||" in it, as in He et al. 2017.
"""

import re
from collections.abc import Iterator
from itertools import chain

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.conll import row_splitter
from hf_reprlearn.formats.conllu import is_conllu
from hf_reprlearn.formats.dialect import without_empty_end
from hf_reprlearn.formats.files import MAX_EXAMPLE_CHARACTERS, DataFile
from hf_reprlearn.formats.table import Format, Hints, Row, Table

BEGIN_DOCUMENT = re.compile(r"#\s*begin document\b(.*)", re.IGNORECASE)

_HEAD_LINES = 50


def _open(file: DataFile, hints: Hints) -> Table:
    head, rows, layout = [line for _, line in file.head[:_HEAD_LINES]], None, None
    if is_conllu(file):
        layout = "conllu"
    elif any(" ||| " in line for line in head):
        lines = ((number, line) for number, line in file.lines() if line.strip() and not line.startswith("#"))
        layout, rows = "lines", (Row(at, {"comments": [], "rows": [line.split()]}, (), [at]) for at, line in lines)
    elif any(BEGIN_DOCUMENT.match(line.strip()) for line in head):
        layout = "conll-2012"
    return Table(
        source=file.name, columns=["comments", "rows"], read=lambda _: rows or _blocks(file, head), layout=layout
    )


def _blocks(file: DataFile, head: list[str]) -> Iterator[Row]:
    split = row_splitter([line for line in head if line.strip(",; \t") and not line.startswith("#")])
    comments, numbers, rows, size = list[str](), list[int](), list[list[str]](), 0
    for number, line in chain(file.lines(), [(0, "")]):
        line = line.strip(" \t")
        cells = without_empty_end(split(line))
        is_comment = line.startswith("#") and "\t" not in line and not _is_word(line, cells, rows)
        if rows and (is_comment or not cells):
            yield Row(numbers[0], {"comments": comments, "rows": rows}, word_lines=numbers)
            comments, numbers, rows, size = [], [], [], 0
        if is_comment:
            comments.append(line)
        elif cells:
            numbers.append(number)
            rows.append(cells)
            if (size := size + len(line)) > 20 * MAX_EXAMPLE_CHARACTERS:
                raise UserError(f"{file.name}, line {numbers[0]}: this sentence has no end. Put empty lines in.")


def _is_word(line: str, cells: list[str], rows: list[list[str]]) -> bool:
    """Say whether a line that starts with "#" continues the sentence, since "#" may be a word."""
    fits = bool(rows) and len(cells) == len(rows[0])
    return fits and not re.match(r"#\s*(begin|end) document", line, re.IGNORECASE)


FORMAT = Format("blocks", _open)
