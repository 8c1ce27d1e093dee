"""The traditional CRF, over hand-made features."""

from hf_reprlearn.modeling.registry import register_package
from hf_reprlearn.models.feature_crf.configuration_feature_crf import FeatureCrfConfig
from hf_reprlearn.models.feature_crf.modeling_feature_crf import FeatureCrfForTokenClassification, FeatureCrfModel

__all__ = ["FeatureCrfConfig", "FeatureCrfForTokenClassification", "FeatureCrfModel"]

register_package(__name__)
