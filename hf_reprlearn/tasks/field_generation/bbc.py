"""BBC's news of 2004 and 2005, which has a folder for each topic and a file for each article."""

import hashlib
from pathlib import Path

from hf_reprlearn.data.benchmark import Benchmark
from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.class_folders import open_class_folders, subfolders
from hf_reprlearn.formats.table import Table, record_table

BBC_NEWS = Benchmark(
    name="bbc-news",
    credit="Greene & Cunningham 2006",
    licence="copyright BBC",
    published_at="mlg.ucd.ie/datasets/bbc.html, as the raw text files",
    has_own_splits=False,
)
BBC_FIELDS = ("topic", "headline", "body")

_TOPICS = {"business", "entertainment", "politics", "sport", "tech"}
_PERCENTS = {"train": range(48), "validation": range(48, 50), "test": range(50, 100)}


def open_bbc(folder: Path, split: str, encoding: str | None) -> Table:
    """Read one split. The corpus has none of its own, so a hash of the headline decides the split and the order.

    Half of the articles are for testing, since a detector needs texts that the generator has not learnt. An article
    that repeats the headline or the first paragraph of an earlier one is left out.
    """
    if {path.name for path in subfolders(folder)} != _TOPICS:
        raise UserError(f"--data_dir {folder} is not {BBC_NEWS.name}, whose folders are {', '.join(sorted(_TOPICS))}.")
    articles, seen = {}, set[str]()
    for row in open_class_folders(folder, encoding):
        headline, _, body = (part.strip() for part in row.cells["text"].partition("\n"))
        marks = {headline, body.partition("\n")[0]}
        key = int.from_bytes(hashlib.sha256(headline.encode()).digest())
        if seen.isdisjoint(marks) and key % 100 in _PERCENTS[split]:
            articles[key] = dict(zip(BBC_FIELDS, (row.cells["label"], headline, body), strict=True))
        seen |= marks
    return record_table(enumerate(articles[key] for key in sorted(articles)), f"{folder} ({split})", "row")
