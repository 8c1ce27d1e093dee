"""The config of fastText."""

from huggingface_hub.dataclasses import strict

from hf_reprlearn.modeling.word2vec import Word2VecConfig
from hf_reprlearn.text.ngrams import NgramRule


@strict
class FastTextConfig(Word2VecConfig):
    """The config of fastText, with the fields of `Word2VecConfig`. `FastTextModel.for_tokenizer` sets the last two.

    Args:
        min_ngram: The characters in the shortest n-gram, counting the "<" and ">" around a word.
        max_ngram: The characters in the longest n-gram.
        num_buckets: How many values an n-gram's hash can take.
        num_ngram_rows: The number of buckets that the n-grams of the vocabulary's words fall into. Only those have
            vectors.
        num_word_ngrams: The total number of n-grams in the vocabulary's words.
    """

    model_type = "reprlearn-fasttext"
    not_in_recipes = Word2VecConfig.not_in_recipes | {"num_ngram_rows", "num_word_ngrams"}
    minimums = Word2VecConfig.minimums | {"min_ngram": 1, "num_buckets": 1}

    subsample: float | int = 1e-4
    min_ngram: int = 3
    max_ngram: int = 6
    num_buckets: int = 2_000_000
    num_ngram_rows: int = 1
    num_word_ngrams: int = 0

    def validate_ngrams(self) -> None:
        if self.max_ngram < self.min_ngram:
            raise ValueError(
                f"max_ngram={self.max_ngram} is below min_ngram={self.min_ngram}; for no n-grams, train skip-gram."
            )

    @property
    def ngram_rule(self) -> NgramRule:
        return NgramRule(self.min_ngram, self.max_ngram, self.num_buckets)
