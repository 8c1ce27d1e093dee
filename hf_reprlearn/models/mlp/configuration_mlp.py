"""The config of the feed-forward network."""

from huggingface_hub.dataclasses import strict

from hf_reprlearn.modeling.autoencoding import LatentConfig
from hf_reprlearn.modeling.heads import TEXT_HEAD_KEYS
from hf_reprlearn.nn.classification import ACTIVATIONS
from hf_reprlearn.nn.feed_forward import SCALINGS

NUMERIC_CLASSIFICATION = "numeric-classification"
ONE_VS_ALL = "one_vs_all"
HEADS = ("softmax", ONE_VS_ALL)
SQUARED_ERROR, CROSS_ENTROPY = RECONSTRUCTION_LOSSES = ("squared_error", "cross_entropy")


@strict
class MlpConfig(LatentConfig):
    """The shape of a feed-forward network. A classifier's `head` is "softmax" (the default) or "one_vs_all".

    Args:
        num_features: How many numbers one input has.
        feature_names: Their columns, if they came from a table with a header.
        image_shape: Their height, width and any channels, if they are pixels.
        feature_scaling: What `fit_scaling` does: "standard", "unit" or "none".
        hidden_sizes: The widths of the hidden layers. A decoder has them in reverse. With none, a classifier is
            logistic regression.
        hidden_act: Their activation: "relu", "tanh", "gelu" or "sigmoid".
        dropout: Dropout on their outputs.
        l2_penalty: λ in the training loss's term λ / 2 Σ w², which leaves out biases.
        reconstruction_loss: An autoencoder's loss: "squared_error", or "cross_entropy" for features from 0 to 1.
        binarize: Whether a recipe replaces each scaled feature by a random 0 or 1, with that feature as the probability
            of 1, in training and scoring.
    """

    model_type = "reprlearn-mlp"
    reads_text = False
    minimums = {"num_features": 1, "l2_penalty": 0}
    not_in_recipes = {
        *LatentConfig.not_in_recipes,
        *TEXT_HEAD_KEYS,
        *("num_features", "feature_names", "image_shape", "classifier_dropout", "decoder_word_dropout"),
    }

    num_features: int = 784
    feature_names: list[str] | None = None
    image_shape: list[int] | None = None
    feature_scaling: str = "standard"
    hidden_sizes: list[int] | tuple[int, ...] = (256,)
    hidden_act: str = "relu"
    dropout: float | int = 0.0
    l2_penalty: float | int = 0.0
    reconstruction_loss: str = SQUARED_ERROR
    binarize: bool = False

    def validate_shape(self) -> None:
        self.check_choices(
            feature_scaling=SCALINGS, hidden_act=ACTIVATIONS, head=HEADS, reconstruction_loss=RECONSTRUCTION_LOSSES
        )
        if min(self.hidden_sizes, default=1) < 1:
            raise ValueError(f"hidden_sizes={self.hidden_sizes} needs widths of 1 or more, or [].")

    @property
    def hidden_size(self) -> int:
        """The width of the encoder's output."""
        return (self.num_features, *self.hidden_sizes)[-1]
