"""The data of the recorded runs of sentence/use and sentence/tsdae:  python examples/sentence_data.py DATA_DIR OUT_DIR

DATA_DIR has ag_news, allsides_news, bbc_news, glue, pair_samples and sick. Three files are written:

    inference.jsonl   the samples of SNLI and MNLI
    pairs.jsonl       duplicate questions of QQP, and news stories' titles, each with a summary or a first sentence
    sentences.txt     the stories' other sentences of 4 to 20 words, shuffled

SNLI shares captions with STS-B and SICK, on which the models are scored. No sentence of those two sets is written.
"""

import gzip
import json
import random
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from news_sentences import ag_news, archived, sentences

LENGTHS = range(4, 21)  # in words
LONGEST_IN_A_PAIR = 40  # a batch is padded to its longest text
SCORED = {"glue/STS-B/*.tsv*": slice(7, 9), "sick/SICK_*": slice(1, 3)}  # the files, and their columns of text


def letters(text: str) -> str:
    return re.sub(r"\W", "", text.lower())


def scored_sentences(data: Path) -> Iterator[str]:
    for pattern, columns in SCORED.items():
        for path in data.glob(pattern):
            with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as lines:
                yield from (text for line in lines for text in line.split("\t")[columns])


def sample(data: Path, name: str) -> list[tuple[str, str, str]]:
    rows = json.loads(gzip.decompress((data / "pair_samples" / name / "train_sample.json.gz").read_bytes()))
    return [(row["text_a"], row["text_b"], row["label"]) for row in rows.values()]


def stories(data: Path) -> Iterator[list[str]]:
    """Yield each story as its title and then its sentences."""
    for article in archived(data / "bbc_news/bbc.tar.gz", ".txt"):
        title, *lines = article.decode("utf-8", "ignore").splitlines()
        yield [title, *sentences(lines)]
    for article in map(json.loads, archived(data / "allsides_news/jsons.tar.gz", ".json")):
        yield [article["title"], *sentences(article["content_original"].splitlines())]


def write_pairs(path: Path, rows: Iterable[tuple[str, ...]], left_out: set[str]) -> None:
    short = (row for row in dict.fromkeys(rows) if all(len(text.split()) <= LONGEST_IN_A_PAIR for text in row))
    kept = (row for row in short if left_out.isdisjoint(map(letters, row[:2])))
    records = (dict(zip(("text", "text_pair", "label"), row, strict=False)) for row in kept)
    path.write_text("".join(f"{json.dumps(record)}\n" for record in records), encoding="utf-8")


def main(data: Path, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    left_out, news = {"", *map(letters, scored_sentences(data))}, [story for story in stories(data) if story[1:]]
    write_pairs(out / "inference.jsonl", sample(data, "SNLI") + sample(data, "MNLI"), left_out)
    duplicates = [(first, second) for first, second, label in sample(data, "QQP") if label == "1"]
    write_pairs(out / "pairs.jsonl", [*duplicates, *ag_news(data), *(tuple(story[:2]) for story in news)], left_out)
    short = {text for story in news for text in story[2:] if len(text.split()) in LENGTHS}
    lines = sorted(f"{text}\n" for text in short if letters(text) not in left_out)
    random.Random(0).shuffle(lines)
    (out / "sentences.txt").write_text("".join(lines), encoding="utf-8")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
