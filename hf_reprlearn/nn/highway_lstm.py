"""The deep alternating LSTM with highway connections."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from hf_reprlearn.nn.checkpointing import CheckpointedLayers
from hf_reprlearn.nn.dropout import VariationalDropout
from hf_reprlearn.nn.recurrent import run_layer
from hf_reprlearn.ops.masking import reorder, right_to_left


class HighwayLayer(nn.Module):
    """h[t] = r[t] h'[t] + (1 - r[t]) W x[t], with r[t] = sigmoid(V [h'[t - 1]; x[t]] + b).

    h' is an LSTM's output. In He et al. 2017, section 2.1, the LSTM and the gate read the mixed h[t - 1]. Here they
    read h'[t - 1], so that the LSTM can be torch's fused one.
    """

    def __init__(self, input_size: int, hidden_size: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(input_size, hidden_size, batch_first=True)
        self.gate = nn.Linear(hidden_size + input_size, hidden_size)
        self.carry = nn.Linear(input_size, hidden_size, bias=False)

    def forward(self, inputs: Tensor) -> Tensor:
        outputs = run_layer(self.lstm, inputs)[0]
        before = functional.pad(outputs[:, :-1], (0, 0, 1, 0))
        gate = self.gate(torch.cat([before, inputs.to(outputs.dtype)], dim=2)).sigmoid()
        return gate * outputs + (1 - gate) * self.carry(inputs)


class AlternatingLstm(CheckpointedLayers):
    """Layers that read from left to right and from right to left in turn (Zhou & Xu 2015)."""

    def __init__(self, input_size: int, hidden_size: int, num_layers: int, dropout: float = 0.0) -> None:
        super().__init__()
        sizes = [input_size] + [hidden_size] * (num_layers - 1)
        self.layers = nn.ModuleList(HighwayLayer(size, hidden_size) for size in sizes)
        self.dropout = VariationalDropout(dropout)

    def forward(self, inputs: Tensor, mask: Tensor) -> Tensor:
        """Map `(batch, length, input_size)`, padded on the right, to `(batch, length, hidden_size)`."""
        backwards = right_to_left(mask)  # which is its own inverse on the real tokens
        for depth, layer in enumerate(self.layers):
            inputs = reorder(self.dropout(self.run_layer(depth, layer, inputs)), backwards)
        return reorder(inputs, backwards) if len(self.layers) % 2 else inputs
