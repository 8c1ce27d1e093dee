"""The pipelines of autoencoders: what those of texts and of numbers share, and the one of texts."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from hf_reprlearn.errors import UserError
from hf_reprlearn.runtime.texts import in_groups
from hf_reprlearn.tasks.autoencoding.predictor import TextAutoencoder
from hf_reprlearn.tasks.generation import SearchParameters
from hf_reprlearn.tasks.pipeline import TaskPipeline
from hf_reprlearn.tasks.text_runner import TEXT_SETTINGS

MOST_SAMPLES = 100_000
_USUAL_BLOCK_SIZE = 128


class AutoencodingPipeline(TaskPipeline):
    """Gives an input its `{"reconstruction", "error"}`. Unusual inputs have high errors."""

    streams_only_iterators = True

    def run(self, items: Iterator[Any], parameters: Any) -> Iterator[dict[str, Any]]:
        for group in in_groups(items):
            codes, errors = self.encode_group(group, with_errors=True)
            for found, error in zip(self.decode_codes(codes, parameters), errors.tolist(), strict=True):
                yield {"reconstruction": found if isinstance(found, str) else found.tolist(), "error": error}

    @abstractmethod
    def encode_group(self, items: list[Any], with_errors: bool = False) -> tuple[Tensor, Tensor]:
        """Return the codes of checked inputs, and if asked their reconstruction errors."""

    @abstractmethod
    def decode_codes(self, codes: Tensor, parameters: Any) -> Any:
        """Return a list of texts, or a `(codes, features)` array."""

    def encode(self, inputs: Any) -> NDArray[np.float32]:
        """Return the likeliest codes, `(inputs, code_size)`, or `(code_size,)` for one input."""
        groups = in_groups([inputs] if (alone := self.is_one(inputs)) else inputs)
        blocks = [self.encode_group([self.check_input(item, None) for item in group])[0] for group in groups]
        codes = torch.cat([torch.zeros(0, self.model.code_size), *blocks]).numpy()
        return codes[0] if alone else codes

    def decode(self, codes: ArrayLike, **search: Any) -> Any:
        """Return the text or vector of one code, or of each of `(count, code_size)` codes."""
        given, size = torch.as_tensor(codes, dtype=torch.float32), self.model.code_size
        if given.ndim not in (1, 2) or given.size(-1) != size or not given.isfinite().all():
            raise UserError(
                f"A code of this model is {size} finite numbers, but these have the shape {(*given.shape,)}."
            )
        found = self.decode_codes(given.view(-1, size), self.parameters(**search))
        return found[0] if given.ndim == 1 else found

    def reconstruct(self, inputs: Any, **search: Any) -> Any:
        """Encode inputs and decode them again."""
        return self.decode(self.encode(inputs), **search)

    def sample(self, num_samples: int = 10, generator: torch.Generator | None = None, **search: Any) -> Any:
        """Decode draws from a VAE's prior."""
        return self.decode(self.model.prior_codes(_checked_count(num_samples, 1), generator).cpu(), **search)

    def interpolate(self, start: Any, end: Any, num_samples: int = 10, **search: Any) -> Any:
        """Decode evenly spaced points between the codes of two inputs, which are the first and the last."""
        first, last = self.encode([start, end])
        return self.decode(np.linspace(first, last, _checked_count(num_samples, 2)), **search)


def _checked_count(count: int, least: int) -> int:
    if not least <= count <= MOST_SAMPLES:
        raise UserError(f"--num_samples {count} must be from {least} to {MOST_SAMPLES:,}.")
    return count


class TextAutoencodingPipeline(AutoencodingPipeline):
    """The error is a text's cross-entropy for each token.

    Every method that decodes takes `SearchParameters`. `temperature`, `top_k` and `top_p` imply `do_sample`.
    """

    parameters_class = SearchParameters

    def __init__(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, **options: Any) -> None:
        block_size = (getattr(model.config, TEXT_SETTINGS, None) or {}).get("block_size", _USUAL_BLOCK_SIZE)
        self.runner = TextAutoencoder(model, tokenizer, min(block_size, tokenizer.model_max_length))
        super().__init__(model, tokenizer, **options)

    def encode_group(self, items: list[Any], with_errors: bool = False) -> tuple[Tensor, Tensor]:
        found = self.runner.encode(items, with_errors)
        self.runner.warn()
        return found

    def decode_codes(self, codes: Tensor, parameters: SearchParameters) -> list[str]:
        implied = {"do_sample": True} if parameters.search.keys() & {"temperature", "top_k", "top_p"} else {}
        return self.runner.decode(codes, **implied | parameters.search)
