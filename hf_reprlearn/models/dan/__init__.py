"""The deep averaging network."""

from hf_reprlearn.modeling.registry import register
from hf_reprlearn.models.dan.configuration_dan import DanConfig
from hf_reprlearn.models.dan.modeling_dan import DanForMultipleChoice, DanForSequenceClassification, DanModel

register(DanModel, DanForSequenceClassification, DanForMultipleChoice)

__all__ = ["DanConfig", "DanForMultipleChoice", "DanForSequenceClassification", "DanModel"]
