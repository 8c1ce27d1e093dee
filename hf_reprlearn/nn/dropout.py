"""Dropout for sequences."""

from torch import Tensor, nn
from torch.nn import functional


class VariationalDropout(nn.Dropout):
    """Drops the same features at every step of a sequence (Gal & Ghahramani 2016).

    The paper also drops features of the recurrent state, which fused kernels cannot do. Like Merity et al. 2018, we
    use it between layers only.
    """

    def forward(self, input: Tensor) -> Tensor:
        """Take and return `(batch, length, features)`."""
        if not self.training or self.p == 0:
            return input
        return input * functional.dropout(input.new_ones(input.size(0), 1, input.size(2)), self.p)
