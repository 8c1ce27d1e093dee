"""Scoring a tagger on data with character spans: what `predict` finds in the raw text, against all the gold spans."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import tee
from typing import Any, NamedTuple

import numpy as np
from datasets import Dataset
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from hf_reprlearn.data.annotated_texts import given_words
from hf_reprlearn.metrics.calibration import Answers
from hf_reprlearn.metrics.extraction import entity_scores, judged_spans
from hf_reprlearn.metrics.significance import Counts
from hf_reprlearn.runtime.entities import EntityPredictor
from hf_reprlearn.tasks.calibration import calibration_scores
from hf_reprlearn.tasks.scoring import Predictions, Scorer
from hf_reprlearn.tasks.tagging.predictor import Tagger
from hf_reprlearn.tasks.tagging.raw_text import RAW, annotated_texts, spans_of, unknown_parts, word_tags
from hf_reprlearn.text.schemes import OUTSIDE, UNKNOWN_TAG, Span


class _Found(NamedTuple):
    """For each row of a text, its predicted spans with their scores. Also counts of its words: all, right, unknown."""

    rows: list[dict[Span, float]]
    words: int
    right: int
    unknown: int


class RawSpanScorer(Scorer):
    """Scores spans by their characters. Each text is predicted whole, and each of its sentences is one example.

    A predicted span that touches an unknown part of the text, and no gold span, is neither right nor wrong.

    Args:
        dataset: A corpus with the column `raw`.
        metric: "f1" or None.
        arguments: The task's, which say how a text is split and whether its sentences are read together.
        types: If given, a span of any other type counts neither as right nor as wrong.
        names_file: The name list with which `predict` tags, in place of one that is saved with the model.
    """

    metrics = ("f1",)
    column = RAW

    def __init__(
        self,
        dataset: Dataset,
        metric: str | None,
        arguments: Any,
        types: Sequence[str] | None = None,
        names_file: str | None = None,
    ) -> None:
        super().__init__(dataset, metric)
        self.arguments, self.types, self.names_file = arguments, types, names_file

    def _in_context(self, tagger: Tagger) -> bool:
        """`predict` gives context only to a model that was trained with it, so the key can only turn it off."""
        return tagger.document_context and self.arguments.document_context is not False

    def _find(self, tagger: Tagger) -> Iterator[_Found]:
        predictor, arguments = EntityPredictor(), self.arguments
        predictor.tagger = tagger
        parameters = predictor.parameters(is_split_into_words=arguments.is_tokenised, split_into=arguments.split_into)
        texts, again = tee(annotated_texts(self.dataset))
        checked = (
            given_words(each) if each.sentences else predictor.check_input(each.text, parameters) for each, _ in again
        )
        found = predictor.in_detail(checked, parameters, self._in_context(tagger))
        for (annotated, starts), (split, tagged, entities) in zip(texts, found, strict=True):
            rows: list[dict[Span, float]] = [{} for _ in starts]
            for entity in entities:
                shift = starts[row := bisect_right(starts, entity["start"]) - 1]
                span = Span(entity["start"] - shift, entity["end"] - shift, entity["entity_group"])
                rows[row][span] = entity["score"]
            given = [tag for tags, _ in tagged for tag in predictor.in_bio(tags)]
            gold = word_tags(split.offsets, annotated.spans, annotated.unknown)
            yield _Found(rows, len(given), sum(map(str.__eq__, given, gold)), gold.count(UNKNOWN_TAG))

    def scores(self, tagger: Tagger) -> dict[str, Any]:
        """Return the scores of `evaluate`. `accuracy` is over the words into which the model splits the texts."""
        texts = list(self._find(tagger))
        rows, scores, is_right = [row for text in texts for row in text.rows], list[float](), list[bool]()
        pairs = list(self._pairs(rows))
        for row, (gold, given) in zip(rows, pairs, strict=True):
            scores += [row[span] for span in sorted(given)]
            is_right += [span in gold for span in sorted(given)]
        words, unknown = sum(text.words for text in texts), sum(text.unknown for text in texts)
        return entity_scores(pairs) | {
            "accuracy": sum(text.right for text in texts) / max(words - unknown, 1),
            "mode": "raw text",
            **calibration_scores(Answers(np.array(scores), np.array(is_right)), tagger.model.config),
            "document_context": self._in_context(tagger),
            "sentences": len(self.gold),
            "words": words,
            **({"unlabelled_words": unknown} if unknown else {}),
        }

    def predict(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> Predictions:
        rows = [row for text in self._find(Tagger(model, tokenizer, names_file=self.names_file)) for row in text.rows]
        return Predictions([list(row) for row in rows], [np.round([*row.values()], 3).tolist() for row in rows])

    def _pairs(self, given: Iterable[Any]) -> Iterator[tuple[set[Span], set[Span]]]:
        for raw, spans in zip(self.gold, given, strict=True):
            yield self._counted(spans_of(raw)), self._counted(_judged(raw, spans))

    def _counted(self, spans: Iterable[Any]) -> set[Span]:
        return {Span(*span) for span in spans if self.types is None or span[2] in self.types}

    def counts(self, given: Sequence[Any]) -> Counts:
        return np.array([(len(gold & found), len(gold) + len(found)) for gold, found in self._pairs(given)], float)

    def severity(self, gold: Any, given: Any, confidence: Any) -> float:
        """A wrong span weighs as much as the model is sure of it, and a missed one 1."""
        expected, found = self._counted(spans_of(gold)), self._counted(_judged(gold, given))
        wrong = (weight for span, weight in zip(given, confidence, strict=True) if Span(*span) in found - expected)
        return len(expected - found) + sum(wrong)

    def classes(self, given: Sequence[Any]) -> Iterable[tuple[str, str]]:
        for pair in self._pairs(given):
            gold, found = ({span[:2]: span.type for span in sorted(spans)} for spans in pair)
            yield from ((gold.get(place, OUTSIDE), found.get(place, OUTSIDE)) for place in gold | found)

    def describe(self, row: dict[str, Any], given: Any) -> tuple[str, object, object]:
        text = row[RAW]["text"]
        both = spans_of(row[RAW]), _judged(row[RAW], given)
        expected, found = ([f"{text[a:b]} ({name})" for a, b, name in spans] for spans in both)
        return text.strip(), expected, found


def _judged(raw: dict[str, Any], given: Iterable[Any]) -> Iterable[Any]:
    """Return those predicted spans of a row of which its annotation can say whether they are right."""
    return judged_spans(given, spans_of(raw), unknown_parts(raw))
