"""The data keys of the image tasks, their benchmark and their readers."""

import hashlib
import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from datasets import Dataset, Features, Value
from numpy.typing import NDArray
from tqdm.auto import tqdm

from hf_reprlearn.data.arguments import SourceArguments, limit_of
from hf_reprlearn.data.arrow import iter_column, select_rows, write_dataset
from hf_reprlearn.data.benchmark import Benchmark, by_name
from hf_reprlearn.data.finder import Origin
from hf_reprlearn.data.folds import Groups
from hf_reprlearn.data.labels.column import Cell, LabelColumn
from hf_reprlearn.data.labels.one_class import one_class_each
from hf_reprlearn.data.labels.renaming import RENAME_HELP, Renaming
from hf_reprlearn.data.locations import data_folder, find_file
from hf_reprlearn.data.reader import LoadedSplit, Reader, sample_note
from hf_reprlearn.data.seen import ExampleColumns
from hf_reprlearn.data.splits import Splits
from hf_reprlearn.errors import UserError
from hf_reprlearn.formats import columns
from hf_reprlearn.formats.bad_rows import one_row
from hf_reprlearn.formats.class_folders import subfolders
from hf_reprlearn.formats.files import is_table_name
from hf_reprlearn.formats.table import Row, empty
from hf_reprlearn.models.cnn.configuration_cnn import IMAGE_SIZE, SMALLEST_IMAGE
from hf_reprlearn.options import option, require_at_least
from hf_reprlearn.tasks.images.folders import refuse_splits, split_folder
from hf_reprlearn.tasks.images.tables import ImageTable

logger = logging.getLogger(__name__)

CIFAR10 = Benchmark(
    name="cifar10",
    credit="Krizhevsky 2009",
    language=None,
    sizes={"train": 50_000, "test": 10_000},
    scored_unit="examples",
    hub_id="uoft-cs/cifar10",
    labels=("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"),
)


@dataclass(kw_only=True)
class ImageData(SourceArguments):
    """Where the images come from."""

    dataset_name: str | None = option("A benchmark (cifar10) or the id of a Hub data set.")
    data_dir: str | None = option("A folder of images, or of the sub-folders train, validation and test.")
    train_file: str | None = option("Your own images: a folder, or a table of paths. It replaces the recipe's data.")
    validation_file: str | None = option("A folder or a table that replaces the validation split.")
    test_file: str | None = option("A folder or a table that replaces the test split.")
    image_column_name: str | None = option("A table's or a data set's column of images, if it has no usual name.")
    image_size: int | None = option(f"The side that images are scaled to. By default the model's, or {IMAGE_SIZE}.")
    max_train_samples: int | None = option("Use only so many training images, drawn at random from every class.")
    max_eval_samples: int | None = option("Likewise for validation.")
    max_predict_samples: int | None = option("Likewise for the test.")

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_least(self, image_size=SMALLEST_IMAGE)


@dataclass(kw_only=True)
class LabelledImageData(ImageData):
    """Where the images and their classes come from."""

    label_column_name: str | None = option("A table's or a data set's column of labels. Folders name their classes.")
    rename_labels: list[str] | None = option(RENAME_HELP)


class ImageReader(Reader[Any]):
    """Decodes each image once, into a data set on disk.

    An example has `pixels`, the bytes of a square RGB image, their `checksum`, and the `name` of its file or row.
    """

    arguments_class = ImageData
    benchmarks = by_name(CIFAR10)
    features = Features(pixels=Value("large_binary"), checksum=Value("string"), name=Value("string"))
    columns = ExampleColumns(["checksum"], ["label"])
    digest_columns: ClassVar[Sequence[str]] = ["checksum"]
    hub_source = "{name} ({split})"

    @property
    def size(self) -> int:
        return self.arguments.image_size or IMAGE_SIZE

    def named_benchmark(self) -> Benchmark | None:
        """A `--data_dir` whose splits lack the benchmark's classes holds the user's own images."""
        benchmark = super().named_benchmark()
        if benchmark is None or self.arguments.data_dir is None:
            return benchmark
        splits = subfolders(data_folder(self.arguments.data_dir, "train"))
        is_copy = any(tuple(path.name for path in subfolders(split)) == benchmark.labels for split in splits)
        return benchmark if is_copy else None

    def find_in_folder(self, folder: str, split: str, benchmark: Benchmark | None) -> Origin | None:
        """Tables that are named for splits come first, since they say which images belong to which."""
        tables = {name: find_file(folder, name, None) for name in ("train", split)}
        tables = {name: path for name, path in tables.items() if path and is_table_name(path)}
        path = tables.get(split) if tables else split_folder(data_folder(folder, split), split)
        return None if path is None else Origin.of_file(split, path)

    def open_images(self, origin: Origin) -> ImageTable:
        if origin.path is None:
            return ImageTable.of_dataset(origin.dataset, origin.source, self.arguments.image_column_name)
        if (path := Path(origin.path).expanduser()).is_dir():
            refuse_splits(path, origin.split)
        keys = self.arguments
        is_split = keys.data_dir is not None and path.parent == Path(keys.data_dir).expanduser()
        return ImageTable.open(origin.path, keys.image_column_name, keys.encoding, is_split)

    def example(self, images: ImageTable, row: Row) -> dict[str, Any]:
        pixels = images.pixels(row, self.size).tobytes()
        checksum = hashlib.blake2b(pixels, digest_size=16).hexdigest()
        return {"pixels": pixels, "checksum": checksum, "name": images.name(row)}

    def read(self, origin: Origin) -> LoadedSplit:
        images = self.open_images(origin)

        def examples() -> Iterator[dict[str, Any]]:
            for row in _with_progress_bar(images.table.read([images.column])):
                with one_row:
                    yield self.example(images, row)

        return self.stored(examples(), origin)

    def stored(self, examples: Iterator[dict[str, Any]], origin: Origin) -> LoadedSplit:
        if not len(dataset := write_dataset(examples, self.features)):
            raise empty(origin.source)
        return LoadedSplit(dataset, origin.name, sample_note(origin.benchmark, origin, len(dataset)))

    def fold_groups(self, splits: Splits, fold_size: int) -> Groups:
        return Groups(np.arange(len(splits.train)), _classes_of(splits.train))

    def limit(self, data: Dataset, split: str, whole: LoadedSplit) -> Dataset:
        """Draw at random, since folders are sorted by class. Each class keeps its share."""
        if (limit := limit_of(self.arguments, split)) is None or limit >= len(data):
            return data
        order = np.lexsort([np.random.default_rng(0).permutation(len(data)), _classes_of(data)])
        chosen = order[(2 * np.arange(limit) + 1) * len(data) // (2 * limit)]
        return select_rows(data, np.isin(np.arange(len(data)), chosen))

    def sizes(self, data: Dataset) -> dict[str, int]:
        return {"examples": len(data), "features": 3 * self.size**2}


class LabelledImageReader(ImageReader):
    """Also reads each image's `label`. `Splits.tags` are the classes.

    Args:
        arguments: The data keys.
        known: The classes of the model that is to be scored.
    """

    arguments_class = LabelledImageData
    digest_columns = ["checksum", "label"]

    def __init__(self, arguments: LabelledImageData, known: Sequence[str] = ()) -> None:
        super().__init__(arguments)
        self.known = known
        self.rename = Renaming(arguments.rename_labels)

    def read(self, origin: Origin) -> LoadedSplit:
        images = self.open_images(origin)
        table, cells = images.table, list[Cell]()
        if table.format == "folders" and "label" not in table.columns:
            raise columns.NoLabels(
                f"{table.source} has no sub-folders, so its images have no classes. Put each class in a folder of its "
                "own, or name a table with the columns `image` and `label`."
            )
        column = columns.label_column(table, self.arguments.label_column_name, [images.column])
        labels = LabelColumn(table, column, None, official=False)

        def examples() -> Iterator[dict[str, Any]]:
            for row in _with_progress_bar(table.read([images.column, column])):
                with one_row:
                    if (cell := row.cells.get(column)) in (None, "") or cell != cell:
                        raise UserError(f"{table.place(row.number)} has no class. Give it one, or remove it.")
                    example = self.example(images, row)
                    cells.append(labels.add(cell, row.number))
                    yield example

        split = self.stored(examples(), origin)
        labels.check_complete()
        classes = one_class_each(labels, self.known, self.rename).values
        return replace(split, data=split.data.add_column("label", [classes[cell] for cell in cells]))

    def read_training(self, origin: Origin) -> LoadedSplit:
        split = self.read(origin)
        self.known = sorted(set(iter_column(split.data, "label")))
        self.rename.refuse_unused(self.known)
        if len(self.known) < 2:
            raise UserError(f"{origin.source} has one class, {self.known[0]!r:.60}. A classifier needs two or more.")
        return split

    def read_scored(self, origin: Origin, training: LoadedSplit) -> LoadedSplit | None:
        """Data sets of competitions come with a test split that has no labels."""
        try:
            return self.read(origin)
        except columns.NoLabels:
            if origin.is_own:
                raise
            logger.warning("%s has no labels, and is not scored.", origin.source)
            return None

    def finish(self, splits: Splits, whole: LoadedSplit) -> Splits:
        return replace(splits, tags=set(self.known))


def side_of(images: Dataset) -> int:
    """Return the side in pixels at which a reader has stored these images."""
    return math.isqrt(len(images[0]["pixels"]) // 3)


def _with_progress_bar(rows: Iterator[Row]) -> Iterator[Row]:
    return iter(tqdm(rows, unit=" images", leave=False, disable=None))


def _classes_of(images: Dataset) -> NDArray[np.intp]:
    """Number the class of each image. Without labels they all have the same."""
    labels = list(iter_column(images, "label")) if "label" in images.column_names else [""] * len(images)
    return np.unique(labels, return_inverse=True)[1]
