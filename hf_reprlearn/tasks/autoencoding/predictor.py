"""Running an autoencoder on any number of texts."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from hf_reprlearn.ops.chain import IGNORE_INDEX
from hf_reprlearn.tasks.autoencoding.collator import DenoisingCollator
from hf_reprlearn.tasks.language_modeling.search_errors import reporting_bad_settings
from hf_reprlearn.tasks.text_runner import evaluating, refuse_nan
from hf_reprlearn.text.windows import batches_by_length

TOKENS_AT_ONCE = 2048
CODES_AT_ONCE = 128


class TextAutoencoder:
    """Runs an autoencoder of texts. A reconstruction error is the cross-entropy for each token, in nats."""

    def __init__(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, block_size: int) -> None:
        self.model = model
        self.tokenizer = tokenizer
        self.collator = DenoisingCollator(tokenizer, block_size)

    def fits(self, text: str) -> bool:
        """Whether one code stands for all of a text."""
        return self.collator.lengths([text])[0] <= self.collator.longest

    def encode(self, texts: Sequence[str], with_errors: bool = False) -> tuple[Tensor, Tensor]:
        """Return the texts' codes, and if asked their reconstruction errors, in order and on the CPU.

        A text that exceeds `block_size` is cut, as in training. The pipeline divides such a text first.
        """
        model, lengths = self.model, self.collator.lengths(texts) if texts else []
        codes, errors = torch.zeros(len(texts), model.code_size), torch.zeros(len(texts))
        with evaluating(model):
            for places in batches_by_length(lengths, TOKENS_AT_ONCE):
                batch = self.collator([{"text": texts[at]} for at in places])
                labels = batch.pop("labels").to(model.device)
                found = model.encode(**{name: values.to(model.device) for name, values in batch.items()})
                codes[places] = found.cpu()
                if with_errors:
                    losses = model.losses(found[:, None], labels).each[:, 0]
                    errors[places] = (losses / (labels != IGNORE_INDEX).sum(1)).cpu()
        refuse_nan(codes, "NaN codes")
        return codes, errors

    def decode(self, codes: Tensor, **options: Any) -> list[str]:
        """Return the text that each of `(count, code_size)` codes stands for. `options` go to `generate`."""
        size = max(CODES_AT_ONCE // options.get("num_beams", 1), 1)
        with reporting_bad_settings(), evaluating(self.model):
            written = [self.model.decode(some, **options) for some in codes.split(size) if len(some)]
        return [self.spelt(ids[1:]) for rows in written for ids in rows.tolist()]

    def spelt(self, ids: list[int]) -> str:
        """Decode token ids up to the end token. The tokens of a word-level vocabulary are joined with spaces."""
        ids = ids[: [*ids, self.model.end_id].index(self.model.end_id)]
        if getattr(self.tokenizer, "is_word_level", False):
            return " ".join(self.tokenizer.convert_ids_to_tokens(ids))
        return self.tokenizer.decode(
            [each for each in ids if each < len(self.tokenizer)], skip_special_tokens=True
        ).strip()
