"""The config of GloVe."""

from huggingface_hub.dataclasses import strict

from hf_reprlearn.modeling.word_vectors import VectorsConfig


@strict
class GloveConfig(VectorsConfig):
    """The settings of Pennington et al. 2014.

    Args:
        window: The context words on each side. One at distance d counts 1 / d.
        x_max: The count from which a pair has full weight. The paper has 100, for billions of words.
        alpha: Below that, a pair's weight is this power of its count's share of `x_max`.
    """

    model_type = "reprlearn-glove"
    minimums = VectorsConfig.minimums | {"window": 1, "x_max": 1, "alpha": 0}

    window: int = 5
    x_max: float | int = 10
    alpha: float | int = 0.75
