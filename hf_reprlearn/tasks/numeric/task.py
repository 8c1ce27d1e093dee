"""The tasks whose examples are vectors of numbers: telling their classes, and reconstructing them."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from transformers import (
    AutoModelForPreTraining,
    AutoModelForSequenceClassification,
    PreTrainedConfig,
    PreTrainedModel,
)

from hf_reprlearn.data.labels.renaming import RENAME_HELP
from hf_reprlearn.data.labels.weights import WEIGHTS_HELP, class_weights
from hf_reprlearn.data.splits import Splits
from hf_reprlearn.errors import UserError
from hf_reprlearn.metrics.classification import score_classes
from hf_reprlearn.metrics.pca import PcaBaseline
from hf_reprlearn.modeling.autoencoding import NUMERIC_AUTOENCODING
from hf_reprlearn.modeling.configuration import what_it_reads
from hf_reprlearn.models.mlp.configuration_mlp import CROSS_ENTROPY, NUMERIC_CLASSIFICATION
from hf_reprlearn.options import field_types, option
from hf_reprlearn.runtime.texts import in_groups
from hf_reprlearn.tasks.autoencoding.scores import VariationalArguments, final_scores, validation_scores
from hf_reprlearn.tasks.base import TEXT_KEYS, Task
from hf_reprlearn.tasks.numeric.card import NumericAutoencodingCard, NumericClassificationCard
from hf_reprlearn.tasks.numeric.collator import FeatureNoise, NumericCollator
from hf_reprlearn.tasks.numeric.data import (
    NumericClassReader,
    NumericData,
    NumericReader,
)
from hf_reprlearn.tasks.numeric.inputs import known_of, warn_of_range
from hf_reprlearn.tasks.numeric.pipeline import (
    NumericAutoencodingPipeline,
    NumericClassificationPipeline,
    squared_errors,
)
from hf_reprlearn.tasks.numeric.rows import NumericRows
from hf_reprlearn.tasks.registry import register_task
from hf_reprlearn.tasks.text_runner import evaluating
from hf_reprlearn.tasks.training_setup import (
    Batch,
    FromScorer,
    TrainingSetup,
)
from hf_reprlearn.text.messages import listed

logger = logging.getLogger(__name__)

SCORING_NOISE: dict[str, Any] = {"mask_probability": 0.25}
"""What `corrupted_mse` is measured under, whatever a model was trained with, so that models compare."""

_NUMBERS_AT_ONCE = 2**19


@dataclass(kw_only=True)
class NumericArguments(FeatureNoise, NumericData):
    """The data keys, and the noise that training adds to the features."""

    def __post_init__(self) -> None:
        NumericData.__post_init__(self)
        FeatureNoise.__post_init__(self)


class NumericTask(Task[Splits]):
    """Its splits are `NumericRows`, and its models have no tokenizer."""

    reads_text = False
    refused_keys = dict.fromkeys(TEXT_KEYS, "is for text, and this task reads numbers")

    @classmethod
    def defaults(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        return {"model_type": "mlp"}

    def load_split(self, split: str, model: PreTrainedModel, dataset: Any = None) -> NumericRows:
        rows = self.reader_class(self.arguments).load_split(split, dataset, known_of(model.config))
        warn_of_range(rows.features, model)
        return rows

    def adapt_splits(self, splits: Splits, saved: PreTrainedConfig, grow: bool) -> Splits:
        """A saved model keeps its scaling, so the data must have its features."""
        if what_it_reads(saved) != self.input_kind:  # which is refused when the model is loaded
            return splits
        names, size, own = splits.train.names, splits.train.features.shape[1], saved.feature_names
        if size != saved.num_features or (names and own and names != own):
            order = f" In its order they are {listed(own)}." if own else ""
            raise UserError(
                f"{saved.name_or_path} reads {saved.num_features} features, and the data has {size}, or others, or "
                f"another order. Choose them with --feature_column_names.{order}"
            )
        return splits

    def config_settings(self, splits: Splits) -> dict[str, Any]:
        rows = splits.train
        columns = {"feature_names": rows.names, "label_column_name": rows.label_column}
        return columns | {"num_features": rows.features.shape[1], "image_shape": rows.image_shape}

    def new_model(self, model_class: Any, tokenizer: Any, splits: Splits, settings: dict[str, Any]) -> PreTrainedModel:
        model = model_class(model_class.config_class(id2label=dict(enumerate(self.labels(splits))), **settings))
        model.fit_scaling(splits.train.features)
        return model

    @property
    def noise(self) -> dict[str, Any]:
        return {name: getattr(self.arguments, name) for name in field_types(FeatureNoise)}


@dataclass(kw_only=True)
class NumericClassificationArguments(NumericArguments):
    """The keys of numeric data, and of its labels."""

    train_labels_file: str | None = option("One label a line, a flat array, or a table with a column of them.")
    validation_labels_file: str | None = option("Likewise for --validation_file.")
    test_labels_file: str | None = option("Likewise for --test_file.")
    rename_labels: list[str] | None = option(RENAME_HELP)
    class_weights: dict | list[str] | None = option(WEIGHTS_HELP)


@register_task()
class NumericClassification(NumericTask):
    """Predicts one class for each vector."""

    name = NUMERIC_CLASSIFICATION
    auto_class = AutoModelForSequenceClassification
    arguments_class = NumericClassificationArguments
    reader_class = NumericClassReader
    pipeline_class = NumericClassificationPipeline
    card_class = NumericClassificationCard

    def config_settings(self, splits: Splits) -> dict[str, Any]:
        given = self.arguments.class_weights
        weights = class_weights(given, self.labels(splits), splits.train.labels) if given else None
        return super().config_settings(splits) | {"class_weights": weights}

    def labels(self, splits: Splits) -> list[str]:
        if len(classes := splits.train.classes) < 2:
            raise UserError(f"{splits.train.source} has one class, {classes[0]!r:.60}. A classifier needs two or more.")
        return classes

    def training_setup(self, splits: Splits, tokenizer: Any, model: PreTrainedModel, seed: int) -> TrainingSetup:
        def scores(rows: NumericRows) -> dict[str, float]:
            found = self.score(model, None, rows)
            return {name: found[name] for name in ("loss", "accuracy", "macro_f1")}

        collator = NumericCollator(model.scaling, model.config.labels, **self.noise)
        return TrainingSetup(examples=splits.train, collator=collator, validation=FromScorer(splits.validation, scores))

    def metric_names(self, splits: Splits) -> list[str]:
        return ["accuracy", "macro_f1", "loss"]

    def score(self, model: PreTrainedModel, tokenizer: Any, dataset: NumericRows) -> dict[str, Any]:
        """A class that the model lacks counts as a mistake, and adds no loss."""
        loss = 0.0
        guesses: list[Tensor] = []
        with evaluating(model):
            for batch in _batches(dataset, NumericCollator(model.scaling, model.config.labels)):
                output = model(**{name: each.to(model.device) for name, each in batch.items()}, num_items_in_batch=1)
                loss += output.loss.item()
                guesses.append(output.logits.argmax(1).cpu())
        labels = [] if dataset.labels is None else dataset.labels.tolist()
        ids = {name: index for index, name in enumerate(dict.fromkeys([*model.config.labels, *labels]))}
        scores = score_classes(torch.cat(guesses).numpy(), [ids[name] for name in labels], list(ids))
        return scores | {"loss": loss / len(dataset), "examples": len(dataset)}


@dataclass(kw_only=True)
class NumericAutoencodingArguments(VariationalArguments, NumericArguments):
    """The keys of numeric data, and of a VAE's training and scoring."""

    def __post_init__(self) -> None:
        NumericArguments.__post_init__(self)
        VariationalArguments.__post_init__(self)


@register_task()
class NumericAutoencoding(NumericTask):
    """Reconstructs each vector from its code."""

    name = NUMERIC_AUTOENCODING
    auto_class = AutoModelForPreTraining
    arguments_class = NumericAutoencodingArguments
    reader_class = NumericReader
    pipeline_class = NumericAutoencodingPipeline
    card_class = NumericAutoencodingCard
    min_validation_examples = 0

    def training_setup(self, splits: Splits, tokenizer: Any, model: PreTrainedModel, seed: int) -> TrainingSetup:
        """Validation features are corrupted as training features are, but in the same way every time."""
        self._check_features(model, splits)
        collator = NumericCollator(model.scaling, binarize=model.config.binarize, **self.noise)
        return TrainingSetup(
            examples=splits.train,
            collator=collator,
            validation=FromScorer(splits.validation, lambda rows: validation_scores(model, _batches(rows, collator))),
            callbacks=self.arguments.callbacks(),
        )

    def _check_features(self, model: PreTrainedModel, splits: Splits) -> None:
        """Refuse features that the loss cannot take, and record what PCA reaches with as many numbers as the code."""
        config, train = model.config, splits.train.features
        ends = _scaled(model, np.stack([train.min(0), train.max(0)]))
        if (config.reconstruction_loss == CROSS_ENTROPY or config.binarize) and (ends.min() < 0 or ends.max() > 1):
            raise UserError(
                f"The scaled features run from {ends.min():.3g} to {ends.max():.3g}, but cross_entropy and binarize "
                "need them from 0 to 1. Pass --feature_scaling unit, or --reconstruction_loss squared_error."
            )
        size = config.latent_size or config.hidden_size
        if not config.is_variational and size >= config.num_features:
            logger.warning("A code of %d numbers can copy %d features. Lower --latent_size.", size, config.num_features)
        baseline = PcaBaseline.fit(lambda rows: _scaled(model, rows), train, size)
        for split in ("validation", "test"):
            if (rows := getattr(splits, split)) is not None:
                errors = [baseline.errors(_scaled(model, rows.features[at])) for at in _groups_of_rows(rows.features)]
                splits.description[split]["pca_mse"] = float(np.concatenate(errors).mean())

    def score(self, model: PreTrainedModel, tokenizer: Any, dataset: NumericRows) -> dict[str, Any]:
        batches = partial(_batches, collator=NumericCollator(model.scaling, binarize=model.config.binarize))
        scores = final_scores(model, dataset, batches, self.arguments)
        del scores["labels"]
        with evaluating(model):
            for name, noise in (("mse", {}), ("corrupted_mse", SCORING_NOISE)):
                errors = [_errors(model, batch) for batch in _batches(dataset, NumericCollator(model.scaling, **noise))]
                scores[name] = torch.cat(errors).mean().item()
        return scores


def _errors(model: PreTrainedModel, batch: Batch) -> Tensor:
    features, labels = (values.to(model.device) for values in batch.values())
    return squared_errors(model, model.encode(features), labels)


def _scaled(model: PreTrainedModel, features: NDArray[Any]) -> NDArray[np.float32]:
    return model.scaling(torch.tensor(features, device=model.device)).cpu().numpy()


def _batches(rows: NumericRows, collator: NumericCollator) -> Iterator[Batch]:
    return (collator([rows[at] | {"seed": at} for at in places]) for places in _groups_of_rows(rows.features))


def _groups_of_rows(features: NDArray[Any]) -> Iterator[list[int]]:
    """Yield the positions of each batch of `(examples, size)` numbers."""
    return in_groups(range(len(features)), min(max(_NUMBERS_AT_ONCE // features.shape[1], 1), 1024))
