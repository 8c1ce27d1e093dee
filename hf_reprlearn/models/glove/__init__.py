"""Global vectors, fitted to co-occurrence counts."""

from hf_reprlearn.modeling.registry import register_package
from hf_reprlearn.models.glove.configuration_glove import GloveConfig
from hf_reprlearn.models.glove.modeling_glove import GloveModel

__all__ = ["GloveConfig", "GloveModel"]

register_package(__name__)
