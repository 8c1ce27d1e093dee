"""From a pretraining recipe's data keys to its splits."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

from datasets import Dataset

from hf_reprlearn.data.arguments import LIMITS, SourceArguments
from hf_reprlearn.data.arrow import iter_column, write_dataset
from hf_reprlearn.data.benchmark import Benchmark
from hf_reprlearn.data.documents import FEATURES, Lines, document_rows, units_of_path, units_of_rows
from hf_reprlearn.data.locations import (
    canonical_split,
    find_file,
    given_splits,
    load_hub_splits,
    require_dataset,
    short_name,
)
from hf_reprlearn.data.running_text import text_of_rows
from hf_reprlearn.data.seen import NOTHING_SEEN, SeenExamples
from hf_reprlearn.data.splits import Splits, build_splits
from hf_reprlearn.errors import UserError
from hf_reprlearn.options import option

_ORIGINAL_NAMES = {"train": "train", "validation": "valid", "test": "test"}
_HUB_CONFIGS = {"wikitext-2": "wikitext-2-v1", "wikitext-103": "wikitext-103-v1"}
_ROWS_ARE_LINES = ("salesforce/wikitext", "wikitext")  # Hub copies of plain files, empty lines included
BENCHMARKS = {
    "ptb": Benchmark(
        files={split: f"ptb.{name}.txt" for split, name in _ORIGINAL_NAMES.items()},
        credit="Marcus et al. 1993, as prepared by Mikolov et al. 2010",
        licence="derived from LDC data, for research only",
    ),
    **dict.fromkeys(
        _HUB_CONFIGS,
        Benchmark(
            files={split: f"wiki.{name}.tokens" for split, name in _ORIGINAL_NAMES.items()},
            credit="Merity et al. 2016",
            licence="CC BY-SA 3.0",
            hub_id="Salesforce/wikitext",
        ),
    ),
}


@dataclass(kw_only=True)
class DocumentData(SourceArguments):
    """Where the text comes from, and what its lines are."""

    dataset_name: str | None = option(f"A benchmark ({', '.join(BENCHMARKS)}) or the id of a Hub data set.")
    train_file: str | None = option("Your own text: a plain file, a table, a .conll file, or a folder of them.")
    text_column_name: str | None = option("The column of text, in a table or a data set.")
    text_column_names: list[str] | None = option("The same, under the name that classification has for it.")
    validation_fraction: float = option("The share of the lines held out when there is no validation data.", 0.05)
    max_train_samples: int | None = option("Read only the first so many training lines.")
    join_lines: bool | None = option("Take each hard-wrapped paragraph as one line. `evaluate` does if training did.")
    split_sentences: bool | None = option("Make a line of each sentence. Likewise.")
    restore_documents: bool = option("Read the rows of the Hub's WikiText as the lines of its original files.", True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(names := {*filter(None, [self.text_column_name]), *(self.text_column_names or ())}) > 1:
            raise UserError("Several columns of text are named. Name one, or none to take a table's usual ones.")
        self.text_column_name = min(names, default=None)


def load_document_splits(
    arguments: DocumentData, seed: int, datasets: Mapping[str, Dataset], seen: SeenExamples = NOTHING_SEEN
) -> Splits:
    """Load every split. `datasets` are those that the caller holds in memory."""
    loader = _Loader(arguments, datasets)
    loaded = {"train": loader.require("train")}
    loaded |= {split: found for split in ("validation", "test") if (found := loader.load(split)) is not None}
    source = loader.sources["train"]
    if "validation" not in loaded and len(loaded["train"]) == 1:
        raise UserError(
            f"{source} is one line, so none can be held out. Pass --split_sentences, break it into lines, or "
            "pass --validation_file."
        )
    about = {"name": loader.name or source}
    if benchmark := loader.benchmark:
        about |= {"credit": benchmark.credit, "licence": benchmark.licence, "language": benchmark.language}
    if loader.hub_id and not Path(loader.hub_id).exists():
        about["hub_id"] = loader.hub_id
    return build_splits(loaded, loader.sources, about, arguments, seed, seen, _count_words)


def load_document_split(arguments: DocumentData, split: str, dataset: Dataset | None = None) -> Dataset:
    """Load one split, for evaluation."""
    split = canonical_split(split)
    return _Loader(arguments, {split: dataset}).require(split)


def _count_words(dataset: Dataset) -> int:
    return sum(len(text.split()) for text in iter_column(dataset, "text"))


class _Loader:
    """Takes each split from the first that has it: the caller's data sets, its own file, the folder, the Hub."""

    def __init__(self, arguments: DocumentData, given: Mapping[str, Dataset]) -> None:
        self.arguments = arguments
        self.given = given_splits(given)
        replaced = "train" in self.given or arguments.train_file is not None
        name, self.folder = (None, None) if replaced else (arguments.dataset_name, arguments.data_dir)
        self.benchmark = BENCHMARKS.get(name or "")
        if self.benchmark:
            self.name, self.hub_id = name, self.benchmark.hub_id
        else:
            self.name = name and short_name(name)
            self.hub_id = None if self.folder else name
        self.sources: dict[str, str] = {}

    def require(self, split: str) -> Dataset:
        if (dataset := self.load(split)) is None:
            where = f"{origin} has no {split} split" if (origin := self.folder or self.name) else "There is no text"
            raise UserError(f"{where}. Name a file or a folder of text with --{split}_file.")
        return dataset

    def load(self, split: str) -> Dataset | None:
        """Reading stops at the split's limit, so a streamed data set may have any size."""
        if (units := self._units(split)) is None:
            return None
        arguments, source = self.arguments, self.sources[split]
        rows = document_rows(units, source, bool(arguments.join_lines), bool(arguments.split_sentences))
        dataset = write_dataset(islice(rows, getattr(arguments, LIMITS[split])), FEATURES)
        if not len(dataset):
            raise UserError(f"{source} has no text. Check the path, and --text_column_name.")
        return dataset

    def _units(self, split: str) -> Iterable[Lines] | None:
        arguments, column = self.arguments, self.arguments.text_column_name
        path = getattr(arguments, f"{split}_file")
        if split in self.given:
            require_dataset(self.given[split], split)
            self.sources[split] = f"the {split} Dataset"
            return units_of_rows(self.given[split], column, self.sources[split])
        if path is None and self.folder is not None:
            path = find_file(self.folder, split, self.benchmark.files if self.benchmark else None)
        if path is not None:
            self.sources[split] = Path(path).resolve().name
            return units_of_path(path, arguments.encoding, column)
        if self.folder is None and self.name and split in self._hub_splits:
            self.sources[split] = self.name
            rows, source = self._hub_splits[split], f"{self.name} ({split})"
            if arguments.restore_documents and short_name(str(self.hub_id)).lower() in _ROWS_ARE_LINES:
                return [text_of_rows(rows, column, source)]
            return units_of_rows(rows, column, source)
        return None

    @cached_property
    def _hub_splits(self) -> dict[str, Dataset]:
        arguments = self.arguments
        if self.hub_id is None:
            files = ", ".join(self.benchmark.files.values()) if self.benchmark else "its files"
            raise UserError(f"{self.name} is not read from the Hub. Pass --data_dir, a folder that holds {files}.")
        config = arguments.dataset_config_name or _HUB_CONFIGS.get(self.name or "")
        return load_hub_splits(self.hub_id, config, arguments.dataset_revision, arguments.streaming)
