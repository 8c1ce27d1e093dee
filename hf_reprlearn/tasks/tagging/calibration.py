"""Judging a tagger's scores against gold tags, and fitting its temperature."""

from collections.abc import Hashable, Iterable, Sequence
from itertools import accumulate, chain

import numpy as np

from hf_reprlearn.metrics.calibration import Answers, fit_temperature
from hf_reprlearn.runtime.calibration import Calibration
from hf_reprlearn.runtime.spans import WORD_READER, Decoded, SpanReader, sentence_breaks
from hf_reprlearn.runtime.windows import Sentences
from hf_reprlearn.tasks.calibration import NO_DATA, Fit, too_few
from hf_reprlearn.tasks.tagging.predictor import Tagger
from hf_reprlearn.text.heads import CALIBRATION
from hf_reprlearn.text.schemes import UNKNOWN_TAG, as_span_tags, span_tags, spans_from_tags, split_tag
from hf_reprlearn.text.word_types import TypedSentences

Block = tuple[Sentences, Sequence[Hashable] | None, Sequence[Sequence[str]]]
"""Sentences, the ids of their documents if those are read whole, and their gold tags."""


class Judge:
    """Says which of the spans, or word classes, that `predict` gives for some sentences are right.

    One that covers an unlabelled word is left out.
    """

    def __init__(self, tagger: Tagger, references: Sequence[Sequence[str]]) -> None:
        lengths, gold = list(map(len, references)), list(chain.from_iterable(references))
        self.is_break = sentence_breaks(np.array(lengths, np.int64))
        self.unknown_before = np.cumsum([0, *(tag == UNKNOWN_TAG for tag in gold)])
        if (as_spans := _span_tags(tagger)) is None:
            self.reader, self.names = WORD_READER, tagger.labels
            self.gold = {(at, at + 1, tag) for at, tag in enumerate(gold)}
            return
        tags, spelt = [as_spans[label] for label in tagger.labels], as_span_tags({*tagger.labels, *gold})
        self.reader, self.names = SpanReader(tags), [split_tag(tag)[1] for tag in tags]
        self.gold = {
            (shift + start, shift + end, name)
            for shift, own in zip(accumulate(lengths, initial=0), references, strict=False)
            for start, end, name in spans_from_tags([spelt[tag] for tag in own])
        }

    def __call__(self, decoded: Decoded) -> Answers:
        firsts, stops, scores = self.reader(decoded, self.is_break, np.array(list(map(bool, self.names))))
        names = map(self.names.__getitem__, decoded.tags[firsts].tolist())
        is_right = np.array([span in self.gold for span in zip(firsts.tolist(), stops.tolist(), names, strict=True)])
        is_labelled = self.unknown_before[firsts] == self.unknown_before[stops]
        return Answers(scores[is_labelled], is_right[is_labelled].astype(bool))


def fit_tagger(tagger: Tagger, blocks: Iterable[Block]) -> Fit:
    """Fit the temperature of a tagger's spans, each scored as a whole, or of its word classes."""
    has_spans = _span_tags(tagger) is not None
    saved: dict[str, bool | float] = {"whole_spans": True} if has_spans else {}
    parts, references = [], list[Sequence[str]]()
    for sentences, documents, tags in blocks:
        parts.append(tagger.word_emissions(TypedSentences.of(sentences), documents))
        references += tags
    if not parts:
        return Fit({CALIBRATION: saved} if saved else {}, NO_DATA)
    emissions, lengths = np.concatenate(parts), np.array(list(map(len, references)), np.int64)
    judge = Judge(tagger, references)

    def answers_at(temperature: float) -> Answers:
        return judge(tagger.decode(emissions, lengths, Calibration(temperature=temperature, whole_spans=has_spans)))

    if obstacle := too_few(len(answers_at(1).scores), "predicted spans" if has_spans else "labelled words"):
        return Fit({CALIBRATION: saved} if saved else {}, obstacle)
    return Fit({CALIBRATION: saved | {"temperature": fit_temperature(answers_at)}})


def _span_tags(tagger: Tagger) -> dict[str, str] | None:
    return span_tags(tagger.labels, bool(tagger.tokenizer.init_kwargs.get("as_stock")))
