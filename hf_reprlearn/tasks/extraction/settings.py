"""The settings that data decides: limits and decoding by the training split, and thresholds by validation."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from hf_reprlearn.formats.annotations.placing import AnnotatedText
from hf_reprlearn.runtime.extraction.predictor import Entities
from hf_reprlearn.runtime.extraction.spans import OVERLAPS
from hf_reprlearn.tasks.extraction.examples import DataStatistics
from hf_reprlearn.tasks.extraction.scoring import score_results

logger = logging.getLogger(__name__)

THRESHOLDS = (0.5, 0.4, 0.6, 0.3, 0.7)  # of those that tie, the first wins
ENOUGH_TO_CHOOSE = 200
"""With fewer entities or relations in the validation data, their threshold stays one half."""

_WIDTHS, _DISTANCES = (16, 64), (50, 200)


def settings_from_data(statistics: DataStatistics, model: Any, given: Mapping[str, Any]) -> dict[str, Any]:
    """Widen a model's limits, its overlap and its allowed relations until it can predict the training examples.

    Nothing that a saved model allowed is taken away. The thresholds go back to one half, until validation chooses them.

    Args:
        statistics: The widths, distances, overlaps and relations of the training examples.
        model: The model to train, with its saved settings or else the `NARROWEST`.
        given: The settings that the user chose, which win.
    """
    settings, labels = model.settings, set(model.config.labels)
    combinations = statistics.relation_types | set(map(tuple, settings.relation_types))
    found = {
        "max_span_width": max(_limit(statistics.widths, *_WIDTHS), settings.max_span_width),
        "max_relation_distance": max(_limit(statistics.gaps, *_DISTANCES), settings.max_relation_distance),
        "overlap": max(statistics.overlap, settings.overlap, key=OVERLAPS.index),
        "relation_types": [
            [name, *ends] for name, *ends in sorted(combinations) if name in settings.relations and set(ends) <= labels
        ],
        "one_relation_per_pair": statistics.one_relation_per_pair and settings.one_relation_per_pair,
        "threshold": THRESHOLDS[0],
        "relation_threshold": THRESHOLDS[0],
    }
    found |= {key: given[key] for key in found.keys() & given.keys()}
    if not settings.given_entities:
        _warn_of_excess(statistics.widths, "entities have", "max_span_width", found)
    if settings.relations:
        _warn_of_excess(statistics.gaps, "relations lie across", "max_relation_distance", found)
    return found


def _limit(sizes: Counter[int], least: int, most: int) -> int:
    return min(max([least, *sizes]), most)


def _warn_of_excess(sizes: Counter[int], what: str, key: str, settings: Mapping[str, Any]) -> None:
    if count := sum(times for size, times in sizes.items() if size > settings[key]):
        message = "%d training %s more than %d words, and cannot be learnt. --%s %d allows all."
        logger.warning(message, count, what, settings[key], key, max(sizes))


def best_threshold(gold: Sequence[AnnotatedText], results: Sequence[Entities], of_relations: bool) -> float:
    """Return the threshold with the best F1, given the results at the lowest of `THRESHOLDS`."""

    def f1(threshold: float) -> float:
        kept = [
            above_thresholds(each, 0, threshold) if of_relations else above_thresholds(each, threshold, 0)
            for each in results
        ]
        scores = score_results(gold, kept, entities=not of_relations, relations=of_relations)
        return scores["relation_f1" if of_relations else "f1"]

    count = sum(len(each.relations if of_relations else each.spans) for each in gold)
    return max(THRESHOLDS, key=f1) if count >= ENOUGH_TO_CHOOSE else THRESHOLDS[0]


def above_thresholds(entities: Entities, threshold: float, relation_threshold: float) -> Entities:
    """Drop a text's entities and relations that do not exceed these thresholds.

    Decoding is greedy, from the best score down, so this equals predicting again with the higher thresholds.
    """
    kept = [at for at, entity in enumerate(entities) if entity["score"] > threshold]
    places = {old: new for new, old in enumerate(kept)}
    return [
        entities[at]
        | {
            "relations": [
                link | {"tail": places[link["tail"]]}
                for link in entities[at].get("relations", ())
                if link["score"] > relation_threshold and link["tail"] in places
            ]
        }
        for at in kept
    ]
