"""Our CRF beside pytorch-crf, with the same parameters and the same ragged batch. Their results must agree."""

import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
import torchcrf
from torch import Tensor

from benchmarks.turns import OURS, Comparison, Done, Setting, Side, Turn
from hf_reprlearn.nn.crf import CRF

BATCH_SIZE, NUM_TAGS, LENGTHS, SECONDS_PER_TURN = 32, 17, (40, 128), 0.2
PEER = "pytorch-crf"


def inputs(side: str, length: int, device: str) -> tuple[Any, Tensor, Tensor, Tensor]:
    """Return a layer, emissions, tags and a mask, with lengths uniform from a quarter of `length` to all of it."""
    layer = CRF(NUM_TAGS) if side == OURS else torchcrf.CRF(NUM_TAGS, batch_first=True)
    torch.manual_seed(0)
    for _, parameter in sorted(layer.named_parameters()):
        torch.nn.init.normal_(parameter)
    lengths = torch.randint(length // 4, length + 1, (BATCH_SIZE,))
    lengths[0] = length
    emissions = torch.randn(BATCH_SIZE, length, NUM_TAGS).to(device).requires_grad_()
    tags, mask = torch.randint(NUM_TAGS, (BATCH_SIZE, length)), torch.arange(length) < lengths[:, None]
    return layer.to(device), emissions, tags.to(device), mask.to(device)


def gradients(layer: Any, emissions: Tensor, tags: Tensor, mask: Tensor) -> tuple[Tensor, ...]:
    loss = -layer(emissions, tags, mask).sum()
    wanted = emissions, layer.transitions, layer.start_transitions, layer.end_transitions
    return loss, *torch.autograd.grad(loss, wanted)


def paths(layer: Any, emissions: Tensor, tags: Tensor, mask: Tensor) -> Any:
    with torch.no_grad():
        return layer.decode(emissions, mask)


def start(side: str, job: Any, length: int, device: str) -> Turn:
    call = partial(job, *inputs(side, length, device))
    call()

    def turn() -> Done:
        end, calls = time.perf_counter() + SECONDS_PER_TURN, 0
        while time.perf_counter() < end:
            call()
            if device != "cpu":
                torch.accelerator.synchronize(device)
            calls += 1
        return Done(calls)

    return turn


def comparisons(setting: Setting) -> Iterator[Comparison]:
    for length in LENGTHS:
        ours, theirs = (inputs(side, length, setting.device) for side in (OURS, PEER))
        torch.testing.assert_close(gradients(*ours), gradients(*theirs), rtol=1e-3, atol=1e-3)
        if [path[real].tolist() for path, real in zip(paths(*ours), ours[3], strict=True)] != paths(*theirs):
            raise SystemExit(f"The best paths differ at length {length}.")
        for name, job in {"CRF loss and gradient": gradients, "Viterbi": paths}.items():
            sides = {side: Side(partial(start, side, job, length, setting.device)) for side in (OURS, PEER)}
            yield Comparison(f"{name}, {length} steps", "batches", sides, rounds=setting.size(9))
