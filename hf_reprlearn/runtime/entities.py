"""Predicting for the words of a text: tagging its sentences, and grouping the tags into entities."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hf_reprlearn.errors import UserError
from hf_reprlearn.options import option
from hf_reprlearn.runtime.calibration import ThresholdParameters
from hf_reprlearn.runtime.inputs import Groups, Inputs
from hf_reprlearn.runtime.name_constraints import Constraint, ListedTags, listed_tags
from hf_reprlearn.runtime.name_places import place_names
from hf_reprlearn.runtime.overlap import ReadAhead
from hf_reprlearn.runtime.predictor import Predictor
from hf_reprlearn.runtime.spans import WORD_READER, Decoded, SpanReader, sentence_breaks
from hf_reprlearn.runtime.texts import in_buffers
from hf_reprlearn.runtime.words import WordParameters, checked_text, split_together, splitting_of
from hf_reprlearn.text.schemes import (
    OUTSIDE,
    SEGMENTATION_LABELS,
    convert_tags,
    span_tags,
    split_tag,
)
from hf_reprlearn.text.split_texts import SplitTexts
from hf_reprlearn.text.splitting import SplitText, Splitting
from hf_reprlearn.text.word_types import in_parts

Entities = list[dict[str, Any]]

_STRATEGIES = ("first", "simple", "none")


@dataclass(frozen=True, kw_only=True)
class EntityParameters(ThresholdParameters, WordParameters):
    """Grouping tags into entities."""

    aggregation_strategy: str = option("'none' gives every word's tag instead of spans.", "first")
    ignore_labels: list[str] = option("Labels to leave out. Words that are O come only if this is empty.", (OUTSIDE,))

    def __post_init__(self) -> None:
        WordParameters.__post_init__(self)
        ThresholdParameters.__post_init__(self)
        if (strategy := self.aggregation_strategy) not in _STRATEGIES:
            raise UserError(f"aggregation_strategy={strategy!r} is not one of {', '.join(_STRATEGIES)}.")


@dataclass(frozen=True, kw_only=True)
class TaggerParameters(EntityParameters):
    """Grouping tags into entities."""

    names_file: str | None = option("Names or patterns to find for certain, in place of a saved list. Or 'none'.")


class Tagged(NamedTuple):
    """A tagged sentence.

    Attributes:
        tags: The tag of each word.
        probabilities: The marginal probability of each of those tags, if they were asked for.
    """

    tags: list[str]
    probabilities: list[float] | None


class TaggedTexts(NamedTuple):
    """Texts with the tags of their words, and the `constraint` of any listed names that they hold."""

    split: SplitTexts
    decoded: Decoded
    constraint: Constraint | None = None


class EntityPredictor(Predictor):
    """Gives each text a list of its entities.

    Attributes:
        tagger: Has the model's `labels`, `tokenizer`, `document_context` and list of `names`. Its `tag_ids` returns
            `Decoded`. It takes `TypedSentences`, their documents' ids, a function that it may call while other threads
            compute, and a `Constraint` or None.
    """

    parameters_class: ClassVar[type] = TaggerParameters
    tagger: Any
    _last_read: tuple[str | None, ListedTags | None] = (None, None)

    @cached_property
    def span_tags(self) -> dict[str, str] | None:
        """Each label as a tag of a scheme such as BIO, or None if the labels are word classes."""
        return span_tags(self.tagger.labels, bool(self.tagger.tokenizer.init_kwargs.get("as_stock")))

    @cached_property
    def label_names(self) -> set[str]:
        """The tags and the entity types, which `ignore_labels` may name."""
        return {OUTSIDE, *self.tagger.labels, *(split_tag(label)[1] for label in self.tagger.labels)} - {""}

    def names(self, parameters: TaggerParameters) -> ListedTags | None:
        """Return the name list that applies. A file is read once, until another is named."""
        if (file := parameters.names_file) is None:
            return self.tagger.names
        if (read := self._last_read)[0] != file:
            self._last_read = read = file, listed_tags(file, self.tagger.labels, self.tagger.tokenizer)
        return read[1]

    def parameters(self, **given: Any) -> TaggerParameters:
        parameters = super().parameters(**given)
        known, listed = self.label_names, self.names(parameters)
        known = known.union(listed.labels, listed.added) if listed else known
        if unknown := set(parameters.ignore_labels) - known:
            names = ", ".join(sorted(known))
            raise UserError(f"ignore_labels: the model has no label {min(unknown)!r:.60}. It has {names}.")
        return parameters

    def read(self, inputs: Inputs) -> Groups:
        return inputs.read(keep_spaces=True)

    def check_input(self, item: Any, parameters: EntityParameters) -> str | SplitText:
        return checked_text(item, self.tagger.tokenizer, parameters)

    def run(self, items: Iterator[str | SplitText], parameters: TaggerParameters) -> Iterator[Entities]:
        for found in self.tag(items, parameters):
            yield from self.entities(found, parameters)

    def tag(
        self, texts: Iterable[str | SplitText], parameters: TaggerParameters, in_context: bool | None = None
    ) -> Iterator[TaggedTexts]:
        """Tag checked texts, a buffer at a time. If the tagger allows it, the next is read and split meanwhile.

        With `in_context`, or by default if the model was trained so, the encoder reads a text's sentences together.
        """
        in_context = self.tagger.document_context if in_context is None else in_context
        buffers = in_buffers(texts, lambda item: len(item if isinstance(item, str) else item.text))
        splitting, names = splitting_of(self.tagger.tokenizer, parameters), self.names(parameters)
        cutting = None if parameters.is_split_into_words else splitting
        splits = ReadAhead(constrained(split_together(held, splitting), names, cutting) for held in buffers)
        for split, constraint in splits:
            documents = np.arange(len(split.texts)).repeat(split.counts).tolist() if in_context else None
            decoded = self.tagger.tag_ids(split.sentences, documents, splits.read_ahead, constraint)
            yield TaggedTexts(split, decoded, constraint)

    def in_detail(
        self, texts: Iterable[str | SplitText], parameters: TaggerParameters, in_context: bool | None = None
    ) -> Iterator[tuple[SplitText, list[Tagged], Entities]]:
        """Stream each checked text with its words, the tags of each of its sentences, and its entities."""
        for found in self.tag(texts, parameters, in_context):
            split, (tags, probabilities, _), constraint = found
            names, lengths = tag_names(tags, self.tagger.labels, constraint), split.sentences.lengths.tolist()
            tagged = list(map(Tagged, in_parts(names, lengths), in_parts(probabilities.tolist(), lengths)))
            by_text = in_parts(tagged, split.counts.tolist())
            yield from zip(split.each(), by_text, self.entities(found, parameters), strict=True)

    def entities(self, found: TaggedTexts, parameters: EntityParameters) -> list[Entities]:
        """Group the tags of each text into entities with character offsets."""
        (split, decoded, constraint), grouped = found, parameters.aggregation_strategy != "none"
        sentence_edges = np.concatenate([[0], split.sentences.lengths.cumsum()])
        text_edges = sentence_edges[np.concatenate([[0], split.counts.cumsum()])]
        tags, labels, as_spans = decoded.tags, self.tagger.labels, self.span_tags

        is_break = sentence_breaks(split.sentences.lengths)
        if self.tagger.labels == SEGMENTATION_LABELS:  # in word segmentation, a space always ends a word
            is_break[1:-1] |= split.offsets[:-1, 1] < split.offsets[1:, 0]
        if constraint is not None:
            is_break[constraint.found.starts] = is_break[constraint.found.ends] = True
            tags, labels, as_spans = constraint.with_added_tags(tags), constraint.tags.labels, constraint.tags.span_tags
        names, is_shown = _shown(labels, as_spans, grouped, parameters.ignore_labels)
        spans = (self._span_reader if grouped else WORD_READER)(decoded, is_break, is_shown)
        firsts, stops, scores = constraint.with_added_spans(spans, tags, is_shown, grouped) if constraint else spans
        if parameters.threshold is not None:
            is_sure = scores > parameters.threshold
            firsts, stops, scores = firsts[is_sure], stops[is_sure], scores[is_sure]
        owners = text_edges.searchsorted(firsts, "right") - 1

        texts, entities = split.texts, list[Entities]([] for _ in split.texts)
        columns = owners, tags[firsts], scores, split.offsets[firsts, 0], split.offsets[stops - 1, 1]
        rows = zip(*(column.tolist() for column in (*columns, firsts - text_edges[owners])), strict=True)
        for owner, tag, score, start, end, index in rows:
            name, word = names[tag], texts[owner][start:end]
            entities[owner].append(
                {"entity_group": name, "score": score, "word": word, "start": start, "end": end}
                if grouped
                else {"entity": name, "index": index, "score": score, "word": word, "start": start, "end": end}
            )
        return entities

    def in_bio(self, tags: list[str]) -> list[str]:
        """Rewrite a sentence's tags in BIO, unless they are word classes."""
        return convert_tags([self.span_tags.get(tag, tag) for tag in tags], "bio") if self.span_tags else tags

    @cached_property
    def _span_reader(self) -> SpanReader:
        return SpanReader([self.span_tags[label] for label in self.tagger.labels]) if self.span_tags else WORD_READER


def constrained(
    split: SplitTexts, names: ListedTags | None, splitting: Splitting | None
) -> tuple[SplitTexts, Constraint | None]:
    """Fit texts to their listed names as `place_names` does, and return the constraint if there are any."""
    if names is None:
        return split, None
    split, found = place_names(names.names, split, splitting)
    return split, Constraint(names, found, split.sentences.lengths) if len(found.starts) else None


def tag_names(tags: NDArray[np.int64], labels: Sequence[str], constraint: Constraint | None) -> list[str]:
    """Name the tags that were decoded under a constraint, or under none."""
    if constraint is not None:
        tags, labels = constraint.with_added_tags(tags), constraint.tags.labels
    return [labels[tag] for tag in tags.tolist()]


def _shown(
    labels: list[str], as_spans: dict[str, str] | None, grouped: bool, ignored: list[str]
) -> tuple[list[str], NDArray[np.bool_]]:
    """For each label, return the name of the span or the word that begins with it, and whether that is shown."""
    if as_spans is None:
        return labels, np.array([label not in ignored for label in labels])
    types = [split_tag(as_spans[label])[1] for label in labels]
    hidden = {*ignored} - {OUTSIDE}  # "O" there means the words outside all spans, and not a type of that name
    if not grouped:
        hidden_tags = {*ignored, OUTSIDE} if ignored else set()
        shown = [label not in hidden_tags and kind not in hidden for label, kind in zip(labels, types, strict=True)]
        return labels, np.array(shown)
    shown = [
        kind not in hidden if kind else label == OUTSIDE and not ignored
        for label, kind in zip(labels, types, strict=True)
    ]
    return [kind or OUTSIDE for kind in types], np.array(shown)
