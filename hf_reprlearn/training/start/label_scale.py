"""Regression on numbers of any size, such as prices, with a model that gives them in their own unit.

The output layer starts at the labels' mean and spread, its learning rate is multiplied by the spread, and the loss is
divided by its square. Under Adam that is like training on standardised labels, but nothing has to be undone after it,
so every checkpoint is a whole model, also under a stock head.
"""

import numpy as np
import torch
from datasets import Dataset
from torch import nn
from transformers import PreTrainedModel

from hf_reprlearn.data.arrow import iter_column
from hf_reprlearn.nn.classification import REGRESSION


@torch.no_grad()
def scale_to_labels(model: PreTrainedModel, dataset: Dataset, has_new_head: bool) -> float:
    """In regression, move a new head's outputs to the range of the labels, and return their spread. Otherwise return 1.

    The spread is the standard deviation. For a head without a bias, such as GPT-2's, it is measured around zero.
    """
    if model.config.problem_type != REGRESSION or "label" not in dataset.column_names:  # an earlier head's type
        return 1.0
    labels, output = np.fromiter(iter_column(dataset, "label"), float), output_parameters(model)
    mean = float(labels.mean()) if any(weights.ndim == 1 for weights in output) else 0.0
    spread = float(np.sqrt(np.square(labels - mean).mean())) or 1.0
    if has_new_head:
        for weights in output:
            weights.mul_(spread).add_(mean if weights.ndim == 1 else 0)
    return spread


def output_parameters(model: PreTrainedModel) -> list[nn.Parameter]:
    """Return the parameters of the output layer. In a linear model that is all of them."""
    if getattr(model.config, "is_linear", False):
        return list(model.parameters())
    layers = [module for module in model.modules() if isinstance(module, nn.Linear) and module.out_features == 1]
    return list(layers[-1].parameters())
