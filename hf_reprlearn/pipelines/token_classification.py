"""The tagging pipeline."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from statistics import fmean
from typing import Any

from transformers import Pipeline, PreTrainedModel, PreTrainedTokenizerBase

from hf_reprlearn.errors import UserError, suggestion
from hf_reprlearn.pipelines.texts import check_text, is_words, join_words
from hf_reprlearn.tasks.tagger import BATCH_TOKENS, Tagged, Tagger
from hf_reprlearn.text.schemes import OUTSIDE, SEGMENTATION_LABELS, WORD, Span, scheme_of, spans_from_tags, split_tag
from hf_reprlearn.text.words import Words, split_words

Text = str | Sequence[str]
Entities = list[dict[str, Any]]

_CHARACTERS_AT_ONCE = 200_000
_STRATEGIES = ("first", "simple", "none")


class TaggingPipeline(Pipeline):
    """Finds entities, chunks or word classes in raw text of any length. A CRF is decoded with Viterbi.

    A text gives a list of `{"entity_group", "score", "word", "start", "end"}`, where `word` is `text[start:end]` and
    `score` is the mean, over its words, of the chosen tag's marginal probability. A list of texts gives a list of such
    lists, and any other iterable is streamed. Texts are batched by length, so `batch_size` is not needed.

    These can be set when the pipeline is built or called:

    Args:
        aggregation_strategy: "first" or "simple" group words into spans. "none" gives every word with its `entity`
            (the tag) and `index`. Word classes, such as parts of speech, are never grouped.
        ignore_labels: Groups or tags to leave out. By default "O".
        is_split_into_words: Take the words as given: in a list, or between the spaces of a string.
    """

    _load_tokenizer = True

    def __init__(
        self,
        model: PreTrainedModel,
        tokenizer: PreTrainedTokenizerBase,
        batch_tokens: int = BATCH_TOKENS,
        **kwargs: Any,
    ) -> None:
        self.tagger = Tagger(model, tokenizer, batch_tokens)
        self.marks_spans = scheme_of(self.tagger.labels) is not None
        self.label_names = {OUTSIDE, *self.tagger.labels, *(split_tag(label)[1] for label in self.tagger.labels)} - {""}
        super().__init__(model, self.tagger.tokenizer, **kwargs)

    def __call__(self, inputs: Text | Iterable[Text], **parameters: Any) -> Any:
        split_options, _, group_options = self._sanitize_parameters(**parameters)
        split_options, group_options = self._preprocess_params | split_options, self._postprocess_params | group_options
        if not isinstance(inputs, Iterable) or isinstance(inputs, bytes | Mapping):
            raise UserError(f"The pipeline got {inputs!r:.60}. Give it a text, or a list of texts.")
        results = self._stream([inputs] if isinstance(inputs, str) else inputs, split_options, group_options)
        if isinstance(inputs, str):
            return next(results)
        if not isinstance(inputs, list | tuple):
            return results
        if split_options.get("is_split_into_words") and inputs and isinstance(inputs[0], str):  # one text's words
            return next(self._stream([inputs], split_options, group_options))
        return list(results)

    def _sanitize_parameters(
        self, batch_size: int | None = None, **parameters: Any
    ) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        known = ("aggregation_strategy", "ignore_labels", "is_split_into_words")
        for name in parameters.keys() - known:
            raise UserError(f"The pipeline takes {', '.join(known)}, but no {name!r}.{suggestion(name, known)}")
        if (strategy := parameters.get("aggregation_strategy", "first")) not in _STRATEGIES:
            raise UserError(f"aggregation_strategy={strategy!r} is not one of {', '.join(_STRATEGIES)}.")
        ignored, names = parameters.get("ignore_labels", ()), self.label_names
        for label in {ignored} - names if isinstance(ignored, str) else set(ignored) - names:
            raise UserError(f"ignore_labels: the model has no label {label!r:.60}. It has {', '.join(sorted(names))}.")
        split_options = {name: parameters.pop(name) for name in known[2:] if name in parameters}
        return split_options, {}, parameters

    def preprocess(self, text: Text, is_split_into_words: bool = False) -> tuple[str, Words]:
        if is_split_into_words and is_words(text):
            return join_words(text)
        if not isinstance(text, str):
            raise UserError(f"The pipeline got {text!r:.60}. Give it text, or words with is_split_into_words=True.")
        check_text(text)
        return text, split_words(text, r"\S+") if is_split_into_words else self.tagger.tokenizer.split(text)

    def _forward(self, texts: list[tuple[str, Words]]) -> list[Tagged]:
        return self.tagger([words.words for _, words in texts], probabilities=True)

    def postprocess(
        self,
        output: tuple[str, Words, Tagged],
        aggregation_strategy: str = "first",
        ignore_labels: Sequence[str] = (OUTSIDE,),
    ) -> Entities:
        text, (_, offsets), (tags, probabilities) = output
        grouped = aggregation_strategy != "none"
        spans = [Span(index, index + 1, tag) for index, tag in enumerate(tags)]
        if grouped and self.marks_spans:
            spans = sorted(spans_from_tags(tags) + [span for span in spans if span.type == OUTSIDE])
        if grouped and self.tagger.labels == SEGMENTATION_LABELS:  # no word goes on after a space
            after_gaps = (at for at in range(1, len(tags)) if offsets[at - 1][1] < offsets[at][0])
            edges = sorted({*(span.start for span in spans), *after_gaps, len(tags)})
            spans = [Span(start, end, WORD) for start, end in pairwise(edges)]
        ignored = {ignore_labels} if isinstance(ignore_labels, str) else set(ignore_labels)
        entities = []
        for first, stop, label in spans:
            if label not in ignored:
                start, end = offsets[first][0], offsets[stop - 1][1]
                entity = {"entity_group": label} if grouped else {"entity": label, "index": first}
                score = min(fmean((probabilities or [])[first:stop]), 1.0)
                entities.append(entity | {"score": score, "word": text[start:end], "start": start, "end": end})
        return entities

    def _stream(
        self, texts: Iterable[Text], split_options: dict[str, Any], group_options: dict[str, Any]
    ) -> Iterator[Entities]:
        """Hold enough texts to batch them by length, and no more."""
        texts = iter(texts)
        while True:
            held, characters = [], 0
            for text in texts:
                held.append(self.preprocess(text, **split_options))
                characters += len(held[-1][0]) + 10  # so that empty texts count too
                if characters >= _CHARACTERS_AT_ONCE:
                    break
            if not held:
                return
            for (text, words), tagged in zip(held, self._forward(held), strict=True):
                yield self.postprocess((text, words, tagged), **group_options)
