"""Finding out what the layers of a frozen encoder know."""

from hf_reprlearn.analysis.probing.run import ProbeArguments, probe

__all__ = ["ProbeArguments", "probe"]
