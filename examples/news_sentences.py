"""The unlabelled text of conll2003/distilled:  python examples/news_sentences.py DATA_DIR > news.txt

DATA_DIR has ag_news, allsides_news, bbc_news, reuters21578 and wmt. The teacher's time is the main cost of distilling,
and a tagger learns most from names that it has not met. So the sentences are printed in order of their new capitalised
words for each word read, and `--max_unlabeled_samples` then takes the best of them.
"""

import csv
import gzip
import heapq
import json
import re
import sys
import tarfile
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from hf_reprlearn.text.sentences import sentence_offsets

LENGTHS = range(4, 61)  # in words
CAPITALISED = re.compile(r"\b[A-Z][^\W\d]+")


def archived(path: Path, suffix: str) -> Iterator[bytes]:
    with tarfile.open(path) as archive:
        for member in archive:
            if member.name.endswith(suffix) and (file := archive.extractfile(member)):
                yield file.read()


def ag_news(data: Path) -> Iterator[tuple[str, str]]:
    """Yield each story's title and summary, without what is left of their markup."""

    def cleaned(text: str) -> str:
        text = re.sub(r" ?#(\d+);", lambda code: bytes([int(code[1]) % 256]).decode("cp1252", "ignore"), text)
        return re.sub(r"&lt;.*?&gt;|\\", " ", text.replace(" quot;", '"'))

    with gzip.open(data / "ag_news/test.csv.gz", "rt", encoding="utf-8") as rows:
        yield from ((cleaned(title), cleaned(summary)) for _, title, summary in csv.reader(rows))


def paragraphs(data: Path) -> Iterator[str]:
    """Yield the running text of each corpus, without what is left of its markup."""
    yield from (summary for _, summary in ag_news(data))
    for article in archived(data / "bbc_news/bbc.tar.gz", ".txt"):
        yield from article.decode("utf-8", "ignore").splitlines()
    for file in sorted(data.glob("reuters21578/*.sgm.gz")):
        for body in re.findall(r"<BODY>(.*?)</BODY>", gzip.decompress(file.read_bytes()).decode("latin-1"), re.DOTALL):
            yield from re.sub(r"lt;[A-Z.]+>|lt;|>|Reuter\s+3;|REUTER\s+3;", "", body).split("\n    ")
    for file in sorted(data.glob("wmt/en-de/*.en.gz")):
        yield from gzip.decompress(file.read_bytes()).decode("utf-8").splitlines()
    for article in archived(data / "allsides_news/jsons.tar.gz", ".json"):
        yield from json.loads(article)["content_original"].splitlines()


def sentences(texts: Iterable[str]) -> Iterator[str]:
    for text in texts:
        text = " ".join(text.split())
        yield from (text[start:end] for start, end in sentence_offsets(text))


def by_new_names(candidates: list[str]) -> Iterator[str]:
    """Choose greedily. A word that has been chosen n times is worth 1 / (n + 1), so a sentence's worth only falls."""
    chosen: Counter[str] = Counter()

    def worth(sentence: str) -> float:
        return sum(1 / (1 + chosen[name]) for name in sorted(set(CAPITALISED.findall(sentence)))) / len(
            sentence.split()
        )

    heap = sorted((-worth(sentence), sentence) for sentence in candidates)
    while heap:
        _, sentence = heapq.heappop(heap)
        if heap and (now := worth(sentence)) < -0.95 * heap[0][0]:  # near enough to the best saves most of the time
            heapq.heappush(heap, (-now, sentence))
        else:
            chosen.update(set(CAPITALISED.findall(sentence)))
            yield sentence


if __name__ == "__main__":
    distinct = set(sentences(paragraphs(Path(sys.argv[1]))))
    usable = [each for each in distinct if len(each.split()) in LENGTHS and any(map(str.islower, each))]
    sys.stdout.writelines(f"{sentence}\n" for sentence in by_new_names(usable))
