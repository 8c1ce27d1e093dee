"""Finding out what the layers of a frozen encoder know."""

from hf_reprlearn.analysis.probing.arguments import ProbeArguments
from hf_reprlearn.analysis.probing.run import probe

__all__ = ["ProbeArguments", "probe"]
