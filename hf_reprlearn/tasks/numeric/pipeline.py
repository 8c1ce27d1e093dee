"""The pipelines of models that read numbers."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from transformers import PreTrainedModel

from hf_reprlearn.errors import UserError
from hf_reprlearn.runtime.classes import LabelParameters
from hf_reprlearn.runtime.inputs import Groups, Inputs
from hf_reprlearn.runtime.texts import in_groups
from hf_reprlearn.tasks.autoencoding.pipeline import AutoencodingPipeline
from hf_reprlearn.tasks.autoencoding.predictor import CODES_AT_ONCE
from hf_reprlearn.tasks.embedder import save_vectors
from hf_reprlearn.tasks.numeric.encoder import load_numeric_encoder
from hf_reprlearn.tasks.numeric.inputs import feature_rows, feature_vector, is_one, read_features
from hf_reprlearn.tasks.numeric.pictures import MOST_PICTURES, save_pictures
from hf_reprlearn.tasks.pipeline import TaskPipeline
from hf_reprlearn.tasks.text_runner import evaluating, refuse_nan


class NumericPipeline(TaskPipeline):
    """Takes one vector, or many in a list, an array or a data frame."""

    load_embedder = staticmethod(load_numeric_encoder)

    def is_one(self, inputs: Any) -> bool:
        return is_one(inputs, self.model.config)

    def read(self, inputs: Inputs) -> Groups:
        return read_features(inputs, self.model.config)

    def check_input(self, item: Any, parameters: Any) -> NDArray[np.float32]:
        return feature_vector(item, self.model.config)


class NumericClassificationPipeline(NumericPipeline):
    """Classifies vectors of numbers.

    It takes one vector, or many in a list, an array or a data frame. Each gives its best `{"label", "score"}`.

    Keyword Args:
        top_k (int | None): Return a list of this many labels, best first, or with None of all labels.
    """

    parameters_class = LabelParameters

    def run(self, items: Iterator[Any], parameters: LabelParameters) -> Iterator[Any]:
        labels = self.model.config.labels
        for group in in_groups(items):
            features = torch.from_numpy(feature_rows(group, self.model))
            with evaluating(self.model):
                logits = self.model(features.to(self.model.device)).logits.float().cpu()
            orders = logits.argsort(dim=1, descending=True, stable=True)[:, : parameters.count].tolist()
            for scores, order in zip(self.model.probabilities(logits).tolist(), orders, strict=True):
                yield parameters.pick([{"label": labels[at], "score": scores[at]} for at in order])


class NumericAutoencodingPipeline(NumericPipeline, AutoencodingPipeline):
    """Reconstructs vectors of numbers from their codes.

    A vector gives `{"reconstruction", "error"}`, where the error is the mean squared error of the scaled features. The
    methods that decode return arrays.
    """

    def encode_group(self, items: list[Any], with_errors: bool = False) -> tuple[Tensor, Tensor]:
        features = torch.from_numpy(feature_rows(items, self.model)).to(self.model.device)
        with evaluating(self.model):
            codes = self.model.encode(features)
            errors = squared_errors(self.model, codes, features) if with_errors else torch.zeros(len(items))
        refuse_nan(codes, "NaN codes")
        return codes.float().cpu(), errors.float().cpu()

    def decode_codes(self, codes: Tensor, parameters: Any) -> NDArray[np.float32]:
        with evaluating(self.model):
            return torch.cat([self.model.decode(some).cpu() for some in codes.split(CODES_AT_ONCE)]).numpy()

    def save_samples(self, path: str, vectors: NDArray[np.float32]) -> None:
        """Write vectors as a NumPy array, or as pictures from black at the lowest value to white at the highest."""
        model, config = self.model, self.model.config
        if path.lower().endswith(".npy"):
            save_vectors(path, [vectors], config.num_features)
        elif config.image_shape is None or not 0 < len(vectors) <= MOST_PICTURES:
            raise UserError(
                f"A .png file takes 1 to {MOST_PICTURES:,} pictures, of a model that learnt from images. Use .npy."
            )
        elif config.feature_scaling == "unit":
            save_pictures(
                path, model.scaling(torch.from_numpy(vectors).to(model.device)).cpu().numpy(), config.image_shape
            )
        else:
            save_pictures(path, (vectors - vectors.min()) / (np.ptp(vectors) or 1), config.image_shape)


def squared_errors(model: PreTrainedModel, codes: Tensor, features: Tensor) -> Tensor:
    """Return each example's mean squared error between its decoded code and its features, both scaled."""
    return (model.scaling(model.decode(codes)) - model.scaling(features)).square().mean(1)
