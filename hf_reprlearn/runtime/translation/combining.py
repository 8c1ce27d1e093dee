"""The n-best list, score and alignment of a whole text, from those of its parts."""

import heapq
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from hf_reprlearn.errors import UserError

_MOST_WEIGHTS = 25_000_000


def best_combinations(lists: Sequence[Sequence[dict[str, Any]]]) -> list[list[dict[str, Any]]]:
    """Choose a candidate from each part's n-best list, in the n ways that lose the least `score`.

    The first way takes each part's best. The search may have put a likelier candidate lower, for its length, so a
    candidate counts as no likelier than those above it.
    """
    best: list[tuple[float, dict[int, int]]] = [(0.0, {})]  # the loss, and the rank at each part where that is not 0
    for part, candidates in enumerate(lists):
        losses = list(accumulate((candidates[0]["score"] - each["score"] for each in candidates), max))
        changed = [
            (loss + losses[rank], ranks | {part: rank})
            for place, (loss, ranks) in enumerate(best, 1)
            for rank in range(1, len(candidates) // place)  # any other has n better ones before it
        ]
        best = heapq.nsmallest(len(candidates), best + changed, key=lambda way: way[0])
    return [[candidates[ranks.get(part, 0)] for part, candidates in enumerate(lists)] for _, ranks in best]


def combined(
    results: Sequence[dict[str, Any]], source_gaps: Sequence[str | None], target_gaps: Sequence[str | None]
) -> dict[str, Any]:
    """Add up the parts' scores and join their alignments, if they have them. Any part's mark is the whole text's."""
    added = [key for key in results[0] if key in ("score", "tokens")]
    whole: dict[str, Any] = {key: sum(each[key] for each in results) for key in added}
    if "alignment" in results[0]:
        gaps = [_copied(*both) for both in zip(source_gaps, target_gaps, strict=True)]
        blocks = [block for gap, each in zip(gaps, results, strict=False) for block in (gap, each["alignment"])]
        whole["alignment"] = _joined([*blocks, gaps[-1]])
    return whole | {key: True for key in ("truncated", "unfinished") if any(key in each for each in results)}


def _copied(source: str | None, target: str | None) -> dict[str, Any]:
    """Align the bullets and rules between two parts, one to one."""
    sources, targets = (source or "").split(), (target or "").split()
    return {
        "source_words": sources,
        "target_words": targets,
        "weights": np.eye(len(targets), len(sources)).tolist(),
        "pairs": [list(pair) for pair in zip(sources, targets, strict=False)],
        "pharaoh": " ".join(f"{at}-{at}" for at in range(min(len(sources), len(targets)))),
    }


def _joined(blocks: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Number the words through the whole text. A word has no weight on the words of other parts."""
    sources, targets, pairs = (
        [item for block in blocks for item in block[key]] for key in ("source_words", "target_words", "pairs")
    )
    if len(sources) * len(targets) > _MOST_WEIGHTS:
        raise UserError(f"A text of {len(sources):,} words is too long to align. Give it a paragraph at a time.")
    weights, links, before = list[list[float]](), [], 0
    for block in blocks:
        for link in block["pharaoh"].split():
            source, target = map(int, link.split("-"))
            links.append(f"{before + source}-{len(weights) + target}")
        after = len(sources) - before - len(block["source_words"])
        weights += [[0.0] * before + row + [0.0] * after for row in block["weights"]]
        before += len(block["source_words"])
    words = {"source_words": sources, "target_words": targets}
    return words | {"weights": weights, "pairs": pairs, "pharaoh": " ".join(links)}
