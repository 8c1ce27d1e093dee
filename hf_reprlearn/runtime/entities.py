"""Predicting for the words of a text: tagging its sentences, and grouping the tags into entities."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise
from statistics import fmean
from typing import Any, ClassVar, NamedTuple

from hf_reprlearn.errors import UserError
from hf_reprlearn.options import option
from hf_reprlearn.runtime.inputs import Groups, Inputs
from hf_reprlearn.runtime.predictor import Predictor
from hf_reprlearn.runtime.texts import in_buffers
from hf_reprlearn.runtime.words import WordParameters, split_text
from hf_reprlearn.text.schemes import (
    OUTSIDE,
    SEGMENTATION_LABELS,
    WORD,
    Span,
    as_span_tags,
    convert_tags,
    scheme_of,
    spans_from_tags,
    split_tag,
)
from hf_reprlearn.text.splitting import SplitText
from hf_reprlearn.text.typography import Offsets

Entities = list[dict[str, Any]]

_STRATEGIES = ("first", "simple", "none")


@dataclass(frozen=True, kw_only=True)
class EntityParameters(WordParameters):
    """Grouping tags into entities."""

    aggregation_strategy: str = option("'none' gives every word's tag instead of spans.", "first")
    ignore_labels: list[str] = option("Labels to leave out. Words that are O come only if this is empty.", (OUTSIDE,))

    def __post_init__(self) -> None:
        super().__post_init__()
        if (strategy := self.aggregation_strategy) not in _STRATEGIES:
            raise UserError(f"aggregation_strategy={strategy!r} is not one of {', '.join(_STRATEGIES)}.")


class Tagged(NamedTuple):
    """A sentence's tags and, if they were asked for, the marginal probability of each."""

    tags: list[str]
    probabilities: list[float] | None


class EntityPredictor(Predictor):
    """Gives each text a list of its entities.

    Attributes:
        tagger: Has the model's `labels`, `tokenizer` and `document_context`. Called with lists of words, it returns a
            `Tagged` for each.
    """

    parameters_class: ClassVar[type] = EntityParameters
    tagger: Any

    @cached_property
    def span_tags(self) -> dict[str, str] | None:
        """Each label as a tag of a scheme such as BIO, or None if the labels are word classes."""
        return span_tags(self.tagger.labels, bool(self.tagger.tokenizer.init_kwargs.get("as_stock")))

    @cached_property
    def label_names(self) -> set[str]:
        """The tags and the entity types, which `ignore_labels` may name."""
        return {OUTSIDE, *self.tagger.labels, *(split_tag(label)[1] for label in self.tagger.labels)} - {""}

    def parameters(self, **given: Any) -> EntityParameters:
        parameters = super().parameters(**given)
        if unknown := set(parameters.ignore_labels) - self.label_names:
            names = ", ".join(sorted(self.label_names))
            raise UserError(f"ignore_labels: the model has no label {min(unknown)!r:.60}. It has {names}.")
        return parameters

    def read(self, inputs: Inputs) -> Groups:
        return inputs.read(keep_spaces=True)

    def check_input(self, item: Any, parameters: EntityParameters) -> SplitText:
        return split_text(item, self.tagger.tokenizer, parameters)

    def run(self, items: Iterator[SplitText], parameters: EntityParameters) -> Iterator[Entities]:
        return (self.entities(*found, parameters) for found in self.tag(items))

    def tag(
        self, texts: Iterable[SplitText], in_context: bool | None = None
    ) -> Iterator[tuple[SplitText, list[Tagged]]]:
        """Stream each text with the tags of its sentences.

        With `in_context`, or by default if the model was trained so, the encoder reads a text's sentences together.
        """
        in_context = self.tagger.document_context if in_context is None else in_context
        for held in in_buffers(texts, lambda split: len(split.text)):
            sentences = [sentence.words for split in held for sentence in split.sentences]
            documents = [at for at, split in enumerate(held) for _ in split.sentences] if in_context else None
            found = iter(self.tagger(sentences, documents, probabilities=True))
            yield from ((split, list(islice(found, len(split.sentences)))) for split in held)

    def entities(self, split: SplitText, tagged: list[Tagged], parameters: EntityParameters) -> Entities:
        """Group the tags of one text into entities with character offsets."""
        grouped, entities, before = parameters.aggregation_strategy != "none", [], 0
        for (_, offsets), (tags, probabilities) in zip(split.sentences, tagged, strict=True):
            for first, stop, label in self._spans(tags, offsets, grouped, parameters.ignore_labels):
                start, end = offsets[first][0], offsets[stop - 1][1]
                entity = {"entity_group": label} if grouped else {"entity": label, "index": before + first}
                score = min(fmean((probabilities or [])[first:stop]), 1.0)
                entities.append(entity | {"score": score, "word": split.text[start:end], "start": start, "end": end})
            before += len(tags)
        return entities

    def in_bio(self, tags: list[str]) -> list[str]:
        """Rewrite a sentence's tags in BIO, unless they are word classes."""
        return convert_tags([self.span_tags[tag] for tag in tags], "bio") if self.span_tags else tags

    def _spans(self, tags: list[str], offsets: list[Offsets], grouped: bool, ignored: list[str]) -> list[Span]:
        """Return the spans, or the words, of a sentence that are to be shown."""
        if self.span_tags is None:
            return [Span(at, at + 1, tag) for at, tag in enumerate(tags) if tag not in ignored]
        if not grouped:
            hidden = {tag for tag, full in self.span_tags.items() if split_tag(full)[1] in {*ignored} - {OUTSIDE}}
            hidden |= {*ignored, OUTSIDE} if ignored else set()
            return [Span(at, at + 1, tag) for at, tag in enumerate(tags) if tag not in hidden]
        spans = spans_from_tags([self.span_tags[tag] for tag in tags])
        if self.tagger.labels == SEGMENTATION_LABELS:  # in word segmentation, a space always ends a word
            after_gaps = (at for at in range(1, len(tags)) if offsets[at - 1][1] < offsets[at][0])
            edges = sorted({*(span.start for span in spans), *after_gaps, len(tags)})
            spans = [Span(start, end, WORD) for start, end in pairwise(edges)]
        if ignored:  # "O" there means the words outside all spans, and not a type of that name
            return [span for span in spans if span.type == OUTSIDE or span.type not in ignored]
        return sorted(spans + [Span(at, at + 1, tag) for at, tag in enumerate(tags) if tag == OUTSIDE])


def span_tags(labels: Sequence[str], is_stock: bool) -> dict[str, str] | None:
    """Map each label to a tag of a scheme such as BIO, or return None for word classes.

    A stock tagger may have bare types beside "O", as in "PER PER O". Its neighbours of one type are then one span.
    """
    if scheme_of(labels) is None and not (is_stock and OUTSIDE in labels):
        return None
    return as_span_tags(labels)
