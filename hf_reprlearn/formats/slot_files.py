"""`seq.in` with `seq.out`, as ATIS and SNIPS are shared: a sentence on each line of one, and its tags in the other."""

import re
from itertools import zip_longest
from pathlib import Path

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.bad_rows import one_row
from hf_reprlearn.formats.files import DataFile, read_aligned_lines
from hf_reprlearn.formats.table import Format, Hints, Records, Table, record_table
from hf_reprlearn.text.messages import counted

_NAME = re.compile(r"(.*seq\.)(?:in|out)(?:\.gz)?")
_ITEM = re.compile(r"[^ \t]+")


def _recognises(file: DataFile, hints: Hints) -> bool:
    """Only for tagging, since a classifier reads `seq.in` with `label`."""
    return hints.default_format == "conll" and bool(_NAME.fullmatch(Path(file.path).name))


def _open(file: DataFile, hints: Hints) -> Table:
    words, tags = (_beside(file, ending) for ending in ("in", "out"))
    return record_table(_records(words, tags, hints.encoding), file.name)


def _beside(file: DataFile, ending: str) -> Path:
    path = Path(file.path).expanduser()
    name = _NAME.sub(rf"\g<1>{ending}", path.name)
    if found := next(filter(Path.exists, [path.with_name(name), path.with_name(f"{name}.gz")]), None):
        return found
    raise UserError(
        f"There is no {path.with_name(name)}. A tagger needs the words in seq.in, and their tags in seq.out beside it. "
        "For the classes in a file named label, the task is text-classification."
    )


def _records(word_file: Path, tag_file: Path, encoding: str | None) -> Records:
    lines = zip_longest(read_aligned_lines(word_file, encoding), read_aligned_lines(tag_file, encoding))
    for number, pair in enumerate(lines, 1):
        words, tags = (_ITEM.findall(line[1]) if line else [] for line in pair)
        if None in pair and (words or tags):
            longer, shorter = (word_file, tag_file) if words else (tag_file, word_file)
            raise UserError(f"{longer} has a line {number}, but {shorter} ends before it. Give both the same lines.")
        with one_row:
            if len(words) != len(tags):
                raise UserError(
                    f"{word_file}, line {number} has {counted(len(words), 'word')}, but that line of {tag_file.name} "
                    f"has {counted(len(tags), 'tag')}. Give each word one tag, and both files the same lines."
                )
            if words:
                yield number, {"tokens": words, "tags": tags}


FORMAT = Format("slots", _open, recognises=_recognises)
