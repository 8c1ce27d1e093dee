"""One vector for each numeric example."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import PreTrainedModel

from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.autoencoding import AutoencodingMixin
from hf_reprlearn.runtime.inputs import Groups, Inputs, example_in
from hf_reprlearn.tasks.embedder import Embedder
from hf_reprlearn.tasks.loading import load_model
from hf_reprlearn.tasks.numeric.inputs import feature_rows, feature_vector, is_one, read_features
from hf_reprlearn.tasks.text_runner import evaluating


class NumericEncoder(Embedder):
    """Gives an autoencoder's code, or a classifier's last hidden layer."""

    def __init__(self, model: PreTrainedModel) -> None:
        self.model = model
        self.encodes = isinstance(model, AutoencodingMixin)
        self.size = model.code_size if self.encodes else model.config.hidden_size

    def is_one(self, inputs: Any) -> bool:
        return is_one(inputs, self.model.config)

    def read(self, inputs: Inputs) -> Groups:
        return (map(example_in, group) for group in read_features(inputs, self.model.config))

    def embed(self, items: Iterable[Any]) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
        model = self.model
        rows = feature_rows([feature_vector(item, model.config) for item in items], model)
        features = torch.from_numpy(rows).to(model.device)
        with evaluating(model):
            vectors = model.encode(features) if self.encodes else model.base_model(features).last_hidden_state
        return vectors.float().cpu().numpy(), np.ones(len(vectors), bool)


def load_numeric_encoder(source: Any, tokenizer: None, pooling: str | None, **options: Any) -> NumericEncoder:
    """Load a model of numbers for `embed`."""
    if pooling is not None:
        raise UserError("This model reads one vector, and has nothing to pool. Leave --pooling out.")
    return NumericEncoder(load_model(source, **options).model)
