"""word2vec's continuous bag of words."""

from hf_reprlearn.modeling.registry import register_package
from hf_reprlearn.models.cbow.configuration_cbow import CbowConfig
from hf_reprlearn.models.cbow.modeling_cbow import CbowModel

__all__ = ["CbowConfig", "CbowModel"]

register_package(__name__)
