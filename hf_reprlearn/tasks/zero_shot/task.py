"""Zero-shot classification, which runs and scores the models of other tasks, and trains none."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

from datasets import Dataset
from transformers import AutoModelForSequenceClassification, PreTrainedModel, PreTrainedTokenizerBase

from hf_reprlearn.data.labels.problems import MULTI_LABEL, SINGLE_LABEL
from hf_reprlearn.errors import UserError
from hf_reprlearn.options import field_types
from hf_reprlearn.tasks.base import Task
from hf_reprlearn.tasks.classification.arguments import LabelledArguments
from hf_reprlearn.tasks.classification.data import LabelledReader, LabelledSplits
from hf_reprlearn.tasks.registry import register_task
from hf_reprlearn.tasks.zero_shot.candidates import ZeroShotOptions, classes_of, with_plain_labels
from hf_reprlearn.tasks.zero_shot.pipeline import NO_PAIRS, ZeroShotPipeline
from hf_reprlearn.tasks.zero_shot.scoring import ZeroShotScorer, with_candidates
from hf_reprlearn.text.messages import listed

_NO_TRAINING = (
    "zero-shot-classification trains nothing: it is a --task of `predict` and `evaluate`. To learn from examples, "
    "use --task text-classification."
)


@dataclass(kw_only=True)
class ZeroShotArguments(ZeroShotOptions, LabelledArguments):
    """The labelled texts to score, and the classes to choose from. By default those are the data's own."""

    def __post_init__(self) -> None:
        super().__post_init__()
        given = {"candidate_labels": self.candidate_labels, "labels_file": self.labels_file}
        self.candidate_labels, self.labels_file = with_plain_labels(given).get("candidate_labels"), None


@register_task(aliases=["zero-shot"])
class ZeroShotClassification(Task[LabelledSplits]):
    """Data has the columns `text` and `label`, which is one class or a list of them."""

    name = "zero-shot-classification"
    auto_class = AutoModelForSequenceClassification
    arguments_class = ZeroShotArguments
    reader_class = LabelledReader
    pipeline_class = ZeroShotPipeline
    needs_words = False

    arguments: ZeroShotArguments

    @classmethod
    def defaults(cls, values: Mapping[str, Any]) -> NoReturn:
        raise UserError(_NO_TRAINING)

    def training_setup(self, splits: LabelledSplits, tokenizer: Any, model: PreTrainedModel, seed: int) -> NoReturn:
        raise UserError(_NO_TRAINING)

    def load_split(self, split: str, model: PreTrainedModel, dataset: Dataset | None = None) -> Dataset:
        """Read a split. Its candidates are by default all of its classes, even if only a sample of it is scored."""
        examples, given = LabelledReader(self.arguments).load_examples(split, dataset), self.arguments.candidate_labels
        kind, labels, is_pair = examples.problem
        if is_pair:
            raise UserError(NO_PAIRS)
        if kind not in (SINGLE_LABEL, MULTI_LABEL):
            raise UserError(f"Zero-shot classification gives classes, but the data is for {kind}. Check its labels.")
        has_words = any(letter.isalpha() for label in labels for letter in label)
        if given is None and self.arguments.hypothesis_template is None and not has_words:
            raise UserError(
                f"The data's classes are {listed(labels)}, which say nothing to a model. Describe each in a "
                "--labels_file, or name them with --rename_labels."
            )
        if given is None and kind == SINGLE_LABEL and len(labels) < 2:
            raise UserError(f"The data has only the class {listed(labels)}. Name all classes with --candidate_labels.")
        return with_candidates(examples.dataset, labels, labels if given is None else list(classes_of(given)))

    def scorer(self, dataset: Dataset) -> ZeroShotScorer:
        """Return the scorer of a split that `load_split` has read."""
        options = {key: getattr(self.arguments, key) for key in [*field_types(ZeroShotOptions), "truncation"]}
        return ZeroShotScorer(dataset, options)

    def score(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, dataset: Dataset) -> dict[str, Any]:
        return self.scorer(dataset).scores(model, tokenizer)
