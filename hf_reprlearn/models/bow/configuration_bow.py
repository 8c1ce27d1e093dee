"""The config of the bag of words."""

from huggingface_hub.dataclasses import strict

from hf_reprlearn.modeling.configuration import ReprlearnConfig
from hf_reprlearn.modeling.heads import HEAD_KEYS


@strict
class BowConfig(ReprlearnConfig):
    """A linear model over which words and n-grams a text has. `for_tokenizer` fills in the first three fields.

    Args:
        vocab_size: The number of token ids.
        pad_token_id: The id of padding.
        unk_token_id: The id of unknown words, which are no feature and are part of none.
        word_ngrams: The words in the longest n-gram.
        num_buckets: How many values the hash of an n-gram of two words or more can take.
        l2_penalty: Half this times the summed squares of the weights is added to the mean loss. Biases are left out.
            Unless a recipe sets it, training uses one over the number of examples, or with several labels to
            an example, one over the examples times the classes.
        max_full_weights: A model's `with_features` gives the most frequent features a weight for every label, up to so
            many weights. Any other feature gets one for each label that it is seen with.
        num_full_rows: How many features have a weight for every label. With None every word and every bucket has.
        num_sparse_weights: How many weights the other features have.
    """

    model_type = "reprlearn-bow"
    is_linear, is_contextual = True, False
    sized_by_data = {"num_full_rows", "num_sparse_weights"}
    not_in_recipes = ReprlearnConfig.not_in_recipes | HEAD_KEYS | sized_by_data
    minimums = {"vocab_size": 1, "word_ngrams": 1, "num_buckets": 1, "l2_penalty": 0}
    minimums |= {"max_full_weights": 0, "num_full_rows": 1, "num_sparse_weights": 0}

    vocab_size: int = 30000
    pad_token_id: int | None = 0
    unk_token_id: int | None = None
    word_ngrams: int = 2
    num_buckets: int = 2**19
    l2_penalty: float | int = 1e-5
    max_full_weights: int = 2**21
    num_full_rows: int | None = None
    num_sparse_weights: int = 0

    @property
    def num_features(self) -> int:
        return self.vocab_size + self.num_buckets * (self.word_ngrams > 1)

    @property
    def hidden_size(self) -> int:
        """A token's vector is what it adds to each label's score."""
        return self.num_labels
