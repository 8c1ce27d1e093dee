"""The feed-forward network on numeric features, as a classifier and as an autoencoder."""

from hf_reprlearn.modeling.registry import register_package
from hf_reprlearn.models.mlp.configuration_mlp import MlpConfig
from hf_reprlearn.models.mlp.modeling_mlp import MlpForAutoencoding, MlpForClassification, MlpModel

__all__ = ["MlpConfig", "MlpForAutoencoding", "MlpForClassification", "MlpModel"]

register_package(__name__)
