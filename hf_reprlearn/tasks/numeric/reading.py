"""Reading numeric examples and their labels from a table, an array or a data set."""

import logging
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from itertools import chain, islice, product
from typing import Any

import numpy as np
from datasets import Dataset, IterableDataset
from numpy.typing import NDArray

from hf_reprlearn.data.arrow import dataset_table
from hf_reprlearn.data.labels.column import LabelColumn
from hf_reprlearn.errors import UserError
from hf_reprlearn.formats import columns
from hf_reprlearn.formats.arrays import is_array_file, labels_beside, read_arrays
from hf_reprlearn.formats.bad_rows import BadRowError, one_row, skipping_bad_rows
from hf_reprlearn.formats.files import display_name, is_table_name, read_lines
from hf_reprlearn.formats.numbers import NUMBER, DecimalMarks
from hf_reprlearn.formats.registry import open_table
from hf_reprlearn.formats.table import Hints, Row, Table, decoded, empty
from hf_reprlearn.tasks.numeric.rows import NumericOptions, NumericRows, array_rows, image_shape, labels_and_classes
from hf_reprlearn.text.messages import listed

logger = logging.getLogger(__name__)


_ROW_NUMBER = re.compile(r"|id|idx|index|unnamed:\d+|indexlevel0")
_TRUTH = dict.fromkeys(("True", "TRUE", "true"), "1") | dict.fromkeys(("False", "FALSE", "false"), "0")
_NEVER_FEATURES = ("label", "labels", "class")
_FRACTION = re.compile(r"[-+]?\d*[.,]0*[1-9]\d*")
_SAMPLE_ROWS, _ROWS_AS_EVIDENCE = 100, 10


def read_numeric(given: Any, options: NumericOptions, labels: Any = None, name: str = "The data") -> NumericRows:
    """Read numeric examples into memory.

    Args:
        given: A file, a `Dataset`, a data frame, an array, or a tuple of an array and its labels.
        options: Which columns to read, and whether labels are needed.
        labels: A file or an array of labels, if they are not with the examples.
        name: What messages call data that is not a file.
    """
    if isinstance(given, tuple) and len(given) == 2 and np.ndim(given[1]) == 1 < np.ndim(given[0]):
        given, labels = given
    with _every_row() if options.labels and labels is not None else nullcontext():
        return _read(given, options, labels, name)


@contextmanager
def _every_row() -> Iterator[None]:
    """Suspend `--skip_bad_rows`. With the labels in a file of their own, a row less would shift all that follow."""
    with skipping_bad_rows(False):
        try:
            yield
        except BadRowError as error:
            raise UserError(f"{error} No row can be skipped, since the labels are matched by position.") from error


def _read(given: Any, options: NumericOptions, labels: Any, name: str) -> NumericRows:
    table_options = options._replace(labels=options.labels and labels is None)
    if isinstance(given, Dataset | IterableDataset):
        rows = table_rows(dataset_table(given, name), table_options)
    elif hasattr(given, "columns"):  # a data frame
        rows = table_rows(dataset_table(Dataset.from_pandas(given, preserve_index=False), name), table_options)
    elif not isinstance(given, str | os.PathLike):
        rows = array_rows(given, name)
    elif is_array_file(given):
        examples, *rest = read_arrays(given)
        rows = array_rows(examples, display_name(given))
        labels = next((each for each in (labels, *rest) if each is not None), labels_beside(given))
    else:
        named = [*filter(None, [options.label_column, options.known.label_column]), *(options.feature_columns or ())]
        hints = Hints(encoding=options.encoding, default_format="numbers", columns=["features", *named])
        rows = table_rows(open_table(given, hints), table_options)
    if (size := rows.features.shape[1]) != (expected := options.known.size or size):
        raise UserError(
            f"{rows.source} has {size} numbers in an example, but the model reads {expected}. If a column holds "
            "labels, name it with --label_column_name."
        )
    return _with_labels(rows, labels, options) if options.labels and rows.labels is None else rows


def _with_labels(rows: NumericRows, given: Any, options: NumericOptions) -> NumericRows:
    if given is None:
        raise UserError(
            f"{rows.source} has no labels. Name a file of them, as in --train_labels_file or --test_labels_file."
        )
    table, column = _label_table(given, options)
    labels = LabelColumn(table, column, None, official=False)
    cells = [labels.add(row.cells.get(column), row.number) for row in table.read([column])]
    if len(cells) != len(rows):
        raise UserError(
            f"{rows.source} has {len(rows):,} examples, but {table.source} has {len(cells):,} labels. Give one for "
            "each, in the same order."
        )
    return replace(rows, **labels_and_classes(labels, cells, options))


def _label_table(given: Any, options: NumericOptions) -> tuple[Table, str]:
    """Return a table and its column of labels. They may be given as a table, a flat array, or the lines of a file."""
    is_file = isinstance(given, str | os.PathLike)
    source, unit = display_name(given) if is_file else "The array of labels", "row"
    if is_file and is_table_name(given):
        table = open_table(given, Hints(encoding=options.encoding, columns=[options.label_column or "label"]))
        return table, columns.label_column(table, options.label_column, [])
    if is_file and not is_array_file(given):
        values, unit = [(number, line) for number, line in read_lines(given, options.encoding) if line.strip()], "line"
    else:
        array = np.asarray(read_arrays(given)[-1] if is_file else given)
        values = list(enumerate((array.ravel() if array.shape[1:] in ((), (1,)) else array).tolist()))
    rows = (Row(number, {"label": value}) for number, value in values)
    return Table(source=source, columns=["label"], read=lambda _: rows, unit=unit), "label"


def table_rows(table: Table, options: NumericOptions) -> NumericRows:
    """Read a table's features, and its labels if they are wanted. A cell may hold a list of numbers or an image."""
    rows = iter(table)
    if not (head := list(islice(rows, _SAMPLE_ROWS))):
        raise empty(table.source)
    label = _label_column(table, head, options)
    names = _feature_columns(table, head, label, options)
    labels, cells = LabelColumn(table, label or "", None, official=False), []

    def examples() -> Iterator[tuple[Row, NDArray[np.float32]]]:
        for row, vector in _vectors(table, names, chain(head, rows)):
            with one_row:
                if options.labels:
                    if (cell := row.cells.get(labels.column)) in (None, "") or cell != cell:
                        raise UserError(f"{table.place(row.number)} needs one label, but has none. Label or remove it.")
                    cells.append(labels.add(cell, row.number))
                yield row, vector

    found = examples()
    if (opening := next(found, None)) is None:
        raise UserError(f"{table.source} has no row that can be read. Check --feature_column_names.")
    first, size = opening[0], len(opening[1])
    features = np.fromiter((vector for _, vector in chain([opening], found)), np.dtype((np.float32, (size,))))
    return NumericRows(
        table.source,
        features,
        names=names if table.has_header else None,
        label_column=label,
        image_shape=image_shape(np.shape(decoded(first.cells[names[0]]))) if len(names) == 1 else None,
        **labels_and_classes(labels, cells, options) if options.labels else {},
    )


def _label_column(table: Table, head: Sequence[Row], options: NumericOptions) -> str | None:
    known = options.known
    if options.label_column is not None:
        return columns.label_column(table, options.label_column, [])
    if table.has_header:
        if known.label_column and known.names and (found := columns.find(table, known.label_column)):
            return found
        if options.labels:
            return columns.label_column(table, None, options.feature_columns or [])
        return next(filter(None, (columns.find(table, name) for name in _NEVER_FEATURES)), None)
    if known.label_column in table.columns and len(table.columns) - 1 == known.size:
        return known.label_column
    if not options.labels:
        return None
    if (column := _only_column_of_classes(table, head)) is None:
        raise UserError(
            f"{table.source} has no header, so it is not clear where the labels are in {_shown(head[0])}. Give their "
            f"column's number, from 1 to {len(table.columns)}, as --label_column_name, or a file of them, as in "
            "--train_labels_file."
        )
    return column


def _only_column_of_classes(table: Table, head: Sequence[Row]) -> str | None:
    """Return the only column of text, unless it may hold ids, or a last column of whole numbers may be the labels."""
    cells = {name: [str(row.cells.get(name, "")) for row in head] for name in table.columns}
    texts = [name for name in table.columns if not any(map(NUMBER.fullmatch, cells[name]))]
    if len(texts) != 1 or len(set(cells[texts[0]])) == len(head) >= _ROWS_AS_EVIDENCE:
        return None
    return None if all(cell.lstrip("+-").isdecimal() for cell in cells[table.columns[-1]]) else texts[0]


def _shown(row: Row) -> str:
    return f"{', '.join(map(str, islice(row.cells.values(), 20)))!r:.80}"


def _feature_columns(table: Table, head: Sequence[Row], label: str | None, options: NumericOptions) -> list[str]:
    if names := options.feature_columns or (table.has_header and options.known.names):
        present = set(table.columns)
        found = [name if name in present else columns.find(table, name) for name in names]
        if missing := [name for name, column in zip(names, found, strict=True) if column is None]:
            raise UserError(f"{table.source} lacks the features {listed(missing)}. It has {listed(table.columns)}.")
        if options.labels and label in found:
            raise UserError(f"{label!r} cannot be both a feature and the label. Change --feature_column_names.")
        return list(map(str, found))
    left_out = [name for name in table.columns if name == label or _ROW_NUMBER.fullmatch(columns.folded(name))]
    if unused := [name for name in left_out if name != label or not options.labels]:
        logger.info("%s: not taken as features: %s.", table.source, listed(unused))
    if not (names := [name for name in table.columns if name not in left_out]):
        raise UserError(f"{table.source} has no column of features, only {listed(table.columns)}.")
    if options.labels and not options.known.size:
        _refuse_doubtful_ids(table, head, [name for name in left_out if name != label], names[0])
    if table.has_header and len(names) > 1:
        if options.known.size:
            logger.warning("%s: the model has no names of features, so it reads the columns in order.", table.source)
        else:
            logger.info("%s: the features are %s.", table.source, listed(names))
    return names


def _refuse_doubtful_ids(table: Table, head: Sequence[Row], left_out: Sequence[str], first_feature: str) -> None:
    """Ask about a column whose name and content disagree on whether it numbers the rows.

    In a file that is sorted by class, a row's number would give its label away.
    """
    advice = "Name the features with --feature_column_names."
    for name, row in product(left_out, head):
        if _FRACTION.fullmatch(cell := str(row.cells.get(name))):
            raise UserError(
                f"{table.place(row.number)} has {cell} in {name!r}, which may be an id or a feature. {advice}"
            )
    cells = [str(row.cells.get(first_feature)) for row in head]
    counts = ([str(start + at) for at in range(len(head))] for start in (0, 1))
    if len(head) >= _ROWS_AS_EVIDENCE and cells in counts:
        raise UserError(
            f"{table.source}: column {first_feature!r} counts the rows, as in {_shown(head[1])}, so it may be an id "
            f"or a feature. {advice}"
        )


def _vectors(table: Table, names: Sequence[str], rows: Iterable[Row]) -> Iterator[tuple[Row, NDArray[np.float32]]]:
    size, marks, has_lists = None, DecimalMarks(table), False
    for row in rows:
        cells = [row.cells.get(name) for name in names]
        values = [_TRUTH.get(value, value) if isinstance(value, str) else value for value in cells]
        if has_lists := has_lists or (size is None and any(isinstance(decoded(each), list) for each in values)):
            values = list(map(decoded, values))
        elif table.decimal_comma:
            marks.add(row.number, cells)
            values = [str(value).replace(",", ".") for value in values]
        with one_row:
            if (vector := as_numbers(values)) is None:
                name = next(name for name, value in zip(names, values, strict=True) if as_numbers([value]) is None)
                raise UserError(
                    f"{table.place(row.number)} has {row.cells.get(name)!r:.60} in column {name!r:.60}, which is not a "
                    "number. Mend it, or choose columns with --feature_column_names and --label_column_name."
                )
            if len(vector) != (size := size or len(vector)):
                raise UserError(f"{table.place(row.number)} has {len(vector)} numbers, but the first row has {size}.")
            yield row, vector
    marks.finish()


def as_numbers(values: Sequence[Any]) -> NDArray[np.float32] | None:
    """Join numbers, their spellings and arrays of them into one vector. Return None unless all are finite."""
    try:
        with np.errstate(over="ignore"):
            if all(isinstance(value, str | int | float) for value in values):
                vector = np.array(values, np.float32)
            else:
                vector = np.concatenate([np.asarray(value, np.float32).ravel() for value in values])
    except (ValueError, TypeError, OverflowError):
        return None
    return vector if vector.size and np.isfinite(vector).all() else None
