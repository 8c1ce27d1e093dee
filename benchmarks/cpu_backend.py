"""The CPU kernels for recurrent encoders beside torch, and beside any other checkout of this library (`--checkout`).

Every turn loads the model anew and reads raw text once, so the cache of word types starts empty. Loading is not timed.
Without `--weights` the models first learn briefly, which is enough to show their speed. The operations that count are
those that the kernels do: the first layer's input product once for each word type, and the rest for each word.

This module imports the library only inside its functions, so that a side can choose which checkout that is.
"""

import gzip
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.peers import WARM_UP
from benchmarks.turns import OURS, Comparison, Done, Setting, Side, Turn, alike, timed

STEPS, SINGLE_TEXTS, STREAMED_WORDS = 50, 300, 200_000


def load(folder: Path, on_torch: bool = False, checkout: Path | None = None) -> Any:
    if checkout is not None and str(checkout) not in sys.path:
        sys.path.insert(0, str(checkout))
    import hf_reprlearn

    if checkout is not None and not Path(hf_reprlearn.__file__).is_relative_to(checkout):
        raise SystemExit(f"{checkout} is no checkout of hf_reprlearn.")
    pipeline = hf_reprlearn.pipeline(model=folder)
    if on_torch:
        (getattr(pipeline, "tagger", None) or pipeline.runner).backend.is_enabled = False
    pipeline(WARM_UP)
    return pipeline


def answer_in(result: Any) -> Any:
    """Return a classifier's label, or a tagger's spans."""
    if isinstance(result, dict):
        return result["label"]
    return [(each["start"], each["end"], each["entity_group"]) for each in result]


def flops(model: Any, words: list[str]) -> int:
    layers = model.encoder.recurrent.layers
    of_type = sum(direction.weight_ih_l0.numel() for direction in layers[0])
    of_word = sum(weight.numel() for weight in layers.parameters() if weight.ndim == 2) - of_type
    return 2 * (of_type * len(set(words)) + of_word * len(words))


def at_once(texts: list[str], folder: Path, **how: Any) -> Turn:
    """A tagger also answers with its tags of the words as given, since two checkouts may split raw text differently."""
    words, tagger = " ".join(texts).split(), getattr(load(folder, **how), "tagger", None)
    tags = [tag for each in tagger([text.split() for text in texts]) for tag in each.tags] if tagger else []
    del tagger  # and its cache, which would count towards the peak of memory

    def turn() -> Done:
        pipeline = load(folder, **how)
        start = time.perf_counter()
        results = pipeline(texts)
        seconds, answers = time.perf_counter() - start, list(map(answer_in, results))
        return Done(len(words), seconds, (answers, tags), 0 if how else flops(pipeline.model, words))

    return turn


def agreement(own: tuple[list[Any], list[str]], ours: tuple[list[Any], list[str]]) -> str:
    of_tags = alike(own[1], ours[1]).replace("answers", "tags of given words")
    return alike(own[0], ours[0]) + (f"; {of_tags}" if ours[1] else "")


def one_by_one(texts: list[str], folder: Path, **how: Any) -> Turn:
    def turn() -> Done:
        pipeline = load(folder, **how)
        seconds = median(timed(partial(pipeline, text)) for text in texts)
        return Done(1, seconds, seconds)

    return turn


def lines_of(books: list[Path], words: int) -> Iterator[str]:
    for book in books:
        with (gzip.open if book.suffix == ".gz" else open)(book, "rt", encoding="utf-8") as lines:
            for line in lines:
                yield line
                if (words := words - len(line.split())) <= 0:
                    return
    raise SystemExit(f"The books lack {words:,} words.")


def streamed(books: list[Path], words: int, folder: Path) -> Turn:
    pipeline = load(folder)
    return lambda: Done(words, timed(lambda: sum(map(len, pipeline(lines_of(books, words))))))


def model_folder(setting: Setting, recipe: str, data: str) -> Path:
    import hf_reprlearn

    if setting.weights is not None and (setting.weights / recipe).is_dir():
        return setting.weights / recipe
    print(f"--weights has no {recipe}, so that model learns briefly.", file=sys.stderr)
    few = {"max_steps": setting.size(STEPS), "eval_strategy": "no"}
    hf_reprlearn.train(recipe, teacher=None, data_dir=setting.data / data, output_dir=setting.folder / recipe, **few)
    return setting.folder / recipe


def comparisons(setting: Setting) -> Iterator[Comparison]:
    import hf_reprlearn

    ways: dict[str, dict[str, Any]] = {OURS: {}, "Ours on torch": {"on_torch": True}}
    if setting.checkout is not None:
        ways[f"Ours at {setting.checkout.name}"] = {"checkout": setting.checkout}

    def sides(start: Any, texts: list[str], folder: Path) -> dict[str, Side]:
        return {name: Side(partial(start, texts[: setting.size(len(texts))], folder, **ways[name])) for name in ways}

    tagger = model_folder(setting, "conll2003/distilled", "conll2003")
    texts = list(map(" ".join, hf_reprlearn.load_corpus(setting.file("conll2003/eng.testb*"))["tokens"]))
    yield Comparison("Recurrent tagger, raw text", "words", sides(at_once, texts, tagger), 5, agreement)
    singles = sides(one_by_one, texts[:: len(texts) // SINGLE_TEXTS], tagger)
    yield Comparison("Recurrent tagger, one sentence", "calls", singles, 3, lambda own, _: f"{1000 * own:.2f} ms")

    books, words = sorted(setting.file("gutenberg").glob("*.txt*")), setting.size(STREAMED_WORDS)
    sizes = {OURS: 10 * words, "A tenth of the text": words}
    streams = {name: Side(partial(streamed, books, size, tagger)) for name, size in sizes.items()}
    yield Comparison("Recurrent tagger, a stream of books", "words", streams, 1)

    classifier = model_folder(setting, "sst2/distilled", "glue")
    texts = list(hf_reprlearn.load_corpus(setting.file("glue/SST-2/dev.tsv*"), task="text-classification")["text"])
    yield Comparison("Recurrent classifier, raw text", "words", sides(at_once, texts, classifier), 5, agreement)
