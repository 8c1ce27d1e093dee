"""One word in many contexts (Peters et al. 2018, section 5.3)."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from hf_reprlearn.analysis.layers import Layers, Vectors
from hf_reprlearn.analysis.probing.arguments import SENSES, ProbeArguments
from hf_reprlearn.analysis.probing.clusters import cluster
from hf_reprlearn.analysis.texts import sample
from hf_reprlearn.errors import UserError
from hf_reprlearn.runtime.whole_texts import unit_rows

_READ, _SHOWN = 40, 12  # words on each side
_STATIC_WORDS = 8000
_MOST_USES = 2000


class Use(NamedTuple):
    """The word at `place` of some `words`."""

    words: Sequence[str]
    place: int

    def near(self, reach: int) -> "Use":
        """Keep at most `reach` words on each side."""
        start = max(self.place - reach, 0)
        return Use(self.words[start : self.place + reach + 1], self.place - start)

    def __str__(self) -> str:
        words, place = self.near(_SHOWN)
        return " ".join([*words[:place], f"[{words[place]}]", *words[place + 1 :]])


def uses_of(word: str, words: Sequence[str]) -> Iterator[Use]:
    """Find each occurrence of a word in a sentence, in any letter case."""
    return (Use(words, at).near(_READ) for at, each in enumerate(words) if each.lower() == word.lower())


def study_word(
    layers: Layers, layer: int, word: str, sentences: Iterable[Sequence[str]], arguments: ProbeArguments
) -> dict[str, Any]:
    """Cluster a word's uses, find those nearest to its use in each of `contexts`, and list its static neighbours."""
    contexts, num_neighbors = arguments.contexts or [], arguments.neighbors
    asked = [next(uses_of(word, layers.words.split(context).words), None) for context in contexts]
    if None in asked:
        context = contexts[asked.index(None)]
        raise UserError(f"--contexts has {context!r:.80}, which lacks the word {word!r}. Put each text in quotes.")
    counts = Counter[str]()

    def found() -> Iterator[Use]:
        for words in sentences:
            counts.update(each.lower() for each in words if each.isalpha())
            yield from uses_of(word, words)

    uses, total = sample(found(), min(_MOST_USES, arguments.max_vectors), arguments.seed)
    if not uses:
        raise UserError(f"The text does not have the word {word!r:.60}. Give one word, as it is written there.")
    vectors, shown = _vectors(layers, layer, uses), list(map(str, uses))
    result: dict[str, Any] = {"word": word, "layer": layer, "uses": total, "uses_read": len(uses)}
    others = [each for each, _ in counts.most_common(_STATIC_WORDS) if each != word.lower()]
    alone = layers.of_words([[each] for each in (word, *others)], 0)
    result["static_neighbors"] = _nearest(alone[0], alone[1:], others, "word", num_neighbors)
    result["senses"] = cluster(vectors, shown, arguments.num_clusters or SENSES, arguments.seed)["groups"]
    if queries := list(filter(None, asked)):
        result["neighbors"] = [
            {"context": str(use), "nearest": _nearest(vector, vectors, shown, "text", num_neighbors)}
            for use, vector in zip(queries, _vectors(layers, layer, queries), strict=True)
        ]
    return result


def _vectors(layers: Layers, layer: int, uses: Sequence[Use]) -> Vectors:
    starts = np.cumsum([0, *(len(use.words) for use in uses)])[:-1]
    return layers.of_words([use.words for use in uses], layer, (starts + [use.place for use in uses]).tolist())


def _nearest(query: Vectors, vectors: Vectors, names: Sequence[str], key: str, count: int) -> list[dict[str, Any]]:
    cosines = unit_rows(vectors) @ unit_rows(query[None])[0]
    order = np.argsort(-cosines, kind="stable")[:count]
    return [{key: names[at], "score": round(float(cosines[at]), 4)} for at in order]
