"""A head that points at an answer several times, and averages its predictions (Liu et al. 2018)."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from hf_reprlearn.nn.pointers import OUT_OF_REACH
from hf_reprlearn.nn.recurrent import step_layer
from hf_reprlearn.ops.masking import masked_softmax


class StochasticAnswer(nn.Module):
    """The answer module of Liu et al. 2018, "Stochastic Answer Networks for Machine Reading Comprehension".

    With the question's vectors Q and the passage's vectors M, the memory, each step t from 0 has a state and points:

        s[0] = softmax(w · Q) Q
        s[t] = GRU(s[t - 1], softmax(s[t - 1] W_read M) M)
        start[t] = softmax(s[t] W_start M)
        end[t] = softmax([s[t]; start[t] M] W_end M)

    The prediction is the mean of the steps' probabilities. In training, each example leaves random steps out of that
    mean, so that no step can rely on another to be right.

    The paper always answers, so its probabilities add up to 1 over any passage. Here the memory has one more vector,
    which is learnt and stands for no answer. It takes the probability of a window that lacks the answer, which makes
    the spans of different windows comparable.

    Args:
        size: The width of the question's and the passage's vectors, and of the state.
        num_steps: The number of predictions. With 1, the GRU is not used.
        step_dropout: The chance that a step is left out. If all would be, a random one is kept.
    """

    def __init__(self, size: int, num_steps: int, step_dropout: float) -> None:
        super().__init__()
        self.num_steps, self.step_dropout = num_steps, step_dropout
        self.question_score = nn.Linear(size, 1, bias=False)
        self.to_read = nn.Linear(size, size, bias=False)
        self.gru = nn.GRU(size, size, batch_first=True)
        self.to_start = nn.Linear(size, size, bias=False)
        self.to_end = nn.Linear(2 * size, size, bias=False)
        self.sentinel = nn.Parameter(torch.empty(size))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.zeros_(self.sentinel)

    def forward(self, passage: Tensor, mask: Tensor, question: Tensor, question_mask: Tensor) -> tuple[Tensor, Tensor]:
        """Point at the answer.

        Args:
            passage: `(batch, length, size)`.
            mask: `(batch, length)`, true on the passage's tokens.
            question: `(batch, question_length, size)`.
            question_mask: `(batch, question_length)`, true on the question's tokens.

        Returns:
            The log-probabilities of start and end, `(batch, length, 2)`, and those of no answer, `(batch, 2)`. They
            are normalised together, and are float32 at any precision.
        """
        memory = torch.cat([passage, self.sentinel.to(passage.dtype).expand(len(passage), 1, -1)], dim=1)
        outside = ~functional.pad(mask, (0, 1), value=True)[:, None]  # (batch, 1, length + 1)

        def point(queries: Tensor) -> Tensor:
            return (queries @ memory.mT).float().masked_fill(outside, OUT_OF_REACH).log_softmax(2)

        def read(log_probabilities: Tensor) -> Tensor:
            return log_probabilities.exp().to(memory.dtype) @ memory

        weights = masked_softmax(self.question_score(question).mT, question_mask[:, None])
        steps = [(weights @ question).squeeze(1)]
        for _ in range(1, self.num_steps):
            found = read(point(self.to_read(steps[-1][:, None]))).squeeze(1)
            steps.extend(step_layer(self.gru, found, steps[-1:]))
        states = torch.stack(steps, dim=1)  # (batch, num_steps, size)
        starts = point(self.to_start(states))  # (batch, num_steps, length + 1)
        ends = point(self.to_end(torch.cat([states, read(starts)], dim=2)))
        mean = self._log_mean(torch.stack([starts, ends], dim=3))  # (batch, length + 1, 2)
        return mean[:, :-1], mean[:, -1]

    def _log_mean(self, log_probabilities: Tensor) -> Tensor:
        """Average `(batch, num_steps, places, 2)` over the steps that are kept, in log space."""
        if not (self.training and self.step_dropout):
            return log_probabilities.logsumexp(1) - math.log(self.num_steps)
        draws = torch.rand(len(log_probabilities), self.num_steps, 1, 1, device=log_probabilities.device)
        kept = (draws >= self.step_dropout) | (draws == draws.amax(1, keepdim=True))
        return log_probabilities.masked_fill(~kept, -math.inf).logsumexp(1) - kept.sum(1).log()
