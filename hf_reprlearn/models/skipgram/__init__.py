"""word2vec's skip-gram."""

from hf_reprlearn.modeling.registry import register
from hf_reprlearn.models.skipgram.configuration_skipgram import SkipGramConfig
from hf_reprlearn.models.skipgram.modeling_skipgram import SkipGramModel

register(SkipGramModel)

__all__ = ["SkipGramConfig", "SkipGramModel"]
