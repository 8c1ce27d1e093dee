"""Reading a generated text file of vectors, with five decimals as in GloVe's, beside gensim."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import peers
from benchmarks.turns import OURS, Comparison, Done, Setting, Side, Turn, alike
from hf_reprlearn.formats.vectors.files import read_vectors

WORDS, SIZE, CHECKED = 100_000, 300, 100


def write_file(path: Path, words: int) -> None:
    random, numbers = np.random.default_rng(0), [f"{number / 100_000:.5f}" for number in range(-100_000, 100_000)]
    with path.open("w", encoding="utf-8") as file:
        print(words, SIZE, file=file)
        for number in range(words):
            print(f"word{number}", " ".join(numbers[at] for at in random.integers(len(numbers), size=SIZE)), file=file)


def reading(path: Path, checked: list[str]) -> Turn:
    def turn() -> Done:
        found = read_vectors(path)
        rows = {word: row for row, word in enumerate(found.words)}
        return Done(len(rows), answer=found.vectors[[rows[word] for word in checked]].tolist())

    return turn


def comparisons(setting: Setting) -> Iterator[Comparison]:
    path, words = setting.folder / "vectors.txt", setting.size(WORDS)
    write_file(path, words)
    checked = [f"word{number}" for number in range(0, words, words // CHECKED or 1)]
    sides = {OURS: Side(partial(reading, path, checked)), "gensim": Side(partial(peers.gensim_reading, path, checked))}
    yield Comparison("Reading a text file of vectors", "words", sides, 2, alike)
