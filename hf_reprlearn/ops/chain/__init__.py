"""Exact inference in a linear-chain conditional random field (Lafferty et al. 2001).

Read `reference` first. `cpu` (with its `kernels`) and `batched` (with `stepwise` and `scan`) compute the same things
faster. `inference` checks the arguments, and `backends` chooses between those two. `ragged` decodes NumPy arrays.
"""

from hf_reprlearn.ops.chain.backends import Backend, check_backend
from hf_reprlearn.ops.chain.constraints import allowed_transitions
from hf_reprlearn.ops.chain.inference import decode, log_likelihood, log_marginals, marginals, nbest
from hf_reprlearn.ops.chain.scores import IGNORE_INDEX, UNKNOWN_INDEX, NBest, Scores

__all__ = [
    "IGNORE_INDEX",
    "UNKNOWN_INDEX",
    "Backend",
    "NBest",
    "Scores",
    "allowed_transitions",
    "check_backend",
    "decode",
    "log_likelihood",
    "log_marginals",
    "marginals",
    "nbest",
]
