"""The tasks whose examples are images: a pretext task that needs no labels, and telling their classes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from datasets import Dataset
from numpy.typing import NDArray
from transformers import AutoModelForImageClassification, AutoModelForPreTraining, PreTrainedConfig, PreTrainedModel

from hf_reprlearn.data.arrow import iter_column, iter_rows
from hf_reprlearn.data.splits import Splits
from hf_reprlearn.errors import UserError
from hf_reprlearn.metrics.classification import score_classes
from hf_reprlearn.models.cnn import CnnConfig
from hf_reprlearn.models.cnn.configuration_cnn import COLORIZATION, IMAGE_CLASSIFICATION, IMAGE_PRETRAINING
from hf_reprlearn.tasks.base import TEXT_KEYS, Task
from hf_reprlearn.tasks.images.card import ImageClassificationCard, ImagePretrainingCard
from hf_reprlearn.tasks.images.collator import Augmentation, ImageCollator, in_batches, pixels_of
from hf_reprlearn.tasks.images.data import ImageData, ImageReader, LabelledImageData, LabelledImageReader, side_of
from hf_reprlearn.tasks.images.pipeline import ImageClassificationPipeline, ImagePretrainingPipeline
from hf_reprlearn.tasks.registry import register_task
from hf_reprlearn.tasks.text_runner import evaluating
from hf_reprlearn.tasks.training_setup import FromScorer, TrainingSetup


@dataclass(kw_only=True)
class ImageArguments(Augmentation, ImageData):
    """The data keys, and how training varies the images."""

    def __post_init__(self) -> None:
        ImageData.__post_init__(self)
        Augmentation.__post_init__(self)


@dataclass(kw_only=True)
class ImageClassificationArguments(ImageArguments, LabelledImageData):
    """The same, with the keys of the labels."""


class ImageTask(Task[Splits]):
    """Its splits hold decoded images, and its models have no tokenizer."""

    reads_text = False
    input_kind = CnnConfig.input_kind
    refused_keys = dict.fromkeys(TEXT_KEYS, "is for text, and this task reads images")

    @classmethod
    def defaults(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        return {"model_type": "cnn"}

    def keys_from_config(self, config: PreTrainedConfig) -> dict[str, Any]:
        return {"image_size": config.image_size}

    def for_model(self, saved: PreTrainedConfig) -> Self:
        """Images are read at the model's size, unless the user gives another."""
        if not isinstance(saved, CnnConfig):
            raise UserError(
                f"{saved.name_or_path} is a {saved.model_type} model, and {self.name} is for {CnnConfig.model_type}. "
                "Name another model, or leave it out to train one from scratch."
            )
        size = self.arguments.image_size or saved.image_size
        return replace(self, arguments=replace(self.arguments, image_size=size))

    def load_split(self, split: str, model: PreTrainedModel, dataset: Any = None) -> Dataset:
        if self.arguments.image_size not in (None, size := model.config.image_size):
            raise UserError(f"The model reads images of {size} pixels, and is scored on those. Leave --image_size out.")
        return self.for_model(model.config).scoring_reader(model).load_split(split, dataset)

    def scoring_reader(self, model: PreTrainedModel) -> ImageReader:
        return ImageReader(self.arguments)

    def config_settings(self, splits: Splits) -> dict[str, Any]:
        return {"image_size": side_of(splits.train)}

    def new_model(self, model_class: Any, tokenizer: Any, splits: Splits, settings: dict[str, Any]) -> PreTrainedModel:
        return model_class(CnnConfig(id2label=dict(enumerate(self.labels(splits))), **settings))

    def training_setup(self, splits: Splits, tokenizer: Any, model: PreTrainedModel, seed: int) -> TrainingSetup:
        def scores(images: Dataset) -> dict[str, float]:
            found = self.score(model, None, images)
            return {name: found[name] for name in self.metric_names(splits)}

        collator = ImageCollator(model.config, self.arguments.max_shift, self.arguments.mirror)
        return TrainingSetup(examples=splits.train, collator=collator, validation=FromScorer(splits.validation, scores))


@register_task()
class ImagePretraining(ImageTask):
    """Learns from images without labels, by the pretext task that `head` names."""

    name = IMAGE_PRETRAINING
    auto_class = AutoModelForPreTraining
    arguments_class = ImageArguments
    reader_class = ImageReader
    pipeline_class = ImagePretrainingPipeline
    card_class = ImagePretrainingCard

    def labels(self, splits: Splits) -> list[str]:
        """The data has none. The pretext task decides its labels, such as the four rotations."""
        return []

    def training_setup(self, splits: Splits, tokenizer: Any, model: PreTrainedModel, seed: int) -> TrainingSetup:
        images = (pixels_of(row, model.config.image_size) for row in iter_rows(splits.train))
        if model.config.head == COLORIZATION and not any(np.ptp(image, axis=2).any() for image in images):
            raise UserError(f"{splits.sources['train']} has only grey images, and no colour. Choose another --head.")
        return super().training_setup(splits, tokenizer, model, seed)

    def metric_names(self, splits: Splits) -> list[str]:
        return ["loss", "accuracy"]

    def score(self, model: PreTrainedModel, tokenizer: Any, dataset: Dataset) -> dict[str, Any]:
        """Score the pretext task. Its `majority_baseline` is the accuracy of always giving the commonest answer."""
        loss, guesses, labels = _predictions(model, dataset)
        shares = {"accuracy": (guesses == labels).mean(), "majority_baseline": np.bincount(labels).max() / len(labels)}
        return {name: float(share) for name, share in shares.items()} | {"loss": loss, "examples": len(dataset)}


@register_task()
class ImageClassification(ImageTask):
    """Predicts one class for each image."""

    name = IMAGE_CLASSIFICATION
    auto_class = AutoModelForImageClassification
    arguments_class = ImageClassificationArguments
    reader_class = LabelledImageReader
    pipeline_class = ImageClassificationPipeline
    card_class = ImageClassificationCard

    def scoring_reader(self, model: PreTrainedModel) -> ImageReader:
        return LabelledImageReader(self.arguments, model.config.labels)

    def metric_names(self, splits: Splits) -> list[str]:
        return ["accuracy", "macro_f1", "loss"]

    def score(self, model: PreTrainedModel, tokenizer: Any, dataset: Dataset) -> dict[str, Any]:
        """A class that the model lacks counts as a mistake, and adds no loss."""
        loss, guesses, _ = _predictions(model, dataset)
        labels = list(iter_column(dataset, "label"))
        ids = {name: index for index, name in enumerate(dict.fromkeys([*model.config.labels, *labels]))}
        scores = score_classes(guesses, [ids[name] for name in labels], list(ids))
        return scores | {"loss": loss, "examples": len(dataset)}


def _predictions(model: PreTrainedModel, dataset: Dataset) -> tuple[float, NDArray[np.int64], NDArray[np.int64]]:
    """Return the mean loss, and the predicted and the true class ids. An image's pixels seed any draws for it."""
    collator, loss, guesses, labels = ImageCollator(model.config), 0.0, [], []
    rows = (row | {"seed": int(row["checksum"], 16)} for row in iter_rows(dataset))
    with evaluating(model):
        for batch in map(collator, in_batches(rows, model.config.image_size)):
            output = model(**{name: each.to(model.device) for name, each in batch.items()}, num_items_in_batch=1)
            loss += output.loss.item()
            guesses.append(output.logits.argmax(-1).flatten().cpu().numpy())
            labels.append(batch["labels"].flatten().numpy())
    return loss / sum(map(len, labels)), np.concatenate(guesses), np.concatenate(labels)
