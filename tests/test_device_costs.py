"""The counters of `benchmarks/`, against what torch is known to do on CUDA."""

import pytest
import torch
from torch.nn import functional
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence

from benchmarks.counters import graph_breaks, operations, synchronisations


class ReadsInBackward(torch.autograd.Function):
    @staticmethod
    def forward(ctx, values):
        return values.sum()

    @staticmethod
    def backward(ctx, gradient):
        return torch.full((3,), gradient.tolist(), device=gradient.device)


def packed_and_padded(values, ids):
    packed = pack_padded_sequence(values.expand(2, 3), [2, 3], batch_first=True, enforce_sorted=False)
    pad_packed_sequence(packed)[0].sum().backward()


# Each takes three floats and three integers on the device.
WAITS = {
    "item": (1, lambda values, ids: ids.sum().item()),
    "if": (1, lambda values, ids: bool(ids.any())),
    "slice": (1, lambda values, ids: values[: ids.max()]),
    "tolist": (1, lambda values, ids: ids.tolist()),
    "equal": (1, lambda values, ids: torch.equal(ids, ids + 1)),
    "work on the host": (1, lambda values, ids: (ids.cpu() + 1).nonzero().numpy()),
    "there and back": (2, lambda values, ids: ids.to("cpu").to(values.device)),
    "nonzero": (1, lambda values, ids: ids.nonzero()),
    "unique": (1, lambda values, ids: ids.unique()),
    "boolean index": (1, lambda values, ids: values.detach()[ids > 0]),
    "list index": (1, lambda values, ids: ids[[0, 2]]),
    "number through integers": (1, lambda values, ids: ids.clone().__setitem__(ids, 1)),
    "number through a mask": (0, lambda values, ids: ids.clone().__setitem__(ids > 0, 1)),
    "repeat": (1, lambda values, ids: ids.repeat_interleave(ids)),
    "repeat of known size": (0, lambda values, ids: ids.repeat_interleave(ids, output_size=3)),
    "one_hot of known size": (0, lambda values, ids: functional.one_hot(ids, 3)),
    "tensor": (1, lambda values, ids: torch.tensor([1, 2], device=ids.device)),
    "new_tensor": (1, lambda values, ids: ids.new_tensor([1, 2])),
    "as_tensor of a number": (1, lambda values, ids: torch.as_tensor(4, device=ids.device)),
    "as_tensor of a resident": (0, lambda values, ids: torch.as_tensor(ids, device=ids.device)),
    "copy_": (1, lambda values, ids: ids.clone().copy_(torch.arange(3))),
    "factories": (0, lambda values, ids: torch.arange(3, device=ids.device)[ids] + ids.new_full((), 2)),
    "a factory's result": (1, lambda values, ids: torch.ones(3, device=ids.device).tolist()),
    "padding": (0, lambda values, ids: pad_sequence([values, values[:1]]).sum().backward()),
    "the branch of a GPU": (1, lambda values, ids: None if ids.is_cpu or ids.device.type == "cpu" else ids.tolist()),
    "backward": (1, lambda values, ids: ReadsInBackward.apply(values).backward()),
    "packing": (2, packed_and_padded),
}


@pytest.mark.parametrize(("expected", "job"), WAITS.values(), ids=WAITS)
def test_synchronisations_are_counted(expected, job):
    tensors = torch.ones(3, requires_grad=True), torch.arange(3)
    waits = synchronisations(lambda: job(*tensors), tensors)
    assert len(waits) == expected
    assert all("tests/test_device_costs.py" in wait for wait in waits)


def test_operations_are_counted_without_views():
    values = torch.ones(2, 3)
    assert operations(lambda: (values.T[1:] + 1).exp()[None].sum(), values) == 3


def test_graph_breaks_are_counted():
    def whole(values):
        return values.exp() + 1

    def branching(values):
        return values.exp() if values.sum() > 0 else values.log()

    assert [graph_breaks(function, values=torch.ones(2)) for function in (whole, branching)] == [0, 1]
