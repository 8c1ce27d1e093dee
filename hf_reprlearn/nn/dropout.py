"""Dropout for sequences."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class VariationalDropout(nn.Dropout):
    """Drops the same features at every step of a sequence (Gal & Ghahramani 2016).

    The paper also drops features of the recurrent state, which fused kernels cannot do. Like Merity et al. 2018, we
    use it between layers only. It takes the arguments of `torch.nn.Dropout`.
    """

    def forward(self, input: Tensor) -> Tensor:
        """In training, drop features and scale up the others. In evaluation, do nothing.

        Args:
            input: `(batch, length, features)`.

        Returns:
            `(batch, length, features)`.
        """
        if not self.training or self.p == 0:
            return input
        return input * functional.dropout(input.new_ones(input.size(0), 1, input.size(2)), self.p)


class FastDropout(nn.Dropout):
    """Plain dropout. On a CPU one 64-bit draw decides four values, so the chance is rounded to a multiple of 2^-16."""

    def forward(self, input: Tensor) -> Tensor:
        is_eager = not torch.compiler.is_compiling()  # `random_` would break the graph
        if not (self.training and input.is_cpu and is_eager and 0 < self.p < 1 - 2**-16):
            return super().forward(input)
        dropped = round(self.p * 2**16)
        draws = torch.empty(-(-input.numel() // 4), dtype=torch.int64, device=input.device).random_(-(2**63), None)
        kept = draws.view(torch.int16)[: input.numel()].view(input.shape).ge_(dropped - 2**15)
        return input * kept.to(input.dtype).mul_(2**16 / (2**16 - dropped))
