"""A linear-chain conditional random field, as a layer over per-token scores."""

import math
import warnings
from collections.abc import Mapping, Sequence, Set
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor, nn

from hf_reprlearn.ops import chain
from hf_reprlearn.text.schemes import OUTSIDE, split_tag


class CRF(nn.Module):
    """A distribution over tag sequences (Lafferty et al. 2001):

        log p(y) = start[y_1] + sum_t emissions[t, y_t] + sum_t transitions[y_{t-1}, y_t] + end[y_T] - log Z

    The paper's hand-made features are replaced by `emissions` (batch, length, num_tags) from any encoder, and one
    learned score for each pair of tags. A `mask` (batch, length) is nonzero on real tokens and may have any pattern:
    the chain joins the real tokens as if the others were not there. `log_likelihood` and `log_marginals` carry a
    gradient.

    Args:
        num_tags: The number of tags.
        labels: The tags' names. If they follow a span scheme such as BIO or BIOES, ill-formed paths get probability
            zero.
        backend: "numba", "torch", or "auto" for numba on the CPU and torch elsewhere.

    Examples:
        >>> import torch
        >>> crf = hf_reprlearn.nn.CRF(3, labels=["O", "B-PER", "I-PER"])
        >>> emissions = torch.tensor([[[0.0, 1.0, 2.0], [0.0, 0.0, 2.0]]])
        >>> loss = -crf.log_likelihood(emissions, tags=torch.tensor([[1, 2]])).sum()
        >>> loss.backward()
        >>> crf.decode(emissions)  # the first token scores best as I-PER, which cannot begin a sequence
        tensor([[1, 2]])
        >>> crf.marginals(emissions).shape
        torch.Size([1, 2, 3])
    """

    def __init__(self, num_tags: int, labels: Sequence[str] | None = None, *, backend: chain.Backend = "auto") -> None:
        super().__init__()
        if num_tags < 1:
            raise ValueError(f"num_tags={num_tags} leaves nothing to predict; a CRF needs at least one tag.")
        if labels is not None and len(labels) != num_tags:
            raise ValueError(f"num_tags={num_tags} but there are {len(labels)} labels; give one name for each tag.")
        if labels is not None and (isinstance(labels, Mapping | Set) or not all(isinstance(x, str) for x in labels)):
            raise ValueError(
                f"labels={labels!r} are not all names in order; pass a list of strings in the order of their ids."
            )
        chain.check_backend(backend)
        self.num_tags = num_tags
        self.labels = None if labels is None else list(labels)
        self.backend = backend
        # An array, because `from_pretrained` would leave a buffer that is not saved uninitialised.
        self.allowed = None if labels is None else chain.allowed_transitions(labels)
        if labels is not None and self.allowed is None:
            _warn_of_odd_span_tags(labels)
        self.transitions = nn.Parameter(torch.empty(num_tags, num_tags))
        self.start_transitions = nn.Parameter(torch.empty(num_tags))
        self.end_transitions = nn.Parameter(torch.empty(num_tags))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Start with no preference among transitions."""
        nn.init.zeros_(self.transitions)
        nn.init.zeros_(self.start_transitions)
        nn.init.zeros_(self.end_transitions)

    def forward(
        self, emissions: Tensor, tags: Tensor, mask: Tensor | None = None, *, constrained: bool = True
    ) -> Tensor:
        """Compute the log-probability of tag sequences, as `log_likelihood` does.

        Args:
            emissions: The score of each tag at each token, `(batch, length, num_tags)`.
            tags: The tag ids, `(batch, length)`. -100 is left out of the chain, and -1 is unknown and is summed over.
            mask: Nonzero at real tokens, `(batch, length)`. By default all are real.
            constrained: Whether paths that the tag scheme forbids get probability zero.

        Returns:
            log p(tags), `(batch,)`.
        """
        return self.log_likelihood(emissions, tags, mask, constrained=constrained)

    def log_likelihood(
        self, emissions: Tensor, tags: Tensor, mask: Tensor | None = None, *, constrained: bool = True
    ) -> Tensor:
        """Compute the log-probability of tag sequences. Its negative is the loss.

        Args:
            emissions: The score of each tag at each token, `(batch, length, num_tags)`.
            tags: The tag ids, `(batch, length)`. -100 is left out of the chain, and -1 is unknown and is summed over.
            mask: Nonzero at real tokens, `(batch, length)`. By default all are real.
            constrained: Whether paths that the tag scheme forbids get probability zero.

        Returns:
            log p(tags), `(batch,)`. A sequence that the constraints forbid gets -inf and no gradient.
        """
        return chain.log_likelihood(self._scores(emissions, constrained), tags, mask, backend=self.backend)

    def log_marginals(self, emissions: Tensor, mask: Tensor | None = None, *, constrained: bool = True) -> Tensor:
        """Compute the log-probability of each tag at each position, with a gradient.

        So a loss over single tags can train the transitions too. A tag that the constraints rule out gets -inf and no
        gradient. A loss that reads every tag, as label smoothing does, needs `constrained=False`.

        Args:
            emissions: The score of each tag at each token, `(batch, length, num_tags)`.
            mask: Nonzero at real tokens, `(batch, length)`. By default all are real.
            constrained: Whether paths that the tag scheme forbids get probability zero.

        Returns:
            The log marginals, `(batch, length, num_tags)`, and zero where masked.
        """
        return chain.log_marginals(self._scores(emissions, constrained), mask, backend=self.backend)

    @torch.no_grad()
    def decode(self, emissions: Tensor, mask: Tensor | None = None) -> Tensor:
        """Find the most probable tag sequences, by the Viterbi algorithm.

        Args:
            emissions: The score of each tag at each token, `(batch, length, num_tags)`.
            mask: Nonzero at real tokens, `(batch, length)`. By default all are real.

        Returns:
            The tag ids, `(batch, length)`, and -100 where masked.
        """
        return chain.decode(self._scores(emissions), mask, backend=self.backend)

    @torch.no_grad()
    def marginals(self, emissions: Tensor, mask: Tensor | None = None) -> Tensor:
        """Compute the probability of each tag at each position, without a gradient.

        Args:
            emissions: The score of each tag at each token, `(batch, length, num_tags)`.
            mask: Nonzero at real tokens, `(batch, length)`. By default all are real.

        Returns:
            The marginals, `(batch, length, num_tags)`, and zero where masked.
        """
        return chain.marginals(self._scores(emissions), mask, backend=self.backend)

    def decode_ragged(
        self, emissions: np.ndarray, lengths: np.ndarray, temperature: float = 1.0
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Decode (tokens, num_tags) emissions of sequences that lie end to end, and return a `chain.ragged.Ragged`.

        This takes and gives NumPy arrays, and runs on the CPU. The `temperature` changes probabilities, but no tag.
        """
        from hf_reprlearn.ops.chain import ragged  # numba is slow to import.

        weights = self.transitions, self.start_transitions, self.end_transitions
        transitions, start, end = (np.from_dlpack(each.detach().float().cpu()) for each in weights)
        return ragged.decode(emissions, lengths, transitions, start, end, self.allowed, temperature)

    @torch.no_grad()
    def nbest(self, emissions: Tensor, mask: Tensor | None = None, n: int = 5) -> chain.NBest:
        """Find the `n` most probable tag sequences, best first.

        Args:
            emissions: The score of each tag at each token, `(batch, length, num_tags)`.
            mask: Nonzero at real tokens, `(batch, length)`. By default all are real.
            n: The number of sequences.

        Returns:
            The `paths`, `(batch, n, length)`, and their `log_probabilities`, `(batch, n)`. If fewer than `n` paths are
                possible, the rest are -100 and -inf.
        """
        return chain.nbest(self._scores(emissions), mask, n, backend=self.backend)

    def extra_repr(self) -> str:
        return f"num_tags={self.num_tags}, constrained={self.allowed is not None}"

    def _scores(self, emissions: Tensor, constrained: bool = True) -> chain.Scores:
        if self.allowed is None or not constrained:
            return chain.Scores(emissions, self.transitions, self.start_transitions, self.end_transitions)
        if self.transitions.is_cpu or torch.compiler.is_compiling():
            forbidden = torch.as_tensor(~self.allowed, device=self.transitions.device)
        else:
            forbidden = _on_device((~self.allowed).tobytes(), self.transitions.device).view(self.allowed.shape)
        return chain.Scores(
            emissions,
            self.transitions.masked_fill(forbidden[:-1, :-1], -math.inf),
            self.start_transitions.masked_fill(forbidden[-1, :-1], -math.inf),
            self.end_transitions.masked_fill(forbidden[:-1, -1], -math.inf),
        )


@lru_cache(maxsize=64)
def _on_device(booleans: bytes, device: torch.device) -> Tensor:
    """Copy a table once, because the host waits for each copy. Replicas of a layer on other devices find their own."""
    with torch.inference_mode(False):  # Training may use it later.
        return torch.frombuffer(bytearray(booleans), dtype=torch.bool).to(device)


def _warn_of_odd_span_tags(labels: Sequence[str]) -> None:
    """Labels that follow no scheme, but have B and I tags among them, were probably meant to follow one."""
    if {"B-", "I-"} <= {label[:2].upper().replace("_", "-") for label in labels}:
        odd = [label for label in labels if label != OUTSIDE and not split_tag(label)[1]]
        warnings.warn(f"No path is ruled out, because the labels {odd} are not O, B-X, I-X, E-X or S-X.", stacklevel=3)
