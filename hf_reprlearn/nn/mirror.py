"""First weights with which a recurrent encoder and decoder already copy a text.

A recurrent layer whose weights start at random forgets a word within a few steps, and takes very many updates to learn
to hold a whole sentence. A linear layer with an orthogonal recurrence R forgets nothing (White et al. 2004; Henaff et
al. 2016). If it reads the words x[1], x[2], ... from the last to the first, through a matrix B, it ends in

    code = B x[1] + R B x[2] + R² B x[3] + ...

Its mirror image reads the first word off that sum, subtracts it, and turns the rest back by one place:

    guess[t] = Bᵀ state[t]        state[t + 1] = Rᵀ (state[t] - B x[t])

A GRU or an LSTM comes close to this while its gates are open and its state is small enough for tanh to be linear. The
weights are only a start: none is frozen or tied. Dai & Le 2015 start at random, and take 500,000 steps.
"""

import math
from typing import cast

import torch
from torch import Tensor, nn

from hf_reprlearn.nn.code_decoders import RecurrentCodeDecoder

# These were chosen on the Penn Treebank's validation split.
_MEMORY_SHARE = 0.75  # of the units; the others keep their random weights, and are free to model the language
_FASTEST_TURN = 0.35 * math.pi  # for each word; at π neighbouring places are unrelated, and repairs are learnt slowly
_GATE_BIAS = 2.0
_WORD_LENGTH = 0.066  # of a word in the state, for each root of the number of units: twenty words keep tanh near linear
_WORD_LOGIT = 8.0  # of the word that is read off


@torch.no_grad()
def start_as_mirrors(encoder: nn.RNNBase, decoder: RecurrentCodeDecoder, table: Tensor, end_id: int) -> None:
    """Set the weights of a one-way layer that reads a text backwards, and of a one-layer decoder of its last state.

    Args:
        encoder: A torch layer, whose input is a word's vector times the root of its width.
        decoder: A decoder with the same cell and width, whose output is narrower than its state.
        table: The word vectors, `(vocabulary, embedding_size)`, which are also the output projection.
        end_id: The token that opens the decoder's input.
    """
    width = table.size(1)
    units = max(int(encoder.hidden_size * _MEMORY_SHARE) // 2 * 2, 2)
    rotation = _rotation(units).to(table)
    length, wanted = table.norm(dim=1).mean(), _WORD_LENGTH * math.sqrt(units)
    places = nn.init.orthogonal_(torch.empty(units, width)).to(table)
    write = places * wanted / length
    _make_linear(encoder, rotation, write / math.sqrt(width))
    _make_linear(cast(nn.RNNBase, decoder.layers[0]), rotation.T, -rotation.T @ write / math.sqrt(width))

    # The decoder's first step subtracts the opening token and turns the state, so the first state makes up for both.
    size = encoder.hidden_size
    weights, bias = decoder.first_state.weight.view(-1, size, size), decoder.first_state.bias.view(-1, size)
    weights[:, :units] = nn.functional.pad(rotation, (0, size - units))
    bias[:, :units] = write @ table[end_id]
    cast(nn.Linear, decoder.output).weight[:, :units] = places.T * _WORD_LOGIT / wanted / length


def _rotation(size: int) -> Tensor:
    """Return a matrix that turns `size / 2` random planes, by angles from 0 to the fastest."""
    angles = torch.linspace(0, _FASTEST_TURN, size // 2)
    turns = torch.stack([angles.cos(), -angles.sin(), angles.sin(), angles.cos()], dim=1).view(-1, 2, 2)
    planes = nn.init.orthogonal_(torch.empty(size, size))
    return planes @ torch.block_diag(*turns) @ planes.T


def _make_linear(layer: nn.RNNBase, recurrence: Tensor, inputs: Tensor) -> None:
    """Make a layer's first units compute about `recurrence @ state + inputs @ x`, and read nothing else."""
    units, size = len(recurrence), layer.hidden_size
    of_input, of_state, bias, other_bias = (each.unflatten(0, (-1, size))[:, :units] for each in layer.parameters())
    for weights in (of_input, of_state, bias, other_bias):
        weights.zero_()
    is_gated = len(bias) > 1
    opening = 1 / (1 + math.exp(-_GATE_BIAS)) if is_gated else 1.0
    if is_gated:  # torch's order is reset, update, new for a GRU, and input, forget, new, output for an LSTM
        bias[0], bias[1], bias[3:] = _GATE_BIAS, -_GATE_BIAS, _GATE_BIAS
    new, kept = 2 * is_gated, (1 - opening) * torch.eye(units).to(recurrence)
    of_state[new, :, :units] = (recurrence - kept) / opening**2
    of_input[new, :, : inputs.size(1)] = inputs / opening
