"""How a recurrent decoder looks at the source (Bahdanau et al. 2015, Luong et al. 2015)."""

from torch import Tensor, nn

from hf_reprlearn.nn.decoding import Source
from hf_reprlearn.ops.masking import masked_softmax


class SourceAttention(nn.Module):
    """The context Σ_j α_j h_j, where α is a softmax over the scores of the source's states h for a decoder state s.

    This class has Luong's "dot" score, sᵀh. As in the papers, no score is scaled.
    """

    def __init__(self, hidden_size: int) -> None:
        super().__init__()

    def keys(self, states: Tensor) -> Tensor:
        """Compute, once for a source, the part of the score that depends on it alone."""
        return states

    def scores(self, queries: Tensor, keys: Tensor) -> Tensor:
        """Map `(batch, length, hidden)` and `(batch, source_length, hidden)` to `(batch, length, source_length)`."""
        return queries @ keys.transpose(1, 2)

    def forward(self, queries: Tensor, keys: Tensor, source: Source) -> tuple[Tensor, Tensor]:
        """Return the contexts, `(batch, length, hidden)`, and the weights α."""
        weights = masked_softmax(self.scores(queries, keys), source.mask[:, None])
        return weights @ source.states, weights


class GeneralAttention(SourceAttention):
    """Luong's "general" score, sᵀ W h."""

    def __init__(self, hidden_size: int) -> None:
        super().__init__(hidden_size)
        self.key = nn.Linear(hidden_size, hidden_size, bias=False)

    def keys(self, states: Tensor) -> Tensor:
        return self.key(states)


class AdditiveAttention(GeneralAttention):
    """vᵀ tanh(W s + U h): Bahdanau's appendix A.1.2. Luong's "concat", vᵀ tanh(W [s; h]), is the same function."""

    def __init__(self, hidden_size: int) -> None:
        super().__init__(hidden_size)
        self.query = nn.Linear(hidden_size, hidden_size)
        self.energy = nn.Linear(hidden_size, 1, bias=False)

    def scores(self, queries: Tensor, keys: Tensor) -> Tensor:
        return self.energy((self.query(queries)[:, :, None] + keys[:, None]).tanh_()).squeeze(3)


SCORES = {
    "additive": AdditiveAttention,
    "dot": SourceAttention,
    "general": GeneralAttention,
    "concat": AdditiveAttention,
}
