"""The config of skip-gram."""

from huggingface_hub.dataclasses import strict

from hf_reprlearn.modeling.word2vec import Word2VecConfig


@strict
class SkipGramConfig(Word2VecConfig):
    """The config of skip-gram. Its fields are those of `Word2VecConfig`."""

    model_type = "reprlearn-skipgram"
