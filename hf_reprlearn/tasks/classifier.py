"""Scoring any number of texts, pairs or multiple choices, with our models or a stock one."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from hf_reprlearn.errors import UserError
from hf_reprlearn.ops.dense import fast_linear
from hf_reprlearn.text.windows import batches_by_length
from hf_reprlearn.tokenization.texts import Example, count_tokens, encode_texts

logger = logging.getLogger(__name__)

BATCH_TOKENS = 4096


def warn_of_cuts(cut: int, total: int, window: int, source: str = "") -> None:
    if cut:
        logger.warning(
            "%s%d of %d examples are longer than the model's window of %d tokens, and are cut.",
            source and f"{source}: ",
            cut,
            total,
            window,
        )


@contextmanager
def evaluating(model: PreTrainedModel) -> Iterator[None]:
    was_training = model.training
    try:
        model.eval()
        with torch.inference_mode(), fast_linear(model):
            yield
    finally:
        model.train(was_training)


class TextRunner:
    """Runs a model on examples in batches of similar length, and keeps their order.

    Args:
        read: Maps a batch's inputs to a row for each example. By default the model's logits.
    """

    def __init__(
        self,
        model: PreTrainedModel,
        tokenizer: PreTrainedTokenizerBase,
        read: Callable[[dict[str, Tensor]], Tensor] | None = None,
    ) -> None:
        self.model = model
        self.tokenizer = tokenizer
        self.read = read or (lambda inputs: model(**inputs).logits)
        self.seen = self.cut = 0

    def __call__(self, examples: Sequence[Example]) -> Tensor:
        """Return float32 rows on the CPU. All examples must be of one kind, and have equally many choices."""
        window, lengths = self.tokenizer.model_max_length, count_tokens(self.tokenizer, examples)
        self.seen, self.cut = self.seen + len(lengths), self.cut + sum(length > window for length in lengths)
        order, rows, slots = [], [], BATCH_TOKENS // len(examples[0].get("choices", [0]))
        with evaluating(self.model):
            for batch in batches_by_length([min(max(length, 1), window) for length in lengths], slots):
                inputs = encode_texts(self.tokenizer, [examples[index] for index in batch])
                rows.append(self.read({name: values.to(self.model.device) for name, values in inputs.items()}))
                order += batch
        result = torch.cat(rows).float().cpu()[torch.tensor(order).argsort()]
        if result.isnan().any():
            raise UserError("The model gives NaN scores. Its training diverged, or it overflows in half precision.")
        return result

    def warn(self) -> None:
        """Say how many examples were cut since the last call."""
        warn_of_cuts(self.cut, self.seen, self.tokenizer.model_max_length)
        self.seen = self.cut = 0
