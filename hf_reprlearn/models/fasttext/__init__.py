"""Skip-gram over character n-grams."""

from hf_reprlearn.modeling.registry import register
from hf_reprlearn.models.fasttext.configuration_fasttext import FastTextConfig
from hf_reprlearn.models.fasttext.modeling_fasttext import FastTextModel

register(FastTextModel)

__all__ = ["FastTextConfig", "FastTextModel"]
