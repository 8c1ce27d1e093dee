"""The pipeline of autoencoders, for text and for numbers."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from hf_reprlearn.errors import UserError, suggestion
from hf_reprlearn.runtime.texts import check_text
from hf_reprlearn.tasks.autoencoding.predictor import Autoencoder, NumericAutoencoder, TextAutoencoder
from hf_reprlearn.tasks.autoencoding.task import TextAutoencoding, TextAutoencodingArguments
from hf_reprlearn.tasks.language_modeling.pipeline import check_ranges
from hf_reprlearn.tasks.numeric.inputs import feature_rows, in_groups, is_one
from hf_reprlearn.tasks.numeric.pipeline import GroupedPipeline

MOST_SAMPLES = 100_000
_SEARCH = (
    *("num_beams", "do_sample", "temperature", "top_k", "top_p", "max_new_tokens", "min_new_tokens"),
    *("length_penalty", "repetition_penalty", "no_repeat_ngram_size"),
)


class AutoencodingPipeline(GroupedPipeline):
    """Gives a text or a vector its `{"reconstruction", "error"}`. Unusual inputs have high errors.

    The error is a text's cross-entropy for each token, or the mean squared error of scaled features. Texts come back
    as lists, and numbers as arrays. For text every method that decodes takes options of `generate`, such as
    `num_beams` and `do_sample`.
    """

    def __init__(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase | None = None, **kwargs: Any) -> None:
        task = TextAutoencoding(arguments=TextAutoencodingArguments())
        self.runner: Autoencoder = NumericAutoencoder(model) if tokenizer is None else task.runner(model, tokenizer)
        super().__init__(model, tokenizer, **kwargs)

    def _sanitize_parameters(self, **search: Any) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        known = _SEARCH if isinstance(self.runner, TextAutoencoder) else ()
        if unknown := search.keys() - known:
            name = min(unknown)
            raise UserError(f"This model's pipeline has no {name!r}.{suggestion(name, known)}")
        check_ranges(search)
        draws = {"do_sample": True} if search.keys() & {"temperature", "top_k", "top_p"} else {}
        return {}, draws | search, {}

    def preprocess(self, items: list[Any]) -> Any:
        is_text = isinstance(self.runner, TextAutoencoder)
        return list(map(check_text, items)) if is_text else feature_rows(items, self.model)

    def _forward(self, items: Any, **search: Any) -> tuple[Any, Tensor]:
        codes, errors = self._encode(items, with_errors=True)
        return self.runner.decode(codes, **search), errors

    def postprocess(self, found: tuple[Any, Tensor]) -> Iterator[dict[str, Any]]:
        for written, error in zip(found[0], found[1].tolist(), strict=True):
            yield {"reconstruction": written if isinstance(written, str) else written.tolist(), "error": error}

    def _encode(self, items: Any, with_errors: bool = False) -> tuple[Tensor, Tensor]:
        found = self.runner.encode(items, with_errors)
        if isinstance(self.runner, TextAutoencoder):
            self.runner.warn()
        return found

    def encode(self, inputs: Any) -> NDArray[np.float32]:
        """Return the likeliest codes, `(inputs, code_size)`, or `(code_size,)` for one input."""
        groups = in_groups([inputs] if (alone := is_one(inputs, self.model.config)) else inputs)
        blocks = [self._encode(self.preprocess(group))[0] for group in groups]
        codes = torch.cat([torch.zeros(0, self.model.code_size), *blocks]).numpy()
        return codes[0] if alone else codes

    def decode(self, codes: ArrayLike, **search: Any) -> Any:
        """Return what one code, or each of `(count, code_size)` codes, stands for."""
        given, size = torch.as_tensor(codes, dtype=torch.float32), self.model.code_size
        if given.ndim not in (1, 2) or given.size(-1) != size or not given.isfinite().all():
            raise UserError(
                f"A code of this model is {size} finite numbers, but these have the shape {(*given.shape,)}."
            )
        found = self.runner.decode(
            given.view(-1, size), **self._forward_params | self._sanitize_parameters(**search)[1]
        )
        return found[0] if given.ndim == 1 else found

    def reconstruct(self, inputs: Any, **search: Any) -> Any:
        return self.decode(self.encode(inputs), **search)

    def sample(self, num_samples: int = 10, generator: torch.Generator | None = None, **search: Any) -> Any:
        """Decode draws from a VAE's prior."""
        return self.decode(self.model.prior_codes(_counted(num_samples, 1), generator).cpu(), **search)

    def interpolate(self, start: Any, end: Any, num_samples: int = 10, **search: Any) -> Any:
        """Decode evenly spaced points between the codes of two inputs, which are the first and the last."""
        first, last = self.encode([start, end])
        return self.decode(np.linspace(first, last, _counted(num_samples, 2)), **search)


def _counted(count: int, least: int) -> int:
    if not least <= count <= MOST_SAMPLES:
        raise UserError(f"--num_samples {count} must be from {least} to {MOST_SAMPLES:,}.")
    return count
