"""From a recipe's data keys to the train, validation and test splits."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

from datasets import Dataset

from hf_reprlearn.data.arguments import SourceArguments
from hf_reprlearn.data.arrow import iter_column
from hf_reprlearn.data.benchmark import BENCHMARKS
from hf_reprlearn.data.locations import (
    canonical_split,
    find_file,
    given_splits,
    load_hub_splits,
    require_dataset,
    short_name,
)
from hf_reprlearn.data.seen import NOTHING_SEEN, SeenExamples
from hf_reprlearn.data.splits import Splits, build_splits, first_rows
from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.annotations.repairs import Repairs
from hf_reprlearn.formats.annotations.spans import SpanReading
from hf_reprlearn.formats.files import display_name
from hf_reprlearn.formats.sentences import Sentence
from hf_reprlearn.options import option
from hf_reprlearn.tasks.tagging.corpus import build_corpus, check_tag_scheme, join_columns, read_file
from hf_reprlearn.tasks.tagging.known_documents import with_known_documents
from hf_reprlearn.tasks.tagging.records import read_dataset
from hf_reprlearn.tasks.tagging.segmented import read_segmented, split_into_characters, tag_words
from hf_reprlearn.text.schemes import OUTSIDE, UNKNOWN_TAG, scheme_of

logger = logging.getLogger(__name__)


@dataclass(kw_only=True)
class DataArguments(SourceArguments):
    """Where the data comes from and how to read it. Each field is a recipe key and a flag."""

    dataset_name: str | None = option(f"A benchmark ({', '.join(BENCHMARKS)}) or the id of a Hub data set.")
    text_column_name: str | None = option("The column of words: its name, or in a CoNLL file its number from 1.")
    label_column_name: str | None = option("The column of tags: its name, or in a CoNLL file its number from 1.")
    tag_scheme: str = option("Rewrite span tags as bio or bioes, as the nearer of the two (auto), or keep.", "auto")
    feature_column_names: list[str] | None = option("More columns of each word, for the templates of a feature-crf.")
    split_characters: bool | None = option("Tag each character, as in Chinese. Position digits are dropped.")
    segmentation: bool = option("Learn where words end, from segmented text. It implies --split_characters.", False)
    split_at_spaces: bool | None = option("Whether texts with spans are tokenised already. By default they show it.")
    skip_empty: bool = option("Leave out texts without a span, as not yet annotated.", False)
    list_repairs: bool = option("Name each span or text of an export that is mended or left out.", False)
    restore_documents: bool = option("Give a Hub copy of CoNLL-2003 the documents of the original files.", True)

    def __post_init__(self) -> None:
        check_tag_scheme(self.tag_scheme)
        if self.segmentation:
            if self.label_column_name or self.tag_scheme not in ("auto", "bioes") or self.split_characters is False:
                raise UserError(
                    "--segmentation gives characters its own tags. Leave out --label_column_name, --tag_scheme and "
                    "--split_characters."
                )
            self.split_characters = True
        if self.split_characters and self.feature_column_names:
            raise UserError("--feature_column_names describe words, and characters are tagged. Leave one out.")
        super().__post_init__()


def load_splits(
    arguments: DataArguments,
    seed: int,
    datasets: Mapping[str, Dataset] | None = None,
    seen: SeenExamples = NOTHING_SEEN,
) -> Splits:
    """Load every split in the training split's tag scheme. `datasets` are splits that the caller holds in memory."""
    loader = _Loader(arguments, datasets or {})
    loaded = {"train": loader.require("train")}
    tags = _tags(loaded["train"])
    for split in ("validation", "test"):
        if (dataset := _load_like_training(loader, split, tags)) is not None:
            loaded[split] = dataset
    source = loader.sources["train"]
    about: dict[str, Any] = {"name": loader.name or source}
    if loader.benchmark:
        about |= {"credit": loader.benchmark.credit, "licence": loader.benchmark.licence}
    elif loader.dataset_name == source and not Path(source).exists():
        about["hub_id"] = loader.dataset_name
    notes = {split: repairs.record() for split, repairs in loader.repairs.items()}
    splits = build_splits(loaded, loader.sources, about, arguments, seed, seen, count_tokens, ["tokens", "tags"], notes)
    if "train" in loader.word_marks:
        splits.description["segmentation"] = loader.word_marks["train"]
    return replace(splits, tags=tags)


def load_split(arguments: DataArguments, split: str, dataset: Dataset | None = None) -> Dataset:
    """Load one split, for evaluation. Nothing is held out, and the other splits need not exist."""
    split = canonical_split(split)
    return first_rows(_Loader(arguments, {split: dataset}).require(split), split, arguments)


class _Loader:
    """Takes each split from the first that has it: the caller's data sets, its own file, the folder, the Hub."""

    def __init__(self, arguments: DataArguments, given: Mapping[str, Dataset]) -> None:
        self.arguments = arguments
        self.given = given_splits(given)
        for split, dataset in self.given.items():
            require_dataset(dataset, split)
        replaced = "train" in self.given or arguments.train_file is not None
        self.dataset_name = None if replaced else arguments.dataset_name
        self.folder: str | Path | None = None if replaced else arguments.data_dir
        self.benchmark = BENCHMARKS.get(self.dataset_name or "")
        if self.benchmark and self.benchmark.folder:
            if self.folder is None:
                self.folder = self.benchmark.folder
            else:  # another folder holds the user's data, not a copy of a bundled sample
                self.benchmark = self.dataset_name = None
        self.name = self.dataset_name
        if self.name and not self.benchmark:
            self.name = short_name(self.name)
        self.sources: dict[str, str] = {}
        self.from_hub: set[str] = set()
        self.repairs: dict[str, Repairs] = {}
        self.word_marks: dict[str, str] = {}  # how each split of segmented text shows its words

    def require(self, split: str) -> Dataset:
        dataset = self.load(split, self.arguments.tag_scheme)
        if dataset is None and (origin := self.folder or self.name):
            hint = "" if self.name else ", or its benchmark with --dataset_name"
            raise UserError(f"{origin} has no {split} split. Name its file with --{split}_file{hint}.")
        if dataset is None:
            raise UserError(f"There is no {split} data. Pass --{split}_file, --data_dir or --dataset_name.")
        if all(tag == UNKNOWN_TAG for tags in iter_column(dataset, "tags") for tag in tags):
            raise UserError(f"{self.sources[split]} has no labelled word. Check --label_column_name.")
        return dataset

    def load(self, split: str, tag_scheme: str) -> Dataset | None:
        if (found := self._find(split)) is None:
            return None
        sentences, source, unit = found
        if self.arguments.segmentation:
            logger.info("%s: words are read from %s.", source, self.word_marks[split])
            return build_corpus(sentences, source, "bioes", unit)
        corpus = build_corpus(sentences, source, tag_scheme, unit)
        if split in self.from_hub and self.arguments.restore_documents:
            corpus = with_known_documents(corpus)
        return split_into_characters(corpus, source) if self.arguments.split_characters else corpus

    def _find(self, split: str) -> tuple[Iterator[Sentence], str, str] | None:
        """Return a split's sentences, what messages call it, and what they call a place in it."""
        arguments, benchmark, columns = self.arguments, self.benchmark, self.arguments.feature_column_names or []
        text_column, label_column = arguments.text_column_name, arguments.label_column_name
        path = getattr(arguments, f"{split}_file")
        tag_names: tuple[str, ...] = ()
        if split in self.given:
            dataset = self.given[split]
            source = self.sources[split] = f"the {split} Dataset"
        elif path is not None or self.folder is not None:
            if path is None and self.folder is not None:
                path = find_file(self.folder, split, benchmark.files if benchmark else None)
            if path is None:
                return None
            self.sources[split], unit = Path(display_name(path)).name, "line"
            if arguments.segmentation:
                self.word_marks[split], sentences = read_segmented(path, arguments.encoding, text_column)
            else:
                self.repairs[split] = Repairs(arguments.list_repairs)
                spans = SpanReading(arguments.split_at_spaces, arguments.skip_empty, self.repairs[split])
                sentences, unit = read_file(path, arguments.encoding, text_column, label_column, columns, spans)
            return sentences, display_name(path), unit
        elif self.dataset_name and split in self._hub_splits:
            dataset = self._hub_splits[split]
            self.from_hub.add(split)
            self.sources[split] = str(benchmark.hub_id if benchmark else self.name)
            source = f"{self.sources[split]} ({split})"
            if benchmark and label_column in (None, benchmark.hub_label_column):
                label_column, tag_names = benchmark.hub_label_column, benchmark.hub_tags
            columns = [dict(benchmark.hub_columns if benchmark else ()).get(column, column) for column in columns]
        else:
            return None
        if arguments.segmentation:
            self.word_marks[split], key = "lists of words", text_column or "tokens"
            return tag_words(read_dataset(dataset, source, key, key)), source, "row"

        def read(column: str | None) -> Iterator[Sentence]:
            return read_dataset(dataset, source, text_column, column, tag_names if column == label_column else ())

        return join_columns(read, label_column, columns, source), source, "row"

    @cached_property
    def _hub_splits(self) -> dict[str, Dataset]:
        hub_id, revision = str(self.dataset_name), self.arguments.dataset_revision
        if self.benchmark:
            if self.benchmark.hub_id is None:
                files = ", ".join(self.benchmark.files.values())
                raise UserError(f"{self.name} is not read from the Hub. Pass --data_dir, a folder that holds {files}.")
            hub_id, revision = self.benchmark.hub_id, revision or self.benchmark.hub_revision
        return load_hub_splits(hub_id, self.arguments.dataset_config_name, revision, self.arguments.streaming)


def _load_like_training(loader: _Loader, split: str, training_tags: set[str]) -> Dataset | None:
    """Load a split in the training data's scheme, or return None if there is none or its labels are withheld."""
    scheme, keep = scheme_of(training_tags), loader.arguments.tag_scheme == "keep"
    dataset = loader.load(split, scheme if scheme and not keep else loader.arguments.tag_scheme)
    if dataset is None:
        return None
    tags, source = _tags(dataset), loader.sources[split]
    if not tags:
        logger.warning("%s has no labelled word, so it is not used as the %s split.", source, split)
        return None
    if scheme_of(tags) != scheme and tags != {OUTSIDE}:
        if keep and scheme:
            return loader.load(split, scheme)
        raise UserError(
            f"{source} has span tags such as {min(tags)!r}, but the training data in {loader.sources['train']} has "
            "none. Check that the tags are in the same column of both."
        )
    return dataset


def count_tokens(dataset: Dataset) -> int:
    return sum(map(len, iter_column(dataset, "tokens")))


def _tags(dataset: Dataset) -> set[str]:
    return set(chain.from_iterable(iter_column(dataset, "tags"))) - {UNKNOWN_TAG}
