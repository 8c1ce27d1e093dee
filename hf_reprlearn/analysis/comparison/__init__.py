"""Training a ladder of recipes on one split, and choosing the cheapest that is good enough."""

from hf_reprlearn.analysis.comparison.arguments import ComparisonArguments
from hf_reprlearn.analysis.comparison.run import compare

__all__ = ["ComparisonArguments", "compare"]
