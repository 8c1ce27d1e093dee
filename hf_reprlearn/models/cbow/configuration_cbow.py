"""The config of CBOW."""

from huggingface_hub.dataclasses import strict

from hf_reprlearn.modeling.word2vec import Word2VecConfig


@strict
class CbowConfig(Word2VecConfig):
    """The config of CBOW. Its fields are those of `Word2VecConfig`."""

    model_type = "reprlearn-cbow"
