"""Measure how each kind of attention grows with the length of a text, and print a Markdown table.

    python benchmarks/long_attention.py [--lengths 1000 10000] [--rounds 5]

A BERT of 2 layers of 256 takes one text forward and backward. Times are medians, with the lengths taking turns. Memory
is the most that torch's allocator holds during that, above the weights, as its profiler records it.
"""

import argparse
import statistics
import time
from itertools import accumulate

import torch
from torch.profiler import profile

from hf_reprlearn import PackedBertConfig, PackedBertModel
from hf_reprlearn.modeling.stack import ATTENTIONS

SHAPE = {"hidden_size": 256, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 1024}


def seconds(model: PackedBertModel, length: int) -> float:
    start = time.perf_counter()
    model(torch.randint(100, (1, length))).last_hidden_state.square().mean().backward()
    return time.perf_counter() - start


def megabytes(model: PackedBertModel, length: int) -> float:
    with profile(profile_memory=True) as recorded:
        seconds(model, length)
    events = sorted(recorded.profiler.kineto_results.events(), key=lambda event: event.start_ns())
    return max(accumulate(event.nbytes() for event in events if event.name() == "[memory]")) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure attention on long texts.")
    parser.add_argument("--lengths", type=int, nargs=2, default=[1000, 10_000])
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    print("| Attention | Seconds | Growth | Memory, MB | Growth |\n|---|---|---:|---|---:|")
    for kind in ATTENTIONS:
        config = PackedBertConfig(
            vocab_size=100, positions="sinusoidal", attention_type=kind, attention_dropout=0, **SHAPE
        )
        model = PackedBertModel(config).train()
        rounds = [[seconds(model, length) for length in arguments.lengths] for _ in range(arguments.rounds + 1)]
        short, long = map(statistics.median, zip(*rounds[1:], strict=True))
        small, large = (megabytes(model, length) for length in arguments.lengths)
        times = f"{short:.3f}, {long:.2f} | {long / short:.1f}x"
        print(f"| `{kind}` | {times} | {small:.0f}, {large:.0f} | {large / small:.1f}x |", flush=True)


if __name__ == "__main__":
    main()
