"""Skip-gram over character n-grams."""

from hf_reprlearn.modeling.registry import register_package
from hf_reprlearn.models.fasttext.configuration_fasttext import FastTextConfig
from hf_reprlearn.models.fasttext.modeling_fasttext import FastTextModel

__all__ = ["FastTextConfig", "FastTextModel"]

register_package(__name__)
