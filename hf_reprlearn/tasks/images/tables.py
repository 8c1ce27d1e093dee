"""A folder, a table or a data set as rows that each have an image."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import starmap
from pathlib import Path
from typing import Any, NamedTuple, Self

from hf_reprlearn.errors import MissingPackageError, UserError
from hf_reprlearn.formats import columns
from hf_reprlearn.formats.images import (
    METADATA_NAMES,
    Pixels,
    image_files,
    is_image_name,
    open_image_folder,
    printable,
    read_image,
)
from hf_reprlearn.formats.registry import open_table
from hf_reprlearn.formats.table import Hints, Row, Table
from hf_reprlearn.tasks.images.metadata import joined_metadata, listed_path, metadata_files
from hf_reprlearn.text.messages import listed

USUAL_COLUMNS = ("image", "img", "file_name", "image_path", "path", "file")


class ImageTable(NamedTuple):
    """A table, its `column` of images, and the `folder` that relative paths in it start from."""

    table: Table
    column: str
    folder: Path = Path()

    @classmethod
    def open(
        cls,
        source: str | os.PathLike[str],
        column: str | None = None,
        encoding: str | None = None,
        is_split: bool = False,
    ) -> Self:
        """Open a folder of images, or a table of any format whose cells are paths or, in Parquet, whole files.

        A folder is read through its metadata, if it has any. That of a split may also lie in the folder above.
        """
        if (path := Path(source).expanduser()).is_dir():
            files = image_files(path)
            parts = {file: cls.open(file, column, encoding)[:2] for file in metadata_files(path, files, is_split)}
            if joined := joined_metadata(path, files, parts):
                return cls(*joined, path)
            return cls(table := open_image_folder(path, files), _image_column(table, column), path)
        if is_image_name(path):
            raise UserError(f"{source} is one image. Name its folder, or a table that lists images.")
        table = open_table(source, Hints(encoding=encoding, columns=[column] if column else USUAL_COLUMNS))
        return cls(table, _image_column(table, column), path.parent)

    @classmethod
    def of_dataset(cls, dataset: Any, source: str, column: str | None = None) -> Self:
        """Wrap a `datasets` data set. Its files are decoded as any others are, one at a time."""
        from datasets import Image

        from hf_reprlearn.data.arrow import dataset_table

        typed = [name for name, feature in (dataset.features or {}).items() if isinstance(feature, Image)]
        for name in typed:
            dataset = dataset.cast_column(name, Image(decode=False))
        table = dataset_table(dataset, source)

        def read(names: list[str]) -> Iterator[Row]:
            return starmap(Row, enumerate(dataset.with_format(None).select_columns(names)))

        column = _image_column(table, column or (typed[0] if len(typed) == 1 else None))
        return cls(replace(table, read=read) if typed else table, column)

    def image(self, row: Row) -> Any:
        """Return a row's image in a form that `read_image` takes."""
        cell = row.cells.get(self.column)
        if not isinstance(cell, str) or not cell.strip():
            return cell
        return self.folder / cell if self.table.format == "folders" else listed_path(self.folder, cell)

    def name(self, row: Row) -> str:
        """Return what a report calls a row's image: its path as the table has it, or else its row."""
        cell = row.cells.get(self.column)
        name = cell.get("path") if isinstance(cell, Mapping) else cell
        return printable(name) if isinstance(name, str) else f"{self.table.unit} {row.number}"

    def pixels(self, row: Row, size: int) -> Pixels:
        """Read a row's image, or raise a `UserError` that names the file and the row."""
        try:
            return read_image(self.image(row), size)
        except UserError as error:
            if self.table.format == "folders" or isinstance(error, MissingPackageError):
                raise
            raise UserError(f"{self.table.place(row.number)}: {error}") from error


def _image_column(table: Table, name: str | None) -> str:
    for wanted in USUAL_COLUMNS if name is None else [name]:
        if found := columns.find(table, wanted):
            return found
    raise UserError(
        f"{table.source} has no column {name or USUAL_COLUMNS[0]!r}, only {listed(table.columns)}. Call the column of "
        "images `image`, or to train or score on it, name it with --image_column_name."
        + " If it does not describe the images, rename it."
        * (Path(table.source).name in METADATA_NAMES)
    )
