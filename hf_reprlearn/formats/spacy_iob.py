"""spaCy's IOB with a sentence on each line: `London|B-GPE is|O`, or with parts of speech, `London|NNP|B-GPE`."""

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.bad_rows import one_row
from hf_reprlearn.formats.conll_columns import is_span_tag
from hf_reprlearn.formats.files import DataFile
from hf_reprlearn.formats.table import Format, Hints, Records, Table, record_table


def _recognises(file: DataFile, hints: Hints) -> bool:
    if hints.default_format != "conll":
        return False
    lines = [items for _, line in file.head if (items := line.split())]
    fitting = [items for items in lines if all("|" in item.strip("|") or item.startswith("||") for item in items)]
    has_tags = any(is_span_tag(item.rpartition("|")[2]) for items in fitting if len(items) > 1 for item in items)
    return has_tags and 2 * len(fitting) >= len(lines)


def _open(file: DataFile, hints: Hints) -> Table:
    return record_table(_records(file), file.name)


def _records(file: DataFile) -> Records:
    """The words of a line have the same fields. Any further "|" belongs to the word."""
    has_classes = all(item.count("|") > 1 for _, line in file.head for item in line.split() if "|" in item)
    keys = ("tokens", "pos", "tags") if has_classes else ("tokens", "tags")
    for number, line in file.lines():
        with one_row:
            rows = [item.rsplit("|", len(keys) - 1) for item in line.split()]
            if bad := next((row for row in rows if len(row) < len(keys) or not all(row)), None):
                raise UserError(
                    f"{file.name}, line {number} has {'|'.join(bad)!r:.60}. In spaCy's IOB, write every word as "
                    f"{'word|POS|tag' if has_classes else 'word|tag'}, with spaces between the words."
                )
            if rows:
                yield number, dict(zip(keys, map(list, zip(*rows, strict=True)), strict=True))


FORMAT = Format("spacy-iob", _open, recognises=_recognises)
