"""Logistic regression on bags of words and n-grams."""

from hf_reprlearn.modeling.registry import register
from hf_reprlearn.models.bow.configuration_bow import BowConfig
from hf_reprlearn.models.bow.modeling_bow import BowForMultipleChoice, BowForSequenceClassification, BowModel

register(BowModel, BowForSequenceClassification, BowForMultipleChoice)

__all__ = ["BowConfig", "BowForMultipleChoice", "BowForSequenceClassification", "BowModel"]
