"""One vector for each numeric example."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import PreTrainedModel

from hf_reprlearn.modeling.autoencoding import AutoencodingMixin
from hf_reprlearn.tasks.numeric.inputs import feature_rows
from hf_reprlearn.tasks.text_runner import evaluating


class NumericEncoder:
    """Gives an autoencoder's code, or a classifier's last hidden layer."""

    def __init__(self, model: PreTrainedModel) -> None:
        self.model = model
        self.encodes = isinstance(model, AutoencodingMixin)
        self.size: int = model.code_size if self.encodes else model.config.hidden_size

    def embed(self, items: Iterable[Any]) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
        """Return `(items, size)` vectors, and which items have one, which is all."""
        model = self.model
        features = torch.from_numpy(feature_rows(items, model)).to(model.device)
        with evaluating(model):
            vectors = model.encode(features) if self.encodes else model.base_model(features).last_hidden_state
        return vectors.float().cpu().numpy(), np.ones(len(vectors), bool)
