"""The vectors that every block of a frozen convolutional network gives to images."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from datasets import Dataset
from numpy.typing import NDArray
from torch.optim.swa_utils import update_bn
from transformers import PreTrainedModel

from hf_reprlearn.analysis.layers import AnyLayers, Vectors
from hf_reprlearn.analysis.probing.arguments import ProbeArguments
from hf_reprlearn.data.arrow import iter_column, iter_rows
from hf_reprlearn.data.in_memory import pop_datasets, refuse_second_source
from hf_reprlearn.data.splits import Splits
from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.vectors.names import is_vector_file
from hf_reprlearn.modeling.configuration import what_it_reads
from hf_reprlearn.options import convert_all, field_types, fill
from hf_reprlearn.tasks.images.collator import in_batches, pixel_values, pixels_of
from hf_reprlearn.tasks.images.data import ImageReader, LabelledImageData, LabelledImageReader
from hf_reprlearn.tasks.images.predictor import load_image_encoder, on_cpu, outputs_of
from hf_reprlearn.tasks.loading import ModelSource, load_config

IMAGE_KEYS = field_types(LabelledImageData)

_IMAGES_FOR_STATISTICS = 2000


def reads_images(model: ModelSource, **hub_options: Any) -> bool:
    """Say whether a model, saved or loaded, takes images."""
    if isinstance(model, str | os.PathLike):
        return not is_vector_file(model) and what_it_reads(load_config(model, **hub_options)) == "images"
    return what_it_reads(getattr(model, "config", None)) == "images"


class ImageLayers(AnyLayers):
    """An encoder of images without its head. Layer 0 is the pixels. Each layer is pooled as the top one is."""

    def __init__(self, encoder: PreTrainedModel) -> None:
        self.encoder, config = encoder, encoder.config
        self.widths = [channels * config.pooled_size**2 for channels in (3, *config.hidden_sizes)]

    @classmethod
    def load(cls, model: ModelSource, tokenizer: Any, arguments: ProbeArguments, **loading: Any) -> Self:
        """Take a model's encoder, unless the probe has an option for text."""
        for_text = {"word": arguments.word, "pooling": arguments.pooling != ProbeArguments.pooling}
        for key in filter(for_text.get, for_text):
            raise UserError(f"--{key} is for text, and this model reads images. Leave it out.")
        if arguments.task not in (None, "image-classification"):
            raise UserError(f"This model reads images, unlike {arguments.task}. Leave --task out.")
        return cls(load_image_encoder(model, tokenizer, **loading).model)

    def of_images(self, images: Dataset) -> list[Vectors]:
        """Return each layer's `(images, width)`."""
        pixels = (pixels_of(row, self.encoder.config.image_size) for row in iter_rows(images))
        outputs = outputs_of(self.encoder, pixels, output_hidden_states=True)
        batches = [[on_cpu(self.encoder.pool(maps)) for maps in output.hidden_states] for output in outputs]
        return [torch.cat(layer).numpy() for layer in zip(*batches, strict=True)]

    def control(self, seed: int, training: "Images") -> Self:
        """Return a random encoder, with the statistics of any batch normalisation measured on training images."""
        untrained, size = self.with_random_weights(seed), self.encoder.config.image_size
        order = np.random.default_rng(seed).permutation(len(training.dataset))[:_IMAGES_FOR_STATISTICS]
        images = (pixels_of(training.dataset[at], size) for at in order.tolist())
        update_bn(map(pixel_values, in_batches(images, size)), untrained.encoder, untrained.encoder.device)
        return untrained

    def labelled_splits(self, options: Mapping[str, Any], seed: int) -> Splits:
        """Read the splits that data keys name, as `train` would. `options` may also hold data sets."""
        datasets = pop_datasets(values := dict(options))
        refuse_second_source(values, "train" in datasets)
        return LabelledImageReader(self._data_keys(values)).load_splits(seed, datasets)

    def unlabelled(self, source: str, options: Mapping[str, Any]) -> Dataset:
        """Read a folder or a table of images."""
        return ImageReader(self._data_keys({**options, "test_file": source})).load_split("test")

    def _data_keys(self, values: Mapping[str, Any]) -> LabelledImageData:
        if unknown := values.keys() - (IMAGE_KEYS.keys() - {"image_size", "streaming"}):
            raise UserError(f"--{min(unknown)} is not for a probe of images. Leave it out.")
        return fill(LabelledImageData, convert_all(values, IMAGE_KEYS) | {"image_size": self.encoder.config.image_size})


class Images(NamedTuple):
    """Sampled images of a split, with the name and any label of each. They have the interface of `Items`."""

    dataset: Dataset
    shown: list[str]
    labels: NDArray[Any]
    is_pair: bool = False

    @classmethod
    def draw(cls, dataset: Dataset, most: int, seed: int) -> Self:
        """Take at most so many images at random. Their pixels stay on disk."""
        if len(dataset) > most:
            chosen = np.sort(np.random.default_rng(seed).permutation(len(dataset))[:most])
            dataset = dataset.select(chosen, keep_in_memory=True)
        labels = list(iter_column(dataset, "label")) if "label" in dataset.column_names else []
        return cls(dataset, list(iter_column(dataset, "name")), np.array(labels))

    def read(self, layers: ImageLayers, pooling: str) -> list[Vectors]:
        return layers.of_images(self.dataset)
