"""The pipeline of a classifier of numbers."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from transformers import Pipeline

from hf_reprlearn.errors import UserError
from hf_reprlearn.runtime.classes import check_top_k
from hf_reprlearn.sharing.private_repos import PrivateByDefault
from hf_reprlearn.tasks.numeric.inputs import feature_rows, in_groups, is_one
from hf_reprlearn.tasks.text_runner import evaluating


class GroupedPipeline(PrivateByDefault, Pipeline):
    """Takes one input, a list of them, or any other iterable, which is streamed. Each step works on a whole group."""

    def __call__(self, inputs: Any, batch_size: int | None = None, **parameters: Any) -> Any:
        own = self._sanitize_parameters(**parameters)
        options = self._forward_params | own[1], self._postprocess_params | own[2]
        if is_one(inputs, self.model.config):
            return next(self._stream([inputs], *options))
        results = self._stream(inputs, *options)
        return results if isinstance(inputs, Iterator) else list(results)

    def _stream(self, inputs: Any, forward: dict[str, Any], after: dict[str, Any]) -> Iterator[Any]:
        for group in in_groups(inputs):
            yield from self.postprocess(self._forward(self.preprocess(group), **forward), **after)


class NumericClassificationPipeline(GroupedPipeline):
    """Gives a vector its best `{"label", "score"}`.

    Args:
        top_k: Give a list of so many labels, best first, or with None of all.
    """

    def _sanitize_parameters(self, **parameters: Any) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        if unknown := parameters.keys() - {"top_k"}:
            raise UserError(f"This model's pipeline takes top_k, but no {min(unknown)!r}.")
        check_top_k(parameters.get("top_k"))
        return {}, {}, parameters

    def preprocess(self, items: list[Any]) -> Tensor:
        return torch.from_numpy(feature_rows(items, self.model))

    def _forward(self, features: Tensor) -> Tensor:
        with evaluating(self.model):
            return self.model(features.to(self.model.device)).logits.float().cpu()

    def postprocess(self, logits: Tensor, **options: Any) -> Iterator[Any]:
        labels = self.model.config.labels
        orders = logits.argsort(dim=1, descending=True, stable=True)[:, : options.get("top_k", 1)].tolist()
        for scores, order in zip(self.model.probabilities(logits).tolist(), orders, strict=True):
            ranked = [{"label": labels[at], "score": scores[at]} for at in order]
            yield ranked if "top_k" in options else ranked[0]
