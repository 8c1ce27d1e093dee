"""Measure how a reader's time and memory grow with its passage, and print a Markdown table (Linux only).

    python benchmarks/long_passage.py dev-v1.1.json MODEL

A passage is SQuAD's own, joined up to so many words. Each is read in a new process, and the memory is the peak above
what that process held after a short question.
"""

import argparse
import multiprocessing
import re
import time
from pathlib import Path

import hf_reprlearn


def memory_mb(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1000


def measure(model: str, question: str, passage: str) -> tuple[float, float]:
    reader = hf_reprlearn.pipeline("question-answering", model=model, device="cpu")
    reader(question=question, context=passage[:1000])
    before, started = memory_mb("VmRSS"), time.perf_counter()
    found = reader(question=question, context=passage)
    assert found["answer"] == passage[found["start"] : found["end"]]
    return time.perf_counter() - started, memory_mb("VmHWM") - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dev_file")
    parser.add_argument("model")
    parser.add_argument("--words", type=int, nargs="+", default=[10_000, 30_000, 100_000])
    arguments = parser.parse_args()
    rows = hf_reprlearn.load_corpus(arguments.dev_file, task="question-answering")
    words = " ".join(dict.fromkeys(rows["context"])).split()
    print("| Words | Seconds | Memory, MB |\n|---:|---:|---:|")
    for count in arguments.words:
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            seconds, megabytes = pool.apply(measure, (arguments.model, rows[0]["question"], " ".join(words[:count])))
        print(f"| {count:,} | {seconds:.1f} | {megabytes:.0f} |", flush=True)


if __name__ == "__main__":
    main()
