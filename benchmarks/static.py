"""A static sentence model beside model2vec's. Each side distils MiniLM with its defaults, to 256 dimensions.

model2vec takes part if this interpreter can import it, with `model2vec-rs` and `skeletoken`. A turn embeds a corpus's
raw texts, as one list, several times. STS-B is scored on dev. Banking77's score is the test accuracy of
scikit-learn's logistic regression on the vectors of the training split.
"""

import csv
import gzip
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from benchmarks.peers import WARM_UP
from benchmarks.turns import OURS, Comparison, Done, Setting, Side, Turn

ENCODER, PEER = "sentence-transformers/all-MiniLM-L6-v2", "model2vec"
VOCABULARY, TEXTS_IN_A_TURN, ROUNDS = 30_522, 400_000, 7


def distilling(side: str, folder: Path) -> Turn:
    distil: Callable[[], object]
    if side == OURS:
        from hf_reprlearn import convert

        distil = partial(convert, ENCODER, static=True, output_dir=folder / side)
    else:
        from model2vec.distill import distill

        distil = lambda: distill(ENCODER, device="cpu").save_pretrained(folder / side)  # noqa: E731

    def turn() -> Done:
        distil()
        return Done(VOCABULARY, answer=(folder / side / "model.safetensors").stat().st_size)

    return turn


def embedding(side: str, folder: Path, texts: list[str], passes: int) -> Turn:
    if side == OURS:
        import hf_reprlearn

        embed = partial(hf_reprlearn.embed, hf_reprlearn.load_embedder(folder / side))
    else:
        from model2vec import StaticModel

        embed = StaticModel.from_pretrained(folder / side).encode
    embed([WARM_UP, "Déjà vu"])

    def turn() -> Done:
        for _ in range(passes):
            vectors = embed(texts)
        return Done(passes * len(texts), answer=vectors)

    return turn


def _rows(path: Path, **dialect: Any) -> list[dict[str, str]]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8", newline="") as lines:
        return list(csv.DictReader(lines, **dialect))


def comparisons(setting: Setting) -> Iterator[Comparison]:
    from scipy.stats import spearmanr
    from sklearn.linear_model import LogisticRegression

    names = [OURS, PEER] if find_spec(PEER) else [OURS]
    tables = (setting.file(f"glue/STS-B/{split}.tsv*") for split in ("dev", "train"))
    dev, others = (_rows(path, delimiter="\t", quoting=csv.QUOTE_NONE) for path in tables)
    train, test = (_rows(setting.file(f"banking77/{split}.csv*")) for split in ("train", "test"))

    def correlation(vectors: Any, _: object) -> str:
        cosines = (vectors[0::2] * vectors[1::2]).sum(1)[: len(dev)]  # both sides give vectors of length 1
        return f"dev Spearman {100 * spearmanr(cosines, [float(pair['score']) for pair in dev]).statistic:.2f}"

    def accuracy(vectors: Any, _: object) -> str:
        head = LogisticRegression(C=30, max_iter=1000).fit(vectors[: len(train)], [row["category"] for row in train])
        return f"test accuracy {100 * head.score(vectors[len(train) :], [row['category'] for row in test]):.2f}"

    sides = {name: Side(partial(distilling, name, setting.folder)) for name in names}
    yield Comparison("Static model, distilling", "tokens", sides, 1, lambda size, _: f"{size / 1e6:.1f} MB")
    for corpus, texts, check in (
        ("STS-B", [pair[column] for pair in dev + others for column in ("sentence1", "sentence2")], correlation),
        ("Banking77", [row["text"] for row in train + test], accuracy),
    ):
        passes = -(-setting.size(TEXTS_IN_A_TURN) // len(texts))
        sides = {name: Side(partial(embedding, name, setting.folder, texts, passes)) for name in names}
        yield Comparison(f"Static model, {corpus}", "texts", sides, ROUNDS, check)
