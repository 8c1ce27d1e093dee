"""Regression on numbers of any size, such as prices, with a model that gives them in their own unit.

The output layer starts at the labels' mean and spread, its learning rate is multiplied by the spread, and the loss is
divided by its square. Under Adam that is like training on standardised labels, but nothing has to be undone after it,
so every checkpoint is a whole model, also under a stock head.
"""

from typing import NamedTuple

import numpy as np
import torch
from datasets import Dataset
from torch import nn
from transformers import PreTrainedModel

from hf_reprlearn.data.arrow import iter_column
from hf_reprlearn.nn.classification import REGRESSION


class LabelScale(NamedTuple):
    mean: float
    spread: float


def label_scale(model: PreTrainedModel, dataset: Dataset) -> LabelScale | None:
    """Measure the training labels, if they are numbers. A head without a bias, such as GPT-2's, is centred on zero."""
    if model.config.problem_type != REGRESSION or "label" not in dataset.column_names:  # an earlier head's type
        return None
    labels = np.fromiter(iter_column(dataset, "label"), float)
    mean = labels.mean() if any(weights.ndim == 1 for weights in output_parameters(model)) else 0.0
    return LabelScale(float(mean), float(np.sqrt(np.square(labels - mean).mean())) or 1.0)


def output_parameters(model: PreTrainedModel) -> list[nn.Parameter]:
    """Return the parameters of the output layer. In a linear model that is all of them."""
    if getattr(model.config, "is_linear", False):
        return list(model.parameters())
    layers = [module for module in model.modules() if isinstance(module, nn.Linear) and module.out_features == 1]
    return list(layers[-1].parameters())


@torch.no_grad()
def start_at(model: PreTrainedModel, scale: LabelScale) -> None:
    """Move an untrained head from outputs around zero to outputs around the labels."""
    for weights in output_parameters(model):
        weights.mul_(scale.spread).add_(scale.mean if weights.ndim == 1 else 0)
