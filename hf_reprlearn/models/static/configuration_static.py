"""The config of converted word vectors."""

from huggingface_hub.dataclasses import strict

from hf_reprlearn.modeling.word_vectors import VectorsConfig


@strict
class StaticVectorsConfig(VectorsConfig):
    """A table of finished vectors.

    Args:
        num_ngram_rows: The rows of fastText's n-gram table, or 0 if there is none.
    """

    model_type = "reprlearn-static"
    not_in_recipes = VectorsConfig.not_in_recipes | {"num_ngram_rows"}

    num_ngram_rows: int = 0
