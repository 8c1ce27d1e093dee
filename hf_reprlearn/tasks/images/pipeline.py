"""The pipelines of models that read images."""

import os
from collections.abc import Iterator
from typing import Any

from hf_reprlearn.formats.images import Pixels, printable
from hf_reprlearn.runtime.classes import LabelParameters
from hf_reprlearn.runtime.inputs import Groups, Inputs
from hf_reprlearn.tasks.images.collator import in_batches
from hf_reprlearn.tasks.images.inputs import checked_image, is_one, read_images
from hf_reprlearn.tasks.images.predictor import load_image_encoder, on_cpu, output_of
from hf_reprlearn.tasks.pipeline import TaskPipeline


class ImagePretrainingPipeline(TaskPipeline):
    """A pretext task is only a means to an encoder, which `embed` runs."""

    refusal = "This model is an encoder of images. `reprlearn embed` gives their vectors, and recipes add a head."
    load_embedder = staticmethod(load_image_encoder)


class ImageClassificationPipeline(TaskPipeline):
    """Classifies images.

    An image is a path, a Pillow image, or an array of uint8. It gives its best `{"label", "score"}`, and for a path
    also the `file`.

    Keyword Args:
        top_k (int | None): Return a list of this many labels, best first, or with None of all labels.
    """

    parameters_class = LabelParameters
    load_embedder = staticmethod(load_image_encoder)

    def is_one(self, inputs: Any) -> bool:
        return is_one(inputs)

    def read(self, inputs: Inputs) -> Groups:
        return read_images(inputs)

    def check_input(self, item: Any, parameters: Any) -> tuple[Pixels, dict[str, str]]:
        about = {"file": printable(os.fspath(item))} if isinstance(item, str | os.PathLike) else {}
        return checked_image(item, self.model.config.image_size), about

    def run(self, items: Iterator[Any], parameters: LabelParameters) -> Iterator[Any]:
        labels = self.model.config.labels
        for batch in in_batches(items, self.model.config.image_size):
            images, abouts = zip(*batch, strict=True)
            logits = on_cpu(output_of(self.model, images).logits)
            orders = logits.argsort(dim=1, descending=True, stable=True)[:, : parameters.count].tolist()
            for scores, order, about in zip(logits.softmax(1).tolist(), orders, abouts, strict=True):
                yield parameters.pick([{"label": labels[at], "score": scores[at]} | about for at in order])
