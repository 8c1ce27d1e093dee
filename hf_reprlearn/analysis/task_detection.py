"""Telling whether data has a label for each text or for each word, and loading it as `train` would."""

import logging
import os
import re
from collections import Counter
from collections.abc import Collection, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from hf_reprlearn.data.in_memory import pop_datasets, refuse_second_source
from hf_reprlearn.data.locations import find_file
from hf_reprlearn.data.seen import NOTHING_SEEN, SeenExamples
from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.annotations.label_studio import read_export
from hf_reprlearn.formats.annotations.repairs import Repairs
from hf_reprlearn.formats.annotations.spans import HEAD_RECORDS, has_spans
from hf_reprlearn.formats.bad_rows import skipping_bad_rows
from hf_reprlearn.formats.class_folders import entries
from hf_reprlearn.formats.columns import CATS, USUAL_NAMES, folded
from hf_reprlearn.formats.files import STDIN, DataFile
from hf_reprlearn.formats.intent_files import LABELS, TAGS, file_in, intent_folder
from hf_reprlearn.formats.json import is_task, json_records
from hf_reprlearn.formats.json_pairs import has_pairs, open_pairs
from hf_reprlearn.formats.registry import find_format, open_table
from hf_reprlearn.options import convert_all, field_types, fill
from hf_reprlearn.tasks.base import Task
from hf_reprlearn.tasks.classification.benchmarks import OTHERS
from hf_reprlearn.tasks.classification.sources import find_source
from hf_reprlearn.tasks.classification.task import TextClassification
from hf_reprlearn.tasks.registry import task_named
from hf_reprlearn.tasks.tagging.benchmarks import BENCHMARKS
from hf_reprlearn.tasks.tagging.records import Columns
from hf_reprlearn.tasks.tagging.task import TokenClassification
from hf_reprlearn.text.schemes import OUTSIDE, split_tag

logger = logging.getLogger(__name__)

TEXTS, WORDS = TextClassification, TokenClassification
DATA_KEYS = field_types(TEXTS.arguments_class, WORDS.arguments_class)

_ADVICE = f"Pass --task {TEXTS.name} for a label on each text, or --task {WORDS.name} for a tag on each word."
_HEAD_LINES = 500
_TAGGED_FORMATS = ("conllu", "brat", "webanno", "spacy-iob")


class Labelled(NamedTuple):
    """Data that has been read, and the task that read it."""

    task: Any
    splits: Any

    @property
    def tags_words(self) -> bool:
        return isinstance(self.task, WORDS)


def recognise_task(name: str | None, options: Mapping[str, Any]) -> type[Task]:
    """Return the task with this `name`, or without one that of the data which `options` name."""
    if name is None:
        task = WORDS if _has_tags(options) else TEXTS
        logger.info("The data is taken to be for %s. If it is not, pass --task.", task.name)
        return task
    if task_named(name) in (TEXTS, WORDS):
        return task_named(name)
    raise UserError(f"--task {name} is for `reprlearn train` only. {_ADVICE}")


def load_labelled(
    task_class: type[Task], options: Mapping[str, Any], seed: int, seen: SeenExamples = NOTHING_SEEN
) -> Labelled:
    """Read the splits that data keys name. `options` may also hold data sets, such as `train_dataset`."""
    known, values = field_types(task_class.arguments_class), dict(options)
    datasets = pop_datasets(values)
    if unknown := values.keys() - known:
        raise UserError(f"--{min(unknown)} is not a key of {task_class.name}. {_ADVICE}")
    refuse_second_source(values, "train" in datasets)
    task = task_class(arguments=fill(task_class.arguments_class, convert_all(values, known)))
    return Labelled(task, task.load_splits(seed, datasets, seen))


def _has_tags(options: Mapping[str, Any]) -> bool:
    of_texts, of_words = (field_types(task.arguments_class).keys() for task in (TEXTS, WORDS))
    if options.keys() & (of_texts - of_words):
        return False
    if options.keys() & (of_words - of_texts):
        return True
    if (dataset := options.get("train_dataset")) is not None:
        return _are_tagged(getattr(dataset, "column_names", None) or ())
    path, name = options.get("train_file"), str(options.get("dataset_name", ""))
    if path is None and (name in BENCHMARKS or name.lower() in ("glue", "sick", *OTHERS)):
        return name in BENCHMARKS
    if path is None and "data_dir" in options:
        path = find_file(str(options["data_dir"]), "train", None) or find_source(options["data_dir"], "train")
    if path is None and not options.keys() & {"data_dir", "dataset_name"}:
        raise UserError("There is no training data. Pass --train_file, --data_dir or --dataset_name.")
    if not isinstance(path, str | os.PathLike) or str(path) == STDIN or Path(path).is_fifo():
        raise UserError(f"The kind of this data cannot be seen beforehand. {_ADVICE}")
    with skipping_bad_rows(bool(options.get("skip_bad_rows"))):
        return _path_has_tags(Path(path).expanduser(), options.get("encoding"))


def _either(path: object, has_tags: bool, has_classes: bool) -> bool:
    """Return `has_tags`, or ask about data that has both kinds of label, or neither."""
    if has_tags == has_classes:
        raise UserError(f"{path} does not show whether its texts or its words are to be labelled. {_ADVICE}")
    return has_tags


def _path_has_tags(path: Path, encoding: str | None) -> bool:
    if folder := intent_folder(path):
        return _either(path, bool(file_in(folder, TAGS)), bool(file_in(folder, LABELS)))
    if path.is_dir():
        if next(path.rglob("*.ann"), None):
            return True
        inside = entries(path)
        return _either(
            path,
            any(each.suffix in (".conll", ".conllu", ".iob", ".iob2", ".bio") for each in inside),
            any(map(Path.is_dir, inside)),
        )
    if has_pairs(path, encoding):
        columns = open_pairs(path, encoding, ["train"], out_of_scope=True).columns
        return _either(path, "entities" in columns, "label" in columns or CATS in columns)
    return _file_has_tags(path, encoding)


def _are_tagged(columns: Collection[str]) -> bool:
    """Whether these are the columns of tagged sentences. A table of labelled texts may have `tokens` too."""
    return "tokens" in columns and not {"text", "label"}.issubset(columns)


def _file_has_tags(path: str | os.PathLike[str], encoding: str | None) -> bool:
    """Decide by the format and the first lines. Trying each reader would take a damaged table for CoNLL."""
    file, hints = DataFile(path, encoding), Columns().hints(encoding)
    if (kind := find_format(file, hints).name) == "json":
        return _json_has_tags(file)
    if kind in _TAGGED_FORMATS or kind == "fasttext":
        return kind in _TAGGED_FORMATS
    if kind != "conll":
        if kind == "spacy":
            raise UserError(f"{path} may hold both tags and classes. {_ADVICE}")
        table = open_table(file, hints)
        return _are_tagged(table.columns) or has_spans([record for _, record in islice(table.records(), _HEAD_LINES)])
    head = islice(file.lines(keep_damaged=True), _HEAD_LINES)
    lines = [
        line.strip() if line.strip(" \t,;") else "" for _, line in head if not line.startswith(("# ", "-DOCSTART-"))
    ]
    rows = [_cells(line, file.suffix == ".csv") for line in lines if line]
    header = set(map(folded, rows[0])) if rows else set()
    if header & {"word", "token"} and header & {"sentence", "sentenceid", "sentid", "sentence#"}:
        return True
    widths = Counter(len(row) for row in rows if not any(" " in cell.strip() for cell in row))
    width, count = max(widths.items(), key=lambda item: item[1], default=(0, 0))
    if width < 2 or count < 0.8 * len(rows):  # so a row is not one word and its tags
        return False
    tags = {cell.strip().upper() for row in rows for cell in row[1:]}
    if OUTSIDE in tags and any(split_tag(tag)[1] for tag in tags):
        return True
    has_sentences = "" in "\n".join(lines).strip().split("\n")
    if has_sentences and USUAL_NAMES.issuperset(map(folded, rows[0])):
        raise UserError(f"{path} has the header of a table, but single words and empty lines. {_ADVICE}")
    return has_sentences


def _json_has_tags(file: DataFile) -> bool:
    rows, unit = json_records(file)
    head = list(islice(rows, HEAD_RECORDS))
    records = [record for _, record in head]
    if records and is_task(records[0]):
        return bool(read_export(chain(head, rows), file.name, unit, Repairs()).span_controls)
    if any(isinstance(record.get(CATS), dict) and record[CATS] for record in records):
        return _either(file.name, any(record.get("entities") or record.get("ents") for record in records), True)
    return has_spans(records) or _are_tagged(set(chain.from_iterable(records)))


def _cells(line: str, is_csv: bool) -> list[str]:
    if "\t" in line:
        return line.split("\t")
    return re.split("[,;]", line) if is_csv or " " not in line else line.split()
