"""The data keys of question answering, its benchmarks and its reader."""

from dataclasses import dataclass, replace

import numpy as np
from datasets import Dataset, Features, List, Value

from hf_reprlearn.data.arguments import SourceArguments
from hf_reprlearn.data.arrow import iter_rows, write_dataset
from hf_reprlearn.data.benchmark import Benchmark, named_or_by_hub_id
from hf_reprlearn.data.finder import Origin, SplitFinder
from hf_reprlearn.data.folds import Groups, document_groups
from hf_reprlearn.data.reader import LoadedSplit, Reader, sample_note
from hf_reprlearn.data.seen import ExampleColumns, SeenExamples
from hf_reprlearn.data.splits import Splits
from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.table import Hints, empty
from hf_reprlearn.options import option
from hf_reprlearn.tasks.question_answering.answers import NOT_FOUND
from hf_reprlearn.tasks.question_answering.records import answered_questions, question_hints

FEATURES = Features(
    **dict.fromkeys(["id", "title", "context", "question"], Value("string")),
    answers={"text": List(Value("string")), "answer_start": List(Value("int32"))},
)


def _squad(version: str, hub_id: str, credit: str, train: int, dev: int) -> Benchmark:
    """Describe a version of SQuAD. A sample whose name starts like an official file is accepted in its place."""
    stems = {"train": f"train-{version}", "validation": f"dev-{version}"}
    return Benchmark(
        name=f"SQuAD {version}",
        credit=credit,
        licence="CC BY-SA 4.0",
        files={split: (f"{stem}.json", f"{stem}.json*", f"{stem}*.json*") for split, stem in stems.items()},
        sizes={"train": train, "validation": dev},
        reports_dev=True,
        hub_id=hub_id,
    )


BENCHMARKS = {
    "squad": _squad("v1.1", "rajpurkar/squad", "Rajpurkar et al. 2016", 87599, 10570),
    "squad_v2": _squad("v2.0", "rajpurkar/squad_v2", "Rajpurkar et al. 2018", 130319, 11873),
}


@dataclass(kw_only=True)
class QuestionData(SourceArguments):
    """Where the questions come from. Each field is a recipe key and a flag."""

    dataset_name: str | None = option("A benchmark (squad, squad_v2) or the id of a Hub data set in its layout.")
    data_dir: str | None = option("A folder with SQuAD's original files, or with train.*, dev.* and test.*.")
    validation_fraction: float = option("The share of training data held out when there is no validation data.", 0.05)
    guess_answer_offsets: bool = option(
        "If an answer occurs several times and no offset fits, learn the nearest or else the first.", False
    )


class QuestionReader(Reader[QuestionData]):
    """Reads the columns of `rajpurkar/squad`."""

    arguments_class = QuestionData
    benchmarks = BENCHMARKS
    features = FEATURES
    columns = ExampleColumns(inputs=["context", "question"], labels=["answers"])
    digest_columns = ("context", "question", "answers")

    def read(self, origin: Origin) -> LoadedSplit:
        """Scores compare texts, so the place of an answer matters only in the training split."""
        may_guess = origin.split != "train" or self.arguments.guess_answer_offsets
        dataset = write_dataset(answered_questions(self.open(origin), may_guess), FEATURES)
        if not len(dataset):
            raise empty(origin.source)
        return LoadedSplit(dataset, origin.name, sample_note(origin.benchmark, origin, len(dataset)))

    def hints(self) -> Hints:
        return question_hints(self.arguments.encoding)

    def named_benchmark(self) -> Benchmark | None:
        return named_or_by_hub_id(BENCHMARKS, self.arguments.dataset_name)

    def require(self, finder: SplitFinder, split: str) -> Origin:
        if finder.benchmark and split == "test" and not finder.own(split):
            raise UserError("SQuAD's test set is not public. Score the dev set, with --split validation.")
        return finder.require(split)

    def hold_out(self, whole: LoadedSplit, seed: int, seen: SeenExamples) -> tuple[Dataset, Dataset]:
        """Keep the questions of an article on one side, or without titles those of a passage."""
        ids = _documents(whole.data)
        by_document = whole.data.add_column("document_id", ids).select(np.argsort(ids, kind="stable"))
        return super().hold_out(replace(whole, data=by_document), seed, seen)

    def fold_groups(self, splits: Splits, fold_size: int) -> Groups:
        order = np.argsort(ids := _documents(splits.train), kind="stable")
        in_order = document_groups(Dataset.from_dict({"document_id": sorted(ids)}), fold_size)
        return Groups(in_order.group[np.argsort(order)])

    def sizes(self, data: Dataset) -> dict[str, int]:
        sizes = {"sentences": len(data), "words": 0, "unanswerable": 0, "answers_not_found": 0}
        for row in iter_rows(data):
            sizes["words"] += len(row["question"].split()) + len(row["context"].split())
            sizes["unanswerable"] += not row["answers"]["text"]
            sizes["answers_not_found"] += set(row["answers"]["answer_start"]) == {NOT_FOUND}
        return sizes


def _documents(dataset: Dataset) -> list[int]:
    """Number each question's article, or without a title its passage."""
    numbers: dict[int, int] = {}
    return [numbers.setdefault(hash(row["title"] or row["context"]), len(numbers)) for row in iter_rows(dataset)]
