"""The deep averaging network."""

from hf_reprlearn.modeling.registry import register_package
from hf_reprlearn.models.dan.configuration_dan import DanConfig
from hf_reprlearn.models.dan.modeling_dan import DanForMultipleChoice, DanForSequenceClassification, DanModel

__all__ = ["DanConfig", "DanForMultipleChoice", "DanForSequenceClassification", "DanModel"]

register_package(__name__)
