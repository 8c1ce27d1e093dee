"""The pipelines of autoencoders: what those of texts and of numbers share, and the one of texts."""

import functools
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from hf_reprlearn.errors import UserError
from hf_reprlearn.options import option
from hf_reprlearn.runtime.search import SearchParameters
from hf_reprlearn.runtime.texts import each_input, in_groups
from hf_reprlearn.tasks.autoencoding.predictor import TextAutoencoder
from hf_reprlearn.tasks.pipeline import TaskPipeline
from hf_reprlearn.tasks.text_runner import TEXT_SETTINGS
from hf_reprlearn.text.passages import Passages, beginning_of

MOST_SAMPLES = 100_000
_USUAL_BLOCK_SIZE = 128


class AutoencodingPipeline(TaskPipeline):
    """Gives an input its `{"reconstruction", "error"}`. Unusual inputs have high errors."""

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
        """Compute the likeliest code of each input.

        Args:
            inputs: One text or vector, or an iterable of them.

        Returns:
            The codes, `(inputs, code_size)`, or `(code_size,)` for one input.
        """
        groups = in_groups([inputs] if (alone := self.is_one(inputs)) else each_input(inputs))
        blocks = [self.encode_group([self.check_input(item, None) for item in group])[0] for group in groups]
        codes = torch.cat([torch.zeros(0, self.model.code_size), *blocks]).numpy()
        return codes[0] if alone else codes

    def decode(self, codes: ArrayLike, **search: Any) -> Any:
        """Turn codes into texts or vectors.

        Args:
            codes: One code, `(code_size,)`, or several, `(count, code_size)`.
            **search: Options for writing text, such as `num_beams` and `do_sample`. A model of numbers takes none.

        Returns:
            One text or vector, or for several codes a list of texts or a `(count, features)` array.
        """
        given, size = torch.as_tensor(codes, dtype=torch.float32), self.model.code_size
        if given.ndim not in (1, 2) or given.size(-1) != size or not given.isfinite().all():
            raise UserError(
                f"A code of this model is {size} finite numbers, but these have the shape {(*given.shape,)}."
            )
        found = self.decode_codes(given.view(-1, size), self.parameters(**search))
        return found[0] if given.ndim == 1 else found

    def reconstruct(self, inputs: Any, **search: Any) -> Any:
        """Encode inputs, and decode them again.

        Args:
            inputs: One text or vector, or an iterable of them.
            **search: Options for writing text, such as `num_beams` and `do_sample`. A model of numbers takes none.

        Returns:
            One text or vector, or for several inputs a list of texts or an `(inputs, features)` array.
        """
        return self.decode(self.encode(inputs), **search)

    def sample(self, num_samples: int = 10, generator: torch.Generator | None = None, **search: Any) -> Any:
        """Decode codes that are drawn from a VAE's prior.

        Args:
            num_samples: The number of codes.
            generator: The random generator for the codes. By default torch's global one.
            **search: Options for writing text, such as `num_beams` and `do_sample`. A model of numbers takes none.

        Returns:
            A list of texts, or a `(num_samples, features)` array.
        """
        return self.decode(self.model.prior_codes(_checked_count(num_samples, 1), generator).cpu(), **search)

    def interpolate(self, start: Any, end: Any, num_samples: int = 10, **search: Any) -> Any:
        """Decode evenly spaced points between the codes of two inputs.

        Args:
            start: The first text or vector.
            end: The last text or vector.
            num_samples: The number of points, including both ends.
            **search: Options for writing text, such as `num_beams` and `do_sample`. A model of numbers takes none.

        Returns:
            A list of texts, or a `(num_samples, features)` array.
        """
        first, last = self.encode([start, end])
        return self.decode(np.linspace(first, last, _checked_count(num_samples, 2)), **search)


def _checked_count(count: int, least: int) -> int:
    if not least <= count <= MOST_SAMPLES:
        raise UserError(f"--num_samples {count} must be from {least} to {MOST_SAMPLES:,}.")
    return count


@dataclass(frozen=True, kw_only=True)
class ReconstructionParameters(SearchParameters):
    """Writing a text again from its code."""

    truncation: bool = option("Read only as much of a text as one code stands for, and mark its result.", False)


class TextAutoencodingPipeline(AutoencodingPipeline):
    """Reconstructs texts from their codes.

    A text gives `{"reconstruction", "error"}`, where the error is its cross-entropy per token. A text of more than
    `block_size` tokens is reconstructed in parts, and `encode` gives it the mean of their codes.

    Every method that decodes takes the options of `generate` below. `temperature`, `top_k` and `top_p` imply
    `do_sample`.

    Keyword Args:
        truncation (bool): Read only the beginning of a text of more than `block_size` tokens. Its result then has
            `"truncated": True`.
        num_beams (int): The width of the beam search.
        length_penalty (float): The power of the length by which a beam's score is divided. Higher favours longer texts.
        max_new_tokens (int): The most tokens to write.
        min_new_tokens (int): The fewest tokens to write.
        repetition_penalty (float): Above 1 makes tokens that have occurred less likely.
        no_repeat_ngram_size (int): Never repeat an n-gram of this size.
        do_sample (bool): Draw each token at random.
        temperature (float): What the logits are divided by in sampling.
        top_k (int): Draw only from this many of the likeliest tokens.
        top_p (float): Draw only from the likeliest tokens whose probabilities add up to this.
    """

    parameters_class = ReconstructionParameters

    def __init__(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, **options: Any) -> None:
        block_size = (getattr(model.config, TEXT_SETTINGS, None) or {}).get("block_size", _USUAL_BLOCK_SIZE)
        self.runner = TextAutoencoder(model, tokenizer, min(block_size, tokenizer.model_max_length))
        super().__init__(model, tokenizer, **options)

    def run(self, items: Iterator[Any], parameters: ReconstructionParameters) -> Iterator[dict[str, Any]]:
        samples = _search(parameters).get("do_sample", self.model.generation_config.do_sample)
        for group in in_groups(items):
            texts = [self._passages(text, parameters.truncation) for text in group]
            parts = [part for each in texts for part in each.parts]
            asked = parts if samples else list(dict.fromkeys(parts))  # a part that recurs is decoded once
            row_of = {part: row for row, part in enumerate(asked)}
            rows = list(range(len(parts))) if samples else [row_of[part] for part in parts]
            codes, errors = self.runner.encode(asked, with_errors=True)
            written = map(self.decode_codes(codes, parameters).__getitem__, rows)
            means = self._means(errors[rows], texts).tolist()
            for text, each, error in zip(group, texts, means, strict=True):
                result = {"reconstruction": each.joined(list(islice(written, len(each.parts)))), "error": error}
                yield result | ({"truncated": True} if parameters.truncation and not self.runner.fits(text) else {})

    def reconstruct(self, inputs: Any, **search: Any) -> Any:
        """Encode texts, and decode them again.

        Args:
            inputs: One text, or an iterable of them.
            **search: The keyword arguments that the class lists.

        Returns:
            One text, or a list of texts.
        """
        alone = self.is_one(inputs)
        found = [each["reconstruction"] for each in self.stream([inputs] if alone else inputs, **search)]
        return found[0] if alone else found

    def encode_group(self, items: list[Any], with_errors: bool = False) -> tuple[Tensor, Tensor]:
        truncation = self.parameters().truncation
        texts = [self._passages(text, truncation) for text in items]
        codes, errors = self.runner.encode([part for each in texts for part in each.parts], with_errors)
        return self._means(codes, texts), self._means(errors, texts)

    def _passages(self, text: str, truncation: bool) -> Passages:
        if (fits := functools.cache(self.runner.fits))(text):
            return Passages([text], ["", ""])
        return Passages([beginning_of(text.strip(), fits) if truncation else text.strip()], ["", ""]).within(fits)

    def _means(self, values: Tensor, texts: list[Passages]) -> Tensor:
        """Average the rows of each text's parts, weighted by their tokens."""
        means = []
        for rows, each in zip(values.split([len(each.parts) for each in texts]), texts, strict=True):
            if len(rows) == 1:
                means.append(rows[0])
                continue
            distinct = list(set(each.parts))
            lengths = dict(zip(distinct, self.runner.collator.lengths(distinct), strict=True))
            tokens = torch.tensor([lengths[part] for part in each.parts])
            means.append((tokens / tokens.sum()) @ rows)
        return torch.stack(means)

    def decode_codes(self, codes: Tensor, parameters: SearchParameters) -> list[str]:
        return self.runner.decode(codes, **_search(parameters))


def _search(parameters: SearchParameters) -> dict[str, Any]:
    implied = {"do_sample": True} if parameters.search.keys() & {"temperature", "top_k", "top_p"} else {}
    return implied | parameters.search
