"""The chain in torch operations, for any device, in log space. No value is read back from the device.

Arguments are those of `inference`, already checked, with a boolean mask and at least one position. The recursions are
those of `stepwise`, or of its twin `scan`, which launches far fewer operations unless there are many tags.

The arithmetic is float64 wherever the device has it. Sums of float32 scores are then all but exact in any order, so
the scan breaks Viterbi's ties as the loop does, and a log-likelihood near zero survives the subtraction of two large
totals. `scan.MIN_BLOCK` limits that arithmetic, which consumer GPUs do slowly.
"""

import math
from types import ModuleType

import torch
from torch import Tensor

from hf_reprlearn.ops.chain import scan, stepwise
from hf_reprlearn.ops.chain.scores import IGNORE_INDEX, UNKNOWN_INDEX, Differentiable, NBest, Scores
from hf_reprlearn.ops.tracing import is_recording


def working_dtype(device: torch.device) -> torch.dtype:
    """Apple's GPUs have no float64."""
    return torch.float32 if device.type == "mps" else torch.float64


def _recursions(unary: Tensor) -> ModuleType:
    """A recorded graph takes the loop, which serves every batch size."""
    return scan if not is_recording() and scan.is_worthwhile(unary) else stepwise


def _ends(mask: Tensor) -> tuple[Tensor, Tensor]:
    """Mark the first and the last real position of each row, both as (batch, length, 1)."""
    count = mask.cumsum(1)
    return (mask & (count == 1))[..., None], (mask & (count == count[:, -1:]))[..., None]


def _potentials(scores: Scores, mask: Tensor) -> tuple[Tensor, Tensor]:
    """Return the emissions with the start and end scores added in and zeros where masked, and the transitions."""
    emissions, transitions, start, end = (tensor.to(working_dtype(mask.device)) for tensor in scores)
    first, last = _ends(mask)
    return emissions.where(mask[..., None], 0) + start.where(first, 0) + end.where(last, 0), transitions


def _gradients(of_unary: Tensor, of_transitions: Tensor, mask: Tensor) -> Scores:
    """The backward pass of `_potentials`."""
    of_start, of_end = (of_unary.where(end, 0).sum((0, 1)) for end in _ends(mask))
    return Scores(of_unary.where(mask[..., None], 0), of_transitions, of_start, of_end)


class _Lattice:
    """A finished forward pass. It keeps (batch, length, tags), where autograd would keep a factor of `tags` more."""

    def __init__(self, unary: Tensor, transitions: Tensor, mask: Tensor) -> None:
        self.transitions, self.mask, self.recursions = transitions, mask, _recursions(unary)
        self.arriving = self.recursions.arriving(unary, transitions, mask)
        self.alpha = (self.arriving + unary).where(mask[..., None], -math.inf)

    def log_z(self) -> Tensor:
        """Return (batch,), as the sum of how much each position adds to the total of all prefixes.

        That is the total which leaves it less the total which arrives, so the constant in `arriving` cancels.
        """
        first, last = _ends(self.mask)
        leaving = (self.alpha + self.transitions.logsumexp(1).where(~last, 0)).logsumexp(2)
        arrived = self.arriving.logsumexp(2).clamp(min=torch.finfo(leaving.dtype).min).where(~first[..., 0], 0)
        total = (leaving - arrived).where(self.mask, 0).sum(1)
        return total.masked_fill(total.isposinf(), math.nan)

    def pass_back(self, sources: Tensor) -> tuple[Tensor, Tensor]:
        """Return the gradients of `unary` and the transitions, given that of log alpha."""
        return self.recursions.pass_back(self.alpha, self.transitions, self.mask, sources)

    def expectations(self, weights: Tensor) -> tuple[Tensor, Tensor]:
        """Return the gradient of `weights @ log Z`: marginals (batch, length, tags) and transition counts (from, to).

        At the last position the marginals are softmax(alpha). They are passed back from there, so no beta is needed.
        """
        closing = _ends(self.mask)[1] & ~self.alpha.isneginf().all(2, keepdim=True)
        return self.pass_back((self.alpha.softmax(2) * weights[:, None, None]).where(closing, 0))


def log_likelihood(scores: Scores, mask: Tensor, tags: Tensor) -> Differentiable:
    """Return (batch,): log Z of the paths that agree with the tags, less log Z of all. Both run as one batch."""
    unary, transitions = _potentials(scores, mask)
    tags = tags.where(mask, UNKNOWN_INDEX)[..., None]
    agrees = (tags == UNKNOWN_INDEX) | (tags == torch.arange(len(transitions), device=tags.device))
    both = _Lattice(torch.cat([unary.where(agrees, -math.inf), unary]), transitions, mask.repeat(2, 1))
    agreeing, everything = both.log_z().unflatten(0, (2, -1))
    impossible = agreeing.isneginf() & ~everything.isnan()

    def backward(gradient: Tensor) -> Scores:
        weights = gradient.masked_fill(impossible, 0)
        of_unary, of_transitions = both.expectations(torch.cat([weights, -weights]))
        return _gradients(of_unary.unflatten(0, (2, -1)).sum(0), of_transitions, mask)

    difference = (agreeing - everything).clamp(max=0)  # Rounding can push it above zero.
    return Differentiable(difference.masked_fill(impossible, -math.inf), backward)


def log_marginals(scores: Scores, mask: Tensor) -> Differentiable:
    """Return (batch, length, tags): log_softmax(log alpha + log beta). Beta is what arrives in the reversed chain."""
    unary, transitions = _potentials(scores, mask)
    ahead, behind = _Lattice(unary, transitions, mask), _Lattice(unary.flip(1), transitions.T, mask.flip(1))
    joint = ahead.alpha + behind.arriving.flip(1)
    is_fixed = joint.isneginf() | ~mask[..., None]
    normalised = joint.log_softmax(2).masked_fill(is_fixed, -math.inf)

    def backward(gradient: Tensor) -> Scores:
        gradient = gradient.masked_fill(is_fixed, 0)
        of_joint = gradient - normalised.exp() * gradient.sum(2, keepdim=True)
        of_prefixes, counts = ahead.pass_back(of_joint)
        of_suffixes, reversed_counts = behind.pass_back(of_joint.flip(1))
        of_unary = of_prefixes + of_suffixes.flip(1) - of_joint  # Both hold the position's own share.
        return _gradients(of_unary, counts + reversed_counts.T, mask)

    return Differentiable(normalised.where(mask[..., None], 0), backward)


def marginals(scores: Scores, mask: Tensor) -> Tensor:
    """Return (batch, length, tags)."""
    unary, transitions = _potentials(scores, mask)
    lattice = _Lattice(unary, transitions, mask)
    return lattice.expectations(torch.ones_like(unary[:, 0, 0]))[0].where(mask[..., None], 0)


def decode(scores: Scores, mask: Tensor) -> Tensor:
    """Return (batch, length). Ties go to the lower tag."""
    unary, transitions = _potentials(scores, mask)
    best, pointers = _recursions(unary).viterbi(unary, transitions, mask)
    last = best.where(_ends(mask)[1], 0).sum(1).argmax(1, keepdim=True)
    return _trace_back(last, pointers, mask)[:, 0].where(mask, IGNORE_INDEX)


def nbest(scores: Scores, mask: Tensor, n: int) -> NBest:
    """Return paths (batch, n, length) and their log-probabilities (batch, n). A state is `tag * n + rank`.

    The search is always a loop over positions.
    """
    unary, transitions = _potentials(scores, mask)
    leaving = transitions.repeat_interleave(n, dim=0).T  # (to, states)
    best = unary.new_full((len(mask), len(transitions), n), -math.inf)
    incoming = best.clone()
    incoming[:, :, 0] = best[:, 0, 0] = 0  # An empty row keeps this `best`, so it has exactly one path.
    pointers = mask.new_empty(*mask.shape, len(transitions), n, dtype=torch.long)
    for t in range(mask.shape[1]):
        best = (incoming + unary[:, t, :, None]).where(mask[:, t, None, None], best)
        # A stable sort, unlike topk, breaks ties as `decode` does.
        onward, pointer = (best.flatten(1)[:, None] + leaving).sort(dim=2, descending=True, stable=True)
        incoming = onward[..., :n].where(mask[:, t, None, None], incoming)
        pointers[:, t] = pointer[..., :n]
    totals, states = (part[:, :n] for part in best.flatten(1).sort(dim=1, descending=True, stable=True))
    log_z = _Lattice(unary, transitions, mask).log_z()[:, None]
    log_probabilities = (totals - log_z).masked_fill(log_z.isneginf(), -math.inf)
    real = (log_probabilities > -math.inf)[..., None] & mask[:, None]
    return NBest((_trace_back(states, pointers.flatten(2), mask) // n).where(real, IGNORE_INDEX), log_probabilities)


def _trace_back(last: Tensor, pointers: Tensor, mask: Tensor) -> Tensor:
    """Follow last states (batch, n) back to (batch, n, length). `pointers[:, t]` maps a next state to that at t."""
    staying = torch.arange(pointers.shape[2], device=mask.device)
    pointers = pointers.where(mask[..., None] & ~_ends(mask)[1], staying)
    return (stepwise if is_recording() else scan).trace_back(last, pointers).mT.contiguous()
