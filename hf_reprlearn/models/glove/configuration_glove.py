"""The config of GloVe."""

from huggingface_hub.dataclasses import strict

from hf_reprlearn.modeling.word_vectors import VectorsConfig


@strict
class GloveConfig(VectorsConfig):
    """The settings of Pennington et al. 2014. The last two are not in the paper, and help on a small corpus.

    Args:
        window: The context words on each side. One at distance d counts 1 / d.
        x_max: The count from which a pair has full weight. The paper has 100, for billions of words.
        alpha: Below that, a pair's weight is this power of its count's share of `x_max`.
        subsample: Before counting, drop frequent words as word2vec does (Levy et al. 2015). 0 keeps all.
        random_pairs: For each word of the corpus, add a tenth to the count of so many random pairs. The loss leaves
            out pairs that never meet, which on a small corpus is most of what there is to know about a rare word.
    """

    model_type = "reprlearn-glove"
    minimums = VectorsConfig.minimums | {"window": 1, "x_max": 1, "alpha": 0, "subsample": 0, "random_pairs": 0}

    window: int = 5
    x_max: float | int = 10
    alpha: float | int = 0.75
    subsample: float | int = 0
    random_pairs: float | int = 0
