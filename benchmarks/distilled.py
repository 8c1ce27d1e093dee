"""Time a student beside its teacher in the stock pipeline, from raw text to answers, and print a Markdown table.

    python benchmarks/distilled.py STUDENT TEACHER TEST_FILE

The teacher's batch size is the fastest of several on a part of the texts. Both sides then take turns on the same texts,
which are spread evenly over the file, and the figures are medians.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from statistics import median

import transformers

import hf_reprlearn

BATCH_SIZES, ROUNDS, TEXTS, TRIAL_TEXTS = (1, 4, 8, 16, 32, 64), 2, 800, 128


def seconds(run: Callable[[list[str]], object], texts: list[str]) -> float:
    start = time.perf_counter()
    run(texts)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("student", "teacher", "test_file"):
        parser.add_argument(name)
    arguments = parser.parse_args()
    student = hf_reprlearn.pipeline(model=arguments.student, device="cpu")
    corpus, tags = hf_reprlearn.load_corpus(arguments.test_file, task=student.task), "token" in student.task
    texts = list(map(" ".join, corpus["tokens"])) if tags else list(corpus["text"])
    texts = texts[:: len(texts) // TEXTS or 1]
    options = {"aggregation_strategy": "first"} if tags else {}
    stock = transformers.pipeline(student.task, arguments.teacher, device="cpu", **options)
    trial = texts[:: len(texts) // TRIAL_TEXTS or 1]
    for warmed in (stock, student):
        warmed(trial[:8])
    size = min(BATCH_SIZES, key=lambda size: seconds(partial(stock, batch_size=size), trial))

    sides = {f"Teacher, in batches of {size}": partial(stock, batch_size=size), "Student": student}
    rounds = [[seconds(run, texts) for run in sides.values()] for _ in range(ROUNDS)]
    speeds = [sum(len(text.split()) for text in texts) / median(times) for times in zip(*rounds, strict=True)]
    print("| Model | Words a second | Ratio |\n|---|---:|---:|")
    for name, speed in zip(sides, speeds, strict=True):
        print(f"| {name} | {speed:,.0f} | {speed / speeds[0]:.1f}x |")


if __name__ == "__main__":
    main()
