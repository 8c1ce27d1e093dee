"""`seq.in` with a text on each line, and `label` with its class, as ATIS, SNIPS and few-shot samples are published."""

import os
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.files import read_aligned_lines
from hf_reprlearn.formats.table import Row, Table

TEXTS, LABELS, TAGS = "seq.in", "label", "seq.out"


def file_in(folder: Path, name: str) -> Path | None:
    """Return the file of this name, plain or gzipped."""
    return next(filter(os.path.isfile, (folder / name, folder / f"{name}.gz")), None)


def intent_folder(path: Path) -> Path | None:
    """Return the folder of `seq.in`, if `path` is that folder, that file, or the labels or tags beside it."""
    folder = path.parent if path.name.removesuffix(".gz") in (TEXTS, LABELS, TAGS) and path.is_file() else path
    return folder if file_in(folder, TEXTS) else None


def open_intents(folder: Path, encoding: str | None) -> Table:
    """Read the two files of an `intent_folder` side by side."""
    texts, labels = file_in(folder, TEXTS), file_in(folder, LABELS)
    if texts is None or labels is None:
        tags = f" {TAGS} has a tag for each word, which a recipe such as conll2003/bilstm-crf learns."
        raise UserError(
            f"{folder / TEXTS} has no file {LABELS!r} beside it. Add one, with the class of each line."
            + (tags if file_in(folder, TAGS) else "")
        )

    def read(_: list[str]) -> Iterator[Row]:
        pairs = zip_longest(read_aligned_lines(texts, encoding), read_aligned_lines(labels, encoding))
        for text, label in pairs:
            if not any(line and line[1].strip() for line in (text, label)):
                continue
            if text is None or label is None:
                longer, shorter = (texts, labels) if text else (labels, texts)
                raise UserError(f"{longer} has a line {(text or label)[0]}, but {shorter} ends before it. Align them.")
            yield Row(text[0], {"text": text[1], "label": label[1]})

    return Table(source=f"{texts} with {labels.name}", columns=["text", "label"], read=read, format="intents")
