"""Classes or a number for a text or a pair of texts, and multiple choice."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np
from datasets import Dataset
from numpy.typing import NDArray
from torch import Tensor
from transformers import (
    AutoModelForMultipleChoice,
    AutoModelForSequenceClassification,
    EvalPrediction,
    PreTrainedConfig,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)

from hf_reprlearn.data.arrow import iter_column, iter_rows, row_blocks, sorted_by
from hf_reprlearn.data.labels.matching import match_labels, renamed
from hf_reprlearn.data.labels.problems import MULTIPLE_CHOICE as _CHOICES
from hf_reprlearn.data.labels.renaming import Renaming
from hf_reprlearn.data.labels.weights import class_weights
from hf_reprlearn.data.seen import NOTHING_SEEN, SeenExamples
from hf_reprlearn.errors import UserError
from hf_reprlearn.metrics.classification import GLUE_SCORES, score_classes, score_label_sets, score_numbers
from hf_reprlearn.modeling.configuration import ReprlearnConfig, label_names, weights_of_classes
from hf_reprlearn.modeling.heads import IN_BATCH_KEYS
from hf_reprlearn.modeling.positions import has_window
from hf_reprlearn.modeling.sequence_classification import MULTIPLE_CHOICE, SIMILARITY, TASK, problem_type_of
from hf_reprlearn.nn.classification import MULTI_LABEL, REGRESSION, SINGLE_LABEL, classification_loss
from hf_reprlearn.runtime.texts import BATCH_TOKENS
from hf_reprlearn.tasks.base import Suite, Task
from hf_reprlearn.tasks.calibration import NO_DATA, NO_PROBABILITIES, Fit, calibrate_run
from hf_reprlearn.tasks.classification.arguments import ONLY_FOR_CLASSIFIERS, LabelledArguments
from hf_reprlearn.tasks.classification.benchmarks import glue_name, glue_task
from hf_reprlearn.tasks.classification.calibration import (
    abstention_labels,
    confidence_scores,
    decision_logits,
    fit_classifier,
    scored_labels,
)
from hf_reprlearn.tasks.classification.card import ClassificationCard, MultipleChoiceCard, TextsCard
from hf_reprlearn.tasks.classification.class_examples import with_class_examples
from hf_reprlearn.tasks.classification.collator import ClassificationCollator
from hf_reprlearn.tasks.classification.data import (
    ChoiceReader,
    LabelledReader,
    LabelledSplits,
)
from hf_reprlearn.tasks.classification.few_shot import with_linear_head
from hf_reprlearn.tasks.classification.pipeline import ClassificationPipeline, MultipleChoicePipeline
from hf_reprlearn.tasks.classification.predictor import COLUMN_KEYS, columns_of, run_on
from hf_reprlearn.tasks.classification.trees.reading import without_trees
from hf_reprlearn.tasks.classification.trees.training import learns_from_trees, on_trees, tree_scores
from hf_reprlearn.tasks.classification.windows import by_example, fitting_rows
from hf_reprlearn.tasks.registry import register_task
from hf_reprlearn.tasks.text_runner import TextRunner
from hf_reprlearn.tasks.training_setup import (
    FromLogits,
    TrainingSetup,
)
from hf_reprlearn.text.windows import batches_by_length
from hf_reprlearn.tokenization.texts import count_tokens, encode_texts

logger = logging.getLogger(__name__)

NO_CLASSES = ["apart", "together"]
"""The labels of a model that learnt from pairs without labels. Its head is never trained or used."""

_SCORES = {
    SINGLE_LABEL: ["accuracy", "macro_f1", "matthews_correlation"],
    MULTI_LABEL: ["f1", "macro_f1", "accuracy"],
    REGRESSION: ["mse", "spearmanr", "pearson"],
    _CHOICES: ["accuracy"],
}


@register_task(aliases=["sentiment-analysis"])
class TextClassification(Task[LabelledSplits]):
    """Data has the columns `text` and `label`, and for pairs `text_pair`."""

    name = TASK
    class_name_endings: ClassVar[tuple[str, ...]] = ("ForSequenceClassification",)
    auto_class = AutoModelForSequenceClassification
    arguments_class = LabelledArguments
    pipeline_class = ClassificationPipeline
    card_class: ClassVar[type[TextsCard]] = ClassificationCard
    reader_class: ClassVar[Any] = LabelledReader
    suite = Suite("GLUE", GLUE_SCORES, glue_name)
    needs_words = False
    unused_keys = IN_BATCH_KEYS

    arguments: LabelledArguments

    @classmethod
    def defaults(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        by_class = {"metric_for_best_model": "macro_f1"} if values.get("class_weights") else {}
        digits = {"normalize_digits": False}  # "1 star" is not "5 stars"
        return {"max_tokens_per_batch": None} | digits | by_class

    @classmethod
    def has_stock_head(cls, config: PreTrainedConfig) -> bool:
        return True

    @classmethod
    def check_runnable(cls, config: PreTrainedConfig, source: str) -> None:
        if cls.name != SIMILARITY and getattr(config, "task", None) == SIMILARITY and label_names(config) == NO_CLASSES:
            raise UserError(f"{source} learnt from pairs without labels, so it gives cosines, but no classes.")

    def problem_type(self, config: PreTrainedConfig) -> str:
        return problem_type_of(config)

    def new_model(
        self, model_class: Any, tokenizer: PreTrainedTokenizerBase, splits: LabelledSplits, settings: dict[str, Any]
    ) -> PreTrainedModel:
        if not hasattr(model_class, "without_features"):
            return super().new_model(model_class, tokenizer, splits, settings)
        terms = len(splits.training_rows) * (len(splits.problem.labels) if splits.problem.type == MULTI_LABEL else 1)
        settings = {"l2_penalty": 1 / terms} | settings  # a unit prior on each weight, against the summed loss
        return model_class.without_features(
            model_class.config_class.for_tokenizer(tokenizer, self.labels(splits), **settings)
        )

    def sized_for(self, model: Any, tokenizer: PreTrainedTokenizerBase, splits: LabelledSplits) -> Any:
        """Give a linear model the features of the data. In distillation they are paired with one label, not all."""
        if not hasattr(model, "with_features"):
            return model
        collator = ClassificationCollator(tokenizer, label_names(model.config), self.problem_type(model.config))
        cuts, window = self.arguments.truncation, tokenizer.model_max_length

        def batches() -> Iterator[list[Any]]:  # of similar length, or one long text would pad a thousand
            for block in row_blocks(splits.training_rows):
                lengths = [max(min(size, window) if cuts else size, 1) for size in count_tokens(tokenizer, block)]
                yield from ([block[at] for at in batch] for batch in batches_by_length(lengths, 64 * BATCH_TOKENS))

        return model.with_features(
            encode_texts(tokenizer, rows, cuts) | {"labels": collator.targets([row["label"] for row in rows])}
            for rows in batches()
        )

    def load_splits(
        self, seed: int, datasets: Mapping[str, Dataset], seen: SeenExamples = NOTHING_SEEN
    ) -> LabelledSplits:
        splits = super().load_splits(seed, datasets, seen)
        if splits.problem.type == _CHOICES and self.name != MULTIPLE_CHOICE:
            raise UserError(f"{splits.sources['train']} has multiple-choice questions. Add --task {MULTIPLE_CHOICE}.")
        if splits.problem.type not in _SCORES:
            raise UserError(f"{splits.sources['train']} has no labels. Check --label_column_name.")
        self._class_weights(splits)
        return splits

    def _class_weights(self, splits: LabelledSplits) -> dict[str, float] | None:
        if (given := self.arguments.class_weights) and splits.problem.type not in (SINGLE_LABEL, MULTI_LABEL):
            raise UserError(f"--class_weights are for classes, and this data is for {splits.problem.type}.")
        labels = iter_column(splits.training_rows, "label")
        return class_weights(given, splits.problem.labels, labels) if given else None

    def load_split(self, split: str, model: PreTrainedModel, dataset: Dataset | None = None) -> Dataset:
        """Read a split, with its labels under the model's names for them."""
        config, kind = model.config, self.problem_type(model.config)
        examples = LabelledReader(self.arguments, kind).load_examples(split, dataset, preferred=columns_of(config))
        problem = examples.problem
        if problem.type != kind:
            raise UserError(f"The model is for {kind}, but the data is for {problem.type}.")
        if kind != _CHOICES and getattr(config, "is_pair", problem.is_pair) != problem.is_pair:
            shapes = ("single texts", "pairs of texts")
            raise UserError(
                f"The model reads {shapes[config.is_pair]}, but the data has {shapes[problem.is_pair]}. Check "
                "--text_column_names."
            )
        others = abstention_labels(config, kind, self.arguments.out_of_scope)
        classes = [label for label in problem.labels if label not in others]
        return renamed(examples.dataset, match_labels(classes, label_names(config), examples.ids) | others)

    def texts(self, dataset: Dataset) -> Iterator[str]:
        for row in iter_rows(dataset):
            yield from (row["text"], row.get("text_pair", ""), *row.get("choices", ()))

    def labels(self, splits: LabelledSplits) -> list[str]:
        return splits.problem.labels or ["score"]

    def config_settings(self, splits: LabelledSplits) -> dict[str, Any]:
        return {"problem_type": splits.problem.type, "is_pair": splits.problem.is_pair} | self._data_settings(splits)

    def _data_settings(self, splits: LabelledSplits) -> dict[str, Any]:
        weights = None if self.arguments.contrastive else self._class_weights(splits)  # which only its head's fit uses
        return {key: getattr(self.arguments, key) for key in COLUMN_KEYS} | {"class_weights": weights}

    def examples(self, dataset: Dataset, tokenizer: PreTrainedTokenizerBase, config: PreTrainedConfig) -> Dataset:
        """Add each row's `length` in tokens, and make each window of a long one a row with the same label."""
        return fitting_rows(dataset, tokenizer, has_window(config), self.arguments.truncation)

    def truncates(self, config: PreTrainedConfig) -> bool:
        """Whether the collator is to keep rows within the window, as those of `examples` already are."""
        return self.arguments.truncation or has_window(config)

    def counts(self, dataset: Dataset, truncated: int) -> dict[str, int]:
        """Return how many examples were scored, and with `truncation` how many of them were cut."""
        return {"examples": len(dataset)} | ({"truncated": truncated} if self.arguments.truncation else {})

    def training_setup(
        self, splits: LabelledSplits, tokenizer: PreTrainedTokenizerBase, model: PreTrainedModel, seed: int
    ) -> TrainingSetup:
        config, loss = model.config, None
        rows = with_class_examples(splits, self.arguments)
        kind, labels = self.problem_type(config), label_names(config)
        if not isinstance(config, ReprlearnConfig):  # a stock head averages each batch, not each optimizer step
            weights = weights_of_classes(getattr(config, "class_weights", None), labels)
            loss = partial(_stock_loss, SINGLE_LABEL if kind == _CHOICES else kind, weights)
        held_out = without_trees(splits.validation)
        validation = fitting_rows(held_out, tokenizer, has_window(config), self.arguments.truncation, True)
        has_windows, validation = len(validation) > len(held_out), sorted_by(validation, "length")
        metrics = partial(self._validation_scores, kind, labels, validation if has_windows else None)
        has_trees = learns_from_trees(model, splits, rows)
        setup = TrainingSetup(
            examples=rows if has_trees else self.examples(without_trees(rows), tokenizer, config),
            collator=ClassificationCollator(tokenizer, labels, kind, self.truncates(config)),
            validation=FromLogits(validation, metrics, keeps_order=has_windows),
            loss=loss,
            calibrate=partial(calibrate_run, self, model, tokenizer, splits),
        )
        if has_trees:
            return on_trees(setup, self.arguments)
        if kind == _CHOICES or "targets" in rows.column_names:  # a student has its teacher's probabilities
            return setup
        return with_linear_head(setup, model, splits, rows, self.arguments, self._class_weights(splits))

    def calibrate(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, dataset: Dataset | None) -> Fit:
        if self.name != TASK or (kind := self.problem_type(model.config)) == REGRESSION:
            return NO_PROBABILITIES
        if dataset is None:
            return Fit({}, NO_DATA)
        gold = list(iter_column(dataset, "label"))
        references = ClassificationCollator(tokenizer, scored_labels(model.config, kind, gold), kind).targets(gold)
        logits = run_on(TextRunner(model, tokenizer, truncation=self.arguments.truncation), dataset)
        return fit_classifier(label_names(model.config), kind, logits.numpy(), references.numpy())

    def metric_names(self, splits: LabelledSplits) -> list[str]:
        return [*self._score_names(splits.problem.type), "loss"]

    def score(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, dataset: Dataset) -> dict[str, Any]:
        config, kind, gold = model.config, self.problem_type(model.config), list(iter_column(dataset, "label"))
        labels = scored_labels(config, kind, gold)
        references = ClassificationCollator(tokenizer, labels, kind).targets(gold).numpy()
        logits = run_on(runner := TextRunner(model, tokenizer, truncation=self.arguments.truncation), dataset).numpy()
        decisions = decision_logits(config, kind, labels, logits)
        answers = decisions if kind == REGRESSION else decisions > 0 if kind == MULTI_LABEL else decisions.argmax(1)
        if (answers == answers[0]).all() and (references != references[0]).any():
            logger.warning(
                "The classifier gives all %d examples the same answer. If that lasts, it needs more data, more epochs "
                "or another learning rate.",
                len(dataset),
            )
        confidence = confidence_scores(config, kind, logits, decisions, references)
        scores = self._scores(kind, labels, decisions, references) | tree_scores(model, tokenizer, dataset)
        return scores | confidence | self.counts(dataset, runner.truncated)

    def _score_names(self, kind: str) -> list[str]:
        official = GLUE_SCORES.get(glue_task(self.arguments) or "", ())
        return list(dict.fromkeys([*official, *_SCORES[kind]]))

    def _scores(self, kind: str, labels: Sequence[str], logits: NDArray[Any], gold: NDArray[Any]) -> dict[str, Any]:
        if kind == REGRESSION:
            scores = score_numbers(logits[:, 0], gold)
        elif kind == MULTI_LABEL:
            scores = score_label_sets(logits > 0, gold, labels)
        elif kind == _CHOICES:
            scores = {
                "accuracy": float(np.mean(logits.argmax(1) == gold)),
                "majority_baseline": float(np.bincount(gold).max() / len(gold)),
            }
        else:
            scores = score_classes(logits.argmax(1), gold, labels)
            if "f1" in self._score_names(kind):
                paraphrase = _paraphrase_label(labels, Renaming(self.arguments.rename_labels))
                scores["f1"] = scores["per_class"].get(paraphrase, {"f1": 0.0})["f1"]
        return {name: scores[name] for name in self._score_names(kind)} | scores

    def _validation_scores(
        self, kind: str, labels: Sequence[str], windows: Dataset | None, prediction: EvalPrediction
    ) -> dict[str, float]:
        logits = prediction.predictions[0] if isinstance(prediction.predictions, tuple) else prediction.predictions
        gold = prediction.label_ids
        if windows is not None and len(windows) == len(logits):  # the caller may have put in data of their own
            logits, gold = by_example(windows, logits, gold, kind)
        scores = self._scores(kind, labels, logits, gold)
        return {name: scores[name] for name in self._score_names(kind)}


@register_task()
class MultipleChoice(TextClassification):
    """Data has the columns `text`, `choices` and `label`, the index of the right choice."""

    name = MULTIPLE_CHOICE
    class_name_endings = ("ForMultipleChoice",)
    auto_class = AutoModelForMultipleChoice
    reader_class = ChoiceReader
    pipeline_class = MultipleChoicePipeline
    card_class = MultipleChoiceCard
    refused_keys = ONLY_FOR_CLASSIFIERS

    def problem_type(self, config: PreTrainedConfig) -> str:
        return _CHOICES

    def config_settings(self, splits: LabelledSplits) -> dict[str, Any]:
        return {"is_pair": True} | self._data_settings(splits)


def _stock_loss(
    kind: str, weights: list[float] | None, outputs: Any, labels: Tensor, num_items_in_batch: Tensor | None = None
) -> Tensor:
    return classification_loss(outputs.logits, labels, kind, num_items_in_batch, weights)


def _paraphrase_label(labels: Sequence[str], rename: Renaming) -> str:
    """The class whose F1 is reported for MRPC and QQP."""
    names = {rename(name).lower() for name in ("equivalent", "duplicate")}
    names |= {f"label_{name}" for name in names}
    return next((label for label in labels if label.lower() in names), labels[-1])
