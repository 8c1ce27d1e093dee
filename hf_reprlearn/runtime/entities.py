"""Predicting for the words of a text: splitting it, and grouping the words' tags into entities."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from statistics import fmean
from typing import Any, ClassVar, NamedTuple

from hf_reprlearn.errors import UserError
from hf_reprlearn.options import option
from hf_reprlearn.runtime.inputs import Groups, Inputs
from hf_reprlearn.runtime.predictor import Predictor
from hf_reprlearn.runtime.texts import check_text, in_buffers, is_words, join_words
from hf_reprlearn.text.schemes import OUTSIDE, SEGMENTATION_LABELS, WORD, Span, scheme_of, spans_from_tags, split_tag
from hf_reprlearn.text.words import SPACE_PATTERN, Words, split_words
from hf_reprlearn.tokenization.word_rules import WordRules

Entities = list[dict[str, Any]]

_STRATEGIES = ("first", "simple", "none")


@dataclass(frozen=True, kw_only=True)
class WordParameters:
    """Splitting a text into words."""

    is_split_into_words: bool = option("Split words only at spaces.", False)


@dataclass(frozen=True, kw_only=True)
class EntityParameters(WordParameters):
    """Grouping tags into entities."""

    aggregation_strategy: str = option("'none' gives every word's tag instead of spans.", "first")
    ignore_labels: list[str] = option("The labels to leave out. By default O.", (OUTSIDE,))

    def __post_init__(self) -> None:
        if (strategy := self.aggregation_strategy) not in _STRATEGIES:
            raise UserError(f"aggregation_strategy={strategy!r} is not one of {', '.join(_STRATEGIES)}.")


class Tagged(NamedTuple):
    """A sentence's tags and, if they were asked for, the marginal probability of each."""

    tags: list[str]
    probabilities: list[float] | None


def words_of(text: Any, tokenizer: WordRules, is_split_into_words: bool = False) -> tuple[str, Words]:
    """Check a text, or a list of words, and return it as a string beside its words and their offsets."""
    if is_split_into_words and is_words(text):
        return join_words(text)
    if not isinstance(text, str):
        raise UserError(f"The pipeline got {text!r:.60}. Give it text, or words with is_split_into_words=True.")
    check_text(text)
    return text, split_words(text, SPACE_PATTERN) if is_split_into_words else tokenizer.split(text)


class EntityPredictor(Predictor):
    """Gives each text a list of its entities.

    Attributes:
        tagger: Has the model's `labels` and `tokenizer`. Called with lists of words, it returns a `Tagged` for each.
    """

    parameters_class: ClassVar[type] = EntityParameters
    tagger: Any

    @cached_property
    def marks_spans(self) -> bool:
        """Whether the tags follow a scheme such as BIO, and are not word classes."""
        return scheme_of(self.tagger.labels) is not None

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

    def check_input(self, item: Any, parameters: EntityParameters) -> tuple[str, Words]:
        return words_of(item, self.tagger.tokenizer, parameters.is_split_into_words)

    def run(self, items: Iterator[tuple[str, Words]], parameters: EntityParameters) -> Iterator[Entities]:
        return (self.entities(*found, parameters) for found in self.tag(items))

    def tag(self, texts: Iterable[tuple[str, Words]]) -> Iterator[tuple[str, Words, Tagged]]:
        """Stream each checked text with its words and their tags."""
        for held in in_buffers(texts, lambda each: len(each[0])):
            found = self.tagger([words.words for _, words in held], probabilities=True)
            yield from ((*text, tagged) for text, tagged in zip(held, found, strict=True))

    def entities(self, text: str, words: Words, tagged: Tagged, parameters: EntityParameters) -> Entities:
        """Group the tags of one text into entities with character offsets."""
        offsets, (tags, probabilities) = words.offsets, tagged
        grouped, ignored = parameters.aggregation_strategy != "none", parameters.ignore_labels
        entities = []
        for first, stop, label in self._spans(tags, offsets, grouped, OUTSIDE not in ignored):
            if label not in ignored:
                start, end = offsets[first][0], offsets[stop - 1][1]
                entity = {"entity_group": label} if grouped else {"entity": label, "index": first}
                score = min(fmean((probabilities or [])[first:stop]), 1.0)
                entities.append(entity | {"score": score, "word": text[start:end], "start": start, "end": end})
        return entities

    def _spans(self, tags: list[str], offsets: list[tuple[int, int]], grouped: bool, with_outside: bool) -> list[Span]:
        if not (grouped and self.marks_spans):
            return [Span(index, index + 1, tag) for index, tag in enumerate(tags)]
        spans = spans_from_tags(tags)
        if self.tagger.labels == SEGMENTATION_LABELS:  # in word segmentation, a space always ends a word
            after_gaps = (at for at in range(1, len(tags)) if offsets[at - 1][1] < offsets[at][0])
            edges = sorted({*(span.start for span in spans), *after_gaps, len(tags)})
            return [Span(start, end, WORD) for start, end in pairwise(edges)]
        if with_outside:
            spans += [Span(index, index + 1, tag) for index, tag in enumerate(tags) if tag == OUTSIDE]
        return sorted(spans)
