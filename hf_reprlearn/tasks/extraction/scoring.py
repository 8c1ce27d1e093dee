"""Scoring what `predict` returns against the entities and relations of annotated texts."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from datasets import Dataset
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from hf_reprlearn.data.arrow import iter_rows
from hf_reprlearn.formats.annotations.placing import AnnotatedText
from hf_reprlearn.metrics.extraction import Link, entity_scores, judged_spans, relation_scores, without_entity_types
from hf_reprlearn.metrics.significance import Counts
from hf_reprlearn.runtime.entities import Entities
from hf_reprlearn.tasks.extraction.rows import as_annotated
from hf_reprlearn.tasks.scoring import Predictions, Scorer
from hf_reprlearn.text.schemes import Span

_WHOLE_TEXT, _AROUND = 2000, 40  # of a longer text, an error shows so many characters around each entity

Find = Callable[[PreTrainedModel, PreTrainedTokenizerBase, Sequence[AnnotatedText]], Iterable[Entities]]
"""Runs a model on annotated texts, and returns the pipeline's result for each."""


class _Compared(NamedTuple):
    """One text's (gold, predicted) entities and relations, and the model's score for each predicted one."""

    spans: tuple[set[Span], set[Span]]
    links: tuple[set[Link], set[Link]]
    scores: dict[Span | Link, float]


def score_results(
    gold: Sequence[AnnotatedText], results: Sequence[Entities], *, entities: bool, relations: bool
) -> dict[str, Any]:
    """Score the pipeline's result for each annotated text.

    A predicted entity that touches an unknown part of its text, and no gold entity, is neither right nor wrong. Nor
    are its relations.

    Args:
        entities: Return the keys of `metrics.extraction.entity_scores`.
        relations: Return those of `relation_scores`.
    """
    texts = [_compare(annotated, result) for annotated, result in zip(gold, results, strict=True)]
    scores = entity_scores(text.spans for text in texts) if entities else {}
    return scores | (relation_scores(text.links for text in texts) if relations else {})


def _compare(annotated: AnnotatedText, result: Entities) -> _Compared:
    gold, found = annotated.spans, [Span(each["start"], each["end"], each["entity_group"]) for each in result]
    judged, links, scores = set(judged_spans(found, gold, annotated.unknown)), set(), dict[Span | Link, float]()
    for head, entity in zip(found, result, strict=True):
        scores[head] = entity["score"]
        for relation in entity.get("relations", ()):
            if head in judged and (tail := found[relation["tail"]]) in judged:
                links.add(link := Link(head, tail, relation["relation"]))
                scores[link] = relation["score"]
    gold_links = {Link(gold[head], gold[tail], name) for head, tail, name in annotated.relations}
    return _Compared((set(gold), judged), (gold_links, links), scores)


class ExtractionScorer(Scorer):
    """Scores a model text by text. An error lists the missed items as `expected`, and the wrong ones as `given`.

    Args:
        dataset: A corpus with the columns of `rows.FEATURES`.
        metric: A key of `score_results` that ends in "f1", or None.
        find: Runs the model.
        entities: Whether the model finds the entities, so that they are scored.
        relations: Whether relations are scored. If the entities are too, an error may lie in their types.
    """

    column = "text"

    def __init__(self, dataset: Dataset, metric: str | None, find: Find, *, entities: bool, relations: bool) -> None:
        if entities:
            self.metrics = ("strict_relation_f1", "relation_f1", "relation_macro_f1", "f1") if relations else ("f1",)
        else:
            self.metrics = ("relation_macro_f1", "relation_f1", "strict_relation_f1")
        super().__init__(dataset, metric)
        self.gold = [as_annotated(row) for row in iter_rows(dataset)]
        self.find, self.entities, self.relations = find, entities, relations

    def predict(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> Predictions:
        """The results hold their own scores, so there is no separate confidence."""
        return Predictions(list(self.find(model, tokenizer, self.gold)), [None] * len(self.gold))

    def counts(self, given: Sequence[Any]) -> Counts:
        is_macro = self.metric == "relation_macro_f1"
        types = sorted({relation.type for text in self.gold for relation in text.relations}) if is_macro else [""]
        columns, counts = {name: at for at, name in enumerate(types)}, np.zeros((len(given), 2, len(types)))
        for row, annotated, result in zip(counts, self.gold, given, strict=True):
            gold, found = self._counted(_compare(annotated, result))
            for kind, items in ((0, gold & found), (1, gold), (1, found)):
                for item in items:
                    if (name := item.type if is_macro else "") in columns:
                        row[kind, columns[name]] += 1
        return counts.reshape(len(given), 2 * len(types))

    def _counted(self, text: _Compared) -> tuple[set[Any], set[Any]]:
        if self.metric in ("f1", "strict_relation_f1"):
            return text.spans if self.metric == "f1" else text.links
        return without_entity_types(text.links[0]), without_entity_types(text.links[1])

    def severity(self, gold: Any, given: Any, confidence: Any) -> float:
        """A wrong entity or relation weighs as much as the model is sure of it, and a missed one 1."""
        missed, wrong = self._differences(text := _compare(gold, given))
        return len(missed) + sum(max(text.scores[item], 1e-6) for item in wrong)

    def describe(self, row: dict[str, Any], given: Any) -> tuple[str, object, object]:
        text, both = row["text"], self._differences(_compare(as_annotated(row), given))
        missed, wrong = ([_described(item, text) for item in items] for items in both)
        if len(text) > _WHOLE_TEXT:
            spans = sorted({end for item in chain(*both) for end in (item[:2] if isinstance(item, Link) else [item])})
            text = " … ".join(text[max(span.start - _AROUND, 0) : span.end + _AROUND] for span in spans)
        return text, missed, wrong

    def _differences(self, text: _Compared) -> tuple[list[Span | Link], list[Span | Link]]:
        """Return the missed and the wrong items, with the entities before the relations."""
        missed, wrong = list[Span | Link](), list[Span | Link]()
        scored: list[Any] = [text.spans] * self.entities + [text.links] * self.relations
        for gold, found in scored:
            missed += sorted(gold - found)
            wrong += sorted(found - gold)
        return missed, wrong


def _described(item: Span | Link, text: str) -> str:
    if isinstance(item, Link):
        return f"{_described(item.head, text)} -{item.type}-> {_described(item.tail, text)}"
    return f"{text[item.start : item.end]} ({item.type}, {item.start}-{item.end})"
