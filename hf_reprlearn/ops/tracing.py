"""Whether a graph is being recorded for export, in which no branch may depend on the values of tensors."""

import torch


@torch.compiler.assume_constant_result
def is_exporting() -> bool:
    """The decorator has `torch.compile` really call this. In torch 2.11 it would assume that the answer is yes."""
    return getattr(torch.compiler, "is_exporting", lambda: False)()  # New in torch 2.7.


def is_recording() -> bool:
    """Whether a graph is being exported, or traced by `torch.jit`."""
    return is_exporting() or torch.jit.is_tracing()
