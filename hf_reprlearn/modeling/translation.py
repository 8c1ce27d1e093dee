"""The mixin that puts a decoder on an encoder."""

from dataclasses import dataclass
from typing import Any

from huggingface_hub.dataclasses import strict
from torch import Tensor
from torch.nn import functional
from transformers import AutoModelForSeq2SeqLM, PreTrainedTokenizerBase
from transformers.utils import ModelOutput, can_return_tuple

from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.autoencoding import LatentConfig
from hf_reprlearn.modeling.heads import DECODER_KEYS, GENERATION_FIELDS
from hf_reprlearn.modeling.keywords import refuse_unused
from hf_reprlearn.modeling.language_modeling import LanguageModelConfig, own_cache
from hf_reprlearn.modeling.output_embeddings import OutputEmbeddingsMixin
from hf_reprlearn.modeling.private_api import ShortlistGenerationMixin
from hf_reprlearn.modeling.search import ForwardSteps, knows_options, search_loop
from hf_reprlearn.modeling.versions import Seq2SeqLMOutput, accepts_past_key_values
from hf_reprlearn.modeling.withheld_logits import LogitsOnRequest, wants_logits
from hf_reprlearn.nn.decoding import DecoderCache, Source
from hf_reprlearn.nn.transformer_steps import TransformerSteps, is_unchanged
from hf_reprlearn.nn.vocabulary import LinearSoftmax
from hf_reprlearn.ops.chain import IGNORE_INDEX
from hf_reprlearn.ops.masking import label_count, token_mask, up_to_last
from hf_reprlearn.ops.packing import Packing, packing_pays
from hf_reprlearn.ops.search import Steps
from hf_reprlearn.ops.vocabulary_loss import smoothed_loss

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


@dataclass
class TranslatorOutput(LogitsOnRequest, Seq2SeqLMOutput):
    """The stock output of an encoder-decoder. A `Trainer`'s step has `logits` only with `output_logits`."""


class TranslationMixin(OutputEmbeddingsMixin, ShortlistGenerationMixin):
    """Predicts each target token from the source and the tokens before it.

    The class that uses this has `build_decoder`.
    """

    auto_class = AutoModelForSeq2SeqLM
    task = TASK
    head_fields = {*DECODER_KEYS, *GENERATION_FIELDS, "label_smoothing_factor"} - {"num_sampled"}
    fixed_fields = {"is_pair": False}
    predicts_words = has_fast_search = True
    output_layer = "lm_head"

    def build_head(self) -> None:
        config = self.config
        if None in (config.eos_token_id, config.decoder_start_token_id, config.pad_token_id):
            raise UserError(
                "A decoder needs eos_token_id, decoder_start_token_id and pad_token_id. Take a tokenizer that has an "
                "end token, such as one of `train_subword_tokenizer`, and build the config with `for_tokenizer`."
            )
        self.decoder = self.build_decoder()
        width = None if config.tie_word_embeddings else self.decoder.output_size
        self.lm_head = LinearSoftmax(config.vocab_size, width)
        positions = getattr(config, "max_position_embeddings", 0)
        self.generation_config.max_length = min(_MAX_LENGTH, positions or _MAX_LENGTH)

    def build_decoder(self) -> Any:
        raise NotImplementedError

    def prepare_decoder_input_ids_from_labels(self, labels: Tensor) -> Tensor:
        return shift_right(labels, self.config.decoder_start_token_id, self.config.pad_token_id)

    def generate(self, *args: Any, labels: Tensor | None = None, fast_search: bool = False, **kwargs: Any) -> Any:
        """Translate a batch with the `generate` of transformers.

        Args:
            *args: Its positional arguments: first the source's `input_ids`, `(batch, length)`.
            labels: Ignored. `Seq2SeqTrainer` passes a whole batch.
            fast_search: Run greedy and beam search in our own loop, which gives the same result in less time. With an
                option that this loop lacks, such as sampling or a streamer, the stock loop still runs.
            **kwargs: Its keyword arguments, such as `attention_mask`, `num_beams` and `max_new_tokens`.

        Returns:
            The token ids, `(batch * num_return_sequences, target_length)`, or with `return_dict_in_generate` the stock
                output.
        """
        if fast_search and len(args) <= 1 and knows_options(self.generation_config, kwargs):
            kwargs["custom_generate"] = search_loop
        return super().generate(*args, **kwargs)

    def search_steps(self, encoded: ModelOutput, attention_mask: Tensor | None, num_beams: int) -> Steps:
        """Prepare the decoder for a search of sources, each of which comes `num_beams` times in a row."""
        states, head = encoded["last_hidden_state"], self.lm_head
        mask = token_mask(states[..., 0], attention_mask)
        is_ours = type(self).forward is TranslationMixin.forward and type(head) is LinearSoftmax
        if is_ours and is_unchanged(self) and is_unchanged(head) and TransformerSteps.suits(self.decoder, num_beams):
            table = head.weight if (tied := self.tied_vectors()) is None else tied
            source = Source(states[::num_beams], mask[::num_beams])
            return TransformerSteps(self.decoder, self.get_input_embeddings(), table, source, num_beams)
        return ForwardSteps(self, encoded, mask, num_beams)

    @accepts_past_key_values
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
        inputs_embeds: Tensor | None = None,
        decoder_inputs_embeds: Tensor | None = None,
        **kwargs: Any,
    ) -> TranslatorOutput:
        """Predict each target token from the source and the target tokens before it.

        Args:
            input_ids: The source's token ids, `(batch, length)`.
            attention_mask: 1 at real tokens and 0 at padding, `(batch, length)`.
            decoder_input_ids: The decoder's input, `(batch, target_length)`. By default `labels`, shifted right.
            decoder_attention_mask: `(batch, target_length)`. It is only checked: targets must be padded on the right.
            labels: The target's token ids, `(batch, target_length)`, with -100 at padding. Label smoothing applies only
                in training.
            encoder_outputs: The encoder's output for these sources, so that it need not run again.
            cache: The `cache` of an earlier output, to continue from. `past_key_values` is another name for it.
            use_cache: Whether a call without `labels` returns a `cache`.
            output_attentions: Whether to return the attention weights. By default as the config says.
            output_hidden_states: Whether to return `hidden_states`. By default as the config says.
            output_logits: Whether a call with `labels` also returns `logits`. By default it does, except in a
                `Trainer`'s training step.
            num_items_in_batch: The number of labels in the whole optimizer step, by which the summed loss is divided.
                `Trainer` passes it. By default the number in this batch.
            inputs_embeds: Token vectors in place of `input_ids`, `(batch, length, embedding_size)`.
            decoder_inputs_embeds: Token vectors in place of `decoder_input_ids`,
                `(batch, target_length, embedding_size)`.
            **kwargs: Other outputs of a tokenizer, and requests for optional outputs. Any other argument is refused.

        Returns:
            `logits`, `(batch, target_length, vocab_size)`, which are zero where a label is -100, and with `labels` the
                `loss`. With `output_attentions`, `cross_attentions` has each layer's soft alignment,
                `(batch, heads, target_length, length)`.
        """
        refuse_unused(self, kwargs)
        if decoder_input_ids is not None and decoder_inputs_embeds is not None:
            raise UserError("Pass only one of `decoder_input_ids` and `decoder_inputs_embeds`.")
        if decoder_input_ids is None and decoder_inputs_embeds is None:
            if labels is None:
                raise UserError(
                    "Pass `labels` or `decoder_input_ids`. To translate, call `generate`. Trainer withholds the labels "
                    "under label_smoothing_factor and compute_loss_func; `DataCollatorForSeq2Seq(tokenizer, model)` "
                    "then provides the decoder's inputs."
                )
            decoder_input_ids = self.prepare_decoder_input_ids_from_labels(labels)
        if decoder_attention_mask is not None and (decoder_attention_mask.long().diff() > 0).any():
            raise UserError("The targets are padded on the left. Pad them on the right.")
        need_weights = self.wants_attentions(output_attentions)
        need_states = self.wants_hidden_states(output_hidden_states)
        kwargs |= {"output_attentions": need_weights, "output_hidden_states": need_states, "return_dict": True}
        encoded = encoder_outputs or self.encoder(input_ids, attention_mask, inputs_embeds=inputs_embeds, **kwargs)
        states = encoded["last_hidden_state"]
        mask = token_mask(states[..., 0], attention_mask)

        labelled = None if labels is None else labels != IGNORE_INDEX
        needed = None if labelled is None or cache is not None else up_to_last(labelled)
        if (embedded := decoder_inputs_embeds) is None:
            embedded = self.get_input_embeddings()(decoder_input_ids)
        source = Source(states, mask, encoded.get("final_states"))
        decoded = self.decoder(embedded, needed, source, own_cache(cache), need_weights, need_states)

        packs = packing_pays(embedded)
        packing, table = Packing(embedded.size(0), embedded.size(1), labelled if packs else None), self.tied_vectors()
        tokens, loss, logits = packing.pack(decoded.states), None, None
        if labels is None or wants_logits(self, output_logits, num_items_in_batch):
            logits = packing.unpack(self.lm_head(tokens, table))
            if labelled is not None and not packs:
                logits = logits.masked_fill(~labelled.to(logits.device)[..., None], 0)
        if labels is not None:
            targets, smoothing = packing.pack(labels), self.config.label_smoothing_factor * self.training
            if logits is None:
                loss = self.lm_head.loss(tokens, targets, table, smoothing)
            else:
                loss = smoothed_loss(packing.pack(logits), targets.to(logits.device), smoothing)
            loss = loss / label_count(targets, num_items_in_batch).to(loss.device)
        return TranslatorOutput(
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
