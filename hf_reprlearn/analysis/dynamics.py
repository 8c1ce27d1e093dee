"""Measurements inside recurrent layers."""

import copy

import torch
from torch import Tensor, nn

from hf_reprlearn.nn import RecurrentStack


def lstm_gates(lstm: nn.LSTM, inputs: Tensor, outputs: Tensor) -> dict[str, Tensor]:
    """Recompute the `(length, hidden)` gates of a one-way LSTM, started at zero, from its inputs and outputs."""
    of_input, of_state, *biases = lstm.all_weights[0]
    before = torch.cat([torch.zeros_like(outputs[:1]), outputs[:-1]])
    i, f, g, o = (inputs @ of_input.T + before @ of_state.T + sum(biases)).chunk(4, dim=1)
    cells = [torch.zeros_like(outputs[0])]
    for kept, added in zip(f.sigmoid(), i.sigmoid() * g.tanh(), strict=True):
        cells.append(kept * cells[-1] + added)
    return {"input": i.sigmoid(), "forget": f.sigmoid(), "output": o.sigmoid(), "cell": torch.stack(cells[1:])}


def gradient_norms(stack: RecurrentStack, inputs: Tensor) -> Tensor:
    """Return, for each k, ‖∂(v · h[T]) / ∂x[T - k]‖ over that for k = 0 (Pascanu et al. 2013, section 2).

    `inputs` are `(batch, length, size)`. Each row has a random v, and the result is their geometric mean. It is
    computed in float64, in which a vanishing gradient does not round to zero.
    """
    with torch.inference_mode(False), torch.enable_grad():
        stack, inputs = copy.deepcopy(stack).cpu().double().eval(), inputs.cpu().double().clone().requires_grad_()
        last = stack(inputs, torch.ones(inputs.shape[:2], dtype=torch.bool))[-1][:, -1]
        if stack.bidirectional:
            last = last[:, : last.size(1) // 2]  # the other half has read one word only
        directions = torch.randn(last.shape, generator=torch.Generator().manual_seed(0), dtype=last.dtype)
        (gradient,) = torch.autograd.grad(last, inputs, directions)
    logs = gradient.norm(dim=2).clamp(min=1e-300).log().mean(0).flip(0)
    return (logs - logs[0]).exp()


def untrained_stacks(size: int) -> dict[str, RecurrentStack]:
    """Return each cell as torch initialises it, and an LSTM with a forget bias of 1 (Gers et al. 2000)."""
    cells = {"Elman": "rnn", "GRU": "gru", "LSTM": "lstm", "LSTM, forget bias 1": "lstm"}
    with torch.random.fork_rng([]), torch.no_grad():
        torch.manual_seed(0)
        stacks = {name: RecurrentStack(size, size, cell=cell, bidirectional=False) for name, cell in cells.items()}
        stacks["LSTM, forget bias 1"].get_parameter("layers.0.0.bias_ih_l0")[size : 2 * size] += 1
    return stacks
