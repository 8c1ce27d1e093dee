"""Word vectors that were trained elsewhere."""

from hf_reprlearn.modeling.registry import register_package
from hf_reprlearn.models.static.configuration_static import StaticVectorsConfig
from hf_reprlearn.models.static.modeling_static import StaticVectorsModel

__all__ = ["StaticVectorsConfig", "StaticVectorsModel"]

register_package(__name__)
