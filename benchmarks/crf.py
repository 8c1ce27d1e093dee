"""Time our CRF against pytorch-crf, and print a Markdown table.

    python benchmarks/crf.py [--device cpu] [--rounds 30] [--threads 2]

Both layers hold the same parameters and get the same ragged batch. Their results are compared before any timing. Each
round times one and then the other, so that both meet the same load, and gives one ratio.
"""

import argparse
import platform
import statistics
import time
from collections.abc import Callable
from functools import partial
from importlib.metadata import version

import torch
import torchcrf
from torch import Tensor

from hf_reprlearn.nn.crf import CRF

BATCH_SIZE, NUM_TAGS, LENGTHS = 32, 17, (40, 128)
SECONDS_PER_TURN = 0.02

Call = Callable[[], object]


def ragged_batch(length: int, device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    """Return emissions, tags and a mask, with lengths uniform from a quarter of `length` to all of it."""
    lengths = torch.randint(length // 4, length + 1, (BATCH_SIZE,))
    lengths[0] = length
    emissions = torch.randn(BATCH_SIZE, length, NUM_TAGS).to(device).requires_grad_()
    tags, mask = torch.randint(NUM_TAGS, (BATCH_SIZE, length)), torch.arange(length) < lengths[:, None]
    return emissions, tags.to(device), mask.to(device)


def checked_jobs(length: int, device: torch.device) -> dict[str, tuple[Call, Call]]:
    """Return each job as pytorch-crf's call and ours, having checked that the two agree."""
    theirs, ours = torchcrf.CRF(NUM_TAGS, batch_first=True), CRF(NUM_TAGS)
    for parameter in theirs.parameters():
        torch.nn.init.normal_(parameter)
    ours.load_state_dict(theirs.state_dict())
    theirs, ours = theirs.to(device), ours.to(device)
    emissions, tags, mask = ragged_batch(length, device)

    def train(layer: torch.nn.Module) -> tuple[Tensor, ...]:
        loss = -layer(emissions, tags, mask).sum()
        inputs = emissions, layer.transitions, layer.start_transitions, layer.end_transitions
        return loss, *torch.autograd.grad(loss, inputs)

    @torch.no_grad()
    def decode(layer: CRF | torchcrf.CRF) -> Tensor | list[list[int]]:
        return layer.decode(emissions, mask)

    torch.testing.assert_close(train(ours), train(theirs), rtol=1e-3, atol=1e-3)
    if [path[real].tolist() for path, real in zip(decode(ours), mask, strict=True)] != decode(theirs):
        raise SystemExit(f"The best paths differ at length {length}.")
    return {
        "loss + backward": (partial(train, theirs), partial(train, ours)),
        "Viterbi": (partial(decode, theirs), partial(decode, ours)),
    }


def milliseconds(call: Call, device: torch.device) -> float:
    """Return the mean time of as many calls as fill one turn."""
    start, calls = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < SECONDS_PER_TURN or not calls:
        call()
        if device.type != "cpu":
            torch.accelerator.synchronize(device)
        calls += 1
    return 1000 * elapsed / calls


def main() -> None:
    parser = argparse.ArgumentParser(description="Time our CRF against pytorch-crf.")
    parser.add_argument("--device", default="cpu", help="where both layers run: cpu, cuda, cuda:1, mps, ...")
    parser.add_argument("--rounds", type=int, default=30, help="turns that each layer gets at each job")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads(), help="torch's threads; numba uses one")
    arguments = parser.parse_args()
    if arguments.rounds < 2:
        parser.error("--rounds must be at least 2 to give a spread")
    try:
        device = torch.zeros(1, device=arguments.device).device
    except (RuntimeError, AssertionError) as error:  # A build without CUDA raises the latter.
        parser.error(f"--device {arguments.device} cannot be used: {str(error).splitlines()[0]}")
    torch.set_num_threads(arguments.threads)
    torch.manual_seed(0)

    versions = ", ".join(f"{name} {version(name)}" for name in ("torch", "numba", "pytorch-crf"))
    print(f"Ragged batch of {BATCH_SIZE}, {NUM_TAGS} tags; medians of {arguments.rounds} rounds.")
    hardware = torch.cuda.get_device_name(device) if device.type == "cuda" else platform.machine()
    print(f"{device} ({hardware}), torch threads: {arguments.threads}; {versions}.\n")
    print("| Job | Length | pytorch-crf, ms | Ours, ms | Speed-up | Quartiles of the speed-up |")
    print("|---|---:|---:|---:|---:|---:|")
    for length in LENGTHS:
        for job, (theirs, ours) in checked_jobs(length, device).items():
            rounds = [(milliseconds(theirs, device), milliseconds(ours, device)) for _ in range(arguments.rounds)]
            their_time, our_time = map(statistics.median, zip(*rounds, strict=True))
            low, median, high = statistics.quantiles([slow / fast for slow, fast in rounds], n=4)
            print(f"| {job} | {length} | {their_time:.2f} | {our_time:.2f} | {median:.1f}x | {low:.1f}-{high:.1f}x |")


if __name__ == "__main__":
    main()
