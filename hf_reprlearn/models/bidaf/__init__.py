"""Bidirectional attention flow (Seo et al. 2017)."""

from hf_reprlearn.modeling.registry import register_package
from hf_reprlearn.models.bidaf.configuration_bidaf import BidafConfig
from hf_reprlearn.models.bidaf.modeling_bidaf import BidafForQuestionAnswering, BidafModel

__all__ = ["BidafConfig", "BidafForQuestionAnswering", "BidafModel"]

register_package(__name__)
