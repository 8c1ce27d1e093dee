"""Train word vectors beside gensim, and print Markdown tables of speed and scores.

    python benchmarks/word_vectors.py TEXT_OR_FOLDER TESTS_FOLDER [--models skipgram cbow] [--threads 2]

Ours is the whole `reprlearn train` command with the recipe's defaults. gensim takes its fastest mode, `corpus_file`,
with the same settings and learning rate, on a file that holds the words as our command splits them. Writing
that file is not counted against it. Each side runs in a new process, and both are scored by gensim's own functions.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from gensim.models import KeyedVectors

import hf_reprlearn
from hf_reprlearn.data.running_text import RunningText, files_in, text_of_files
from hf_reprlearn.data.word_tests import Similarities, read_word_test
from hf_reprlearn.text.words import LOCAL_WORD_PATTERN
from hf_reprlearn.training.recipe import load_recipe

GENSIM = """
import json, sys, time
from gensim.models import FastText, Word2Vec
kind, corpus, output, settings = sys.argv[1:]
model = (FastText if kind == "fasttext" else Word2Vec)(sg=kind != "cbow", **json.loads(settings))
model.build_vocab(corpus_file=corpus)
start = time.perf_counter()
model.train(corpus_file=corpus, total_words=model.corpus_total_words, epochs=model.epochs)
print(json.dumps({"train_seconds": time.perf_counter() - start}))
model.wv.save_word2vec_format(output, binary=True)
"""


NAMES = {"vector_size": "embedding_size", "window": "window", "negative": "num_negatives", "sample": "subsample"}


def gensim_settings(kind: str, threads: int) -> str:
    recipe = load_recipe(f"vectors/{kind}", {})
    schedule = {"alpha": recipe.training["learning_rate"], "epochs": int(recipe.training["num_train_epochs"])}
    settings = {theirs: recipe.config[ours] for theirs, ours in NAMES.items()}
    return json.dumps(settings | schedule | {"min_count": recipe.model.min_count, "workers": threads})


def write_words(source: str, path: Path) -> int:
    """Write the corpus in lower case, with a space between words and its lines kept. Return the number of words."""
    text = RunningText(text_of_files(files_in(source), None), LOCAL_WORD_PATTERN)
    words = ["\n", *(word.lower() for word in text.counts)]
    numbers = {word: number for number, word in enumerate(text.counts, 1)}
    with path.open("w", encoding="utf-8") as file:
        for block in text.encode(numbers.__getitem__, boundary=0).blocks(1 << 20):
            file.write(" ".join(words[number] for number in block["input_ids"].tolist()).replace("\n ", "\n") + " ")
    return text.num_words


def timed(*command: object) -> dict:
    start = time.perf_counter()
    output = subprocess.run([sys.executable, *map(str, command)], stdout=subprocess.PIPE, check=True).stdout
    return json.loads(output) | {"seconds": time.perf_counter() - start}


def scores(path: Path, tests: list[Path]) -> list[float]:
    vectors = KeyedVectors.load_word2vec_format(path, binary=True)
    return [
        vectors.evaluate_word_pairs(test)[1].statistic
        if isinstance(read_word_test(test), Similarities)
        else vectors.evaluate_word_analogies(test)[0]
        for test in tests
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description="Train word vectors beside gensim.")
    parser.add_argument("corpus", help="a text file, or a folder of them")
    parser.add_argument("tests", help="a folder of similarity and analogy files, in the layouts that gensim reads")
    parser.add_argument("--models", nargs="+", default=["skipgram", "cbow", "fasttext", "glove"])
    parser.add_argument("--threads", type=int, default=2)
    arguments = parser.parse_args()
    tests, quality = files_in(arguments.tests), []
    with tempfile.TemporaryDirectory() as name:
        corpus, model, vectors = (Path(name, part) for part in ("words.txt", "model", "vectors.bin"))
        words = write_words(arguments.corpus, corpus)
        print(f"{words:,} words, {arguments.threads} threads.\n")
        print(
            "| Model | gensim, words a second | Ours | Ratio | gensim, whole job, s | Ours | Ratio | Our memory, MB |"
        )
        print("|---|" + "---:|" * 7)
        for kind in arguments.models:
            flags = ["--train_file", arguments.corpus, "--output_dir", model, "--num_threads", arguments.threads]
            ours = timed("-m", "hf_reprlearn", "train", f"vectors/{kind}", *flags, "--overwrite")
            hf_reprlearn.convert(model, output_file=vectors, overwrite=True)
            quality.append((kind, scores(vectors, tests)))
            speed = words * ours["epochs"] / ours["train_seconds"]
            cells = ["", f"{speed:,.0f}", "", "", f"{ours['seconds']:.1f}", ""]
            if kind != "glove":  # which gensim does not train
                theirs = timed("-c", GENSIM, kind, corpus, vectors, gensim_settings(kind, arguments.threads))
                quality.append((f"{kind}, gensim", scores(vectors, tests)))
                cells[0] = f"{words * ours['epochs'] / theirs['train_seconds']:,.0f}"
                cells[2:4] = f"{theirs['train_seconds'] / ours['train_seconds']:.1f}x", f"{theirs['seconds']:.1f}"
                cells[5] = f"{theirs['seconds'] / ours['seconds']:.1f}x"
            print(f"| {kind} | {' | '.join(cells)} | {ours['peak_memory_mb']} |", flush=True)
    print(f"\n| Model | {' | '.join(test.name for test in tests)} |\n|---|{'---:|' * len(tests)}")
    for label, values in quality:
        print(f"| {label} | {' | '.join(f'{value:.3f}' for value in values)} |")


if __name__ == "__main__":
    main()
