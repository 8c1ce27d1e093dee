"""Logistic regression on bags of words and n-grams."""

from hf_reprlearn.modeling.registry import register_package
from hf_reprlearn.models.bow.configuration_bow import BowConfig
from hf_reprlearn.models.bow.modeling_bow import BowForMultipleChoice, BowForSequenceClassification, BowModel

__all__ = ["BowConfig", "BowForMultipleChoice", "BowForSequenceClassification", "BowModel"]

register_package(__name__)
