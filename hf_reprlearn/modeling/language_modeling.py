"""The mixins that make an encoder predict words."""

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
from transformers.modeling_outputs import CausalLMOutputWithPast
from transformers.utils import can_return_tuple

from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.base import HeadMixin
from hf_reprlearn.modeling.embedder import WordsConfig
from hf_reprlearn.modeling.heads import DECODER_KEYS, GENERATION_FIELDS
from hf_reprlearn.modeling.private_api import OwnCacheGenerationMixin
from hf_reprlearn.nn.decoding import DecoderCache
from hf_reprlearn.nn.vocabulary import VocabularySoftmax
from hf_reprlearn.ops.chain import IGNORE_INDEX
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


class WordPredictionMixin(HeadMixin):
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

        Training has no logits unless `output_logits` is set, and projects the vocabulary only where a target is.
        """
        table = self.get_input_embeddings().weight if self.config.tie_word_embeddings else None
        wanted = targets is None or (not self.training if output_logits is None else output_logits)
        logits = self.softmax(states, table) if wanted else None
        if targets is None:
            return None, logits
        packing = Packing(len(targets), targets.size(1), targets != IGNORE_INDEX)
        targets = packing.pack(targets)
        if logits is None:
            loss = self.softmax.loss(packing.pack(states), targets, table)
        else:
            loss = smoothed_loss(packing.pack(logits), targets)
        return loss / torch.as_tensor(count or len(targets) or 1, device=loss.device), logits


class CausalLMMixin(WordPredictionMixin, OwnCacheGenerationMixin):
    """Predicts each token from those before it. The encoder has `advance`, which reads on from a `DecoderCache`."""

    auto_class = AutoModelForCausalLM
    task = CAUSAL
    head_defaults = {"bidirectional": False, "char_num_filters": 0, "tags_last_token": True}

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        labels: Tensor | None = None,
        cache: DecoderCache | None = None,
        use_cache: bool | None = None,
        logits_to_keep: int = 0,
        output_attentions: bool | None = None,
        output_hidden_states: bool | None = None,
        output_logits: bool | None = None,
        num_items_in_batch: Tensor | int | None = None,
        **kwargs: Any,
    ) -> CausalLMOutputWithPast:
        """Read `(batch, length)` ids. As in stock models, `labels` are the ids themselves, or -100.

        `shift_labels`, each token's successor, replace them. With `use_cache` the output has a `cache` to go on from,
        and `attention_mask` then covers its tokens too. `logits_to_keep` limits the logits to the last so many.
        """
        if attention_mask is not None and attention_mask.size(1) != input_ids.size(1) + (cache.length if cache else 0):
            raise UserError("attention_mask must cover the tokens of the cache, and then those of input_ids.")
        need_weights = self.wants_attentions(output_attentions)
        need_states = self.wants_hidden_states(output_hidden_states)
        mask = None if attention_mask is None else attention_mask.bool()
        cache = DecoderCache() if use_cache and cache is None else cache
        read = self.encoder.advance(input_ids, mask, cache, need_weights, need_states)
        targets = kwargs.get("shift_labels")
        if targets is None and labels is not None:
            targets = functional.pad(labels[:, 1:], (0, 1), value=IGNORE_INDEX)
            if mask is not None:  # left padding predicts nothing
                targets = targets.masked_fill(~mask[:, -input_ids.size(1) :], IGNORE_INDEX)
        states = read.states[:, -logits_to_keep:] if targets is None else read.states
        loss, logits = self.predict_words(states, targets, output_logits, num_items_in_batch)
        return CausalLMOutputWithPast(
            loss=loss,
            logits=logits,
            cache=read.cache if use_cache else None,
            hidden_states=tuple(read.hidden_states) if need_states else None,
            attentions=tuple(read.attentions) or None,
        )
