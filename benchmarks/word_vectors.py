"""Our word vectors beside gensim's, from a third of the books, with the settings of our recipes.

gensim takes its fastest mode, `corpus_file`, on a file that holds the words as we split them. Writing that file is not
counted against it. The speed is that of training alone. gensim's own functions score both sides.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import torch

import hf_reprlearn
from benchmarks import peers
from benchmarks.turns import OURS, Comparison, Done, Setting, Side, Turn
from hf_reprlearn.data.running_text import RunningText, files_in, text_of_files
from hf_reprlearn.text.words import LOCAL_WORD_PATTERN
from hf_reprlearn.training.recipe.plan import load_recipe

KINDS = {"skipgram": "Skip-gram", "cbow": "CBOW", "fasttext": "fastText"}
NAMES = {"vector_size": "embedding_size", "window": "window", "negative": "num_negatives", "sample": "subsample"}


def gensim_settings(kind: str) -> dict[str, Any]:
    recipe = load_recipe(f"vectors/{kind}", {})
    schedule = {"alpha": recipe.training["learning_rate"], "epochs": int(recipe.training["num_train_epochs"])}
    settings = {theirs: recipe.config[ours] for theirs, ours in NAMES.items()}
    return settings | schedule | {"min_count": recipe.model.min_count, "workers": torch.get_num_threads()}


def write_words(books: Path, path: Path) -> int:
    """Write the corpus in lower case, with a space between words and its lines kept. Return the number of words."""
    text = RunningText(text_of_files(files_in(books), None), LOCAL_WORD_PATTERN)
    words = ["\n", *(word.lower() for word in text.counts)]
    numbers = {word: number for number, word in enumerate(text.counts, 1)}
    with path.open("w", encoding="utf-8") as file:
        for block in text.encode(numbers.__getitem__, boundary=0).blocks(1 << 20):
            file.write(" ".join(words[number] for number in block["input_ids"].tolist()).replace("\n ", "\n") + " ")
    return text.num_words


def training(kind: str, books: Path, words: int, folder: Path) -> Turn:
    run = {"output_dir": folder, "overwrite": True, "num_threads": torch.get_num_threads()}
    hf_reprlearn.train(f"vectors/{kind}", train_file=next(books.iterdir()), num_train_epochs=1, **run)

    def turn() -> Done:
        results = hf_reprlearn.train(f"vectors/{kind}", train_file=books, **run).results
        return Done(words * results["epochs"], results["train_seconds"], folder)

    return turn


def scores(setting: Setting, path: Path, _: object) -> str:
    from gensim.models import KeyedVectors  # here, so that our side's memory is without it

    if path.is_dir():
        hf_reprlearn.convert(path, output_file=(path := path.with_suffix(".bin")), overwrite=True)
    vectors = KeyedVectors.load_word2vec_format(path, binary=True)
    similarity = vectors.evaluate_word_pairs(setting.file("wordsim/EN-MEN*"))[1].statistic
    analogies = vectors.evaluate_word_analogies(setting.file("wordsim/questions-words*"))[0]
    return f"MEN {similarity:.3f}, analogies {analogies:.3f}"


def comparisons(setting: Setting) -> Iterator[Comparison]:
    books, corpus, every = (
        setting.folder / "books",
        setting.folder / "words.txt",
        files_in(setting.file("gutenberg")),
    )
    books.mkdir()
    for book in every[: setting.size(len(every) // 3 + 1)]:
        (books / book.name).symlink_to(book)
    words = write_words(books, corpus)
    for kind, name in KINDS.items():
        theirs = partial(peers.gensim_training, kind, corpus, words, gensim_settings(kind), setting.folder / "peer.bin")
        sides = {OURS: Side(partial(training, kind, books, words, setting.folder / kind)), "gensim": Side(theirs)}
        yield Comparison(f"{name}, training", "words", sides, 2, partial(scores, setting))
