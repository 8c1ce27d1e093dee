"""From a recipe's data keys to the splits of a run on questions."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from datasets import Dataset

from hf_reprlearn.data.arguments import LIMITS, SourceArguments
from hf_reprlearn.data.arrow import iter_rows
from hf_reprlearn.data.finder import Found, SplitFinder
from hf_reprlearn.data.holdout import hold_out
from hf_reprlearn.data.locations import canonical_split, find_file
from hf_reprlearn.data.seen import NOTHING_SEEN, SeenExamples
from hf_reprlearn.data.splits import Splits, digest_of, first_rows
from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.files import display_name
from hf_reprlearn.formats.table import dataset_table
from hf_reprlearn.options import option
from hf_reprlearn.tasks.question_answering.answers import NOT_FOUND
from hf_reprlearn.tasks.question_answering.records import load_question_file, read_answered

logger = logging.getLogger(__name__)


class Squad(NamedTuple):
    """A version of SQuAD, with the published number of questions in each split. The test set is not public."""

    version: str
    hub_id: str
    credit: str
    sizes: dict[str, int]


BENCHMARKS = {
    "squad": Squad("v1.1", "rajpurkar/squad", "Rajpurkar et al. 2016", {"train": 87599, "validation": 10570}),
    "squad_v2": Squad("v2.0", "rajpurkar/squad_v2", "Rajpurkar et al. 2018", {"train": 130319, "validation": 11873}),
}


@dataclass(kw_only=True)
class QuestionData(SourceArguments):
    """Where the questions come from. Each field is a recipe key and a flag."""

    dataset_name: str | None = option("A benchmark (squad, squad_v2) or the id of a Hub data set in its layout.")
    data_dir: str | None = option("A folder with SQuAD's original files, or with train.*, dev.* and test.*.")
    validation_fraction: float = option("The share of training data held out when there is no validation data.", 0.05)

    @property
    def benchmark(self) -> Squad | None:
        named = (squad for name, squad in BENCHMARKS.items() if self.dataset_name in (name, squad.hub_id))
        return next(named, None)


def load_question_splits(
    arguments: QuestionData, seed: int, datasets: Mapping[str, Dataset], seen: SeenExamples = NOTHING_SEEN
) -> Splits:
    """SQuAD's dev set is the test split here, and validation is held out of the training data."""
    loader = _Loader(arguments, datasets)
    found = {"train": loader.require("train"), "validation": loader.own("validation"), "test": loader.own("test")}
    if loader.benchmark:
        found["test"] = found["test"] or loader.published("validation")
    else:
        found = {split: each or loader.published(split) for split, each in found.items()}
    loaded = {split: each.dataset for split, each in found.items() if each}
    about = {split: each.about for split, each in found.items() if each}
    if held_out := "validation" not in loaded:
        about["validation"] = {"source": (source := about["train"]["source"])}
        parts = hold_out(_by_document(loaded["train"]), arguments.validation_fraction, seed, source, seen)
        loaded["train"], loaded["validation"] = parts
    about["validation"]["held_out"] = held_out
    loaded = {split: first_rows(loaded[split], split, arguments) for split in LIMITS if split in loaded}

    return Splits(
        train=loaded["train"],
        validation=loaded["validation"],
        test=loaded.get("test"),
        tags=set(),
        sources={split: about[split]["source"] for split in loaded},
        description=loader.describe(about["train"]["source"])
        | {split: about[split] | _sizes(dataset) for split, dataset in loaded.items()},
        digest=digest_of(loaded["train"], ["context", "question", "answers"]),
    )


def load_question_split(arguments: QuestionData, split: str, dataset: Dataset | None = None) -> Dataset:
    """Load one split under its own name. Nothing is held out, and the other splits need not exist."""
    split = canonical_split(split)
    return first_rows(_Loader(arguments, {split: dataset}).require(split).dataset, split, arguments)


class _Loader(SplitFinder[QuestionData]):
    def __init__(self, arguments: QuestionData, given: Mapping[str, Dataset | None]) -> None:
        super().__init__(arguments, given)
        self.benchmark = None if self.replaced else arguments.benchmark
        self.hub_id = self.benchmark.hub_id if self.benchmark else self.hub_id

    def require(self, split: str, folder_advice: str = "") -> Found:
        if self.benchmark and split == "test" and "test" not in self.given and self.arguments.test_file is None:
            raise UserError("SQuAD's test set is not public. Score the dev set, with --split validation.")
        return super().require(split, "For SQuAD's own files, add --dataset_name squad or squad_v2.")

    def published(self, split: str) -> Found | None:
        found = super().published(split)
        if found and self.benchmark and len(found.dataset) < (size := self.benchmark.sizes[split]):
            logger.warning(
                "%s is a sample: it has %d of the %d questions.", found.about["source"], len(found.dataset), size
            )
            found.about["sample_of"] = size
        return found

    def describe(self, training_source: str) -> dict[str, Any]:
        if squad := self.benchmark:
            about = {"credit": squad.credit, "licence": "CC BY-SA 4.0", "language": "en", "hub_id": squad.hub_id}
            return {"name": f"SQuAD {squad.version}", **about}
        return super().describe(training_source)

    def of_dataset(self, dataset: Dataset, source: str, split: str) -> Found:
        return Found(read_answered(dataset_table(dataset, source)), {"source": source})

    def of_file(self, path: str | Path, split: str) -> Found:
        dataset = load_question_file(path, encoding=self.arguments.encoding)
        return Found(dataset, {"source": Path(display_name(path)).name})

    def in_folder(self, folder: str, split: str) -> Found | None:
        path = _original(folder, split, self.benchmark) if self.benchmark else find_file(folder, split, None)
        return self.of_file(path, split) if path else None


def _original(folder: str, split: str, squad: Squad) -> Path:
    """The official file, or else a part of it whose name starts alike."""
    stem = f"{'dev' if split == 'validation' else split}-{squad.version}"
    for pattern in (f"{stem}.json*", f"{stem}*.json*"):
        if paths := sorted(Path(folder).expanduser().glob(pattern)):
            return paths[0]
    raise UserError(f"--data_dir {folder} has no {stem}.json, plain or gzipped. Name the folder that holds it.")


def _by_document(dataset: Dataset) -> Dataset:
    """Bring the questions of an article together, or without titles those of a passage."""
    numbers: dict[int, int] = {}
    documents = [numbers.setdefault(hash(row["title"] or row["context"]), len(numbers)) for row in iter_rows(dataset)]
    return dataset.add_column("document_id", documents).select(np.argsort(documents, kind="stable"))


def _sizes(dataset: Dataset) -> dict[str, int]:
    sizes = {"sentences": len(dataset), "words": 0, "unanswerable": 0, "answers_not_found": 0}
    for row in iter_rows(dataset):
        sizes["words"] += len(row["question"].split()) + len(row["context"].split())
        sizes["unanswerable"] += not row["answers"]["text"]
        sizes["answers_not_found"] += NOT_FOUND in row["answers"]["answer_start"]
    return sizes
