"""The head for entities and relations on each encoder."""

from hf_reprlearn.modeling.registry import register_head
from hf_reprlearn.models.bert.modeling_bert import PackedBertPreTrainedModel
from hf_reprlearn.models.composite.modeling_composite import CompositePreTrainedModel
from hf_reprlearn.models.elmo.modeling_elmo import ElmoPreTrainedModel
from hf_reprlearn.models.gpt.modeling_gpt import PackedGptPreTrainedModel
from hf_reprlearn.models.recurrent.modeling_recurrent import RecurrentPreTrainedModel
from hf_reprlearn.models.seq2seq.modeling_seq2seq import Seq2SeqPreTrainedModel
from hf_reprlearn.models.transformer.modeling_transformer import TransformerPreTrainedModel
from hf_reprlearn.tasks.extraction.head import AutoModelForExtraction, ExtractionMixin

__all__ = [
    "AutoModelForExtraction",
    "CompositeForExtraction",
    "ElmoForExtraction",
    "PackedBertForExtraction",
    "PackedGptForExtraction",
    "RecurrentForExtraction",
    "Seq2SeqForExtraction",
    "TransformerForExtraction",
]


@register_head
class RecurrentForExtraction(RecurrentPreTrainedModel, ExtractionMixin):
    """With a BiLSTM on contextual features, the model of Yu et al. 2020."""


@register_head
class CompositeForExtraction(CompositePreTrainedModel, ExtractionMixin):
    """Any Hub encoder under the head for entities and relations. Build one with `from_encoder_pretrained`."""


@register_head
class ElmoForExtraction(ElmoPreTrainedModel, ExtractionMixin):
    """ELMo under the head for entities and relations."""


@register_head
class PackedBertForExtraction(PackedBertPreTrainedModel, ExtractionMixin):
    """Our BERT under the head for entities and relations."""


@register_head
class PackedGptForExtraction(PackedGptPreTrainedModel, ExtractionMixin):
    """Our GPT under the head for entities and relations."""


@register_head
class Seq2SeqForExtraction(Seq2SeqPreTrainedModel, ExtractionMixin):
    """A recurrent translator's encoder under the head for entities and relations."""


@register_head
class TransformerForExtraction(TransformerPreTrainedModel, ExtractionMixin):
    """The Transformer's encoder under the head for entities and relations."""
