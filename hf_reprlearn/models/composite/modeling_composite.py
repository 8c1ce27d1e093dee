"""A Hub encoder, alone and under each head. The stock model is held, never patched."""

import math
import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Self

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel
from transformers.modeling_outputs import BaseModelOutput
from transformers.utils import can_return_tuple

from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.base import HeadMixin, ReprlearnPreTrainedModel
from hf_reprlearn.modeling.coreference import CoreferenceMixin
from hf_reprlearn.modeling.growing import inherit_labels, linear_head
from hf_reprlearn.modeling.head_inputs import real_tokens, refuse_flattened, take_per_token
from hf_reprlearn.modeling.keywords import LOADING_OPTIONS, config_fields, refuse_unused
from hf_reprlearn.modeling.multi_task import MultiTaskMixin
from hf_reprlearn.modeling.positions import usable_positions
from hf_reprlearn.modeling.private_api import AnyAttentionMixin
from hf_reprlearn.modeling.question_answering import QuestionAnsweringMixin
from hf_reprlearn.modeling.semantic_roles import SemanticRolesMixin
from hf_reprlearn.modeling.sequence_classification import MultipleChoiceMixin, SequenceClassificationMixin
from hf_reprlearn.modeling.text_autoencoding import TextAutoencodingMixin
from hf_reprlearn.modeling.token_classification import TokenClassificationMixin
from hf_reprlearn.models.composite.configuration_composite import CompositeConfig
from hf_reprlearn.models.composite.private_api import remove_capturing_hooks
from hf_reprlearn.models.composite.signature import ForwardWithEncoderInputs, input_names
from hf_reprlearn.models.composite.stock_loading import (
    backbone_builder,
    hub_options,
    load_backbone,
    stock_config,
    stock_tokenizer,
)
from hf_reprlearn.models.composite.tied_decoder import TiedCodeDecoder, require_causal
from hf_reprlearn.nn.code_decoders import TransformerCodeDecoder
from hf_reprlearn.nn.decoding import Decoded, DecoderCache, Source
from hf_reprlearn.nn.transformer import TransformerShape
from hf_reprlearn.ops.masking import invert, left_align, reorder
from hf_reprlearn.ops.tracing import is_exporting
from hf_reprlearn.sharing.credentials import refuse_misnamed_token
from hf_reprlearn.tokenization.word_edges import piece_kinds


class CompositePreTrainedModel(AnyAttentionMixin, ReprlearnPreTrainedModel):
    """What the composite models share."""

    config_class = CompositeConfig
    supports_gradient_checkpointing = True
    # transformers adds the backbone's. FSDP would hide a `TaggingHead`'s CRF again before the loss and the decoding.
    _no_split_modules = {"ClassificationHead"}

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        cls.forward = ForwardWithEncoderInputs(cls.forward)

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Any:
        """Load a composite model, or the encoder of a stock checkpoint as `from_encoder_pretrained` does.

        A stock model with a head for the same task passes on its labels, unless others are given. A stock tagger also
        passes on its scores of those labels, which become the emissions, if its head is one linear layer.

        Args:
            pretrained_model_name_or_path: The folder or Hub id of a composite or a stock model.
            *args: Passed to the constructor of a composite model.
            **kwargs: Loading options, such as `revision` and `dtype`, and config fields to override.

        Returns:
            The model in evaluation mode.
        """
        source = pretrained_model_name_or_path
        if source is None or (stock := stock_config(source, kwargs)) is None:
            return super().from_pretrained(source, *args, **kwargs)
        wants_report, config = kwargs.pop("output_loading_info", False), kwargs.pop("config", None)
        ending = getattr(cls, "auto_class", cls).__name__.removeprefix("AutoModel")
        has_head = any(name.endswith(ending) for name in stock.architectures or ())
        has_own_labels = "id2label" in kwargs or kwargs.get("num_labels") not in (None, stock.num_labels)
        if (has_head or config) and not has_own_labels:
            kwargs["id2label"] = stock.id2label
        model = cls.from_encoder_pretrained(source, None, {"config": stock} if config else {}, **kwargs)
        new = {key for key in model.state_dict() if not key.startswith(("encoder.", "backbone."))}
        if has_head and (target := cls.stock_head_target) and not config and model.config.id2label == stock.id2label:
            weights = linear_head(cls.auto_class.from_pretrained(source, use_safetensors=True, **hub_options(kwargs)))
            inherit_labels(model.get_submodule(target), weights, model.config.labels, model.config.labels)
            new -= {f"{target}.{key}" for key in weights}
        report = {"missing_keys": new, "unexpected_keys": set(), "mismatched_keys": set(), "error_msgs": []}
        return (model, report) if wants_report else model

    @classmethod
    def from_encoder_pretrained(
        cls,
        name_or_path: str | os.PathLike[str],
        labels: Sequence[str] | None = None,
        encoder_kwargs: dict[str, Any] | None = None,
        **options: Any,
    ) -> Self:
        """Load a stock encoder's weights, and put a fresh head on it if this class has one.

        If the checkpoint has a tokenizer, a tagger saves from it which tokens begin a word, and a head for pairs which
        token ends the first text. So both work with that stock tokenizer.

        Args:
            name_or_path: A Hub id or a folder.
            labels: The tags or classes of the head.
            encoder_kwargs: Arguments for the encoder's `from_pretrained` alone, such as a field that both configs have.
            **options: Loading options, such as `token`, `revision`, `dtype` (float32 by default), `attn_implementation`
                and `device_map`; fields of `CompositeConfig`, such as `head="softmax"`; and fields of the encoder's
                config, such as `hidden_dropout_prob`. Any other is refused.

        Returns:
            The model in evaluation mode. Its head has the encoder's dtype and device.

        Examples:
            >>> from hf_reprlearn import CompositeForTokenClassification
            >>> model = CompositeForTokenClassification.from_encoder_pretrained("my-bert", ["O", "B-PER", "I-PER"])
            >>> model.config.head
            'crf'
        """
        refuse_misnamed_token(options)
        own_fields = config_fields(CompositeConfig) - LOADING_OPTIONS
        settings = {name: value for name, value in options.items() if name in own_fields}
        of_encoder = {name: value for name, value in options.items() if name not in own_fields}
        backbone = load_backbone(name_or_path, of_encoder, encoder_kwargs or {}, own_fields)
        if labels is not None:
            settings["id2label"] = dict(enumerate(labels))
        config = CompositeConfig(encoder_config=backbone.config, **settings)
        config.encoder_config = backbone.config  # from here on, what changes in one changes in the other
        if issubclass(cls, HeadMixin):
            cls.adapt_config(config)
            _read_tokenizer(config, name_or_path, options | (encoder_kwargs or {}))
        encoder = CompositeModel(config, backbone)
        model = encoder if cls is CompositeModel else cls(config, encoder)
        model.load_stock_head(name_or_path, options | (encoder_kwargs or {}))
        device = "cpu" if backbone.device.type == "meta" else backbone.device  # offloaded weights are on "meta"
        for part in model.children():
            if part not in (encoder, backbone):
                part.to(device, backbone.dtype)
        if hasattr(backbone, "hf_device_map"):  # by which pipelines and the Trainer know not to move the model
            model.hf_device_map = backbone.hf_device_map
        model.name_or_path = os.fspath(name_or_path)  # PEFT saves it as an adapter's base model
        return model.eval()

    def load_stock_head(self, source: str | os.PathLike[str], options: dict[str, Any]) -> None:
        """Let a new head take what it can use of the head with which its encoder was pretrained. Most take nothing."""


def _read_tokenizer(config: CompositeConfig, source: str | os.PathLike[str], options: dict[str, Any]) -> None:
    """Fill in the fields that this head needs of a checkpoint's tokenizer, unless they are among the `options`."""
    needs_words = config.task == TokenClassificationMixin.task and "piece_kinds" not in options
    needs_separator = (config.is_pair or config.task == TextAutoencodingMixin.task) and "sep_token_id" not in options
    if (needs_words or needs_separator) and (tokenizer := stock_tokenizer(source, options)) is not None:
        found = {"piece_kinds": piece_kinds(tokenizer)} if needs_words else config.pair_settings(tokenizer)
        config.update({name: value for name, value in found.items() if name not in options})


class CompositeModel(CompositePreTrainedModel):
    """Any stock encoder behind the interface of ours: it takes any tokenizer's outputs, and padding on either side.

    Args:
        config: The model's config.
        backbone: The stock encoder. By default one with random weights is built from `config.encoder_config`.
    """

    def __init__(self, config: CompositeConfig, backbone: PreTrainedModel | None = None) -> None:
        super().__init__(config)
        if backbone is None:
            auto_class, options = backbone_builder(config.encoder_config)
            backbone = auto_class.from_config(config.encoder_config, **options)
        self.backbone = backbone
        self.input_names = input_names(backbone.forward)
        self.post_init()
        self._shard_word_vectors_first()

    def _shard_word_vectors_first(self) -> None:
        """Make the word vectors a unit of FSDP, if they lie inside another, such as `BertEmbeddings`.

        accelerate shards them after all the units, unless they are one. torch fails on weights that it shards twice.
        """
        with suppress(NotImplementedError):  # some backbones have none
            table, units = self.get_input_embeddings(), self._no_split_modules
            if any(type(each).__name__ in units and table in each.modules() for each in self.backbone.modules()):
                self._no_split_modules = {*units, type(table).__name__}

    def __getstate__(self) -> dict[str, Any]:
        remove_capturing_hooks(self.backbone)
        return super().__getstate__()

    def _check_length(self, mask: Tensor) -> None:
        """Name the cause, if the backbone has failed on a text that is longer than its positions."""
        positions = usable_positions(self.backbone)
        if positions and not is_exporting() and (length := int(mask.sum(1).max())) > positions:
            raise UserError(
                f"A text has {length} tokens, and this encoder has positions for {positions}. Set its tokenizer's "
                f"model_max_length to {positions}, or use `hf_reprlearn.pipeline`, which reads long texts."
            )

    def get_input_embeddings(self) -> nn.Module:
        return self.backbone.get_input_embeddings()

    def set_input_embeddings(self, value: nn.Module) -> None:
        self.backbone.set_input_embeddings(value)

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        output_hidden_states: bool | None = None,
        output_attentions: bool | None = None,
        inputs_embeds: Tensor | None = None,
        **kwargs: Any,
    ) -> BaseModelOutput:
        """Encode a batch with the stock encoder.

        Real tokens are moved to the front for the backbone and back again, because BERT counts positions from the
        first slot, padding or not. Every input that has a value for each token moves with them.

        Args:
            input_ids: The token ids, `(batch, length)`.
            attention_mask: 1 at real tokens and 0 at padding, `(batch, length)`.
            token_type_ids: The segment of each token, `(batch, length)`, if the tokenizer gives them.
            output_hidden_states: Whether to return `hidden_states`. By default as the config says.
            output_attentions: Whether to return the attention weights. By default as the config says.
            inputs_embeds: Token vectors in place of `input_ids`, `(batch, length, embedding_size)`.
            **kwargs: The stock encoder's own inputs, such as `position_ids`. Other outputs of a tokenizer are ignored,
                and any other argument is refused.

        Returns:
            `last_hidden_state`, `(batch, length, hidden_size)`.
        """
        mask = real_tokens(input_ids, inputs_embeds, attention_mask)
        refuse_flattened(self, mask, kwargs)
        inputs = {"input_ids": input_ids, "inputs_embeds": inputs_embeds, "token_type_ids": token_type_ids} | kwargs
        refuse_unused(self, {name: value for name, value in inputs.items() if name not in self.input_names})
        inputs["attention_mask"] = mask.long() if attention_mask is None else attention_mask
        used = {name: value for name, value in inputs.items() if name in self.input_names and value is not None}
        per_token, order = take_per_token(used, mask.shape), left_align(mask)
        try:
            outputs = self.backbone(
                **{name: reorder(values, order) for name, values in per_token.items()},
                **used,
                output_hidden_states=self.wants_hidden_states(output_hidden_states),
                output_attentions=self.wants_attentions(output_attentions),
                return_dict=True,
            )
        except (IndexError, RuntimeError):
            self._check_length(mask)
            raise
        back, device = invert(order), mask.device  # a `device_map` may have put the last layers on another one
        last, hidden_states, attentions = map(outputs.get, ("last_hidden_state", "hidden_states", "attentions"))
        if (hidden_states or attentions) and last.requires_grad and _is_unmoved(order):  # copies would get no gradient
            return BaseModelOutput(last.to(device), hidden_states or None, attentions or None)
        hidden_states = tuple(reorder(states.to(device), back) for states in hidden_states or ())
        attentions = tuple(
            weights.to(device).take_along_dim(back[:, None, :, None], 2).take_along_dim(back[:, None, None, :], 3)
            for weights in attentions or ()
        )
        return BaseModelOutput(reorder(last.to(device), back), hidden_states or None, attentions or None)


def _is_unmoved(order: Tensor) -> bool:
    """Whether an order leaves every token in place. A compiled graph cannot ask, so there the answer is no."""
    return not (torch.compiler.is_compiling() or (order.diff() != 1).any())


class CompositeForTokenClassification(CompositePreTrainedModel, TokenClassificationMixin):
    """A CRF or a softmax over the words of any Hub encoder. Build one with `from_encoder_pretrained`."""


class CompositeForSequenceClassification(CompositePreTrainedModel, SequenceClassificationMixin):
    """Our pooled, ESIM or BCN head on any Hub encoder, which reads the two texts of a pair apart."""


class CompositeForMultipleChoice(CompositePreTrainedModel, MultipleChoiceMixin):
    """Any Hub encoder as a scorer of each choice of a question."""


class CompositeForQuestionAnswering(CompositePreTrainedModel, QuestionAnsweringMixin):
    """Our span head, for a Hub encoder that has no stock one."""


class CompositeForAutoencoding(CompositePreTrainedModel, TextAutoencodingMixin):
    """A Hub encoder that learns to pass a text through one vector, as in TSDAE (Wang et al. 2021).

    With `tied_decoder` the decoder is the encoder itself, as in that paper. Otherwise it is a small new stack that
    shares only the word vectors, so any encoder serves.

    Args:
        config: The model's config.
        encoder: An encoder to put the head on. By default a new one is built from the config.
    """

    def __init__(self, config: CompositeConfig, encoder: CompositeModel | None = None) -> None:
        super().__init__(config, encoder)
        if config.tied_decoder and encoder is not None:
            require_causal(encoder.backbone)

    def build_decoder(self) -> TransformerCodeDecoder | TiedCodeDecoder:
        width = self.get_input_embeddings().embedding_dim
        if self.config.tied_decoder:
            return TiedCodeDecoder(width, self.config.hidden_size, self.code_size)
        shape = TransformerShape(width, math.gcd(width, 8), 4 * width, "gelu", norm_first=True, dropout=0.0)
        return TransformerCodeDecoder(shape, self.config.num_decoder_layers, self.code_size)

    def load_stock_head(self, source: str | os.PathLike[str], options: dict[str, Any]) -> None:
        if self.config.tied_decoder:
            self.decoder.load_masked_lm_head(self.encoder.backbone, self.lm_head.bias, source, options)

    @property
    def decodes_slowly(self) -> bool:
        return self.config.tied_decoder

    def run_decoder(self, embedded: Tensor, mask: Tensor | None, source: Source, cache: DecoderCache | None) -> Decoded:
        """A tied decoder's input opens with the token that the encoder was pretrained to find there."""
        if not self.config.tied_decoder:
            return super().run_decoder(embedded, mask, source, cache)
        if (first_id := self.config.cls_token_id) is not None and not (cache and cache.length):
            ids = torch.full((len(embedded), 1), first_id, device=embedded.device)
            embedded = torch.cat([self.get_input_embeddings()(ids), embedded[:, 1:]], dim=1)
        return self.decoder(self.encoder.backbone, embedded, source.states, cache)


class CompositeForMultiTask(CompositePreTrainedModel, MultiTaskMixin):
    """Any Hub encoder under several named heads."""


class CompositeForSemanticRoles(CompositePreTrainedModel, SemanticRolesMixin):
    """Any Hub encoder under a labeller of semantic roles."""


class CompositeForCoreference(CompositePreTrainedModel, CoreferenceMixin):
    """Any Hub encoder under a resolver of coreference."""
