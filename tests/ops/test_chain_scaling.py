"""Very long chains stay exact, and cost no more than their length accounts for."""

import tracemalloc

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from hf_reprlearn.ops import chain
from tests.ops.chain_cases import NEEDS_CUDA, assert_close, gradients, leaves, random_scores


def answers(scores, tags, backend):
    likelihood = chain.log_likelihood(scores, tags, backend=backend)
    return (
        likelihood,
        gradients(likelihood.sum(), scores)[0],
        chain.marginals(scores, backend=backend),
        chain.decode(scores, backend=backend),
        chain.nbest(scores, n=2, backend=backend).paths[:, 0],
    )


@pytest.mark.parametrize("scale", [1, 1e4])
@pytest.mark.parametrize(
    ("backend", "device", "length"),
    [("numba", "cpu", 200_000), ("torch", "cpu", 1000), pytest.param("auto", "cuda", 1000, marks=NEEDS_CUDA)],
)
def test_a_long_chain_equals_its_closed_form(scale, backend, device, length):
    """When a transition's score is one term for each of its tags, the positions are independent softmaxes."""
    scores = random_scores(1, length, 3)
    leaving, arriving = torch.randn(2, 3, dtype=torch.float64)
    scores = scores._replace(emissions=scores.emissions * scale, transitions=leaving[:, None] + arriving)
    logits = scores.emissions + leaving + arriving
    logits[:, 0] += scores.start - arriving
    logits[:, -1] += scores.end - leaving
    tags = torch.randint(3, (1, length))
    observed, probabilities = torch.nn.functional.one_hot(tags, 3), logits.softmax(2)
    likelihood, best = (logits.log_softmax(2) * observed).sum((1, 2)), logits.argmax(2)
    expected = likelihood, observed - probabilities, probabilities, best, best
    assert_close(answers(leaves(scores, device), tags, backend), expected)


@pytest.mark.parametrize("kind", ["ordinary", "emissions of 1e4"])
def test_numba_holds_a_few_numbers_for_each_token_and_tag(kind):
    length, size = 20_000, 20
    answers(leaves(random_scores(1, 4, size, kind=kind)), torch.randint(size, (1, 4)), "numba")  # Compile first.
    scores, tags = leaves(random_scores(1, length, size, kind=kind)), torch.randint(size, (1, length))
    tracemalloc.start()
    try:
        answers(scores, tags, "numba")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert 1 < peak / scores.emissions.nbytes < 12  # Keeping each pair of tags would take 20.


class ElementCounter(TorchDispatchMode):
    """Counts the elements that operations write, which bounds both time and memory."""

    written = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        if not operation.is_view:
            parts = result if isinstance(result, tuple | list) else [result]
            self.written += sum(part.numel() for part in parts if isinstance(part, torch.Tensor))
        return result


@pytest.mark.parametrize("size", [3, 90], ids=["scan", "loop"])
def test_the_work_of_the_torch_path_is_linear_in_the_length(size):
    """Each round of a scan also writes a few numbers that do not depend on the length."""

    def work(length):
        scores, tags = leaves(random_scores(1, length, size)), torch.randint(size, (1, length))
        with ElementCounter() as counter:
            answers(scores, tags, "torch")
        return counter.written

    first, second, third = (work(2 * length) - work(length) for length in (4, 8, 16))
    assert third - second == 2 * (second - first) > 0
