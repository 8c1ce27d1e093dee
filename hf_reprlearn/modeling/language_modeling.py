"""The mixins that make an encoder predict words."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from huggingface_hub.dataclasses import strict
from torch import Tensor, nn
from torch.nn import functional
from transformers import (
    MODEL_FOR_CAUSAL_LM_MAPPING,
    MODEL_FOR_MASKED_LM_MAPPING,
    AutoModelForCausalLM,
    PreTrainedConfig,
)
from transformers.utils import can_return_tuple

from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.embedder import WordsConfig, given_tokens
from hf_reprlearn.modeling.flattening import find_texts, for_each_token, read_texts
from hf_reprlearn.modeling.heads import DECODER_KEYS, GENERATION_FIELDS
from hf_reprlearn.modeling.keywords import refuse_unused
from hf_reprlearn.modeling.output_embeddings import OutputEmbeddingsMixin
from hf_reprlearn.modeling.private_api import OwnCacheGenerationMixin, register_as_causal, shifted_for_label_smoothing
from hf_reprlearn.modeling.versions import CausalLMOutputWithPast, accepts_past_key_values
from hf_reprlearn.modeling.withheld_logits import LogitsOnRequest, wants_logits
from hf_reprlearn.nn.decoding import DecoderCache
from hf_reprlearn.nn.vocabulary import VocabularySoftmax
from hf_reprlearn.ops.chain import IGNORE_INDEX
from hf_reprlearn.ops.masking import label_count
from hf_reprlearn.ops.packing import Packing
from hf_reprlearn.ops.vocabulary_loss import smoothed_loss

CAUSAL, MASKED, BIDIRECTIONAL, SKIP_THOUGHT = "text-generation", "fill-mask", "bidirectional-lm", "skip-thought"


def is_stock_masked_lm(config: PreTrainedConfig) -> bool:
    """Return whether a stock architecture is pretrained by predicting masked tokens, as BERT is."""
    is_encoder = not (config.is_encoder_decoder or getattr(config, "is_decoder", False))
    return is_encoder and type(config) in MODEL_FOR_MASKED_LM_MAPPING


def is_stock_causal_lm(config: PreTrainedConfig) -> bool:
    """Return whether a stock architecture reads from left to right. BERT and XLNet have a causal class, but do not."""
    is_other = config.is_encoder_decoder or is_stock_masked_lm(config) or config.model_type == "xlnet"
    return not is_other and type(config) in MODEL_FOR_CAUSAL_LM_MAPPING


@strict
class LanguageModelConfig(WordsConfig):
    """What models that can predict words share, beside the fields of `WordsConfig`.

    Args:
        bos_token_id: The id that `generate` starts from when there is no prompt.
        eos_token_id: The id at which it stops.
        tie_word_embeddings: Whether the word vectors are also the output projection (Press & Wolf 2017).
        num_sampled: In training, the softmax is estimated from so many words. 0 takes all of them.
        use_cache: Whether `generate` keeps the model's state between tokens.
    """

    not_in_recipes = WordsConfig.not_in_recipes | {"use_cache"}
    keys_to_ignore_at_inference = [*WordsConfig.keys_to_ignore_at_inference, "cache", "state"]

    bos_token_id: int | None = None
    eos_token_id: int | None = None
    tie_word_embeddings: bool = True
    num_sampled: int = 0
    use_cache: bool = True

    def validate_sampling(self) -> None:
        if self.num_sampled < 0:
            raise ValueError(f"num_sampled={self.num_sampled} is negative; give 0 for the whole softmax.")


@dataclass
class CausalLMOutput(LogitsOnRequest, CausalLMOutputWithPast):
    """The stock output of a causal language model. A `Trainer`'s step has `logits` only with `output_logits`."""

    def __getitem__(self, key: Any) -> Any:
        value = super().__getitem__(key)
        return shifted_for_label_smoothing(value) if key == "logits" and not torch.compiler.is_compiling() else value


def own_cache(cache: Any) -> DecoderCache | None:
    """Refuse the caches of stock models, which ours would neither read nor fill."""
    if cache is not None and not isinstance(cache, DecoderCache):
        raise UserError(
            f"This model cannot go on from a {type(cache).__name__}, so it has no prefix tuning either. Pass the "
            "`cache` that it returns with use_cache=True, or none."
        )
    return cache


class WordPredictionMixin(OutputEmbeddingsMixin):
    """An encoder under a softmax over its vocabulary. The class that uses this names its `task`."""

    predicts_words = is_pretraining = True
    head_fields = DECODER_KEYS | GENERATION_FIELDS
    fixed_fields = {"is_pair": False}

    def build_head(self) -> None:
        """Set `softmax`. Tied word vectors of another width than the encoder's get a projection."""
        size, tied = self.config.hidden_size, self.config.tie_word_embeddings
        fits = not tied or size == self.config.embedding_size
        self.softmax = self.new_softmax(nn.Identity() if fits else nn.Linear(size, self.config.embedding_size, False))

    def new_softmax(self, transform: nn.Module, has_bias: bool = True) -> VocabularySoftmax:
        config = self.config
        width = None if config.tie_word_embeddings else config.hidden_size
        return VocabularySoftmax(transform, config.vocab_size, width, has_bias, config.num_sampled)

    def predict_words(
        self, states: Tensor, targets: Tensor | None, output_logits: bool | None, count: Tensor | int | None
    ) -> tuple[Tensor | None, Tensor | None]:
        """Return the loss for `(batch, length)` targets, and the logits of `(batch, length, hidden)` states.

        Without `wants_logits`, the vocabulary is projected only where a target is.
        """
        table = self.tied_vectors()
        wanted = targets is None or wants_logits(self, output_logits, count)
        logits = self.softmax(states, table) if wanted else None
        if targets is None:
            return None, logits
        packing = Packing(len(targets), targets.size(1), targets != IGNORE_INDEX)
        targets = packing.pack(targets)
        if logits is None:
            loss = self.softmax.loss(packing.pack(states), targets, table)
        else:
            loss = smoothed_loss(packing.pack(logits), targets.to(logits.device))
        return loss / label_count(targets, count).to(loss.device), logits


class CausalLMMixin(WordPredictionMixin, OwnCacheGenerationMixin):
    """Predicts each token from those before it. The encoder has `advance`, which reads on from a `DecoderCache`."""

    auto_class = AutoModelForCausalLM
    task = CAUSAL
    head_defaults = {"bidirectional": False, "char_num_filters": 0, "tags_last_token": True}

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        register_as_causal(cls)

    def post_init(self) -> None:
        """Tell `Trainer` not to count a row's first label. It would guess that from the name of the class."""
        self.loss_type = "ForCausalLM"
        super().post_init()

    @accepts_past_key_values
    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        labels: Tensor | None = None,
        cache: DecoderCache | None = None,
        use_cache: bool | None = None,
        logits_to_keep: int | Tensor = 0,
        output_attentions: bool | None = None,
        output_hidden_states: bool | None = None,
        output_logits: bool | None = None,
        num_items_in_batch: Tensor | int | None = None,
        position_ids: Tensor | None = None,
        inputs_embeds: Tensor | None = None,
        **kwargs: Any,
    ) -> CausalLMOutput:
        """Predict the next token at each position.

        Args:
            input_ids: The token ids, `(batch, length)`.
            attention_mask: 1 at real tokens and 0 at padding, `(batch, cached_length + length)`. It covers the tokens
                of the `cache` too.
            labels: The ids themselves, or -100, `(batch, length)`. The model shifts them, as stock models do.
            cache: The `cache` of an earlier output, to continue from. `past_key_values` is another name for it.
            use_cache: Whether to return a `cache`.
            logits_to_keep: Return the logits of only this many last positions, or of the positions in a tensor. 0 keeps
                all.
            output_attentions: Whether to return the attention weights. By default as the config says.
            output_hidden_states: Whether to return `hidden_states`. By default as the config says.
            output_logits: Whether a call with `labels` also returns `logits`. By default it does, except in a
                `Trainer`'s training step and in training with a sampled softmax.
            num_items_in_batch: The number of labels in the whole optimizer step, by which the summed loss is divided.
                `Trainer` passes it. By default the number in this batch.
            position_ids: The position of each token, `(batch, length)`. Where they start again, a new text of a
                flattened batch begins. Such texts neither see nor predict each other.
            inputs_embeds: Token vectors in place of `input_ids`, `(batch, length, embedding_size)`.
            **kwargs: `shift_labels`, each token's successor, to use instead of shifting `labels`, and the outputs of
                `DataCollatorWithFlattening`. An argument that the model has no use for is refused.

        Returns:
            `logits`, `(batch, length, vocab_size)`, with `labels` the `loss`, and with `use_cache` the `cache`.
        """
        tokens, cache = given_tokens(input_ids, inputs_embeds), own_cache(cache)
        cached = cache.length if cache else 0
        if attention_mask is not None and (attention_mask.ndim, attention_mask.size(1)) != (2, cached + tokens.size(1)):
            raise UserError("attention_mask must cover the tokens of the cache, and then those of input_ids.")
        mask = None if attention_mask is None else attention_mask.bool()
        real, targets = None if mask is None else mask[:, cached:], kwargs.pop("shift_labels", None)
        is_step = cached > 0 and tokens.size(1) == 1
        texts = find_texts(tokens, real, None if is_step else position_ids, kwargs)
        refuse_unused(self, kwargs)
        cache = DecoderCache() if use_cache and cache is None else cache
        if texts is not None and cache is not None:
            raise UserError("A cache holds one text in each row, and this batch is flattened. Pass use_cache=False.")

        need_weights = self.wants_attentions(output_attentions)
        need_states = self.wants_hidden_states(output_hidden_states)
        advance = partial(self.encoder.advance, cache=cache, need_weights=need_weights, need_states=need_states)
        positions = for_each_token("position_ids", position_ids, tokens)
        read = read_texts(advance, texts, mask, positions, input_ids=input_ids, inputs_embeds=inputs_embeds)

        if labels is None:  # they may be withheld for a loss that needs the logits
            output_logits = output_logits is not False
        elif targets is None:
            targets = labels if texts is None else labels.masked_fill(texts.starts, IGNORE_INDEX)
            targets = functional.pad(targets[:, 1:], (0, 1), value=IGNORE_INDEX)
            if real is not None:  # left padding predicts nothing
                targets = targets.masked_fill(~real, IGNORE_INDEX)
        kept = logits_to_keep if isinstance(logits_to_keep, Tensor) else slice(-logits_to_keep, None)
        states = read.states[:, kept] if targets is None else read.states
        loss, logits = self.predict_words(states, targets, output_logits, num_items_in_batch)
        return CausalLMOutput(
            loss=loss,
            logits=logits if targets is None or logits is None else logits[:, kept],
            cache=read.cache if use_cache else None,
            hidden_states=tuple(read.hidden_states) if need_states else None,
            attentions=tuple(read.attentions) or None,
        )
