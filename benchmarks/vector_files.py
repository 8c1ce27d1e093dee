"""Time `reprlearn convert` beside gensim's loading of the same text file, and print a Markdown table.

    python benchmarks/vector_files.py [--words 400000] [--size 300]

The file is generated, with five decimals as in GloVe's. Ours is the whole command in a new process, with its imports
and the saving of the model. gensim's time is that of `load_word2vec_format` alone. The two results are compared.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from gensim.models import KeyedVectors

import hf_reprlearn


def write_file(path: Path, words: int, size: int) -> None:
    random, numbers = np.random.default_rng(0), [f"{number / 100_000:.5f}" for number in range(-100_000, 100_000)]
    with path.open("w", encoding="utf-8") as file:
        print(words, size, file=file)
        for number in range(words):
            print(
                f"word{number}", " ".join(map(numbers.__getitem__, random.integers(len(numbers), size=size))), file=file
            )


def main() -> None:
    parser = argparse.ArgumentParser(description="Time the conversion of a text file of vectors beside gensim.")
    parser.add_argument("--words", type=int, default=400_000)
    parser.add_argument("--size", type=int, default=300)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        path, model = Path(name, "vectors.txt"), Path(name, "model")
        write_file(path, arguments.words, arguments.size)
        start = time.perf_counter()
        command = [sys.executable, "-m", "hf_reprlearn", "convert", path, "--output_dir", model]
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        middle = time.perf_counter()
        expected = KeyedVectors.load_word2vec_format(path)
        ours, theirs = middle - start, time.perf_counter() - middle
        np.testing.assert_allclose(hf_reprlearn.embed(model, expected.index_to_key), expected.vectors, atol=1e-5)
    print("| File | gensim, s | Ours, s | Ratio |\n|---|---:|---:|---:|")
    print(f"| {arguments.words:,} x {arguments.size} | {theirs:.1f} | {ours:.1f} | {theirs / ours:.1f}x |")


if __name__ == "__main__":
    main()
