"""The readers of labelled texts, pairs and multiple-choice questions."""

import json
import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from datasets import Dataset

from hf_reprlearn.data.arguments import limit_of
from hf_reprlearn.data.arrow import iter_column
from hf_reprlearn.data.benchmark import Benchmark
from hf_reprlearn.data.finder import Origin, SplitFinder
from hf_reprlearn.data.folds import Groups
from hf_reprlearn.data.holdout import hold_out
from hf_reprlearn.data.labels.matching import how_to_rename
from hf_reprlearn.data.labels.problems import MULTI_LABEL, MULTIPLE_CHOICE, SINGLE_LABEL, Problem, long_name
from hf_reprlearn.data.labels.renaming import Renaming
from hf_reprlearn.data.locations import MissingFile, canonical_split, data_folder
from hf_reprlearn.data.reader import LoadedSplit, Reader, sample_note
from hf_reprlearn.data.seen import ExampleColumns, SeenExamples
from hf_reprlearn.data.splits import Splits, digest_of
from hf_reprlearn.errors import UserError, suggestion
from hf_reprlearn.formats.annotations.repairs import Repairs
from hf_reprlearn.formats.brackets import TREE
from hf_reprlearn.formats.columns import NO_PREFERENCE, NoLabels, PreferredColumns
from hf_reprlearn.formats.table import Hints, Table
from hf_reprlearn.tasks.classification.arguments import LabelledArguments
from hf_reprlearn.tasks.classification.benchmarks import (
    BENCHMARKS,
    GLUE,
    find_benchmark,
    glue_name,
    glue_task,
    names_glue,
)
from hf_reprlearn.tasks.classification.examples import Examples, ReadOptions, read_examples
from hf_reprlearn.tasks.classification.sampling import stratified, stratified_cut, stratified_groups
from hf_reprlearn.tasks.classification.sources import find_source, open_source
from hf_reprlearn.tasks.classification.trees.reading import phrase_rows
from hf_reprlearn.text.messages import listed

logger = logging.getLogger(__name__)

_MISMATCHED = "_mismatched"


@dataclass(frozen=True, kw_only=True)
class LabelledSplits(Splits):
    """The splits of a classifier's run.

    Attributes:
        problem: The problem type and the classes.
        ids: The class that each number stands for, if a benchmark or a `ClassLabel` says so.
        on_phrases: Whether the labelled phrases of the training trees are examples too.
    """

    problem: Problem
    ids: Sequence[str] = ()
    on_phrases: bool = False

    @cached_property
    def training_rows(self) -> Dataset:
        """`train`, and any phrases of its trees. They are added so late that no held-out tree or fold gives any."""
        if not self.on_phrases:
            return self.train
        is_held_out = self.description.get("validation", {}).get("held_out")
        withheld = list(iter_column(self.validation, "text")) if is_held_out else []
        return phrase_rows(self.train, self.problem.labels, withheld)

    def require_texts_with_classes(self, flag: str) -> None:
        """Refuse a flag if the examples are pairs, or have numbers or choices for labels."""
        if self.problem.is_pair or self.problem.type not in (SINGLE_LABEL, MULTI_LABEL):
            raise UserError(
                f"{flag} is for single texts with classes. For this data, take a recipe such as glue/encoder."
            )


@dataclass(frozen=True, kw_only=True)
class _LabelledSplit(LoadedSplit):
    examples: Examples


class LabelledReader(Reader[LabelledArguments]):
    """Reads `text`, perhaps `text_pair` or `choices`, and `label`. Every split gets the training split's classes.

    Args:
        arguments: The data keys.
        problem_type: A trained model's problem type, which overrides that of the keys.
        with_tests: Whether `load_splits` reads the test splits.
        benchmark: The benchmark to read, in place of the one that the keys name.
    """

    arguments_class = LabelledArguments
    benchmarks = BENCHMARKS
    columns = ExampleColumns(inputs=["text", "text_pair", "choices"], labels=["label"])

    def __init__(
        self,
        arguments: LabelledArguments,
        problem_type: str | None = None,
        with_tests: bool = True,
        benchmark: Benchmark | None = None,
    ) -> None:
        super().__init__(arguments)
        self.with_tests = with_tests
        problem_type = long_name(problem_type) or arguments.problem_type
        benchmark, rename = benchmark or find_benchmark(arguments, problem_type), Renaming(arguments.rename_labels)
        self.options = ReadOptions(arguments=arguments, problem_type=problem_type, benchmark=benchmark, rename=rename)

    def load_split(self, split: str, dataset: Any = None, **options: Any) -> Dataset:
        """Return the examples of `load_examples`."""
        return self.load_examples(split, dataset, **options).dataset

    def load_examples(
        self, split: str, dataset: Any = None, labelled: bool = True, preferred: PreferredColumns = NO_PREFERENCE
    ) -> Examples:
        """Load one split with its problem type and classes.

        Args:
            split: The benchmark's own name for it, such as "validation_mismatched".
            dataset: The split, if the caller holds it in memory.
            labelled: Whether to read the labels. Prediction needs none.
            preferred: The columns that the model was trained on.
        """
        split = self.split_name(split)
        try:
            origin = self.require(self.finder({split: dataset}), split)
            loaded = self.checked(partial(self.read, labelled=labelled, preferred=preferred), origin)
        except NoLabels as error:
            if not (error.certain and split.startswith("test")):
                raise
            raise UserError(
                f"{error} If this is a benchmark's test set, its labels are withheld: score the dev set, with --split "
                f"{split.replace('test', 'validation')} or as the --test_file."
            ) from error
        if not self.options.rename.used:  # one split need not have every class
            self.options.rename.refuse_unused(loaded.examples.problem.labels)
        return replace(loaded.examples, dataset=self.limit(loaded.data, split, loaded))

    @classmethod
    def load_file(cls, path: str | os.PathLike[str], **options: Any) -> Dataset:
        """Read one file. The result has no `label` if the file holds only texts, or withholds its labels."""
        reader, origin = cls.for_file(options), Origin.of_file("train", path)

        def read(origin: Origin, labelled: bool) -> LoadedSplit:
            return LoadedSplit(reader._read_examples(origin, labelled=labelled)[0].dataset, origin.name)

        try:
            return reader.checked(read, origin, True).data
        except NoLabels as error:
            if not error.certain:
                raise
        return reader.checked(read, origin, False).data

    def open(self, origin: Origin, hints: Hints | None = None) -> Table:
        own = origin.path is not None and open_source(Path(origin.path).expanduser(), origin.split, self.arguments)
        return own or super().open(origin, hints)

    def read(self, origin: Origin, **options: Any) -> _LabelledSplit:
        examples, repairs = self._read_examples(origin, **options)
        notes = repairs.record() | sample_note(examples.benchmark, origin, examples.labelled_rows)
        notes |= {"has_trees": True} if TREE in examples.dataset.features else {}
        return _LabelledSplit(examples.dataset, origin.name, notes, examples=examples)

    def read_training(self, origin: Origin) -> _LabelledSplit:
        examples = (split := self.read(origin)).examples
        if examples.problem.type == SINGLE_LABEL and len(examples.places) < 2:
            raise UserError(
                f"Every example of {origin.name} has the label {listed(examples.places)}. Add examples of another "
                "class, or check --label_column_name."
            )
        return split

    def read_scored(self, origin: Origin, training: Any) -> _LabelledSplit | None:
        problem = training.examples.problem
        try:
            split = self.read(origin, problem_type=problem.type, like=training.examples)
        except NoLabels:
            if origin.is_own:
                raise
            logger.warning("%s has no labels, so it is not used as the %s split.", origin.name, origin.split)
            return None
        if split.examples.problem.is_pair != problem.is_pair:
            pairs, single = (training, split) if problem.is_pair else (split, training)
            raise UserError(
                f"{pairs.name} has pairs of texts, but {single.name} has single texts. Give them the same columns, or "
                "name those with --text_column_names."
            )
        if unknown := [label for label in split.examples.places if label not in problem.labels]:
            raise UserError(
                f"{split.examples.places[unknown[0]]} has the label {unknown[0]!r:.60}, which the training data lacks: "
                f"{training.name} has {listed(problem.labels)}. Correct it, or add training examples."
                f"{suggestion(unknown[0], problem.labels)} {how_to_rename(sorted(unknown))}"
            )
        return split

    def split_name(self, name: str) -> str:
        """MNLI's splits also go by "dev_matched" and "dev_mismatched"."""
        if name.endswith(_MISMATCHED):
            return canonical_split(name.removesuffix(_MISMATCHED)) + _MISMATCHED
        return canonical_split(name.removesuffix("_matched"))

    def named_benchmark(self) -> Benchmark | None:
        return self.options.benchmark

    def finder(self, datasets: Mapping[str, Any]) -> SplitFinder:
        finder = super().finder(datasets)
        if finder.benchmark:  # --dataset_config_name may have chosen it, in any spelling
            finder.config_name = None
        # A recipe's benchmark says nothing about the numbers in a user's own training file, unless the task is named.
        by_id = not finder.has_own_training or glue_task(self.arguments) is not None
        self.options = replace(self.options, by_id=by_id, rename=Renaming(self.arguments.rename_labels))
        return finder

    def find_in_folder(self, folder: str, split: str, benchmark: Benchmark | None) -> Origin | None:
        """A benchmark's files may be in a sub-folder with its name, as in `glue_data`. So may a split."""
        if benchmark is None:
            if origin := super().find_in_folder(folder, split, None):
                return origin
            return None if (path := find_source(folder, split)) is None else Origin.of_file(split, path)
        root, names = data_folder(folder, split), (str(benchmark.folder).lower(), benchmark.hub_config)
        own = next((sub for sub in sorted(root.iterdir()) if sub.name.lower() in names and sub.is_dir()), root)
        if (other := glue_name(own.resolve().name)) and GLUE[other].folder != benchmark.folder:
            raise UserError(
                f"--data_dir {folder} is the folder of {other}, not of {benchmark.name}. Change --task_name, or name "
                "the folder that holds all of the tasks."
            )
        return super().find_in_folder(str(own), split, benchmark)

    def require(self, finder: SplitFinder, split: str) -> Origin:
        if names_glue(self.arguments) and not (finder.benchmark or finder.has_own_training or finder.own(split)):
            raise UserError(
                f"GLUE needs --task_name, one of {', '.join(GLUE)}. For your own data pass --train_file, or "
                "--data_dir with --dataset_name null."
            )
        return finder.require(split)

    def scored_origins(self, finder: SplitFinder, roles: Sequence[str] = ("validation", "test")) -> dict[str, Origin]:
        """MNLI's mismatched dev set is a further test split."""
        if not self.with_tests:
            return super().scored_origins(finder, ["validation"])
        found, mismatched = super().scored_origins(finder, roles), finder.own(f"test{_MISMATCHED}")
        if mismatched is None and not finder.own("test"):
            try:
                mismatched = finder.published(f"validation{_MISMATCHED}")
            except MissingFile:
                logger.warning("%s has no mismatched dev set, so only the matched one is scored.", finder.folder)
        return found | ({f"test{_MISMATCHED}": mismatched} if mismatched else {})

    def hold_out(self, whole: Any, seed: int, seen: SeenExamples) -> tuple[Dataset, Dataset]:
        grouping = partial(stratified, problem_type=whole.examples.problem.type)
        return hold_out(whole.data, self.arguments.validation_fraction, seed, whole.name, seen, self.columns, grouping)

    def fold_groups(self, splits: Any, fold_size: int) -> Groups:
        return stratified_groups(splits.train, splits.problem.type, fold_size)

    def limit(self, data: Dataset, split: str, whole: Any) -> Dataset:
        return stratified_cut(data, whole.examples.problem.type, limit_of(self.arguments, split))

    def count_words(self, dataset: Dataset) -> int:
        if TREE in dataset.features:
            return sum(len(text.split()) for text in iter_column(dataset, "text"))
        choices = iter_column(dataset, "choices") if "choices" in dataset.features else ()
        return super().count_words(dataset) + sum(len(text.split()) for texts in choices for text in texts)

    def describe(self, finder: SplitFinder, whole: LoadedSplit) -> dict[str, Any]:
        about = super().describe(finder, whole)
        return about | ({"hub_config": finder.hub_config} if "hub_id" in about and finder.hub_config else {})

    def digest(self, train: Dataset, whole: Any) -> str:
        described = self.arguments.descriptions()
        return digest_of(train, prefix=json.dumps(whole.examples.problem) + (repr(described) if described else ""))

    def finish(self, splits: Splits, whole: Any) -> LabelledSplits:
        problem = whole.examples.problem
        self.options.rename.refuse_unused(problem.labels)
        if problem.type == SINGLE_LABEL and len(set(iter_column(splits.train, "label"))) < 2:
            limit = self.arguments.max_train_samples
            raise UserError(f"--max_train_samples {limit} leaves a single class. Give 2 or more.")
        on_phrases = self.arguments.train_on_phrases
        labelled = LabelledSplits(**vars(splits), problem=problem, ids=whole.examples.ids, on_phrases=on_phrases)
        if on_phrases:
            if TREE in splits.train.features and problem.type != SINGLE_LABEL:
                raise UserError(f"--train_on_phrases is for classes, and this run is for {problem.type}. Leave it out.")
            if TREE not in splits.train.features:
                raise UserError(
                    f"--train_on_phrases needs bracketed trees with a class at each root, and {whole.name} has none. "
                    "For SST, pass --dataset_name sst5-trees. Otherwise pass --train_on_phrases false."
                )
            splits.description["train"]["phrases"] = len(labelled.training_rows) - len(splits.train)
        return labelled

    def _read_examples(self, origin: Origin, **changes: Any) -> tuple[Examples, Repairs]:
        repairs, is_official = Repairs(self.arguments.list_repairs), origin.benchmark is not None
        options = replace(
            self.options, training=origin.split == "train", official=is_official, repairs=repairs, **changes
        )
        return read_examples(self.open(origin, options.hints()), options), repairs


class ChoiceReader(LabelledReader):
    """Reads `text`, `choices` and `label`."""

    def __init__(self, arguments: LabelledArguments) -> None:
        super().__init__(arguments, MULTIPLE_CHOICE)
