"""Running a model, ours or stock, on any number of texts, pairs or multiple choices."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.cpu_backend import CpuBackend
from hf_reprlearn.modeling.positions import fit_window, has_window
from hf_reprlearn.ops.dense import fast_linear
from hf_reprlearn.runtime.exported_texts import ExportedRunner
from hf_reprlearn.runtime.whole_texts import Encoded, Reading, Rows, WholeTextRunner, logit_pooling
from hf_reprlearn.tasks.exported_model import ExportedModel
from hf_reprlearn.tokenization import WordTokenizer
from hf_reprlearn.tokenization.encoded_texts import EncodedTexts, Example
from hf_reprlearn.tokenization.texts import as_tensors, count_tokens, encode_texts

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


def refuse_nan(values: Tensor | NDArray[np.float32], what: str = "NaN scores") -> None:
    """Raise a `UserError` if a model's output holds NaN."""
    if (values.isnan() if isinstance(values, Tensor) else np.isnan(values)).any():
        raise UserError(f"The model gives {what}. Its training diverged, or it overflows in half precision.")


class TextRunner(WholeTextRunner):
    """Runs a torch model, or the export that stands in for one. A long text is read in windows, which are pooled.

    Args:
        forward: Maps a batch's inputs to a row for each example. By default the model's logits.
        truncation: Whether a call cuts long examples instead.

    Attributes:
        truncated: How many examples the calls have cut.
        backend: Runs the encoder on the CPU kernels, if the model allows it.
    """

    def __init__(
        self,
        model: PreTrainedModel,
        tokenizer: PreTrainedTokenizerBase,
        forward: Callable[[dict[str, Tensor]], Tensor] | None = None,
        truncation: bool = False,
    ) -> None:
        fit_window(tokenizer, model)
        self.model = model
        self.tokenizer = tokenizer
        self.forward = forward or (lambda inputs: model(**inputs).logits)
        self.backend = CpuBackend()
        self.truncation, self.truncated = truncation, 0
        self.reading = Reading(has_window(model.config), logit_pooling(None if forward else model.config.problem_type))

    def __call__(self, examples: Sequence[Example]) -> Tensor:
        """Return float32 rows on the CPU. All examples must be of one kind, and have equally many choices."""
        rows, is_cut = self.read(examples, self.truncation)
        self.truncated += int(is_cut.sum())
        return torch.from_numpy(rows)

    def read(self, examples: Sequence[Example], truncation: bool = False) -> tuple[Rows, NDArray[np.bool_]]:
        if isinstance(self.model, ExportedModel):
            return ExportedRunner(self.model.exported).read(examples, truncation)
        with evaluating(self.model), self.backend.serving(self.model):
            return super().read(examples, truncation)

    def count(self, examples: list[Example]) -> list[int]:
        return count_tokens(self.tokenizer, examples)

    def encode(self, examples: Sequence[Example], truncate: bool) -> Encoded:
        tokenizer = self.tokenizer
        if isinstance(tokenizer, WordTokenizer) and "choices" not in examples[0]:
            texts = EncodedTexts(tokenizer, examples, truncate)
            return Encoded(texts.lengths, texts.is_cut, lambda batch: self._run(as_tensors(texts.batch(batch))))
        whole = count_tokens(tokenizer, examples)
        lengths = [min(length, tokenizer.model_max_length) for length in whole] if truncate else whole
        return Encoded(
            lengths,
            [kept < length for kept, length in zip(lengths, whole, strict=True)],
            lambda batch: self._run(encode_texts(tokenizer, [examples[index] for index in batch], truncate)),
        )

    def _run(self, inputs: dict[str, Tensor]) -> Rows:
        if self.model.config.is_encoder_decoder and _has_unequal_ends(inputs["input_ids"], self.tokenizer):
            texts = range(len(inputs["input_ids"]))
            return np.concatenate([self._run({name: each[[at]] for name, each in inputs.items()}) for at in texts])
        rows = self.forward({name: values.to(self.model.device) for name, values in inputs.items()}).float().cpu()
        refuse_nan(rows)
        return rows.numpy()


def _has_unequal_ends(input_ids: Tensor, tokenizer: PreTrainedTokenizerBase) -> bool:
    """Whether some texts have more end tokens, as from HTML's </s>. BART's and T5's classifiers refuse such a batch."""
    end = tokenizer.eos_token_id
    return end is not None and len((input_ids == end).flatten(1).sum(1).unique()) > 1
