"""ELMo's two towers of LSTM layers."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from hf_reprlearn.nn.checkpointing import CheckpointedLayers
from hf_reprlearn.nn.dropout import FastDropout
from hf_reprlearn.ops.sorted_rows import SortedRows


class ProjectedLstm(nn.Module):
    """One layer of each tower. An LSTM with a wide cell and a narrow output (Sak et al. 2014):

        i, g, f, o = W x[t] + U h[t - 1] + b
        c[t] = clip(sigmoid(i) * tanh(g) + sigmoid(f + 1) * c[t - 1])
        h[t] = clip(P (sigmoid(o) * tanh(c[t])))

    torch's own layer cannot clip. The gates' order and the 1 are TensorFlow's, in which ELMo was trained. Every tensor
    has the towers first, so that a step of both is one product.
    """

    def __init__(self, size: int, cell_size: int, cell_clip: float | None, projection_clip: float | None) -> None:
        super().__init__()
        self.cell_clip = cell_clip
        self.projection_clip = projection_clip
        self.of_input = nn.Parameter(torch.empty(2, size, 4 * cell_size))
        self.of_state = nn.Parameter(torch.empty(2, size, 4 * cell_size))
        self.bias = nn.Parameter(torch.empty(2, 1, 4 * cell_size))
        self.projection = nn.Parameter(torch.empty(2, cell_size, size))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        for weights in (self.of_input, self.of_state, self.projection):
            bound = (6 / sum(weights.shape[1:])) ** 0.5  # Glorot & Bengio 2010
            nn.init.uniform_(weights, -bound, bound)
        nn.init.zeros_(self.bias)

    def forward(self, tokens: Tensor, batch_sizes: list[int], state: Tensor) -> tuple[Tensor, Tensor]:
        """Read `(2, tokens, size)`, packed step by step with the longest row first, from [h; c], `(2, batch, both)`.

        Return the outputs, and the state in which each row ends.
        """
        cell_size, size = self.projection.shape[1:]
        output, cell = state.split([size, cell_size], dim=2)
        outputs, ended = [], []
        for inputs in torch.baddbmm(self.bias, tokens, self.of_input).split(batch_sizes, dim=1):
            if (rows := inputs.size(1)) < output.size(1):
                ended.append(torch.cat([output[:, rows:], cell[:, rows:]], dim=2))
                output, cell = output[:, :rows], cell[:, :rows]
            input_gate, update, forget_gate, output_gate = torch.baddbmm(inputs, output, self.of_state).chunk(4, dim=2)
            cell = _clipped(input_gate.sigmoid() * update.tanh() + (forget_gate + 1).sigmoid() * cell, self.cell_clip)
            output = _clipped(torch.bmm(output_gate.sigmoid() * cell.tanh(), self.projection), self.projection_clip)
            outputs.append(output)
        return torch.cat(outputs, dim=1), torch.cat([torch.cat([output, cell], dim=2), *reversed(ended)], dim=1)


def _clipped(values: Tensor, limit: float | None) -> Tensor:
    return values if limit is None else functional.hardtanh(values, -limit, limit)


class TwoTowers(CheckpointedLayers):
    """A forward and a backward stack that never see each other (Peters et al. 2018, section 3.1).

    With `residual`, each layer above the first adds its input to its output (section 3.4).
    """

    export_obstacle = "ELMo's clipped LSTM"

    def __init__(
        self,
        size: int,
        cell_size: int,
        num_layers: int,
        cell_clip: float | None = 3.0,
        projection_clip: float | None = 3.0,
        residual: bool = True,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.state_size = size + cell_size
        self.residual = residual
        self.dropout = FastDropout(dropout)
        self.layers = nn.ModuleList(
            ProjectedLstm(size, cell_size, cell_clip, projection_clip) for _ in range(num_layers)
        )

    def forward(self, inputs: Tensor, lengths: Tensor, state: Tensor | None = None) -> tuple[list[Tensor], Tensor]:
        """Read `(batch, length, 2, size)`: each tower's tokens in its own order, and then padding.

        Return each layer's outputs in that layout, and the last state, `(batch, layers, 2, state_size)`.
        """
        rows = SortedRows(lengths)
        packed = rows.pack(inputs)
        if state is None:
            state = inputs.new_zeros(len(inputs), len(self.layers), 2, self.state_size)
        elif len(state) != len(inputs):
            raise ValueError(f"The state is of {len(state)} texts, but the batch has {len(inputs)}. Give each its own.")
        tokens, batch_sizes, outputs, ends = packed.data.transpose(0, 1), packed.batch_sizes.tolist(), [], []
        starts = state[rows.order].permute(1, 2, 0, 3)  # (layers, 2, batch, state_size)
        for depth, (layer, start) in enumerate(zip(self.layers, starts, strict=True)):
            read, end = self.run_layer(depth, layer, self.dropout(tokens), batch_sizes, start)
            tokens = read + tokens if depth and self.residual else read
            outputs.append(rows.pad(packed._replace(data=tokens.transpose(0, 1)), inputs.size(1)))
            ends.append(end)
        return outputs, torch.stack(ends).permute(2, 0, 1, 3)[rows.back]
