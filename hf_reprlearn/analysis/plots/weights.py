"""Pictures of weights, which need no input."""

import math
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from torch import nn

from hf_reprlearn.analysis.plots.drawing import (
    COLOURS,
    as_array,
    heat_map,
    load_with_head,
    modules_of,
    new_figure,
    plot_label,
    table_size,
)
from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.configuration import label_names
from hf_reprlearn.modeling.contextual import ContextualFeatures
from hf_reprlearn.modeling.multi_task import MultiTaskMixin
from hf_reprlearn.models.mlp import MlpConfig
from hf_reprlearn.nn import CRF
from hf_reprlearn.nn.positions import LearnedPositions, SinusoidalPositions
from hf_reprlearn.runtime.whole_texts import unit_rows
from hf_reprlearn.tasks.loading import ModelSource

_MOST_NAMED = 200
_MOST_POSITIONS = 2048
_STOCK_POSITIONS = ("position_embeddings", "wpe", "embed_positions")


def transitions(model: ModelSource, *, head_name: str | None = None, **loading: Any) -> Figure:
    """A CRF's score for each tag after each other. What the tag scheme forbids is grey.

    Args:
        model: A model's folder or Hub id, or a loaded model.
        head_name: The head of a multi-task model.
        **loading: `tokenizer`, `device`, `revision` and `trust_remote_code`, for loading the model.

    Returns:
        A figure with a heat map, whose rows are the earlier tags.
    """
    loaded = load_with_head(model, **loading)
    if isinstance(loaded, MultiTaskMixin) != (head_name is not None):
        raise UserError("--head_name chooses one head of a multi-task model. Give it for such a model, and no other.")
    crfs = modules_of(loaded if head_name is None else loaded.single_task(head_name), CRF)
    if not crfs:
        raise UserError("This model has no CRF. Train a tagger with --head crf.")
    crf, size = crfs[0], crfs[0].num_tags
    if size > _MOST_NAMED:
        raise UserError(f"The CRF has {size} tags, and at most {_MOST_NAMED} can be shown.")
    scores = np.full((size + 1, size + 1), np.nan)
    scores[:size, :size] = as_array(crf.transitions)
    scores[size, :size], scores[:size, size] = as_array(crf.start_transitions), as_array(crf.end_transitions)
    if crf.allowed is not None:
        scores[~crf.allowed] = np.nan
    labels = crf.labels or list(map(str, range(size)))
    figure, (axes,) = new_figure(size=table_size(size + 3, size + 5))
    image = heat_map(axes, np.roll(scores, 1, axis=0), ["(start)", *labels], [*labels, "(end)"], is_signed=True)
    figure.colorbar(image, label="Score")
    axes.set(xlabel="To", ylabel="From")
    return figure


def layer_weights(model: ModelSource, **loading: Any) -> Figure:
    """The share that a model has learnt to give each layer of its frozen contextual model.

    Args:
        model: A model's folder or Hub id, or a loaded model.
        **loading: `tokenizer`, `device`, `revision` and `trust_remote_code`, for loading the model.

    Returns:
        A figure with a bar chart.
    """
    if not (found := modules_of(load_with_head(model, **loading), ContextualFeatures)):
        raise UserError("This model mixes no layers. Train one with --contextual_model.")
    figure, (axes,) = new_figure()
    layers, mixes = np.array(found[0].frozen.layers), found[0].mixes
    for number, (mix, place) in enumerate(zip(mixes, ("input", "output"), strict=False)):
        shares, width = as_array(mix.get_parameter("weights").softmax(0)), 0.8 / len(mixes)
        places = layers + width * (number - (len(mixes) - 1) / 2)
        axes.bar(places, shares, width, color=COLOURS[number], label=f"At the {place}")
    axes.axhline(1 / len(layers), color="grey", linestyle=":", label="Before training")
    axes.set(xlabel="Layer of the frozen model", ylabel="Share", xticks=layers)
    figure.legend(loc="outside upper center", ncols=3)
    return figure


def hidden_units(model: ModelSource, *, max_items: int = 100, **loading: Any) -> Figure:
    """The input weights of a feed-forward network's first units: as images, or else as a table.

    Args:
        model: A model's folder or Hub id, or a loaded model.
        max_items: The most units to show.
        **loading: `tokenizer`, `device`, `revision` and `trust_remote_code`, for loading the model.

    Returns:
        A figure with the weights.
    """
    loaded = load_with_head(model, **loading)
    if not isinstance(config := loaded.config, MlpConfig) or not (layers := modules_of(loaded, nn.Linear)):
        raise UserError("This is not a feed-forward network with weights. Train one with numeric/mlp or mnist/mlp.")
    weights = as_array(layers[0].weight[: _count(max_items, 1024)])  # (units, features)
    names = label_names(config) if not config.hidden_sizes and hasattr(loaded, "classifier") else range(len(weights))
    if config.image_shape is None:
        rows, columns = [str(name) for name in names][: len(weights)], config.feature_names or []
        rows, columns = (each if len(each) <= _MOST_NAMED else [] for each in (rows, columns))
        figure, (axes,) = new_figure(size=table_size(len(rows) or 20, len(columns) or 20))
        figure.colorbar(heat_map(axes, weights, rows, columns, is_signed=True), label="Weight")
        axes.set(xlabel="Feature", ylabel="Unit")
        return figure
    height, width, across = *config.image_shape[:2], math.ceil(math.sqrt(len(weights)))
    images = weights.reshape(len(weights), height, width, -1).mean(3)
    images = images / np.abs(images).max((1, 2), keepdims=True).clip(1e-9)
    tiles = np.pad(images, [(0, -len(images) % across), (0, 1), (0, 1)], constant_values=np.nan)
    grid = tiles.reshape(-1, across, height + 1, width + 1).swapaxes(1, 2).reshape(-1, across * (width + 1))
    figure, (axes,) = new_figure(size=(7.5, 0.5 + 6 * len(grid) / grid.shape[1]))
    figure.colorbar(heat_map(axes, grid[:-1, :-1], [], [], is_signed=True), label="Weight, over a unit's largest")
    axes.set(
        aspect="equal", title=plot_label(f"{len(images)} of the {layers[0].out_features} units of the first layer", 80)
    )
    return figure


def positions(model: ModelSource, *, max_items: int = 128, **loading: Any) -> Figure:
    """A Transformer's vectors for the first positions, and their cosines.

    Args:
        model: A model's folder or Hub id, or a loaded model.
        max_items: The most positions to show.
        **loading: `tokenizer`, `device`, `revision` and `trust_remote_code`, for loading the model.

    Returns:
        A figure with two heat maps.
    """
    loaded, count = load_with_head(model, **loading), _count(max_items, _MOST_POSITIONS)
    for name, module in loaded.named_modules():
        is_table = isinstance(module, nn.Embedding) and name.endswith(_STOCK_POSITIONS)
        if is_table or isinstance(module, LearnedPositions):
            vectors = as_array(module.weight[:count])
            break
        if isinstance(module, SinusoidalPositions):
            vectors = as_array(module(torch.arange(count)))
            break
    else:
        raise UserError("This model has no vectors for positions.")
    figure, (table, cosines) = new_figure(1, 2, (5.4, 4.2))
    most, units = float(np.quantile(np.abs(vectors), 0.995)), unit_rows(vectors)
    figure.colorbar(table.imshow(vectors, cmap="RdBu_r", vmin=-most, vmax=most, aspect="auto", interpolation="nearest"))
    figure.colorbar(cosines.imshow(units @ units.T, cmap="RdBu_r", vmin=-1, vmax=1))
    table.set(xlabel="Dimension", ylabel="Position", title="Vectors")
    cosines.set(xlabel="Position", title="Cosines")
    table.yaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def _count(max_items: int, most: int) -> int:
    if not 1 <= max_items <= most:
        raise UserError(f"--max_items {max_items} must be from 1 to {most:,}.")
    return max_items
