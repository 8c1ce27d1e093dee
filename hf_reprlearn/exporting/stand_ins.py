"""ONNX replacements for the modules whose control flow depends on their data, which tracing cannot record.

Each stand-in computes the same numbers as its module, from operators that ONNX has.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from hf_reprlearn.nn import CharCNN, RecurrentStack
from hf_reprlearn.nn.keyed_weights import SortedKeys
from hf_reprlearn.nn.sparse_features import SparseFeatures
from hf_reprlearn.ops.masking import invert, left_align, reorder
from hf_reprlearn.ops.ragged import sum_sparse_rows
from hf_reprlearn.text.characters import FILLER

# ONNX's name for each cell, its attributes, and which of torch's gates stands at each of its places.
_CELLS: dict[type, tuple[str, dict[str, int], list[int]]] = {
    nn.LSTM: ("LSTM", {}, [0, 3, 1, 2]),
    nn.GRU: ("GRU", {"linear_before_reset": 1}, [1, 0, 2]),
    nn.RNN: ("RNN", {}, [0]),
}


class RecurrentLayer(nn.Module):
    """Both directions of a layer as one ONNX operator, which stops at each row's own length."""

    def __init__(self, directions: list[Any]) -> None:
        super().__init__()
        self.operator, attributes, gates = _CELLS[type(directions[0])]
        self.size = directions[0].hidden_size
        direction = "bidirectional" if len(directions) > 1 else "forward"
        self.attributes: dict[str, Any] = attributes | {"hidden_size": self.size, "direction": direction}

        def stacked(name: str) -> Tensor:
            parts = [getattr(each, name).detach().unflatten(0, (len(gates), -1))[gates] for each in directions]
            return torch.stack(parts).flatten(1, 2)

        self.of_input = nn.Parameter(stacked("weight_ih_l0"))
        self.of_state = nn.Parameter(stacked("weight_hh_l0"))
        self.bias = nn.Parameter(torch.cat([stacked("bias_ih_l0"), stacked("bias_hh_l0")], dim=1))

    def forward(self, states: Tensor, lengths: Tensor) -> Tensor:
        """Map `(length, batch, input_size)` to `(length, batch, directions * size)`, zero past each length."""
        shape = (states.size(0), len(self.bias), states.size(1), self.size)
        inputs = (states, self.of_input, self.of_state, self.bias, lengths)
        outputs = torch.onnx.ops.symbolic(self.operator, inputs, self.attributes, dtype=states.dtype, shape=shape)
        return outputs.transpose(1, 2).flatten(2)


class OnnxRecurrentStack(nn.Module):
    def __init__(self, stack: RecurrentStack) -> None:
        super().__init__()
        self.layers = nn.ModuleList(RecurrentLayer(list(layer.children())) for layer in stack.layers)

    def forward(self, inputs: Tensor, mask: Tensor) -> list[Tensor]:
        order, lengths, outputs = left_align(mask), mask.sum(1).int(), []
        states = reorder(inputs, order).transpose(0, 1)
        for layer in self.layers:
            states = layer(states, lengths)
            outputs.append(reorder(states.transpose(0, 1), invert(order)))
        return outputs

    def with_final_states(self, inputs: Tensor, mask: Tensor) -> tuple[list[Tensor], None]:
        """Return None for the final states. Only a sequence decoder reads them, and none is exported."""
        return self(inputs, mask), None


class OnnxCharCNN(nn.Module):
    """Reads every window of the batch's distinct words, as far as the longest goes, and masks those past an end."""

    def __init__(self, cnn: CharCNN) -> None:
        super().__init__()
        self.embedding, self.output_size, self.widest = cnn.embedding, cnn.output_size, max(cnn.kernel_sizes)
        size = self.widest * cnn.embedding.embedding_dim
        filters: list[Any] = list(cnn.filters)
        weights = [functional.pad(each.weight.detach(), (0, size - each.in_features)) for each in filters]
        self.weight = nn.Parameter(torch.cat(weights).T.contiguous())
        self.bias = nn.Parameter(torch.cat([each.bias.detach() for each in filters]))

    def forward(self, char_ids: Tensor) -> Tensor:
        spellings = char_ids.flatten(0, 1)
        spellings = spellings.masked_fill(spellings == FILLER, 0)
        longest: Any = (spellings != 0).sum(1).max().clamp(min=1).item()
        torch._check(longest >= 1)
        steps = torch.arange(longest)
        words, places = torch.unique(spellings[:, steps], dim=0, return_inverse=True)  # (words, longest)
        windows = functional.pad(words, (0, self.widest - 1))[:, steps[:, None] + torch.arange(self.widest)]
        # A window that starts past the end reads the word's first characters again, which changes no maximum.
        windows = torch.where(words[..., None] != 0, windows, windows[:, :1])
        pooled = ((self.embedding(windows).flatten(2) @ self.weight).amax(1) + self.bias).tanh() * (words[:, :1] != 0)
        return pooled[places].view(*char_ids.shape[:2], self.output_size)


class OnnxSortedKeys(nn.Module):
    """Finds each key in a hash table, since ONNX has no binary search."""

    first: Tensor
    counts: Tensor

    def __init__(self, owner: SortedKeys | SparseFeatures) -> None:
        super().__init__()
        keys, counts = owner.keys.unique_consecutive(return_counts=True)
        self.keys = keys.tolist()
        self.register_buffer("first", functional.pad(counts.cumsum(0) - counts, (1, 0)).int())  # place 0 is for none
        self.register_buffer("counts", functional.pad(counts, (1, 0)).int())

    def forward(self, keys: Tensor) -> tuple[Tensor, Tensor]:
        table = {"keys_int64s": self.keys, "values_int64s": list(range(1, len(self.keys) + 1)), "default_int64": 0}
        options: dict[str, Any] = {"dtype": keys.dtype, "shape": keys.shape, "version": 2}
        places = torch.onnx.ops.symbolic("ai.onnx.ml::LabelEncoder", (keys,), table, **options)
        return self.first[places].long(), self.counts[places].long()


class OnnxSparseFeatures(nn.Module):
    """Adds the weights of each word's features one by one, without a table of the batch's distinct features."""

    tags: Tensor

    def __init__(self, features: SparseFeatures) -> None:
        super().__init__()
        self.index, self.fire, self.num_tags = OnnxSortedKeys(features), features.fire, features.num_tags
        self.weight = nn.Parameter(features.weight.detach())
        self.register_buffer("tags", features.tags)

    def forward(self, attribute_ids: Tensor, mask: Tensor) -> Tensor:
        order = left_align(mask)
        keys, fired = self.fire(reorder(attribute_ids, order), reorder(mask, order))
        first, counts = self.index(keys)
        return reorder(sum_sparse_rows(first, counts * fired, self.tags, self.weight, self.num_tags), invert(order))


_STAND_INS: dict[type, Callable[[Any], nn.Module]] = {
    RecurrentStack: OnnxRecurrentStack,
    CharCNN: OnnxCharCNN,
    SortedKeys: OnnxSortedKeys,
    SparseFeatures: OnnxSparseFeatures,
}


@contextmanager
def standing_in(model: nn.Module) -> Iterator[None]:
    """Replace a model's modules by their stand-ins, and restore them afterwards."""
    originals = {name: block for name, block in model.named_modules() if type(block) in _STAND_INS}
    try:
        for name, block in originals.items():
            model.set_submodule(name, _STAND_INS[type(block)](block))
        yield
    finally:
        for name, block in originals.items():
            model.set_submodule(name, block)
