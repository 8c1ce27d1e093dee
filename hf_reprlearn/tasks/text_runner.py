"""Running a model, ours or stock, on any number of texts, pairs or multiple choices."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from hf_reprlearn.errors import UserError
from hf_reprlearn.ops.dense import fast_linear
from hf_reprlearn.runtime.classes import TruncationCount
from hf_reprlearn.runtime.exported_texts import ExportedRunner
from hf_reprlearn.runtime.texts import BATCH_TOKENS
from hf_reprlearn.tasks.exported_model import ExportedModel
from hf_reprlearn.text.windows import batches_by_length
from hf_reprlearn.tokenization import WordTokenizer
from hf_reprlearn.tokenization.encoded_texts import EncodedTexts
from hf_reprlearn.tokenization.texts import Example, as_tensors, count_tokens, encode_texts

TEXT_SETTINGS = "text_settings"
"""The config field in which pretraining records how it cut and masked its text."""


@contextmanager
def evaluating(model: PreTrainedModel) -> Iterator[None]:
    """Put a model in evaluation mode, without gradients and with its fast CPU layers, and restore it afterwards."""
    was_training = model.training
    try:
        model.eval()
        with torch.inference_mode(), fast_linear(model):
            yield
    finally:
        model.train(was_training)


def refuse_nan(values: Tensor, what: str = "NaN scores") -> None:
    """Raise a `UserError` if a model's output holds NaN."""
    if values.isnan().any():
        raise UserError(f"The model gives {what}. Its training diverged, or it overflows in half precision.")


class TextRunner(TruncationCount):
    """Runs a model on examples in batches of similar length, and keeps their order.

    Args:
        forward: Maps a batch's inputs to a row for each example. By default the model's logits.
    """

    def __init__(
        self,
        model: PreTrainedModel,
        tokenizer: PreTrainedTokenizerBase,
        forward: Callable[[dict[str, Tensor]], Tensor] | None = None,
    ) -> None:
        self.model = model
        self.tokenizer = tokenizer
        self.forward = forward or (lambda inputs: model(**inputs).logits)
        self.window = tokenizer.model_max_length

    def __call__(self, examples: Sequence[Example]) -> Tensor:
        """Return float32 rows on the CPU. All examples must be of one kind, and have equally many choices."""
        if isinstance(self.model, ExportedModel):
            rows = (runner := ExportedRunner(self.model.exported))(examples)
            self.count(runner.seen, runner.cut)
            return torch.from_numpy(rows)
        lengths, encode = self._encode(examples)
        order, outputs, slots = [], [], BATCH_TOKENS // len(examples[0].get("choices", [0]))
        with evaluating(self.model):
            for batch in batches_by_length([max(length, 1) for length in lengths], slots):
                outputs.append(
                    self.forward({name: values.to(self.model.device) for name, values in encode(batch).items()})
                )
                order += batch
        result = torch.cat(outputs).float().cpu()[torch.tensor(order).argsort()]
        refuse_nan(result)
        return result

    def _encode(self, examples: Sequence[Example]) -> tuple[list[int], Callable[[list[int]], dict[str, Tensor]]]:
        """Return each example's length in tokens, and a function from the examples' indices to a batch."""
        tokenizer, window = self.tokenizer, self.window
        if isinstance(tokenizer, WordTokenizer) and "choices" not in examples[0]:
            encoded = EncodedTexts(tokenizer, examples)
            self.count(len(examples), encoded.cut)
            return encoded.lengths, lambda batch: as_tensors(encoded.batch(batch))
        lengths = count_tokens(tokenizer, examples)
        self.count(len(examples), sum(length > window for length in lengths))
        lengths = [min(length, window) for length in lengths]
        return lengths, lambda batch: encode_texts(tokenizer, [examples[index] for index in batch])
