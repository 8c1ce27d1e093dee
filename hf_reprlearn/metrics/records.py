"""Finding the scores in the record of a run, which is the content of its `results.json`."""

from collections.abc import Iterator, Mapping
from typing import Any

SCORES = (
    *("f1", "precision", "recall", "accuracy", "macro_f1", "matthews_correlation", "spearmanr", "pearson"),
    *("exact_match", "bleu", "chrf", "perplexity", "las", "uas", "upos"),
    *("strict_relation_f1", "relation_f1", "relation_macro_f1"),
)
"""The scores that a card's `model-index` lists, in the order in which tables show them."""

_BESIDE_RELATIONS = {
    "f1": "F1 of entities",
    "precision": "precision of entities",
    "recall": "recall of entities",
    "strict_relation_f1": "F1 of relations, with the entities' types",
    "relation_f1": "F1 of relations, without the entities' types",
    "relation_macro_f1": "macro F1 of relations, without the entities' types",
}


def scored_sets(results: Mapping[str, Any]) -> Iterator[tuple[str, str | None, dict[str, Any]]]:
    """Yield (split, part, scores). The part is a head or a test file, where a split has scores for each, or None."""
    for split, scores in results["metrics"].items():
        if isinstance(scores.get("coverage"), int | float):
            yield split, results["data"][split]["source"], scores
        elif all(isinstance(value, dict) for value in scores.values()):
            yield from ((split, name, of_part) for name, of_part in scores.items())
        else:
            yield split, None, scores


def main_score(scores: Mapping[str, Any]) -> str:
    """Name the one score that stands for a split: the first that is well known, or else the first of all."""
    if "relation_f1" in scores:
        return "strict_relation_f1" if "f1" in scores else "relation_macro_f1"
    known = {"importance_weighted_nll", *SCORES} | ({"mse"} if "corrupted_mse" in scores else set())
    return "f1" if "per_type" in scores else next((name for name in scores if name in known), next(iter(scores)))


def score_title(name: str, scores: Mapping[str, Any]) -> str | None:
    """Say what one of `scores` measures, where its key alone could mislead: beside those of relations."""
    if "relation_f1" not in scores or name not in _BESIDE_RELATIONS:
        return None
    return _BESIDE_RELATIONS[name] + ("" if "f1" in scores else " (entities given)")
