"""The convolutional network on images, as a classifier and under a pretext task."""

from hf_reprlearn.modeling.registry import register_package
from hf_reprlearn.models.cnn.configuration_cnn import CnnConfig
from hf_reprlearn.models.cnn.modeling_cnn import CnnForImageClassification, CnnForPreTraining, CnnModel

__all__ = ["CnnConfig", "CnnForImageClassification", "CnnForPreTraining", "CnnModel"]

register_package(__name__)
