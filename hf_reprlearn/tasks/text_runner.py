"""Scoring any number of texts, pairs or multiple choices, with our models or a stock one."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from hf_reprlearn.errors import UserError
from hf_reprlearn.ops.dense import fast_linear
from hf_reprlearn.runtime.classes import warn_of_cuts
from hf_reprlearn.runtime.texts import BATCH_TOKENS
from hf_reprlearn.tasks.exported_model import ExportedModel
from hf_reprlearn.text.windows import batches_by_length
from hf_reprlearn.tokenization import WordTokenizer
from hf_reprlearn.tokenization.encoded_texts import EncodedTexts
from hf_reprlearn.tokenization.texts import Example, as_tensors, count_tokens, encode_texts


@contextmanager
def evaluating(model: PreTrainedModel) -> Iterator[None]:
    was_training = model.training
    try:
        model.eval()
        with torch.inference_mode(), fast_linear(model):
            yield
    finally:
        model.train(was_training)


def refuse_nan(values: Tensor, what: str = "NaN scores") -> None:
    if values.isnan().any():
        raise UserError(f"The model gives {what}. Its training diverged, or it overflows in half precision.")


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
        self.seen += len(examples)
        if isinstance(self.model, ExportedModel):
            rows, cut = self.model.exported.rows(examples)
            self.cut += cut
            return torch.from_numpy(rows)
        lengths, encode = self._encode(examples)
        order, read, slots = [], [], BATCH_TOKENS // len(examples[0].get("choices", [0]))
        with evaluating(self.model):
            for batch in batches_by_length([max(length, 1) for length in lengths], slots):
                read.append(self.read({name: values.to(self.model.device) for name, values in encode(batch).items()}))
                order += batch
        result = torch.cat(read).float().cpu()[torch.tensor(order).argsort()]
        refuse_nan(result)
        return result

    def _encode(self, examples: Sequence[Example]) -> tuple[list[int], Callable[[list[int]], dict[str, Tensor]]]:
        """Count the cuts. Return each example's length, and what makes a batch of those at some places."""
        tokenizer, window = self.tokenizer, self.tokenizer.model_max_length
        if isinstance(tokenizer, WordTokenizer) and "choices" not in examples[0]:
            encoded = EncodedTexts(tokenizer, examples)
            self.cut += encoded.cut
            return encoded.lengths, lambda batch: as_tensors(encoded.batch(batch))
        lengths = count_tokens(tokenizer, examples)
        self.cut += sum(length > window for length in lengths)
        lengths = [min(length, window) for length in lengths]
        return lengths, lambda batch: encode_texts(tokenizer, [examples[index] for index in batch])

    def warn(self) -> None:
        """Say how many examples were cut since the last call."""
        warn_of_cuts(self.cut, self.seen, self.tokenizer.model_max_length)
        self.seen = self.cut = 0
