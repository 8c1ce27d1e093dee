"""What the models on Transformer blocks share: their shape, and their encoder."""

from collections.abc import Collection, Mapping
from functools import partial
from typing import Any, ClassVar

import torch
from huggingface_hub.dataclasses import strict
from torch import Tensor, nn
from transformers.modeling_outputs import BaseModelOutput
from transformers.utils import can_return_tuple

from hf_reprlearn.modeling.base import ReprlearnPreTrainedModel
from hf_reprlearn.modeling.embedder import Embedder, EmbedderMixin, WordsConfig, given_tokens, word_embedding
from hf_reprlearn.modeling.flattening import find_texts, for_each_token, read_texts
from hf_reprlearn.modeling.keywords import refuse_unused
from hf_reprlearn.modeling.private_api import AttentionWeightsConfigMixin, CheckpointingMixin, StackAttentionMixin
from hf_reprlearn.nn.classification import ACTIVATIONS
from hf_reprlearn.nn.multi_head import XavierLinear
from hf_reprlearn.nn.positions import POSITIONS
from hf_reprlearn.nn.transformer import TransformerShape, TransformerStack

ATTENTIONS = ("full", "window", "performer")


@strict
class StackConfig(AttentionWeightsConfigMixin, WordsConfig):
    """The shape of a stack of Transformer layers. The defaults are the base model of Vaswani et al. 2017.

    Args:
        hidden_size: The width of every vector, the paper's d_model.
        num_hidden_layers: The encoder's layers.
        num_attention_heads: The heads of each attention, which divide `hidden_size` among them.
        intermediate_size: The width inside a feed-forward network, the paper's d_ff.
        hidden_act: Its activation: "relu", "gelu", "gelu_new", "tanh" or "sigmoid".
        norm_first: Whether layer norm comes before each sublayer, and not after its residual connection.
        layer_norm_eps: What layer norm adds to the variance.
        positions: "sinusoidal" or "learned".
        num_learned_positions: The longest text, if positions are learned.
        dropout: Dropout on the embeddings and on each sublayer's output.
        attention_dropout: Dropout on the weights of attention.
        attention_type: Self-attention is "full", or for long text "window" (Longformer) or "performer".
        attention_window: How many tokens on each side a window holds.
        num_global_tokens: How many opening tokens attend to every token, and are attended to by every token.
        num_random_features: The number of Performer's random features for each head.
    """

    minimums = {"num_global_tokens": 0, "layer_norm_eps": 0} | dict.fromkeys(
        (
            *("vocab_size", "hidden_size", "num_hidden_layers", "num_attention_heads", "intermediate_size"),
            *("num_learned_positions", "attention_window", "num_random_features"),
        ),
        1,
    )

    hidden_size: int = 512
    num_hidden_layers: int = 6
    num_attention_heads: int = 8
    intermediate_size: int = 2048
    hidden_act: str = "relu"
    norm_first: bool = False
    layer_norm_eps: float | int = 1e-5
    positions: str = "sinusoidal"
    num_learned_positions: int = 512
    dropout: float | int = 0.1
    attention_dropout: float | int = 0.0
    attention_type: str = "full"
    attention_window: int = 128
    num_global_tokens: int = 1
    num_random_features: int = 256

    def validate_shape(self) -> None:
        size, heads = self.hidden_size, max(self.num_attention_heads, 1)
        if size % heads:
            below = size - size % heads
            raise ValueError(
                f"hidden_size={size} cannot be split across num_attention_heads={heads}; try {below or heads} or "
                f"{(below or heads) + heads}."
            )
        self.check_choices(positions=POSITIONS, hidden_act=ACTIVATIONS, attention_type=ATTENTIONS)

    def adjustable_keys(self, values: Mapping[str, Any], flags: Collection[str]) -> set[str]:
        """Full and windowed attention have the same weights. Performer has more."""
        is_performer = "performer" in (self.attention_type, values.get("attention_type"))
        return set() if is_performer else {"attention_type", "attention_window", "num_global_tokens"}

    @property
    def embedding_size(self) -> int:
        return self.hidden_size

    @property
    def max_position_embeddings(self) -> int:
        """The longest text, under its stock name. As with T5, the name is missing if there is no limit."""
        if self.positions != "learned":
            raise AttributeError("Sinusoidal positions have no limit.")
        return self.num_learned_positions

    @property
    def shape(self) -> TransformerShape:
        return TransformerShape(
            self.hidden_size,
            self.num_attention_heads,
            self.intermediate_size,
            self.hidden_act,
            self.norm_first,
            self.dropout,
            self.attention_dropout,
            getattr(self, "max_position_embeddings", None),
            self.layer_norm_eps,
            window=self.attention_window if self.attention_type == "window" else None,
            num_global=self.num_global_tokens,
            num_features=self.num_random_features if self.attention_type == "performer" else None,
        )


class StackPreTrainedModel(StackAttentionMixin, CheckpointingMixin, ReprlearnPreTrainedModel):
    """The base of every model on a `TransformerStack`, with or without a head."""


class StackEncoder(EmbedderMixin, StackPreTrainedModel):
    """Word vectors under a `TransformerStack`.

    Args:
        config: The model's config.
    """

    causal: ClassVar[bool] = False

    def __init__(self, config: StackConfig) -> None:
        super().__init__(config)
        self.embedder = Embedder({"input_ids": word_embedding(config)})
        self.stack = TransformerStack(config.shape, config.num_hidden_layers, self.causal)
        types = getattr(config, "type_vocab_size", 0)
        self.segments = nn.Embedding(types, config.hidden_size) if types else None
        self.post_init()

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        output_attentions: bool | None = None,
        output_hidden_states: bool | None = None,
        token_type_ids: Tensor | None = None,
        position_ids: Tensor | None = None,
        inputs_embeds: Tensor | None = None,
        **kwargs: Any,
    ) -> BaseModelOutput:
        """Encode a batch of texts.

        Args:
            input_ids: The token ids, `(batch, length)`.
            attention_mask: 1 at real tokens and 0 at padding, `(batch, length)`.
            output_attentions: Whether to return the attention weights. By default as the config says.
            output_hidden_states: Whether to return `hidden_states`. By default as the config says.
            token_type_ids: The segment of each token, `(batch, length)`. Only a model with segment embeddings reads
                them.
            position_ids: The position of each token, `(batch, length)`. Where they start again, a new text of a
                flattened batch begins. Such texts do not see each other.
            inputs_embeds: Token vectors in place of `input_ids`, `(batch, length, hidden_size)`.
            **kwargs: Other outputs of a tokenizer or of `DataCollatorWithFlattening`. An argument that the model has no
                use for is refused.

        Returns:
            `last_hidden_state`, `(batch, length, hidden_size)`, which is zero at padding.
        """
        need_weights = self.wants_attentions(output_attentions)
        need_states = self.wants_hidden_states(output_hidden_states)
        tokens = given_tokens(input_ids, inputs_embeds)
        mask = for_each_token("attention_mask", None if attention_mask is None else attention_mask.bool(), tokens)
        texts = find_texts(tokens, mask, position_ids, kwargs)
        kwargs.pop("output_final_states", None)  # only a recurrent encoder has any
        refuse_unused(self, kwargs)
        embedded = self.embedder(input_ids=input_ids, inputs_embeds=inputs_embeds)
        if self.segments is not None:
            types = tokens.new_zeros(1, dtype=torch.long) if token_type_ids is None else token_type_ids
            embedded = embedded + self.segments(types).to(embedded.device)
        read = partial(self.stack, need_weights=need_weights, need_hidden_states=need_states)
        encoded = read_texts(read, texts, mask, for_each_token("position_ids", position_ids, tokens), embedded=embedded)
        return BaseModelOutput(encoded.states, tuple(encoded.hidden_states) or None, tuple(encoded.attentions) or None)


class SmallWeights(StackPreTrainedModel):
    """Tables and the stack's dense layers start from N(0, 0.02²), as BERT's and GPT's do."""

    def _init_weights(self, module: nn.Module) -> None:
        super()._init_weights(module)
        if isinstance(module, XavierLinear | nn.Embedding):
            nn.init.normal_(module.weight, std=0.02)
