"""word2vec's skip-gram."""

from hf_reprlearn.modeling.registry import register_package
from hf_reprlearn.models.skipgram.configuration_skipgram import SkipGramConfig
from hf_reprlearn.models.skipgram.modeling_skipgram import SkipGramModel

__all__ = ["SkipGramConfig", "SkipGramModel"]

register_package(__name__)
