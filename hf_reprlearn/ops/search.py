"""Greedy search and beam search, in which a text leaves the batch once its result is certain.

The reference is `generate` of transformers. These keep its rules for ranking and stopping, and so find what it finds.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import torch
from torch import Tensor
from torch.nn import functional

from hf_reprlearn.ops.shortlist import shortlist

_NO_HYPOTHESIS = -1e9  # the score of an empty place in a beam


class Remaining:
    """The texts that stay in a batch. The last of them take the places of those that leave, so few have to move.

    Args:
        is_done: For each text, whether it may leave.
        count: How many stay, which is at least those that are not done.
    """

    def __init__(self, is_done: Sequence[bool], count: int, device: torch.device) -> None:
        movers = [text for text in range(count, len(is_done)) if not is_done[text]]
        places = [text for text in range(count) if is_done[text]][: len(movers)]
        self.count = count
        self.places, self.movers = torch.tensor([places, movers], dtype=torch.long).to(device, non_blocking=True)

    def compact(self, values: Tensor) -> Tensor:
        """Move the rows of `(texts, ...)` in place, and return a view of those that stay."""
        if len(self.movers):
            values[self.places] = values[self.movers]
        return values[: self.count]


class Steps(Protocol):
    """A decoder that remembers what each beam of each text has read."""

    def read(self, tokens: Tensor) -> Tensor:
        """Map `(texts, beams)` to the next logits, `(texts, beams, vocabulary)`. At first one beam may do for all."""

    def follow(self, parents: Tensor) -> None:
        """Let each beam go on from one of its text's beams, given as `(texts, beams)`."""

    def keep(self, remaining: Remaining) -> None:
        """Forget the other texts."""


class Rules(NamedTuple):
    """What a search looks for. The first three are as in `generate`.

    Args:
        max_tokens: The most that any text may get.
        end_ids: `(count,)`, the tokens that end a text.
        fill_id: What follows the end in the result.
        adjust: Maps `(rows, length)` tokens and `(rows, vocabulary)` scores to new scores, each row by itself.
    """

    num_beams: int
    length_penalty: float
    early_stopping: bool | str
    max_tokens: int
    end_ids: Tensor
    fill_id: int
    adjust: Callable[[Tensor, Tensor], Tensor] | None = None


class Hypotheses(NamedTuple):
    """Each text's hypotheses, best first.

    Args:
        tokens: `(texts, beams, length)`, which begin with the start token.
        lengths: `(texts, beams)`, without it.
        scores: `(texts, beams)`, log p / length ** length_penalty. Greedy search computes none, and leaves zeros.
    """

    tokens: Tensor
    lengths: Tensor
    scores: Tensor


class _Search:
    """The open hypotheses of the texts in the batch, `(texts, beams, length)`, and their finished ones."""

    def __init__(self, starts: Tensor, limits: Tensor, rules: Rules) -> None:
        self.rules = rules
        self.limits = limits.clamp(max=rules.max_tokens)[:, None]
        self.open = starts[:, None, None].repeat(1, rules.num_beams, 1)
        self.log_probs = torch.zeros(self.open.shape[:2], dtype=torch.float32, device=starts.device)
        self.finished = Hypotheses(self.open.clone(), torch.zeros_like(self.open[..., 0]), self.log_probs.clone())
        self.is_done = torch.zeros_like(self.limits, dtype=torch.bool)

    def advance(self, steps: Steps, length: int) -> None:
        """Write the token that gives the hypotheses this length."""
        raise NotImplementedError

    def keep(self, remaining: Remaining) -> None:
        own = self.limits, self.open, self.log_probs, self.is_done
        self.limits, self.open, self.log_probs, self.is_done = map(remaining.compact, own)
        self.finished = Hypotheses(*map(remaining.compact, self.finished))

    def adjusted(self, scores: Tensor) -> Tensor:
        if self.rules.adjust is None:
            return scores
        return self.rules.adjust(self.open[:, : scores.size(1)].flatten(0, 1), scores.flatten(0, 1)).view_as(scores)

    def ends(self, tokens: Tensor, length: int) -> Tensor:
        return (tokens[..., None] == self.rules.end_ids).any(2) | (self.limits <= length)


class _GreedySearch(_Search):
    def advance(self, steps: Steps, length: int) -> None:
        tokens = self.adjusted(steps.read(self.open[..., -1]).float()).argmax(2)
        self.open = torch.cat([self.open, tokens[..., None]], dim=2)
        written = torch.cat([self.finished.tokens, tokens.masked_fill(self.is_done, self.rules.fill_id)[..., None]], 2)
        self.finished = Hypotheses(written, self.finished.lengths + ~self.is_done, self.finished.scores)
        self.is_done = self.is_done | self.ends(tokens, length)


class _BeamSearch(_Search):
    def __init__(self, starts: Tensor, limits: Tensor, rules: Rules) -> None:
        super().__init__(starts, limits, rules)
        self.log_probs[:, 1:] = _NO_HYPOTHESIS
        self.finished.scores.fill_(_NO_HYPOTHESIS)

    def advance(self, steps: Steps, length: int) -> None:
        beams = self.rules.num_beams
        log_probs, parents, tokens = self._candidates(steps.read(self.open[..., -1]).float())
        candidates, ends = torch.cat([_pick(self.open, parents), tokens[..., None]], dim=2), self.ends(tokens, length)
        self._finish(candidates[:, :beams], log_probs[:, :beams], ends[:, :beams], length)
        self.log_probs, chosen = (log_probs + ends * _NO_HYPOTHESIS).topk(beams)
        self.open = _pick(candidates, chosen)
        self.is_done = self.is_done | (self.limits <= length) | self._is_settled(length)
        steps.follow(parents.gather(1, chosen))

    def _candidates(self, logits: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the log-probability, the beam and the token of so many best continuations that enough stay open."""
        count, vocabulary = max(2, 1 + len(self.rules.end_ids)) * self.rules.num_beams, logits.size(2)
        totals = self.adjusted(torch.log_softmax(logits, 2, out=logits if logits.is_cpu else None))
        totals = totals.expand(-1, self.rules.num_beams, -1).contiguous().add_(self.log_probs[..., None]).flatten(1)
        if totals.is_cpu:
            columns = shortlist(totals, count)
            best, places = totals.gather(1, columns).topk(count)
            places = columns.gather(1, places)
        else:
            best, places = totals.topk(count)
        return best, places // vocabulary, places % vocabulary

    def _finish(self, candidates: Tensor, log_probs: Tensor, ends: Tensor, length: int) -> None:
        """Rank the candidates that end among the finished hypotheses."""
        before = self.finished
        scores = (log_probs / length**self.rules.length_penalty).masked_fill(self.is_done | ~ends, -math.inf)
        scores, best = torch.cat([before.scores, scores], dim=1).topk(self.rules.num_beams)
        tokens = torch.cat([functional.pad(before.tokens, (0, 1), value=self.rules.fill_id), candidates], dim=1)
        lengths = functional.pad(before.lengths, (0, self.rules.num_beams), value=length)
        self.finished = Hypotheses(_pick(tokens, best), lengths.gather(1, best), scores)

    def _is_settled(self, length: int) -> Tensor:
        """Whether no open hypothesis is expected to displace a finished one."""
        rules, worst = self.rules, self.finished.scores[:, -1:]
        best_length = rules.max_tokens if rules.early_stopping == "never" and rules.length_penalty > 0 else length
        is_settled = ~(self.log_probs[:, :1] / best_length**rules.length_penalty > worst)
        return is_settled | (worst > _NO_HYPOTHESIS) if rules.early_stopping is True else is_settled


def _pick(tokens: Tensor, beams: Tensor) -> Tensor:
    return tokens.gather(1, beams[..., None].expand(-1, -1, tokens.size(2)))


def _batch_size(texts: int) -> int:
    """Round up to three significant bits. Each new size costs a move of the cache, and may need kernels of its own."""
    unit = 1 << max(texts.bit_length() - 3, 0)
    return -(-texts // unit) * unit


def search(steps: Steps, starts: Tensor, limits: Tensor, rules: Rules, check_every: int = 1) -> Hypotheses:
    """Find the best hypotheses for a batch of texts.

    Args:
        steps: The decoder.
        starts: `(texts,)`, its first inputs.
        limits: `(texts,)`, the most tokens that each text may get.
        rules: With one beam, the search is greedy.
        check_every: After how many steps the host asks which texts are done, and so waits for the device.
    """
    state = (_GreedySearch if rules.num_beams == 1 else _BeamSearch)(starts, limits, rules)
    texts = torch.arange(len(starts), device=starts.device)
    found = Hypotheses(*(each.clone() for each in state.finished))
    for length in range(1, rules.max_tokens + 1):
        state.advance(steps, length)
        if length == rules.max_tokens:
            break
        if length % check_every:
            continue
        is_done = state.is_done[:, 0].tolist()
        if all(is_done):
            break
        if (count := _batch_size(is_done.count(False))) < len(texts):
            found, remaining = _recorded(found, texts, state), Remaining(is_done, count, starts.device)
            texts = remaining.compact(texts)
            state.keep(remaining)
            steps.keep(remaining)
    return _recorded(found, texts, state)


def _recorded(found: Hypotheses, texts: Tensor, state: _Search) -> Hypotheses:
    """Write the finished hypotheses of the texts that are in the batch into those of all."""
    more = state.finished.tokens.size(2) - found.tokens.size(2)
    found = found._replace(tokens=functional.pad(found.tokens, (0, more), value=state.rules.fill_id))
    return Hypotheses(*(of_all.index_copy(0, texts, own) for of_all, own in zip(found, state.finished, strict=True)))
