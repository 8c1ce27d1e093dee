"""The questions that a batch of chains answers: check the arguments, then hand them to a fast implementation.

`mask` is (batch, length), nonzero on real tokens, and may have any pattern; None means that all are real. Results are
float64 if any score is, and float32 otherwise.
"""

import torch
from torch import Tensor

from hf_reprlearn.ops.chain import backends
from hf_reprlearn.ops.chain.backends import Backend, answer, result_dtype
from hf_reprlearn.ops.chain.scores import IGNORE_INDEX, NBest, Scores


def log_likelihood(scores: Scores, tags: Tensor, mask: Tensor | None = None, *, backend: Backend = "auto") -> Tensor:
    """Return log p(tags) as (batch,). In `tags` (batch, length), -100 is left out and -1 is summed over.

    Tags that no possible path agrees with give -inf, and that row gets a gradient of zero.
    """
    mask = _checked_mask(scores, mask)
    tags = _checked_tags(scores, tags, mask)
    mask = tags != IGNORE_INDEX
    if mask.shape[1] == 0:
        scores, mask = _with_a_masked_position(scores)
        tags = torch.full_like(mask, IGNORE_INDEX, dtype=torch.long)
    return answer("log_likelihood", backend, scores, mask, tags)


def log_marginals(scores: Scores, mask: Tensor | None = None, *, backend: Backend = "auto") -> Tensor:
    """Return the log of each tag's probability as (batch, length, tags), with a gradient, and zeros where masked.

    A tag on no possible path gets -inf, and passes no gradient back.
    """
    mask = _checked_mask(scores, mask)
    if mask.shape[1] == 0:
        return answer("log_marginals", backend, *_with_a_masked_position(scores))[:, :0]
    return answer("log_marginals", backend, scores, mask)


@torch.no_grad()
def decode(scores: Scores, mask: Tensor | None = None, *, backend: Backend = "auto") -> Tensor:
    """Return the best path as (batch, length), -100 where masked. Where there is none, the tags are merely in range."""
    mask = _checked_mask(scores, mask)
    if mask.shape[1] == 0:
        return mask.long()
    return answer("decode", backend, scores, mask)


@torch.no_grad()
def marginals(scores: Scores, mask: Tensor | None = None, *, backend: Backend = "auto") -> Tensor:
    """Return each tag's probability as (batch, length, tags), zero where masked or where no path is possible."""
    mask = _checked_mask(scores, mask)
    if mask.shape[1] == 0:
        return torch.zeros_like(scores.emissions, dtype=result_dtype(scores))
    return answer("marginals", backend, scores, mask)


@torch.no_grad()
def nbest(scores: Scores, mask: Tensor | None = None, n: int = 5, *, backend: Backend = "auto") -> NBest:
    """Return the `n` most probable paths, best first."""
    if isinstance(n, bool) or not isinstance(n, int) or n < 1:
        raise ValueError(f"n={n!r} is not a number of paths; pass an integer of 1 or more.")
    mask = _checked_mask(scores, mask)
    length = mask.shape[1]
    if length == 0:
        scores, mask = _with_a_masked_position(scores)
    paths, log_probabilities = backends.nbest(backend, scores, mask, n)
    # Rounding can push the log-probability of a certain path above zero.
    return NBest(paths[..., :length], log_probabilities.clamp(max=0).to(result_dtype(scores)))


def _with_a_masked_position(scores: Scores) -> tuple[Scores, Tensor]:
    """Widen a batch of length zero, so that no implementation has to handle one."""
    emissions = torch.nn.functional.pad(scores.emissions, (0, 0, 0, 1))
    return scores._replace(emissions=emissions), emissions.new_zeros(emissions.shape[:2], dtype=torch.bool)


def _checked_mask(scores: Scores, mask: Tensor | None) -> Tensor:
    """Check that the scores and the mask fit one another, and return the mask as booleans."""
    emissions, transitions, start, end = scores
    _check_is_tensor("emissions", emissions)
    size = start.numel()
    if size == 0 or (transitions.shape, start.shape, end.shape) != ((size, size), (size,), (size,)):
        shapes = ", ".join(str(tuple(tensor.shape)) for tensor in (transitions, start, end))
        raise ValueError(f"transitions, start and end have shapes {shapes}; expected (tags, tags), (tags,), (tags,).")
    if emissions.dim() != 3 or emissions.shape[2] != size:
        raise ValueError(f"emissions have shape {tuple(emissions.shape)}; expected (batch, length, {size}).")
    if transitions.device != emissions.device:
        raise ValueError(f"emissions are on {emissions.device} but transitions on {transitions.device}; move one.")
    if mask is None:
        return emissions.new_ones(emissions.shape[:2], dtype=torch.bool)
    _check_one_for_each_position("mask", mask, emissions)
    return mask.to(emissions.device, torch.bool)


def _checked_tags(scores: Scores, tags: Tensor, mask: Tensor) -> Tensor:
    """Check the shape and the type of the tags, and return them as int64 with -100 where masked."""
    _check_one_for_each_position("tags", tags, scores.emissions)
    if tags.is_floating_point() or tags.is_complex():
        raise ValueError(f"tags have dtype {tags.dtype}; expected integers.")
    return tags.to(mask.device, torch.long).where(mask, IGNORE_INDEX)


def _check_is_tensor(name: str, value: object) -> None:
    if not isinstance(value, Tensor):
        raise TypeError(f"{name} must be a tensor, not {type(value).__name__}.")


def _check_one_for_each_position(name: str, values: Tensor, emissions: Tensor) -> None:
    _check_is_tensor(name, values)
    if values.shape != emissions.shape[:2]:
        raise ValueError(
            f"The shape of {name} is {tuple(values.shape)}; expected {tuple(emissions.shape[:2])}, "
            "the (batch, length) of the emissions."
        )
