"""Recurrent encoders on a CPU. torch's layers in `nn` are the reference.

For inference, `runner` is the way in. It keeps a `network` of packed weights and a `type_cache`. The network calls the
loops of `kernels`, whose innermost `tiles` are written with `simd`. `training` has a bidirectional LSTM with gradients,
over `training_kernels`. All of those import numba, which is slow, so only the `inputs` are imported here.
"""

from hf_reprlearn.ops.recurrence.inputs import Affine, Direction, Floats, Integers, Sequences, Spelling, Weights

__all__ = ["Affine", "Direction", "Floats", "Integers", "Sequences", "Spelling", "Weights"]
