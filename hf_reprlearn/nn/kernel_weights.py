"""Reading the weights of a recurrent encoder's blocks for the CPU kernels, if those would compute the same."""

from typing import Any, NamedTuple, cast

import numpy as np
import torch
from torch import Tensor, nn

from hf_reprlearn.nn.char_cnn import CharCNN
from hf_reprlearn.nn.dropout import FastDropout, VariationalDropout
from hf_reprlearn.nn.embedding import WordEmbedding
from hf_reprlearn.nn.private_api import is_intercepted, parts_of
from hf_reprlearn.nn.recurrent import RecurrentStack
from hf_reprlearn.ops.recurrence import Affine, Direction, Floats, Spelling, Weights
from hf_reprlearn.text.characters import NUM_CHAR_IDS

_KNOWN = {
    *(WordEmbedding, nn.Embedding, CharCNN, RecurrentStack, nn.RNN, nn.GRU, nn.LSTM),
    *(nn.Linear, nn.ModuleList, nn.Dropout, FastDropout, VariationalDropout),
}


class Blocks(NamedTuple):
    """An encoder that is a word's vector, joined to any reading of its spelling, under recurrent layers."""

    words: Any
    characters: Any
    recurrent: Any


class _UnsuitedError(Exception):
    """A weight is missing, or is no parameter."""


class WeightReader:
    """Gives views of the weights of an encoder's blocks. They are made again only when a weight has moved in memory."""

    def __init__(self) -> None:
        self._last: tuple[Any, Weights | None] = None, None

    def __call__(self, blocks: Blocks, output: Any = None) -> Weights | None:
        """Return those of the blocks and of any dense layer above them, or None if torch has to run them.

        It has to for any block that is hooked, wrapped, subclassed or replaced by another kind, and for any other
        device or type of number.
        """
        modules, parameters = parts_of([block for block in (*blocks, output) if block is not None])
        if not (all(map(_is_known, modules)) and all(map(is_plain, parameters))):
            self._last = None, None
            return None
        places, (last_places, weights) = (modules, [(each.data_ptr(), each.shape) for each in parameters]), self._last
        if places != last_places:
            self._last = places, (weights := _weights(blocks, output))
        return weights


def is_plain(weight: Tensor) -> bool:
    """Whether a weight is an ordinary float32 parameter in the CPU's memory."""
    is_dense = type(weight) is nn.Parameter and weight.layout == torch.strided
    return is_dense and weight.is_cpu and weight.dtype == torch.float32 and weight.is_contiguous()


def _weights(blocks: Blocks, output: Any) -> Weights | None:
    words, characters, stack = blocks
    try:
        spelling = None
        if characters is not None:
            spelling = Spelling(_array(characters.embedding.weight), list(map(_affine, characters.filters)))
        layers = [list(map(_direction, layer)) for layer in stack.layers]
        weights = Weights(_array(words.weight), spelling, layers, None if output is None else _affine(output))
    except _UnsuitedError:
        return None
    return weights if _fit_together(weights) else None


def _is_known(module: Any) -> bool:
    if type(module) not in _KNOWN or is_intercepted(module):
        return False
    if isinstance(module, nn.Embedding):
        return module.max_norm is None and getattr(module, "trained_rows", None) is None
    if isinstance(module, nn.RNNBase):
        is_simple = module.num_layers == 1 and not module.bidirectional and not module.proj_size
        return is_simple and module.bias and module.mode != "RNN_RELU"
    return True


def _array(tensor: Tensor | None) -> Floats:
    """Through DLPack, because a tensor that has been given to `numpy()` can never be resized or freed by FSDP."""
    if tensor is None or not is_plain(tensor):
        raise _UnsuitedError
    return cast(Floats, np.from_dlpack(tensor.detach()))


def _affine(layer: Any) -> Affine:
    return Affine(_array(layer.weight), _array(layer.bias))


def _direction(cell: Any) -> Direction:
    of_input = Affine(_array(cell.weight_ih_l0), _array(cell.bias_ih_l0))
    return Direction(of_input, Affine(_array(cell.weight_hh_l0), _array(cell.bias_hh_l0)))


def _fit_together(weights: Weights) -> bool:
    """Whether each layer reads as many numbers as it is given. The kernels check no bounds, and torch will complain."""
    if any(affine.weight.ndim != 2 or affine.bias.shape != affine.weight.shape[:1] for affine in weights.affines()):
        return False
    size = weights.words.shape[1]
    if spelling := weights.spelling:
        if len(spelling.characters) != NUM_CHAR_IDS:
            return False
        size += sum(len(bias) for _, bias in spelling.filters)
    for layer in weights.layers:
        gates, units = shape = layer[0].of_state.weight.shape
        if any((own.weight.shape, other.weight.shape) != ((gates, size), shape) for own, other in layer):
            return False
        size = units * len(layer)
    return weights.output is None or weights.output.weight.shape[1] == size
