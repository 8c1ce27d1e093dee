"""The tagging pipeline."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from transformers import Pipeline, PreTrainedModel, PreTrainedTokenizerBase

from hf_reprlearn.errors import UserError
from hf_reprlearn.runtime.entities import Entities, EntityFormat, Tagged, Text, tag_in_buffers, words_of
from hf_reprlearn.runtime.texts import BATCH_TOKENS
from hf_reprlearn.sharing.private_repos import PrivateByDefault
from hf_reprlearn.tasks.display import Results, TextEntities
from hf_reprlearn.tasks.pipeline import is_many
from hf_reprlearn.tasks.tagging.predictor import Tagger
from hf_reprlearn.text.schemes import OUTSIDE
from hf_reprlearn.text.words import Words


class TaggingPipeline(PrivateByDefault, Pipeline):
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
        self.format = EntityFormat(self.tagger.labels)
        self.marks_spans, self.label_names = self.format.marks_spans, self.format.label_names
        super().__init__(model, self.tagger.tokenizer, **kwargs)

    def __call__(self, inputs: Text | Iterable[Text], **parameters: Any) -> Any:
        split_options, _, group_options = self._sanitize_parameters(**parameters)
        split_options, group_options = self._preprocess_params | split_options, self._postprocess_params | group_options
        if not (isinstance(inputs, str) or is_many(inputs)):
            raise UserError(f"The pipeline got {inputs!r:.60}. Give it a text, or a list of texts.")
        results = self._stream([inputs] if isinstance(inputs, str) else inputs, split_options, group_options)
        if isinstance(inputs, str):
            return next(results)
        if not isinstance(inputs, list | tuple):
            return results
        if split_options.get("is_split_into_words") and inputs and isinstance(inputs[0], str):  # one text's words
            return next(self._stream([inputs], split_options, group_options))
        return Results(results)

    def _sanitize_parameters(
        self, batch_size: int | None = None, **parameters: Any
    ) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        self.format.check(parameters)
        split_options = {name: parameters.pop(name) for name in ["is_split_into_words"] if name in parameters}
        return split_options, {}, parameters

    def preprocess(self, text: Text, is_split_into_words: bool = False) -> tuple[str, Words]:
        return words_of(text, self.tagger.tokenizer, is_split_into_words)

    def _forward(self, texts: list[tuple[str, Words]]) -> list[Tagged]:
        return self.tagger([words.words for _, words in texts], probabilities=True)

    def postprocess(
        self,
        output: tuple[str, Words, Tagged],
        aggregation_strategy: str = "first",
        ignore_labels: Sequence[str] = (OUTSIDE,),
    ) -> Entities:
        return self.format(*output, aggregation_strategy, ignore_labels)

    def _stream(
        self, texts: Iterable[Text], split_options: dict[str, Any], group_options: dict[str, Any]
    ) -> Iterator[Entities]:
        for output in self._tagged(texts, split_options):
            yield TextEntities(self.postprocess(output, **group_options), output[0])

    def _tagged(self, texts: Iterable[Text], split_options: dict[str, Any]) -> Iterator[tuple[str, Words, Tagged]]:
        return tag_in_buffers((self.preprocess(text, **split_options) for text in texts), self._forward)

    def with_tags(self, texts: Iterable[Text]) -> Iterator[tuple[Words, Tagged, Entities]]:
        """Stream each text's words and their tags, beside its entities."""
        for output in self._tagged(texts, self._preprocess_params):
            yield output[1], output[2], self.postprocess(output, **self._postprocess_params)
