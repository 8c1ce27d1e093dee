"""Running a model on images: their classes, and their vectors."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from transformers import AutoModel, PreTrainedModel

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.images import Pixels
from hf_reprlearn.models.cnn.configuration_cnn import IMAGE_PRETRAINING
from hf_reprlearn.runtime.inputs import Groups, Inputs, example_in
from hf_reprlearn.tasks.embedder import Embedder
from hf_reprlearn.tasks.images.collator import in_batches, pixel_values
from hf_reprlearn.tasks.images.inputs import checked_image, is_one, read_images
from hf_reprlearn.tasks.loading import load_model, loading, quiet_loading
from hf_reprlearn.tasks.registry import outline_named
from hf_reprlearn.tasks.text_runner import evaluating, refuse_nan


def output_of(model: PreTrainedModel, images: Sequence[Pixels], **options: Any) -> Any:
    """Run a model on one batch of images that have been read at its size."""
    with evaluating(model):
        return model(pixel_values(images).to(model.device), **options, return_dict=True)


def outputs_of(model: PreTrainedModel, images: Iterable[Pixels], **options: Any) -> Iterator[Any]:
    """Stream the `output_of` each batch of any number of images."""
    return (output_of(model, batch, **options) for batch in in_batches(images, model.config.image_size))


def on_cpu(values: Tensor) -> Tensor:
    """Return a model's output as float32 on the CPU, unless it holds NaN."""
    refuse_nan(values)
    return values.float().cpu()


class ImageEncoder(Embedder):
    """Gives an image the encoder's `pooler_output`, whatever head the model has."""

    texts_at_once = 256

    def __init__(self, model: PreTrainedModel) -> None:
        self.model = model.base_model
        self.size = model.config.vector_size

    def is_one(self, inputs: Any) -> bool:
        return is_one(inputs)

    def read(self, inputs: Inputs) -> Groups:
        return (map(example_in, group) for group in read_images(inputs))

    def embed(self, items: Iterable[Any]) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
        images = (checked_image(item, self.model.config.image_size) for item in items)
        vectors = [on_cpu(output.pooler_output) for output in outputs_of(self.model, images)]
        joined = torch.cat([torch.empty(0, self.size), *vectors]).numpy()
        return joined, np.ones(len(joined), bool)


def load_image_encoder(source: Any, tokenizer: None = None, pooling: str | None = None, **options: Any) -> ImageEncoder:
    """Load a model of images, with or without a head. `options` are those of `load_model`."""
    if tokenizer is not None or pooling is not None:
        raise UserError("This model reads images, and pools them itself. Leave the tokenizer and --pooling out.")
    device = options.pop("device", None)
    if not isinstance(source, PreTrainedModel):
        with loading(source), quiet_loading():
            source = AutoModel.from_pretrained(source, **{"trust_remote_code": False} | options)
        device = torch.accelerator.current_accelerator(check_available=True) if device is None else device
    return ImageEncoder(load_model(source, device=device, task=outline_named(IMAGE_PRETRAINING)).model)
