"""The reader and the benchmark of coreference."""

from collections.abc import Iterable
from pathlib import Path

from datasets import Dataset

from hf_reprlearn.data.annotated import AnnotatedFolderReader, annotated_files
from hf_reprlearn.data.arrow import iter_column
from hf_reprlearn.data.benchmark import Benchmark, by_name
from hf_reprlearn.data.finder import Origin
from hf_reprlearn.data.seen import ExampleColumns
from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.table import Table
from hf_reprlearn.tasks.coreference.clusters import FEATURES, read_clusters

# LitBank has no fixed splits. In the order of their names, these of every ten documents go to each.
_LITBANK_POSITIONS = {"train": range(8), "validation": [8], "test": [9]}


class CoreferenceReader(AnnotatedFolderReader):
    """Reads `sentences` and `clusters`, with a row for each document."""

    features = FEATURES
    columns = ExampleColumns(inputs=["sentences"], labels=["clusters"])
    benchmarks = by_name(
        Benchmark(
            name="litbank",
            published_at="github.com/dbamman/litbank, in coref/conll",
            credit="Bamman, Lewke and Mansoor 2020",
            licence="CC BY 4.0",
            has_own_splits=False,
        )
    )

    def build(self, tables: Iterable[Table], source: str) -> Dataset:
        return read_clusters(tables, source)

    def count_words(self, dataset: Dataset) -> int:
        return sum(len(words) for sentences in iter_column(dataset, "sentences") for words in sentences)

    def find_in_folder(self, folder: str, split: str, benchmark: Benchmark | None) -> Origin | None:
        if benchmark is None:
            return super().find_in_folder(folder, split, benchmark)
        if len(files := annotated_files(Path(folder).expanduser())) < 10:
            raise UserError(f"--data_dir {folder} has {len(files)} *.conll files. Name LitBank's folder coref/conll.")
        chosen = [file for number, file in enumerate(files) if number % 10 in _LITBANK_POSITIONS[split]]
        return Origin(
            split=split, name=f"{len(chosen)} of {len(files)} files", source=folder, path=folder, parts=chosen
        )
