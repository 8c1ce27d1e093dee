"""Global vectors, fitted to co-occurrence counts."""

from hf_reprlearn.modeling.registry import register
from hf_reprlearn.models.glove.configuration_glove import GloveConfig
from hf_reprlearn.models.glove.modeling_glove import GloveModel

register(GloveModel)

__all__ = ["GloveConfig", "GloveModel"]
