"""The pipelines of whole texts, pairs and multiple choice."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import Any

from torch import Tensor
from transformers import Pipeline, PreTrainedModel, PreTrainedTokenizerBase

from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.base import label_names
from hf_reprlearn.modeling.sequence_classification import problem_type_of
from hf_reprlearn.runtime.classes import best_labels, check_parameters, example_of
from hf_reprlearn.runtime.texts import check_text, in_buffers
from hf_reprlearn.sharing.private_repos import PrivateByDefault
from hf_reprlearn.tasks.pipeline import is_many
from hf_reprlearn.tasks.similarity.predictor import SentenceEncoder
from hf_reprlearn.tasks.text_runner import TextRunner
from hf_reprlearn.tokenization.texts import Example


class ClassificationPipeline(PrivateByDefault, Pipeline):
    """Gives a text, or a pair as `{"text", "text_pair"}`, its best `{"label", "score"}`, as the stock pipeline does.

    One string gives a list of one result, a list gives a list, and any other iterable is streamed. In regression the
    score is the predicted number. A multi-label model gives the list of its labels whose score is over one half.

    Args:
        top_k: Give a list of so many labels, best first, or with None of all.
    """

    _load_tokenizer = True

    def __init__(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, **kwargs: Any) -> None:
        self.runner = TextRunner(model, tokenizer)
        self.labels, self.problem_type = label_names(model.config), problem_type_of(model.config)
        super().__init__(model, tokenizer, **kwargs)

    def __call__(self, inputs: str | Mapping[str, Any] | Iterable[Any], **parameters: Any) -> Any:
        options = self._postprocess_params | self._sanitize_parameters(**parameters)[2]
        if not is_many(inputs):
            (result,) = self._stream([inputs], options)
            return [result] if isinstance(inputs, str) and isinstance(result, dict) else result
        results = self._stream(inputs, options)
        return list(results) if isinstance(inputs, list | tuple) else results

    def _sanitize_parameters(
        self, batch_size: int | None = None, truncation: bool = True, **parameters: Any
    ) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        check_parameters(parameters)
        return {}, {}, parameters

    @property
    def is_pair(self) -> bool | None:
        """None for a stock model that does not say."""
        return getattr(self.model.config, "is_pair", None)

    def preprocess(self, item: Any) -> Example:
        """A model that is known to read pairs also takes two texts with a tab between them."""
        return example_of(item, self.is_pair)

    def _forward(self, examples: list[Example]) -> Tensor:
        return self.runner(examples)

    def postprocess(self, logits: Tensor, **options: Any) -> Any:
        return best_labels(logits.numpy(), self.labels, self.problem_type, **options)

    def _stream(self, items: Iterable[Any], options: dict[str, Any]) -> Iterator[Any]:
        for held in in_buffers(map(self.preprocess, items), lambda example: len(str(example))):
            for _, alike in groupby(held, key=lambda example: (len(example), len(example.get("choices", ())))):
                group = list(alike)
                for row, example in zip(self._forward(group), group, strict=True):
                    yield self._result(row, example, options)
        self.runner.warn()

    def _result(self, logits: Tensor, example: Example, options: dict[str, Any]) -> Any:
        return self.postprocess(logits, **options)


class MultipleChoicePipeline(ClassificationPipeline):
    """Gives `{"text", "choices"}`, or those with tabs between them, the best `{"label", "choice", "score"}`.

    `label` is the index of the choice.
    """

    def preprocess(self, item: Any) -> Example:
        text, *choices = item.split("\t") if isinstance(item, str) else [None]
        if isinstance(item, Mapping) and isinstance(item.get("choices"), list | tuple):
            text, choices = item.get("text"), item["choices"]
        if len(choices) < 2:
            raise UserError(
                f"This model reads a dict of text and choices, or those with tabs between them. It got {item!r:.60}."
            )
        return {"text": check_text(text), "choices": list(map(check_text, choices))}

    def _result(self, logits: Tensor, example: Example, options: dict[str, Any]) -> Any:
        scores, order = logits.softmax(0).tolist(), logits.argsort(descending=True, stable=True).tolist()
        ranked = [{"label": index, "choice": example["choices"][index], "score": scores[index]} for index in order]
        return ranked[: options["top_k"]] if "top_k" in options else ranked[0]


class SimilarityPipeline(ClassificationPipeline):
    """Gives a pair of texts the cosine of their vectors, as `{"score"}`."""

    def __init__(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, **kwargs: Any) -> None:
        super().__init__(model, tokenizer, **kwargs)
        self.sentences = SentenceEncoder(model, tokenizer)
        self.runner = self.sentences.runner

    @property
    def is_pair(self) -> bool:
        return True

    def _forward(self, examples: list[Example]) -> Any:
        return self.sentences.cosines(*([example[name] for example in examples] for name in ("text", "text_pair")))

    def postprocess(self, logits: Tensor, **options: Any) -> Any:
        return {"score": float(logits)}
