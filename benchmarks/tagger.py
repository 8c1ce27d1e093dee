"""Time our BiLSTM-CRF against flair's of the same shape, and print a Markdown table.

    python -m venv .venv-flair && .venv-flair/bin/pip install torch==2.13.0 flair==0.15.1
    python benchmarks/tagger.py eng.train --flair_python .venv-flair/bin/python [--rounds 3]

flair needs transformers 4, so it runs in a process of its own. The two take turns, and each round gives one ratio.
Training is one epoch under each library's own trainer and default optimizer, with no evaluation and no saving. Tagging
is of the same sentences, from lists of words, by the models so trained. A first round warms both up and is
not counted.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset

import hf_reprlearn

SHAPE = {"embedding_size": 100, "direction_size": 256, "batch_size": 32}
JOBS = ("training", "tagging")


def our_jobs(corpus: Dataset, folder: str) -> tuple[dict[str, Callable[[], object]], int]:
    """Return each job, and the number of parameters."""
    trainer = hf_reprlearn.build_trainer(
        "conll2003/bilstm-crf",
        train_dataset=corpus,
        eval_dataset=corpus.select([0]),
        tag_scheme="bioes",
        lowercase=False,
        normalize_digits=False,
        embedding_size=SHAPE["embedding_size"],
        char_num_filters=0,
        hidden_size=2 * SHAPE["direction_size"],
        per_device_train_batch_size=SHAPE["batch_size"],
        num_train_epochs=1,
        eval_strategy="no",
        save_strategy="no",
        logging_strategy="no",
        use_cpu=True,
        output_dir=folder,
    )
    tagger, sentences = hf_reprlearn.Tagger(trainer.model, trainer.processing_class), corpus["tokens"][:]
    return {"training": trainer.train, "tagging": lambda: tagger(sentences)}, trainer.model.num_parameters()


def ask(flair: subprocess.Popen[str], request: object) -> Any:
    print(json.dumps(request), file=flair.stdin, flush=True)
    if flair.stdout is None or not (answer := flair.stdout.readline()):
        raise SystemExit("flair's process stopped. Is flair installed for --flair_python?")
    return json.loads(answer)


def seconds(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description="Time our BiLSTM-CRF against flair's.")
    parser.add_argument("train_file", help="a tagged corpus, such as CoNLL-2003's eng.train")
    parser.add_argument("--flair_python", required=True, help="the Python of a venv that has flair")
    parser.add_argument("--flair_tagging_batch", type=int, default=32, help="flair's own default is 32")
    parser.add_argument("--sentences", type=int, help="use only so many of the first sentences")
    parser.add_argument("--rounds", type=int, default=3, help="turns that each library gets at each job")
    arguments = parser.parse_args()

    corpus = hf_reprlearn.load_corpus(arguments.train_file, tag_scheme="bioes")
    corpus = corpus.take(min(arguments.sentences or len(corpus), len(corpus)))
    words = sum(map(len, corpus["tokens"]))
    command = [arguments.flair_python, str(Path(__file__).with_name("tagger_flair.py"))]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as flair,
    ):
        ours, parameters = our_jobs(corpus, folder)
        settings = {"threads": torch.get_num_threads(), "tagging_batch": arguments.flair_tagging_batch}
        peer = ask(flair, SHAPE | settings | corpus.select_columns(["tokens", "tags"])[:])
        rounds = [{job: (ask(flair, job), seconds(ours[job])) for job in JOBS} for _ in range(arguments.rounds + 1)]

    print(f"{len(corpus):,} sentences, {words:,} words; medians of {arguments.rounds} rounds.")
    print(f"{torch.get_num_threads()} threads; torch {version('torch')}, flair {peer['version']}.")
    print(f"Parameters: flair {peer['parameters']:,}, ours {parameters:,}.\n")
    print("| Job | flair, words/s | Ours, words/s | Speed-up | Range of the speed-up |")
    print("|---|---:|---:|---:|---:|")
    for job in JOBS:
        times = [each[job] for each in rounds[1:]]
        their_time, our_time = map(statistics.median, zip(*times, strict=True))
        ratios = [slow / fast for slow, fast in times]
        print(
            f"| {job} | {words / their_time:,.0f} | {words / our_time:,.0f} | {statistics.median(ratios):.1f}x "
            f"| {min(ratios):.1f}-{max(ratios):.1f}x |"
        )


if __name__ == "__main__":
    main()
