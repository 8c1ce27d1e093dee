"""The distilled tagger, which is the fastest, with a list of 100,000 names and without one, from raw text to entities.

The list has every name of CoNLL-2003's training split, under each type that it has there. Names made of their words
fill it up, so that many begin as a real name does. The text is that of the validation split. Each turn loads the model
and the list anew, which is not timed, and reads the text once.
"""

import csv
import random
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import hf_reprlearn
from benchmarks.cpu_backend import answer_in, model_folder
from benchmarks.peers import WARM_UP
from benchmarks.turns import OURS, Comparison, Done, Setting, Side, Turn
from hf_reprlearn.text.schemes import spans_from_tags

NAMES, ROUNDS = 100_000, 9


def names_in(rows: Any) -> set[tuple[str, str]]:
    return {(" ".join(row["tokens"][a:b]), kind) for row in rows for a, b, kind in spans_from_tags(row["tags"])}


def write_names(path: Path, names: set[tuple[str, str]], size: int = 0) -> Path:
    """Write names with their types, and made-up ones until there are `size` distinct names."""
    draws, rows, taken = random.Random(0), sorted(names), {name for name, _ in names}
    words = [(word, kind) for name, kind in rows for word in name.split()]
    while len(taken) < size:
        drawn = draws.choices(words, k=draws.choice([2, 2, 3]))
        if (name := " ".join(word for word, _ in drawn)) not in taken:
            taken.add(name)
            rows.append((name, drawn[0][1]))
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("name", "type"), *rows])
    return path


def predicting(texts: list[str], folder: Path, names_file: Path | None) -> Turn:
    def turn() -> Done:
        pipeline = hf_reprlearn.pipeline(model=folder, names_file=names_file)
        pipeline(WARM_UP)
        start = time.perf_counter()
        results = pipeline(texts)
        seconds = time.perf_counter() - start
        return Done(sum(len(text.split()) for text in texts), seconds, list(map(answer_in, results)))

    turn()
    return turn


def comparisons(setting: Setting) -> Iterator[Comparison]:
    train, dev = (hf_reprlearn.load_corpus(setting.file(f"conll2003/eng.{name}*")) for name in ("train", "testa"))
    texts = [" ".join(words) for words in dev["tokens"]][: setting.size(len(dev))]
    names_file = write_names(setting.folder / "names.csv", names_in(train.to_list()), setting.size(NAMES))
    start = partial(predicting, texts, model_folder(setting, "conll2003/distilled", "conll2003"))
    sides = {OURS: Side(partial(start, names_file)), "Without the list": Side(partial(start, None))}
    yield Comparison(
        "Distilled tagger with a name list", "words", sides, ROUNDS, lambda own, _: f"{sum(map(len, own)):,} entities"
    )
