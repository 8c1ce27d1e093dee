"""Whether a graph is being recorded for export, in which no branch may depend on the values of tensors."""

import torch

is_exporting = getattr(torch.compiler, "is_exporting", lambda: False)  # New in torch 2.7.
