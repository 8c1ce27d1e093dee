"""From a text to its words, and from their tags to what the tagging pipeline returns."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from statistics import fmean
from typing import Any, NamedTuple

from hf_reprlearn.errors import UserError
from hf_reprlearn.runtime.texts import check_names, check_text, in_buffers, is_words, join_words
from hf_reprlearn.text.schemes import OUTSIDE, SEGMENTATION_LABELS, WORD, Span, scheme_of, spans_from_tags, split_tag
from hf_reprlearn.text.words import SPACE_PATTERN, Words, split_words
from hf_reprlearn.tokenization.word_rules import WordRules

Text = str | Sequence[str]
Entities = list[dict[str, Any]]

_PARAMETERS = ("aggregation_strategy", "ignore_labels", "is_split_into_words")
_STRATEGIES = ("first", "simple", "none")


class Tagged(NamedTuple):
    """A sentence's tags and, if they were asked for, the marginal probability of each."""

    tags: list[str]
    probabilities: list[float] | None


def words_of(text: Text, tokenizer: WordRules, is_split_into_words: bool = False) -> tuple[str, Words]:
    if is_split_into_words and is_words(text):
        return join_words(text)
    if not isinstance(text, str):
        raise UserError(f"The pipeline got {text!r:.60}. Give it text, or words with is_split_into_words=True.")
    check_text(text)
    return text, split_words(text, SPACE_PATTERN) if is_split_into_words else tokenizer.split(text)


def tag_in_buffers(
    texts: Iterable[tuple[str, Words]], tag: Callable[[list[tuple[str, Words]]], list[Tagged]]
) -> Iterator[tuple[str, Words, Tagged]]:
    """Stream texts with their words and tags. `tag` gets enough of them at once to batch them."""
    for held in in_buffers(texts, lambda each: len(each[0])):
        for (text, words), tagged in zip(held, tag(held), strict=True):
            yield text, words, tagged


def _as_set(labels: str | Iterable[str]) -> set[str]:
    return {labels} if isinstance(labels, str) else set(labels)


class EntityFormat:
    """Groups the tags of a model that has these labels."""

    def __init__(self, labels: Sequence[str]) -> None:
        self.marks_spans = scheme_of(labels) is not None
        self.marks_words = list(labels) == SEGMENTATION_LABELS
        self.label_names = {OUTSIDE, *labels, *(split_tag(label)[1] for label in labels)} - {""}

    def check(self, parameters: Mapping[str, Any]) -> None:
        check_names(parameters, _PARAMETERS)
        if (strategy := parameters.get("aggregation_strategy", "first")) not in _STRATEGIES:
            raise UserError(f"aggregation_strategy={strategy!r} is not one of {', '.join(_STRATEGIES)}.")
        if unknown := _as_set(parameters.get("ignore_labels", ())) - self.label_names:
            label, names = min(unknown, key=str), ", ".join(sorted(self.label_names))
            raise UserError(f"ignore_labels: the model has no label {label!r:.60}. It has {names}.")

    def __call__(
        self,
        text: str,
        words: Words,
        tagged: Tagged,
        aggregation_strategy: str = "first",
        ignore_labels: Sequence[str] = (OUTSIDE,),
    ) -> Entities:
        offsets, (tags, probabilities), grouped = words.offsets, tagged, aggregation_strategy != "none"
        ignored = _as_set(ignore_labels)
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
        if self.marks_words:  # no word goes on after a space
            after_gaps = (at for at in range(1, len(tags)) if offsets[at - 1][1] < offsets[at][0])
            edges = sorted({*(span.start for span in spans), *after_gaps, len(tags)})
            return [Span(start, end, WORD) for start, end in pairwise(edges)]
        if with_outside:
            spans += [Span(index, index + 1, tag) for index, tag in enumerate(tags) if tag == OUTSIDE]
        return sorted(spans)
