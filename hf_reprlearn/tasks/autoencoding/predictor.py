"""Running an autoencoder on any number of texts or vectors."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from hf_reprlearn.errors import UserError
from hf_reprlearn.ops.chain import IGNORE_INDEX
from hf_reprlearn.runtime.classes import TruncationCount
from hf_reprlearn.tasks.autoencoding.collator import DenoisingCollator
from hf_reprlearn.tasks.text_runner import evaluating, refuse_nan
from hf_reprlearn.text.windows import batches_by_length

Batch = dict[str, Tensor]

_TOKENS_AT_ONCE = 2048
_NUMBERS_AT_ONCE = 2**19
_CODES_AT_ONCE = 128


def without_labels(batch: Batch) -> Batch:
    """Return a batch without its `labels`."""
    return {name: values for name, values in batch.items() if name != "labels"}


class Autoencoder(ABC):
    """Encodes raw inputs in batches, keeping their order, and decodes codes."""

    def __init__(self, model: PreTrainedModel) -> None:
        self.model = model

    @abstractmethod
    def batches(self, items: Any) -> Iterator[tuple[Sequence[int], Batch]]:
        """Yield each batch with the positions of its items."""

    @abstractmethod
    def decode(self, codes: Tensor, **options: Any) -> Any:
        """Return the input that each of `(count, code_size)` codes stands for."""

    @abstractmethod
    def errors(self, codes: Tensor, labels: Tensor) -> Tensor:
        """Return each example's reconstruction error, as a mean over its tokens or features."""

    def encode(self, items: Any, with_errors: bool = False) -> tuple[Tensor, Tensor]:
        """Return the codes, and if asked their `errors`, on the CPU."""
        codes, errors = torch.zeros(len(items), self.model.code_size), torch.zeros(len(items))
        with evaluating(self.model):
            for places, batch in self.batches(items):
                batch = {name: values.to(self.model.device) for name, values in batch.items()}
                found = self.model.encode(**without_labels(batch))
                codes[places] = found.cpu()
                errors[places] = self.errors(found, batch["labels"]).cpu() if with_errors else 0
        refuse_nan(codes, "NaN codes")
        return codes, errors


class TextAutoencoder(Autoencoder, TruncationCount):
    """Runs an autoencoder of texts. A reconstruction error is the cross-entropy for each token, in nats."""

    def __init__(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, block_size: int) -> None:
        super().__init__(model)
        self.tokenizer = tokenizer
        self.collator = DenoisingCollator(tokenizer, block_size)
        self.window = self.collator.longest

    def batches(self, items: Sequence[str]) -> Iterator[tuple[Sequence[int], Batch]]:
        lengths = self.collator.lengths(items) if items else []
        self.count(len(items), sum(size > self.window for size in lengths))
        for places in batches_by_length(lengths, _TOKENS_AT_ONCE):
            yield places, self.collator([{"text": items[at]} for at in places])

    def errors(self, codes: Tensor, labels: Tensor) -> Tensor:
        return self.model.losses(codes[:, None], labels).each[:, 0] / (labels != IGNORE_INDEX).sum(1)

    def decode(self, codes: Tensor, **options: Any) -> list[str]:
        size = max(_CODES_AT_ONCE // options.get("num_beams", 1), 1)
        with evaluating(self.model):
            try:
                written = [self.model.decode(some, **options) for some in codes.split(size) if len(some)]
            except ValueError as error:  # how `generate` refuses settings
                raise UserError(" ".join(str(error).split())) from error
        return [self.spelt(ids[1:]) for rows in written for ids in rows.tolist()]

    def spelt(self, ids: list[int]) -> str:
        """Decode token ids up to the end token. The tokens of a word-level vocabulary are joined with spaces."""
        ids = ids[: [*ids, self.model.end_id].index(self.model.end_id)]
        if getattr(self.tokenizer, "is_word_level", False):
            return " ".join(self.tokenizer.convert_ids_to_tokens(ids))
        return self.tokenizer.decode(
            [each for each in ids if each < len(self.tokenizer)], skip_special_tokens=True
        ).strip()


class NumericAutoencoder(Autoencoder):
    """Runs an autoencoder of vectors. A reconstruction error is the mean squared error of the scaled features."""

    def batches(self, items: NDArray[Any]) -> Iterator[tuple[Sequence[int], Batch]]:
        for places in groups_of_rows(items):
            features = torch.from_numpy(items[places].astype(np.float32))
            yield places, {"features": features, "labels": features}

    def errors(self, codes: Tensor, labels: Tensor) -> Tensor:
        scaling = self.model.scaling
        return (scaling(self.model.decode(codes)) - scaling(labels)).square().mean(1)

    def decode(self, codes: Tensor, **options: Any) -> NDArray[np.float32]:
        with evaluating(self.model):
            return torch.cat([self.model.decode(some, **options).cpu() for some in codes.split(_CODES_AT_ONCE)]).numpy()


def groups_of_rows(features: NDArray[Any]) -> Iterator[list[int]]:
    """Yield the positions of each batch of `(examples, size)` numbers."""
    step = min(max(_NUMBERS_AT_ONCE // features.shape[1], 1), 1024)
    return (list(range(start, min(start + step, len(features)))) for start in range(0, len(features), step))
