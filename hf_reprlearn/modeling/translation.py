"""The mixin that puts a decoder on an encoder."""

from typing import Any

import torch
from huggingface_hub.dataclasses import strict
from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoModelForSeq2SeqLM, PreTrainedTokenizerBase
from transformers.modeling_outputs import Seq2SeqLMOutput
from transformers.utils import ModelOutput, can_return_tuple

from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.autoencoding import LatentConfig
from hf_reprlearn.modeling.base import HeadMixin
from hf_reprlearn.modeling.heads import DECODER_KEYS, GENERATION_FIELDS
from hf_reprlearn.modeling.language_modeling import LanguageModelConfig
from hf_reprlearn.modeling.private_api import ShortlistGenerationMixin
from hf_reprlearn.nn.decoding import DecoderCache, Source
from hf_reprlearn.ops.chain import IGNORE_INDEX
from hf_reprlearn.ops.masking import token_mask, up_to_last
from hf_reprlearn.ops.packing import Packing
from hf_reprlearn.ops.vocabulary_loss import smoothed_loss, vocabulary_loss

TASK = "translation"
_MAX_LENGTH = 256  # for a bare `generate()`, which would otherwise stop after 20 tokens


@strict
class TranslatorConfig(LanguageModelConfig, LatentConfig):
    """What encoder-decoders share, beside the fields of their bases. Both languages have one table of vectors.

    Only an autoencoder reads `num_sampled`. A translator always takes the whole softmax.

    Args:
        decoder_start_token_id: The decoder's first input.
        label_smoothing_factor: The share of each target that training spreads over the whole vocabulary.
    """

    not_in_recipes = LanguageModelConfig.not_in_recipes | {"label_smoothing_factor"}

    decoder_start_token_id: int | None = None
    word_dropout: float | int = 0.0
    label_smoothing_factor: float | int = 0.0

    def validate_smoothing(self) -> None:
        if not 0 <= self.label_smoothing_factor < 1:
            raise ValueError(f"label_smoothing_factor={self.label_smoothing_factor} must be from 0 to below 1.")

    @classmethod
    def tokenizer_settings(cls, tokenizer: PreTrainedTokenizerBase) -> dict[str, Any]:
        start = tokenizer.pad_token_id if tokenizer.bos_token_id is None else tokenizer.bos_token_id
        return super().tokenizer_settings(tokenizer) | {"decoder_start_token_id": start}


def shift_right(labels: Tensor, start_id: int, pad_id: int) -> Tensor:
    """Return the decoder's inputs for `(batch, length)` labels: the start token, and then each label but the last."""
    inputs = functional.pad(labels[:, :-1], (1, 0), value=start_id)
    return inputs.masked_fill(inputs == IGNORE_INDEX, pad_id)


class TranslationMixin(HeadMixin, ShortlistGenerationMixin):
    """Predicts each target token from the source and the tokens before it.

    The class that uses this has `build_decoder`.
    """

    auto_class = AutoModelForSeq2SeqLM
    task = TASK
    head_fields = {*DECODER_KEYS, *GENERATION_FIELDS, "label_smoothing_factor"} - {"num_sampled"}
    fixed_fields = {"is_pair": False}
    predicts_words = True

    def build_head(self) -> None:
        config = self.config
        if None in (config.eos_token_id, config.decoder_start_token_id, config.pad_token_id):
            raise UserError(
                "A decoder needs eos_token_id, decoder_start_token_id and pad_token_id. Take a tokenizer that has an "
                "end token, such as one of `train_subword_tokenizer`, and build the config with `for_tokenizer`."
            )
        self.decoder = self.build_decoder()
        width = self.decoder.output_size
        self.lm_head = None if config.tie_word_embeddings else nn.Linear(width, config.vocab_size, bias=False)
        positions = getattr(config, "max_position_embeddings", 0)
        self.generation_config.max_length = min(_MAX_LENGTH, positions or _MAX_LENGTH)

    def build_decoder(self) -> Any:
        raise NotImplementedError

    def prepare_decoder_input_ids_from_labels(self, labels: Tensor) -> Tensor:
        return shift_right(labels, self.config.decoder_start_token_id, self.config.pad_token_id)

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        decoder_input_ids: Tensor | None = None,
        decoder_attention_mask: Tensor | None = None,
        labels: Tensor | None = None,
        encoder_outputs: ModelOutput | None = None,
        cache: DecoderCache | None = None,
        use_cache: bool | None = None,
        output_attentions: bool | None = None,
        output_hidden_states: bool | None = None,
        output_logits: bool | None = None,
        num_items_in_batch: Tensor | int | None = None,
        **kwargs: Any,
    ) -> Seq2SeqLMOutput:
        """Score targets, `(batch, target_length)`, which are padded on the right, for `(batch, length)` sources.

        With `labels`, the vocabulary is projected only where they are not -100, and the other `logits` are zeros. In
        training there are then no `logits` at all, unless `output_logits` is set. Only training smooths the labels.
        `cross_attentions` are the soft alignments, `(batch, heads, target_length, length)` for each layer.
        """
        if decoder_input_ids is None:
            if labels is None:
                raise UserError("Pass `labels` or `decoder_input_ids`. To translate, call `generate`.")
            decoder_input_ids = self.prepare_decoder_input_ids_from_labels(labels)
        if decoder_attention_mask is not None and (decoder_attention_mask.long().diff() > 0).any():
            raise UserError("The targets are padded on the left. Pad them on the right.")
        need_weights = self.wants_attentions(output_attentions)
        need_states = self.wants_hidden_states(output_hidden_states)
        wanted = {"output_attentions": need_weights, "output_hidden_states": need_states}
        encoded = encoder_outputs or self.encoder(input_ids, attention_mask, **wanted, return_dict=True)
        states = encoded["last_hidden_state"]
        mask = token_mask(states[..., 0], attention_mask)

        labelled = None if labels is None else labels != IGNORE_INDEX
        needed = None if labelled is None or cache is not None else up_to_last(labelled)
        embedding = self.get_input_embeddings()
        source = Source(states, mask, encoded.get("final_states"))
        decoded = self.decoder(embedding(decoder_input_ids), needed, source, cache, need_weights, need_states)

        packing = Packing(len(states), decoder_input_ids.size(1), labelled)
        projection = (self.lm_head or embedding).weight
        tokens, loss, logits = packing.pack(decoded.states), None, None
        if output_logits or labels is None or (output_logits is None and not self.training):
            logits = packing.unpack(functional.linear(tokens, projection, None))
        if labels is not None:
            targets, smoothing = packing.pack(labels), self.config.label_smoothing_factor * self.training
            if logits is None:
                loss = vocabulary_loss(tokens, projection, targets, smoothing)
            else:
                loss = smoothed_loss(packing.pack(logits), targets, smoothing)
            loss = loss / torch.as_tensor(num_items_in_batch or len(targets) or 1, device=loss.device)
        return Seq2SeqLMOutput(
            loss=loss,
            logits=logits,
            cache=decoded.cache if use_cache and labels is None else None,
            decoder_hidden_states=tuple(decoded.hidden_states) if need_states else None,
            decoder_attentions=tuple(decoded.attentions) if need_weights else None,
            cross_attentions=tuple(decoded.cross_attentions) if need_weights else None,
            encoder_last_hidden_state=states,
            encoder_hidden_states=encoded.get("hidden_states"),
            encoder_attentions=encoded.get("attentions"),
        )
