"""Plots of activations, gates and gradients along a text."""

from collections.abc import Sequence
from itertools import chain, islice
from typing import Any

import numpy as np
import torch
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from torch import Tensor, nn

from hf_reprlearn.analysis.dynamics import gradient_norms, lstm_gates, untrained_stacks
from hf_reprlearn.analysis.layers import Layers
from hf_reprlearn.analysis.plots.drawing import (
    COLOURS,
    as_array,
    modules_of,
    names_of,
    new_figure,
    plot_label,
    recording_calls,
    require_index,
    require_length,
)
from hf_reprlearn.analysis.texts import texts_of
from hf_reprlearn.errors import UserError
from hf_reprlearn.models.bidaf import BidafModel
from hf_reprlearn.nn import RecurrentStack
from hf_reprlearn.resources import RECIPES_DIR
from hf_reprlearn.tasks.loading import ModelSource
from hf_reprlearn.tasks.text_runner import evaluating

_DISTANCE, _ROWS, _UNTRAINED_SIZE = 40, 16, 128
_LINE, _MOST_WORDS = 90, 1000


def unit(model: ModelSource, text: str, *texts: str, unit: int = 0, layer: int | None = None, **loading: Any) -> Figure:
    """Texts whose words are coloured by one unit's activation.

    Args:
        model: A model's folder or Hub id, or a loaded model.
        text: A text.
        *texts: More texts.
        unit: The unit, from 0.
        layer: The layer, where 0 is the input and a negative one counts from the top. By default the top one.
        **loading: `tokenizer`, `device`, `revision` and `trust_remote_code`, for loading the model.

    Returns:
        A figure with the coloured words.
    """
    layers = Layers.load(model, **loading)
    layer = layers.number(layer)
    require_index("unit", unit, layers.widths[layer])
    sentences = [layers.words.split(each).words for each in (text, *texts)]
    require_length(sum(map(len, sentences)), _MOST_WORDS)
    values = layers.of_words(sentences, layer)[:, unit]
    places, line = [], -1.5
    for words in sentences:
        line, column = line + 1.5, 0
        for width in (min(len(word), 30) + 1 for word in words):
            line, column = (line + 1, 0) if column + width > _LINE else (line, column)
            places.append((column, line, width))
            column += width
    most = float(np.abs(values).max()) or 1.0
    colours = ScalarMappable(Normalize(-most, most), colormaps["coolwarm"])
    figure, (axes,) = new_figure(size=(8, 0.9 + 0.27 * (line + 1)))
    for word, value, (column, row, width) in zip(chain(*sentences), values, places, strict=True):
        axes.add_patch(Rectangle((column, row), width, 0.92, color=colours.to_rgba(value), linewidth=0))
        ink, middle = "white" if abs(value) > 0.75 * most else "black", (column + width / 2, row + 0.48)
        axes.text(*middle, plot_label(word, 30), color=ink, family="monospace", size=10, ha="center", va="center")
    axes.set(xlim=(0, _LINE), ylim=(line + 1, 0))
    axes.set_axis_off()
    figure.colorbar(colours, ax=axes, location="bottom", aspect=60, label=f"Unit {unit} of layer {layer}")
    return figure


def gates(
    model: ModelSource, text: str, *, unit: int | None = None, layer: int | None = None, **loading: Any
) -> Figure:
    """An LSTM's gates and cell at each token: one unit's, or the mean of those that read forward.

    Args:
        model: A model's folder or Hub id, or a loaded model.
        text: The text to read.
        unit: The unit, from 0. By default the mean of the units that read forward.
        layer: The layer, from 1. A negative one counts from the top. By default the top one.
        **loading: `tokenizer`, `device`, `revision` and `trust_remote_code`, for loading the model.

    Returns:
        A figure with the gates above and the cell below.
    """
    layers = Layers.load(model, **loading)
    stack = _stack(layers)
    layer = layers.number(layer)
    require_index("layer", layer, len(stack.layers), first=1)
    directions = modules_of(stack.layers[layer - 1], nn.LSTM)
    if not directions:
        raise UserError("This model's cell is not an LSTM. Try the plot `unit`.")
    if unit is not None:
        require_index("unit", unit, stack.hidden_size)
    is_backward, own = divmod(unit or 0, directions[0].hidden_size)
    inputs = layers.tokenizer(text, return_tensors="pt", verbose=False).to(layers.encoder.device)
    require_length(inputs["input_ids"].size(1))
    tokens = [layers.tokenizer.decode([each]).strip() for each in inputs["input_ids"][0].tolist()]
    if layers.words.is_word_level:
        tokens = layers.words.split(text).words
    with evaluating(layers.encoder), recording_calls(directions[is_backward]) as calls:
        layers.states(inputs)
        found = lstm_gates(directions[is_backward], calls[0][0][0][0], calls[0][1][0][0])
    is_turned = bool(is_backward) != getattr(layers.encoder.config, "reverse_source", False)
    figure, (upper, lower) = new_figure(2, 1, (max(2 + 0.3 * len(tokens), 6.4), 2.4), sharex=True)
    for (name, values), colour in zip(found.items(), COLOURS, strict=False):
        curve = as_array(values.abs().mean(1) if unit is None else values[:, own])
        (lower if name == "cell" else upper).plot(curve[::-1] if is_turned else curve, "o-", color=colour, label=name)
    which = "the mean of the units" if unit is None else f"unit {unit}"
    if is_turned:
        which += ", read backward"
    upper.set(ylim=(-0.03, 1.03), ylabel="Gate", title=f"Layer {layer}, {which}")
    upper.legend(loc="upper left", bbox_to_anchor=(1, 1))
    lower.set_ylabel("Size of the cell" if unit is None else "Cell")
    lower.set_xticks(range(len(tokens)), [plot_label(token, 20) for token in tokens], rotation=90)
    return figure


def gradients(
    *models: ModelSource, input_file: str | None = None, encoding: str | None = None, **loading: Any
) -> Figure:
    """How a gradient shrinks on its way back in time, in recurrent models on a text, or else in untrained cells.

    Args:
        *models: Models of the type "recurrent" or "seq2seq". Without any, untrained cells read random inputs.
        input_file: The text for the models to read. By default the bundled sample.
        encoding: The file's encoding, if it is not UTF-8.
        **loading: `tokenizer`, `device`, `revision` and `trust_remote_code`, for loading the model.

    Returns:
        A figure with a curve for each model or cell.
    """
    if models:
        pairs = [(names_of([model])[0], Layers.load(model, **loading)) for model in models]
        curves = [(name, gradient_norms(_stack(each), _inputs(each, input_file, encoding))) for name, each in pairs]
    elif input_file is not None:
        raise UserError("--input_file is text for a MODEL to read. Name one.")
    else:
        noise = torch.randn(_ROWS, _DISTANCE + 1, _UNTRAINED_SIZE, generator=torch.Generator().manual_seed(0))
        curves = [(name, gradient_norms(stack, noise)) for name, stack in untrained_stacks(_UNTRAINED_SIZE).items()]
    figure, (axes,) = new_figure()
    lines, names = [], []
    for number, (name, norms) in enumerate(curves):
        lines += axes.semilogy(norms.numpy(), color=COLOURS[number % len(COLOURS)])
        names.append(f"{name}: ×{norms[-1] ** (1 / (len(norms) - 1)):.2f} a step")
    axes.set(xlabel="Tokens back in time", ylabel="Relative norm of the gradient")
    axes.set_title("Trained models" if models else "Untrained cells, on random inputs")
    axes.legend(lines, names)
    axes.grid(color="#e4e4e4")
    return figure


def _stack(layers: Layers) -> RecurrentStack:
    own = [module for module in layers.encoder.children() if isinstance(module, RecurrentStack)]
    if not own or isinstance(layers.encoder, BidafModel):
        raise UserError("This plot is for the model types recurrent and seq2seq. Try the plot `unit`.")
    return own[0]


def _inputs(layers: Layers, path: str | None, encoding: str | None) -> Tensor:
    """Embed the start of a text file, or of the bundled sample, in rows of equal length for the recurrent layers."""
    texts = texts_of(path, encoding, None) if path else texts_of(RECIPES_DIR / "samples/ner/train.conll", None, None)
    sentences = (layers.words.split(text).words if path else text.split() for text in texts)
    length = _DISTANCE + 1
    words: Sequence[str] = list(islice(chain.from_iterable(sentences), _ROWS * length))
    if len(words) < length:
        raise UserError(f"{path} has {len(words)} words. Give {length} or more.")
    rows = [words[start : start + length] for start in range(0, len(words) - length + 1, length)]
    options = {"is_split_into_words": True, "add_special_tokens": False, "truncation": True, "max_length": length}
    inputs = layers.words(rows, return_tensors="pt", **options).to(layers.encoder.device)
    with evaluating(layers.encoder):
        embedded = layers.states(inputs)[0]
    return embedded.flip(1) if getattr(layers.encoder.config, "reverse_source", False) else embedded
