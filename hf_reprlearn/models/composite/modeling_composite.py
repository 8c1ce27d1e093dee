"""A Hub encoder, alone and under each head. The stock model is held, never patched."""

import inspect
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn
from transformers import (
    MODEL_FOR_TEXT_ENCODING_MAPPING,
    MODEL_MAPPING,
    AutoConfig,
    AutoModel,
    AutoModelForTextEncoding,
    PreTrainedConfig,
    PreTrainedModel,
)
from transformers.modeling_outputs import BaseModelOutput
from transformers.utils import can_return_tuple

from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.base import ReprlearnPreTrainedModel
from hf_reprlearn.modeling.coreference import CoreferenceMixin
from hf_reprlearn.modeling.keywords import LOADING_OPTIONS, config_fields, refuse_unknown
from hf_reprlearn.modeling.multi_task import MultiTaskMixin
from hf_reprlearn.modeling.positions import usable_positions
from hf_reprlearn.modeling.private_api import AnyAttentionMixin
from hf_reprlearn.modeling.question_answering import QuestionAnsweringMixin
from hf_reprlearn.modeling.semantic_roles import SemanticRolesMixin
from hf_reprlearn.modeling.sequence_classification import MultipleChoiceMixin, SequenceClassificationMixin
from hf_reprlearn.modeling.text_autoencoding import TextAutoencodingMixin
from hf_reprlearn.modeling.token_classification import TokenClassificationMixin
from hf_reprlearn.models.composite.configuration_composite import CompositeConfig
from hf_reprlearn.nn.code_decoders import TransformerCodeDecoder
from hf_reprlearn.nn.transformer import TransformerShape
from hf_reprlearn.ops.masking import invert, left_align, reorder
from hf_reprlearn.ops.tracing import is_exporting
from hf_reprlearn.sharing.credentials import refuse_misnamed_token, remove_credentials


def _backbone_builder(config: PreTrainedConfig) -> tuple[Any, dict[str, Any]]:
    """Return the Auto class and arguments that build only what makes token vectors: no pooler, and no T5 decoder."""
    auto_class, mapping = AutoModel, MODEL_MAPPING
    if type(config) in MODEL_FOR_TEXT_ENCODING_MAPPING:
        auto_class, mapping = AutoModelForTextEncoding, MODEL_FOR_TEXT_ENCODING_MAPPING
    model_class = mapping.get(type(config), None)
    has_pooler = isinstance(model_class, type) and "add_pooling_layer" in inspect.signature(model_class).parameters
    return auto_class, {"add_pooling_layer": False} if has_pooler else {}


def _load_backbone(
    source: str | os.PathLike[str], options: dict[str, Any], encoder_kwargs: dict[str, Any], own_fields: set[str]
) -> PreTrainedModel:
    """Load a stock encoder. An unknown name among `options` is refused before the weights are fetched."""
    arguments = options | encoder_kwargs
    dtype = arguments.pop("torch_dtype", torch.float32)
    arguments = {"dtype": dtype, "use_safetensors": True} | arguments
    config = AutoConfig.from_pretrained(source, **arguments)
    known = {*LOADING_OPTIONS, *own_fields, *config.to_dict(), *config.attribute_map}
    refuse_unknown(options, known, f"a loading option, or a field of CompositeConfig or {type(config).__name__}")
    auto_class, shape = _backbone_builder(config)
    backbone = auto_class.from_pretrained(source, **shape, **arguments)
    remove_credentials(vars(backbone.config))
    if Path(source).is_dir():
        backbone.config.name_or_path = ""  # saved with the config, where a path has no business
    return backbone


class CompositePreTrainedModel(AnyAttentionMixin, ReprlearnPreTrainedModel):
    """What the composite models share."""

    config_class = CompositeConfig
    supports_gradient_checkpointing = True

    @classmethod
    def from_encoder_pretrained(
        cls,
        name_or_path: str | os.PathLike[str],
        labels: Sequence[str] | None = None,
        encoder_kwargs: dict[str, Any] | None = None,
        **options: Any,
    ) -> Self:
        """Load a stock encoder's weights, and put a fresh head on it if this class has one.

        Args:
            name_or_path: A Hub id or a folder.
            labels: The tags or classes of the head.
            encoder_kwargs: Arguments for the encoder's `from_pretrained` alone, such as a field that both configs have.
            options: Loading options, such as `token`, `revision`, `dtype` (float32 by default), `attn_implementation`
                and `device_map`; fields of `CompositeConfig`, such as `head="softmax"`; and fields of the encoder's
                config, such as `hidden_dropout_prob`. Any other is refused.

        Returns:
            The model in evaluation mode. Its head has the encoder's dtype and device.
        """
        refuse_misnamed_token(options)
        own_fields = config_fields(CompositeConfig) - LOADING_OPTIONS
        settings = {name: value for name, value in options.items() if name in own_fields}
        of_encoder = {name: value for name, value in options.items() if name not in own_fields}
        backbone = _load_backbone(name_or_path, of_encoder, encoder_kwargs or {}, own_fields)
        if labels is not None:
            settings["id2label"] = dict(enumerate(labels))
        config = CompositeConfig(encoder_config=backbone.config, **settings)
        config.encoder_config = backbone.config  # from here on, what changes in one changes in the other
        encoder = CompositeModel(config, backbone)
        model = encoder if cls is CompositeModel else cls(config, encoder)
        device = "cpu" if backbone.device.type == "meta" else backbone.device  # offloaded weights are on "meta"
        for part in model.children():
            if part not in (encoder, backbone):
                part.to(device, backbone.dtype)
        if hasattr(backbone, "hf_device_map"):  # by which pipelines and the Trainer know not to move the model
            model.hf_device_map = backbone.hf_device_map
        return model.eval()


class CompositeModel(CompositePreTrainedModel):
    """A stock encoder that keeps our contract: it ignores inputs it has no use for, and padding may be anywhere."""

    def __init__(self, config: CompositeConfig, backbone: PreTrainedModel | None = None) -> None:
        super().__init__(config)
        if backbone is None:
            auto_class, options = _backbone_builder(config.encoder_config)
            backbone = auto_class.from_config(config.encoder_config, **options)
        self.backbone = backbone
        self.input_names = set(inspect.signature(backbone.forward).parameters)
        self.post_init()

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
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        output_hidden_states: bool | None = None,
        output_attentions: bool | None = None,
        **kwargs: Any,
    ) -> BaseModelOutput:
        """Map `(batch, length)` ids to `(batch, length, hidden_size)`.

        Real tokens are moved to the front for the backbone and back again, because BERT counts positions from the
        first slot, padding or not.
        """
        if attention_mask is None:
            attention_mask = torch.ones_like(input_ids)
        order = left_align(attention_mask.bool())
        inputs = {"input_ids": input_ids, "attention_mask": attention_mask, "token_type_ids": token_type_ids} | kwargs
        used = {name: value for name, value in inputs.items() if name in self.input_names and isinstance(value, Tensor)}
        try:
            outputs = self.backbone(
                **{name: reorder(value, order) for name, value in used.items()},
                output_hidden_states=self.wants_hidden_states(output_hidden_states),
                output_attentions=self.wants_attentions(output_attentions),
                return_dict=True,
            )
        except (IndexError, RuntimeError):
            self._check_length(attention_mask)
            raise
        back = invert(order)
        hidden_states = tuple(reorder(states, back) for states in outputs.get("hidden_states", ()))
        attentions = tuple(
            weights.take_along_dim(back[:, None, :, None], 2).take_along_dim(back[:, None, None, :], 3)
            for weights in outputs.get("attentions", ())
        )
        return BaseModelOutput(reorder(outputs.last_hidden_state, back), hidden_states or None, attentions or None)


class CompositeForTokenClassification(CompositePreTrainedModel, TokenClassificationMixin):
    """A CRF or a softmax over the words of any Hub encoder. Build one with `from_encoder_pretrained`."""


class CompositeForSequenceClassification(CompositePreTrainedModel, SequenceClassificationMixin):
    """Our pooled or ESIM head on any Hub encoder, which reads the two texts of a pair apart."""


class CompositeForMultipleChoice(CompositePreTrainedModel, MultipleChoiceMixin):
    """Any Hub encoder as a scorer of each choice of a question."""


class CompositeForQuestionAnswering(CompositePreTrainedModel, QuestionAnsweringMixin):
    """Our span head, for a Hub encoder that has no stock one."""


class CompositeForAutoencoding(CompositePreTrainedModel, TextAutoencodingMixin):
    """A Hub encoder that learns to pass a text through one vector, as in TSDAE (Wang et al. 2021).

    That paper's decoder is the encoder itself. This one is a small new stack that shares only the word vectors, so any
    encoder serves.
    """

    def build_decoder(self) -> TransformerCodeDecoder:
        width = self.get_input_embeddings().embedding_dim
        shape = TransformerShape(width, math.gcd(width, 8), 4 * width, "gelu", norm_first=True, dropout=0.0)
        return TransformerCodeDecoder(shape, self.config.num_decoder_layers, self.code_size)


class CompositeForMultiTask(CompositePreTrainedModel, MultiTaskMixin):
    """Any Hub encoder under several named heads."""


class CompositeForSemanticRoles(CompositePreTrainedModel, SemanticRolesMixin):
    """Any Hub encoder under a labeller of semantic roles."""


class CompositeForCoreference(CompositePreTrainedModel, CoreferenceMixin):
    """Any Hub encoder under a resolver of coreference."""
