"""Tasks with a few examples of each class.

The defaults of `few-shot/text` were chosen on the `development` form of these tasks, which shares no text with the test
sets that are reported.
"""

import csv
import gzip
import json
import random
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

Rows = list[tuple[str, str]]

_NEWS_POOL, _NEWS_DEVELOPMENT = 1000, 1600  # where the parts of AG News's test file end; the rest is scored
_ANSWERS = {
    "date": r"(?i:in )?(\d{1,2} )?([A-Z][a-z]+ (\d{1,2},? )?)?(1\d|20)\d\ds?|(the )?\d+(st|nd|rd|th) century",
    "number": r"(?i)\$?([\d.,]+|two|three|four|five|six|seven|eight|nine|ten)( ?%| million| billion| percent)?",
    "name": r"[A-Z][a-z]+( [A-Z][a-z.]*){0,3}",
    "thing": r"[a-z]+( [a-z]+)?",
    "explanation": r"(to|because|by|due to) [a-z]+( \S+){3,}",
}


class Sample(NamedTuple):
    """The texts and labels to learn from, and those to score."""

    train: Rows
    test: Rows


def drawn(rows: Iterable[tuple[str, str]], per_class: int, seed: int) -> Rows:
    """Draw so many rows of each class, or all that it has."""
    classes: dict[str, Rows] = {}
    for row in rows:
        classes.setdefault(row[1], []).append(row)
    draw = random.Random(seed).sample
    return [row for _, own in sorted(classes.items()) for row in draw(own, min(per_class, len(own)))]


def _table(path: Path) -> list[list[str]]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


def _json(path: Path) -> Any:
    return json.loads(gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes())


def _file(folder: Path, name: str) -> Path:
    return next(folder.glob(f"{name}*"))


def _published(folder: Path, shots: int) -> Rows:
    """The samples of Zhang et al. 2021."""
    columns = ((folder / f"train_{shots}" / name).read_text("utf-8").splitlines() for name in ("seq.in", "label"))
    return list(zip(*columns, strict=True))


def banking77(data: Path, shots: int, development: bool = False) -> Sample:
    folder = data / "banking77"
    rows = [(text, label) for text, label in _table(_file(folder, "train.csv" if development else "test.csv"))[1:]]
    if not development:
        return Sample(_published(folder, shots), rows)
    train = drawn(rows, shots, 1)
    return Sample(train, drawn((row for row in rows if row not in train), 20, 2))


def clinc150(data: Path, shots: int, development: bool = False) -> Sample:
    splits = {name: list(map(tuple, rows)) for name, rows in _json(_file(data / "clinc150", "data_full.json")).items()}
    if development:
        return Sample(drawn(splits["train"], shots, 1), drawn(splits["val"], 10, 2))
    return Sample(_published(data / "clinc150", shots), splits["test"])


def ag_news(data: Path, shots: int, seed: int, development: bool = False) -> Sample:
    """Only the test file is at hand, so its first rows give the examples and the development texts."""
    names = (data / "ag_news/classes.txt").read_text("utf-8").splitlines()
    rows = [(f"{title} {text}", names[int(at) - 1]) for at, title, text in _table(_file(data / "ag_news", "test.csv"))]
    scored = rows[_NEWS_POOL:_NEWS_DEVELOPMENT] if development else rows[_NEWS_DEVELOPMENT:]
    return Sample(drawn(rows[:_NEWS_POOL], shots, seed + 100 * development), scored)


def questions(data: Path, shots: int, seed: int, development: bool = False) -> Sample:
    """SQuAD's questions, labelled by rule with the kind of their first answer. Those of no kind are left out."""

    def labelled(name: str) -> Rows:
        articles = _json(_file(data / "squad", name))["data"]
        asked = (each for article in articles for paragraph in article["paragraphs"] for each in paragraph["qas"])
        kinds = ((each["question"].strip(), _kind(each["answers"][0]["text"])) for each in asked)
        return [(question, kind) for question, kind in kinds if kind]

    pool = labelled("train-v1.1")
    train = drawn(pool, shots, seed + 100 * development)
    return Sample(
        train, drawn((row for row in pool if row not in train) if development else labelled("dev-v1.1"), 100, 0)
    )


def _kind(answer: str) -> str | None:
    return next((kind for kind, pattern in _ANSWERS.items() if re.fullmatch(pattern, answer)), None)


def conll_sentences(data: Path, count: int, seed: int, development: bool = False) -> tuple[Any, Any]:
    """Return sentences drawn from CoNLL-2003's training split, and its test split or a sample of its dev split."""
    import hf_reprlearn

    def some(name: str, count: int | None, seed: int) -> Any:
        rows = hf_reprlearn.load_corpus(_file(data / "conll2003", name)).select_columns(["tokens", "tags"])
        return rows if count is None else rows.select(random.Random(seed).sample(range(len(rows)), count))

    train = some("eng.train", count, seed + 100 * development)
    return train, some("eng.testa", 500, 0) if development else some("eng.testb", None, 0)
