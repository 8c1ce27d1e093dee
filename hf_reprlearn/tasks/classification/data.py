"""From a recipe's data keys to the splits of a run."""

import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from datasets import Dataset

from hf_reprlearn.data.arguments import LIMITS
from hf_reprlearn.data.arrow import iter_column, iter_rows
from hf_reprlearn.data.labels.column import listed
from hf_reprlearn.data.labels.matching import how_to_rename
from hf_reprlearn.data.labels.problems import SINGLE_LABEL, Problem, long_name
from hf_reprlearn.data.labels.renaming import Renaming
from hf_reprlearn.data.locations import canonical_split, find_file, load_hub_splits, require_dataset, short_name
from hf_reprlearn.data.seen import NOTHING_SEEN, SeenExamples
from hf_reprlearn.data.splits import Splits, digest_of
from hf_reprlearn.errors import UserError, suggestion
from hf_reprlearn.formats.annotations.repairs import Repairs
from hf_reprlearn.formats.columns import NO_PREFERENCE, NoLabels, Preferred
from hf_reprlearn.formats.files import display_name
from hf_reprlearn.formats.table import dataset_table
from hf_reprlearn.tasks.classification.arguments import LabelledArguments
from hf_reprlearn.tasks.classification.benchmarks import (
    GLUE,
    LabelledBenchmark,
    find_benchmark,
    glue_name,
    glue_task,
    names_glue,
)
from hf_reprlearn.tasks.classification.examples import Examples, Reading, read_examples
from hf_reprlearn.tasks.classification.sampling import cut, hold_out

logger = logging.getLogger(__name__)

_MISMATCHED = "_mismatched"
_SAMPLE = "train_sample.*"  # stands in for a benchmark's training file


@dataclass(frozen=True, kw_only=True)
class LabelledSplits(Splits):
    """The data of one run. `more_tests` are reported beside `test`, as MNLI's mismatched dev set is.

    `ids` has the class that each number stands for, if a benchmark or a `ClassLabel` says so.
    """

    problem: Problem
    more_tests: dict[str, Dataset]
    ids: Sequence[str] = ()


def load_labelled_splits(
    arguments: LabelledArguments,
    seed: int,
    datasets: Mapping[str, Dataset] | None = None,
    with_tests: bool = True,
    seen: SeenExamples = NOTHING_SEEN,
) -> LabelledSplits:
    """Load every split with the training split's classes. `datasets` are splits that the caller holds in memory.

    Where a benchmark withholds its test labels, its dev set is the test split here, and validation is held out.
    """
    loader = _Loader(arguments, datasets or {}, arguments.problem_type)
    training = loader.require("train", arguments.problem_type)
    problem, source = training.problem, loader.sources["train"]
    if problem.type == SINGLE_LABEL and len(training.places) < 2:
        raise UserError(
            f"Every example of {source} has the label {listed(training.places)}. Add examples of another class, or "
            "check --label_column_name."
        )
    read, sources = {"train": training}, {"train": source}
    for role, split in loader.roles().items():
        if (with_tests or role == "validation") and (examples := loader.load_like(training, split)) is not None:
            read[role], sources[role] = examples, loader.sources[split]
    loader.rename.refuse_unused(problem.labels)
    loaded = {role: examples.dataset for role, examples in read.items()}
    if held_out := "validation" not in loaded:
        sources["validation"] = source
        loaded["train"], loaded["validation"] = hold_out(
            training.dataset, problem.type, arguments.validation_fraction, seed, source, seen
        )
    order = [role for role in (*LIMITS, f"test{_MISMATCHED}") if role in loaded]
    loaded = {role: cut(loaded[role], problem.type, _limit(arguments, role)) for role in order}
    if problem.type == SINGLE_LABEL and len(set(iter_column(loaded["train"], "label"))) < 2:
        raise UserError(f"--max_train_samples {arguments.max_train_samples} leaves a single class. Give 2 or more.")

    description = loader.describe()
    for role, dataset in loaded.items():
        description[role] = {"source": sources[role], "sentences": len(dataset), "words": _count_words(dataset)}
        if role in read:
            description[role] |= read[role].record
            if size := _sample_of(read[role], role, sources[role]):
                description[role]["sample_of"] = size
    description["validation"]["held_out"] = held_out
    return LabelledSplits(
        train=loaded["train"],
        validation=loaded["validation"],
        test=loaded.get("test"),
        tags=set(),
        sources=sources,
        description=description,
        digest=digest_of(loaded["train"], prefix=json.dumps(problem)),
        problem=problem,
        ids=training.ids,
        more_tests={role: dataset for role, dataset in loaded.items() if role not in LIMITS},
    )


def load_labelled_split(
    arguments: LabelledArguments,
    split: str,
    problem_type: str | None = None,
    dataset: Dataset | None = None,
    labelled: bool = True,
    preferred: Preferred = NO_PREFERENCE,
) -> tuple[Dataset, Problem]:
    """Return the rows and the problem of `load_labelled_examples`."""
    examples = load_labelled_examples(arguments, split, problem_type, dataset, labelled, preferred)
    return examples.dataset, examples.problem


def load_labelled_examples(
    arguments: LabelledArguments,
    split: str,
    problem_type: str | None = None,
    dataset: Dataset | None = None,
    labelled: bool = True,
    preferred: Preferred = NO_PREFERENCE,
) -> Examples:
    """Load one split under its own name, for evaluating or, without `labelled`, for predicting.

    Nothing is held out, and the other splits need not exist. `problem_type` is the model's, if that is known.
    """
    split, problem_type = _canonical(split), long_name(problem_type) or arguments.problem_type
    try:
        loader = _Loader(arguments, {split: dataset}, problem_type)
        examples = loader.require(split, problem_type, labelled=labelled, preferred=preferred)
    except NoLabels as error:
        if not (error.certain and split.startswith("test")):
            raise
        dev = split.replace("test", "validation")
        raise UserError(
            f"{error} If this is a benchmark's test set, its labels are withheld: score the dev set, with --split "
            f"{dev} or as the --test_file."
        ) from error
    _sample_of(examples, split, f"The {split} split")
    if not loader.rename.used:  # one split need not have every class
        loader.rename.refuse_unused(examples.problem.labels)
    return replace(examples, dataset=cut(examples.dataset, examples.problem.type, _limit(arguments, split)))


class _Loader:
    """Takes each split from the first that has it: the caller's data sets, its own file, the folder, the Hub."""

    def __init__(
        self, arguments: LabelledArguments, given: Mapping[str, Dataset | None], problem_type: str | None
    ) -> None:
        self.arguments = arguments
        self.given = {_canonical(name): dataset for name, dataset in given.items() if dataset is not None}
        for split, dataset in self.given.items():
            require_dataset(dataset, split)
        self.replaced = "train" in self.given or arguments.train_file is not None
        self.named = find_benchmark(arguments, problem_type)
        self.benchmark = None if self.replaced else self.named
        self.folder = None if self.replaced else arguments.data_dir
        if self.benchmark:
            self.hub_id, self.hub_config = self.benchmark.hub_id, self.benchmark.hub_config
        else:
            self.hub_id = None if self.replaced else arguments.dataset_name
            self.hub_config = arguments.dataset_config_name
        self.hub_splits: dict[str | None, dict[str, Dataset]] = {}
        self.sources: dict[str, str] = {}
        self.rename = Renaming(arguments.rename_labels)

    def roles(self) -> dict[str, str]:
        """Map each part of a run but training to the split that plays it."""
        roles = {"validation": "validation", "test": "test", f"test{_MISMATCHED}": f"test{_MISMATCHED}"}
        if not (self.benchmark and self.benchmark.reports_dev):
            return roles
        own = {role: split for role, split in roles.items() if self._is_own(split)}
        if "test" not in own:
            own = {"test": "dev", f"test{_MISMATCHED}": f"dev{_MISMATCHED}"} | own
        return own

    def require(self, split: str, problem_type: str | None, **settings: Any) -> Examples:
        examples = self._load(split, self._reading(problem_type, training=split == "train", **settings))
        if examples is not None:
            return examples
        flag = f"--{split.removesuffix(_MISMATCHED)}_file"
        if self.benchmark and self.folder and split in self.benchmark.files:
            raise self._missing(self.benchmark, split)
        if origin := self.folder or self.hub_id:
            raise UserError(f"{origin} has no {split} split. Choose another, or name a file with {flag}.")
        raise UserError(f"There is no {split} data. Pass {flag}, --data_dir or --dataset_name.")

    def load_like(self, training: Examples, split: str) -> Examples | None:
        """Load a split with the training data's classes, or return None if there is none or it has no labels."""
        try:
            examples = self._load(split, self._reading(training.problem.type, like=training))
        except NoLabels:
            if self._is_own(split):
                raise
            logger.warning("%s has no labels, so it is not used as the %s split.", self.sources[split], split)
            return None
        if examples is None:
            if self.benchmark and self.folder and _canonical(split) in self.benchmark.files:
                if not split.endswith(_MISMATCHED):
                    raise self._missing(self.benchmark, split)
                logger.warning("%s has no mismatched dev set, so only the matched one is scored.", self.folder)
            return None
        if examples.problem.is_pair != training.problem.is_pair:
            pairs, single = ("train", split) if training.problem.is_pair else (split, "train")
            raise UserError(
                f"{self.sources[pairs]} has pairs of texts, but {self.sources[single]} has single texts. Give them "
                "the same columns, or name those with --text_column_names."
            )
        known = training.problem.labels
        if unknown := [label for label in examples.places if label not in known]:
            label = unknown[0]
            advice = f"Correct it, or add training examples.{suggestion(label, known)}"
            raise UserError(
                f"{examples.places[label]} has the label {label!r:.60}, which the training data lacks: "
                f"{self.sources['train']} has {listed(known)}. {advice} {how_to_rename(sorted(unknown))}"
            )
        return examples

    def describe(self) -> dict[str, Any]:
        hub_id = self.hub_id if self.benchmark or not self.folder else None
        description = {"name": short_name(hub_id) if hub_id else self.sources["train"]}
        if benchmark := self.benchmark:
            description = {
                "name": benchmark.name,
                "credit": benchmark.credit,
                "licence": benchmark.licence,
                "language": "en",
            }
        if hub_id and not Path(hub_id).exists():
            description["hub_id"] = hub_id
            if self.hub_config:
                description["hub_config"] = self.hub_config
        return description

    def _reading(self, problem_type: str | None, **settings: Any) -> Reading:
        # A recipe's benchmark says nothing about the numbers in a user's own training file, unless the task is named.
        by_id = not self.replaced or glue_task(self.arguments) is not None
        settings |= {"benchmark": self.named, "by_id": by_id, "repairs": Repairs(self.arguments.list_repairs)}
        return Reading(arguments=self.arguments, problem_type=problem_type, rename=self.rename, **settings)

    def _is_own(self, split: str) -> bool:
        return split in self.given or getattr(self.arguments, f"{split}_file", None) is not None

    def _load(self, name: str, reading: Reading) -> Examples | None:
        """The name "dev" asks for the benchmark's validation split even where the user's own replaces it."""
        if name in self.given:
            self.sources[name] = f"the {name} Dataset"
            return read_examples(dataset_table(self.given[name], self.sources[name]), reading)
        split, path = _canonical(name), getattr(self.arguments, f"{name}_file", None)
        if path is None:
            if not self.replaced and names_glue(self.arguments) and not self.benchmark:
                raise UserError(
                    f"GLUE needs --task_name, one of {', '.join(GLUE)}. For your own data pass --train_file."
                )
            if split not in (self.benchmark.files if self.benchmark else LIMITS):
                return None
            reading = replace(reading, official=self.benchmark is not None)
            if self.folder is None:
                return self._load_from_hub(name, split, reading)
            if (path := self._find_file(self.folder, split)) is None:
                return None
        self.sources[name] = Path(display_name(path)).name
        return read_examples(reading.open(path), reading)

    def _find_file(self, data_dir: str, split: str) -> Path | None:
        folder = Path(data_dir).expanduser()
        if self.benchmark is None or not folder.is_dir():
            return find_file(data_dir, split.removesuffix(_MISMATCHED), None)
        spellings = (self.benchmark.folder.lower(), self.benchmark.hub_config)
        folder = next(
            (sub for sub in sorted(folder.iterdir()) if sub.name.lower() in spellings and sub.is_dir()), folder
        )
        if (other := glue_name(folder.resolve().name)) and GLUE[other].folder != self.benchmark.folder:
            raise UserError(
                f"--data_dir {data_dir} is the folder of {other}, not of {self.benchmark.name}. Change "
                "--task_name, or name the folder that holds all of the tasks."
            )
        paths = [folder / f"{name}{ending}" for name in self.benchmark.files[split] for ending in ("", ".gz")]
        paths += sorted(folder.glob(_SAMPLE)) if split == "train" else []
        return next((path for path in paths if path.is_file()), None)

    def _missing(self, benchmark: LabelledBenchmark, name: str) -> UserError:
        flag = "test" if name == "dev" else name.removesuffix(_MISMATCHED)
        return UserError(
            f"--data_dir {self.folder} has no {benchmark.files[_canonical(name)][0]} of {benchmark.name}, plain "
            f"or gzipped. Name the folder that holds it or {benchmark.folder}/, or a file with --{flag}_file."
        )

    def _load_from_hub(self, name: str, split: str, reading: Reading) -> Examples | None:
        if self.hub_id is None:
            if self.benchmark:
                files = ", ".join(names[0] for names in self.benchmark.files.values())
                raise UserError(
                    f"{self.benchmark.name} is not read from the Hub. Pass --data_dir, a folder with {files}."
                )
            return None
        config = self.benchmark.hub_split_configs.get(split, self.hub_config) if self.benchmark else self.hub_config
        if config not in self.hub_splits:
            arguments = self.arguments
            self.hub_splits[config] = load_hub_splits(
                self.hub_id, config, arguments.dataset_revision, arguments.streaming
            )
        dataset = self.hub_splits[config].get(split.removesuffix(_MISMATCHED))
        if dataset is None:
            return None
        self.sources[name] = f"{short_name(self.hub_id)} ({split})"
        return read_examples(dataset_table(dataset, self.sources[name]), reading)


def _sample_of(examples: Examples, split: str, source: str) -> int | None:
    """Warn if these are known to be only part of a benchmark's split, and return the size of the whole."""
    if examples.origin is None:
        return None
    benchmark, count = examples.origin
    if size := benchmark.sample_of(split, count):
        logger.warning("%s is a sample: it has %d of the %d examples of %s.", source, count, size, benchmark.name)
    return size


def _canonical(split: str) -> str:
    if split.endswith(_MISMATCHED):
        return canonical_split(split.removesuffix(_MISMATCHED)) + _MISMATCHED
    return canonical_split(split.removesuffix("_matched"))


def _limit(arguments: LabelledArguments, split: str) -> int | None:
    return getattr(arguments, LIMITS[split.removesuffix(_MISMATCHED)])


def _count_words(dataset: Dataset) -> int:
    texts = (
        text for row in iter_rows(dataset) for text in (row["text"], row.get("text_pair", ""), *row.get("choices", ()))
    )
    return sum(len(text.split()) for text in texts)
