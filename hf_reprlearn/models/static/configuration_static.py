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

    @property
    def trains_as(self) -> tuple[str, ...]:
        """Converted vectors have no loss. Those without n-grams can go on as word2vec's."""
        return () if self.num_ngram_rows else ("reprlearn-skipgram", "reprlearn-cbow")
