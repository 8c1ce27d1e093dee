"""The mixin that trains an encoder to predict the sentences around a sentence."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AutoModelForPreTraining
from transformers.modeling_outputs import MaskedLMOutput
from transformers.utils import can_return_tuple

from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.embedder import given_tokens
from hf_reprlearn.modeling.head_inputs import refuse_withheld_labels
from hf_reprlearn.modeling.language_modeling import SKIP_THOUGHT, WordPredictionMixin
from hf_reprlearn.modeling.translation import shift_right
from hf_reprlearn.modeling.withheld_logits import LogitsOnRequest
from hf_reprlearn.nn.pooling import Pooling
from hf_reprlearn.nn.recurrent import run_layer
from hf_reprlearn.ops.masking import token_mask


@dataclass
class SkipThoughtOutput(LogitsOnRequest, MaskedLMOutput):
    """A `Trainer`'s step has `logits` only with `output_logits`."""


class SkipThoughtMixin(WordPredictionMixin):
    """Two GRUs write the previous and the next sentence from the encoder's last state (Kiros et al. 2015, section 2).

    That state enters every gate at every step (eq. 5 to 7), here by being joined to each input. The decoders share the
    word vectors and the softmax.
    """

    auto_class = AutoModelForPreTraining
    task = SKIP_THOUGHT

    def build_head(self) -> None:
        config = self.config
        if config.sep_token_id is None:
            raise UserError("The decoders start from the separator token. Set the config's sep_token_id.")
        if config.contextual_source:
            raise UserError("Skip-thought training takes an encoder without contextual features.")
        super().build_head()
        self.pooling = Pooling("last", config.hidden_size, config.bidirectional)
        size = config.embedding_size + config.hidden_size
        self.decoders = nn.ModuleList(nn.GRU(size, config.hidden_size, batch_first=True) for _ in ("previous", "next"))

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        char_ids: Tensor | None = None,
        labels: Tensor | None = None,
        output_hidden_states: bool | None = None,
        output_logits: bool | None = None,
        num_items_in_batch: Tensor | int | None = None,
        inputs_embeds: Tensor | None = None,
        **kwargs: Any,
    ) -> SkipThoughtOutput:
        """Encode a batch of sentences, and predict the previous and the next sentence of each.

        Args:
            input_ids: The token ids, `(batch, length)`.
            attention_mask: 1 at real tokens and 0 at padding, `(batch, length)`.
            char_ids: The spelling of each token's word, `(batch, length, word_width)`, for an encoder that reads
                characters.
            labels: The ids of the previous and the next sentence, `(batch, 2, target_length)`. Each ends with the
                separator, and is padded on the right with -100.
            output_hidden_states: Whether to return `hidden_states`. By default as the config says.
            output_logits: Whether a call with `labels` also returns `logits`. By default it does, except in a
                `Trainer`'s training step and in training with a sampled softmax.
            num_items_in_batch: The number of labels in the whole optimizer step, by which the summed loss is divided.
                `Trainer` passes it. By default the number in this batch.
            inputs_embeds: Token vectors in place of `input_ids`, `(batch, length, embedding_size)`.
            **kwargs: Other outputs of a tokenizer, and requests for optional outputs. Any other argument is refused.

        Returns:
            `logits`, `(batch, 2, target_length, vocab_size)`, and with `labels` the `loss`. Without `labels`, the
                logits are those of the two sentences' first words.
        """
        refuse_withheld_labels(self, labels, num_items_in_batch, "the neighbours' words, which its decoders read")
        mask = token_mask(given_tokens(input_ids, inputs_embeds), attention_mask)
        encoded = self.encoder(
            input_ids, mask, char_ids, output_hidden_states, inputs_embeds=inputs_embeds, **kwargs, return_dict=True
        )
        thought = self.pooling(encoded.last_hidden_state, mask)  # (batch, hidden)
        neighbours = mask.new_zeros(len(mask), 2, 1, dtype=torch.long) if labels is None else labels
        states, separator = [], self.config.sep_token_id
        for decoder, words in zip(self.decoders, neighbours.unbind(1), strict=True):
            vectors = self.get_input_embeddings()(shift_right(words, separator, separator))
            inputs = torch.cat([vectors, thought[:, None].expand(-1, words.size(1), -1)], dim=2)
            states.append(run_layer(decoder, inputs)[0])
        targets = None if labels is None else labels.flatten(1)
        loss, logits = self.predict_words(torch.cat(states, dim=1), targets, output_logits, num_items_in_batch)
        return SkipThoughtOutput(loss, None if logits is None else logits.unflatten(1, (2, -1)), encoded.hidden_states)
