"""Skip-gram."""

from hf_reprlearn.modeling.word2vec import Word2VecPreTrainedModel
from hf_reprlearn.models.skipgram.configuration_skipgram import SkipGramConfig


class SkipGramModel(Word2VecPreTrainedModel):
    """Each word of a window predicts the word in its middle, on its own (Mikolov et al. 2013b, eq. 1 and 4).

    The paper has the middle word predict the others. The released program turns each pair round, as here, and over a
    corpus the pairs are the same.
    """

    config_class = SkipGramConfig
