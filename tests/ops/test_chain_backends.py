"""The numba and torch implementations against the reference."""

import itertools
import math

import pytest
import torch

from hf_reprlearn.ops import chain
from hf_reprlearn.ops.chain import IGNORE_INDEX, UNKNOWN_INDEX, Scores
from tests.ops.chain_cases import (
    KINDS,
    assert_close,
    assert_likelihood_matches_reference,
    assert_log_marginals_match_reference,
    assert_predictions_match_reference,
    gradients,
    leaves,
    on_every_backend,
    random_scores,
    with_some,
)

pytestmark = on_every_backend

EVERY_MASK = torch.tensor(list(itertools.product([False, True], repeat=4)))


def assert_matches_reference(scores, tags, mask, backend, device):
    for labels in tags, with_some(tags):
        assert_likelihood_matches_reference(scores, labels, mask, backend, device)
    assert_log_marginals_match_reference(scores, mask, backend, device)
    assert_predictions_match_reference(scores, mask, backend, device)


@pytest.mark.parametrize("kind", KINDS)
def test_every_mask_of_four_positions(kind, backend, device):
    scores = random_scores(16, 4, 3, kind=kind)
    assert_matches_reference(scores, torch.randint(3, (16, 4)), EVERY_MASK, backend, device)


@pytest.mark.parametrize("kind", KINDS)
def test_longer_chains_labelled_with_their_best_path(kind, backend, device):
    """Unlike random tags, the best path is possible whenever any is."""
    scores = random_scores(3, 14, 9, kind=kind, seed=1)
    mask = torch.rand(3, 14) < 0.8
    assert_matches_reference(scores, chain.decode(scores, mask, backend="torch"), mask, backend, device)


@pytest.mark.parametrize("size", [1, 2, 4, 8, 17, 33])
def test_any_number_of_tags(size, backend, device):
    scores = random_scores(2, 5, size)
    assert_matches_reference(scores, torch.randint(size, (2, 5)), torch.rand(2, 5) < 0.8, backend, device)


def test_ignored_and_unknown_tags_in_any_arrangement(backend, device):
    tags = torch.tensor(list(itertools.product([IGNORE_INDEX, UNKNOWN_INDEX, 0, 2], repeat=3)))
    mask = torch.ones_like(tags, dtype=torch.bool)
    assert_likelihood_matches_reference(random_scores(len(tags), 3, 3), tags, mask, backend, device)


@pytest.mark.parametrize("step", [5.0, 150.0, 199.0, 201.0, 800.0, 1e4])
@pytest.mark.parametrize("crossing", [-math.inf, -1e5, -199.0])
def test_a_path_too_unlikely_to_represent_later_becomes_the_best(step, crossing, backend, device):
    """Tag 1 falls behind by more than float64's exponent spans, then gains it all back and a little more."""
    steps = max(1, math.ceil(800 / step))
    emissions = torch.zeros(1, 2 * steps, 2, dtype=torch.float64)
    emissions[0, :steps, 1], emissions[0, steps:, 1] = -step, step
    transitions = torch.tensor([[0, crossing], [crossing, 0]], dtype=torch.float64)
    scores = Scores(emissions, transitions, emissions.new_zeros(2), emissions.new_tensor([0, 1]))
    tags, mask = torch.ones(1, 2 * steps, dtype=torch.long), torch.ones(1, 2 * steps, dtype=torch.bool)
    assert_likelihood_matches_reference(scores, tags, mask, backend, device)
    assert_predictions_match_reference(scores, mask, backend, device, n=1)
    if crossing < -1e4:
        likelihood = chain.log_likelihood(leaves(scores, device), tags, backend=backend)
        assert likelihood.exp().item() == pytest.approx(math.e / (1 + math.e))


def test_one_extreme_row_among_ordinary_ones(backend, device):
    scores = random_scores(4, 6, 3)
    scores.emissions[1] *= 1e4
    scores.emissions[2, 4] = -math.inf
    assert_matches_reference(scores, torch.randint(3, (4, 6)), torch.ones(4, 6, dtype=torch.bool), backend, device)


def test_asking_for_more_paths_than_exist_lists_them_all(backend, device):
    scores = random_scores(16, 4, 2)
    assert_predictions_match_reference(scores, EVERY_MASK, backend, device, n=20)
    log_probabilities = chain.nbest(leaves(scores, device), EVERY_MASK, 20, backend=backend).log_probabilities
    assert log_probabilities.isfinite().sum(1).tolist() == (2 ** EVERY_MASK.sum(1)).tolist()
    assert log_probabilities.exp().sum(1).tolist() == pytest.approx([1] * 16)


def test_ties_go_to_the_lower_tag_and_give_distinct_paths(backend, device):
    scores = Scores(*(torch.zeros_like(x, device=device) for x in random_scores(1, 3, 2)))
    paths = chain.nbest(scores, n=8, backend=backend).paths[0].tolist()
    assert chain.decode(scores, backend=backend)[0].tolist() == paths[0] == [0, 0, 0]
    assert len(set(map(tuple, paths))) == 8


@pytest.mark.parametrize(("batch", "length"), [(2, 0), (0, 3), (0, 0), (2, 3)])
def test_a_batch_without_real_tokens(batch, length, backend, device):
    scores = leaves(random_scores(batch, length, 3), device)
    mask = torch.zeros(batch, length, dtype=torch.bool)
    likelihood = chain.log_likelihood(scores, mask.long(), mask, backend=backend)
    assert likelihood.tolist() == [0] * batch
    assert not any(gradient.any() for gradient in torch.autograd.grad(likelihood.sum(), scores))
    assert_close(chain.decode(scores, mask, backend=backend), torch.full((batch, length), IGNORE_INDEX))
    assert_close(chain.marginals(scores, mask, backend=backend), torch.zeros_like(scores.emissions))
    log_marginals = chain.log_marginals(scores, mask, backend=backend)
    assert_close(log_marginals, torch.zeros_like(scores.emissions))
    assert not any(gradient.any() for gradient in torch.autograd.grad(log_marginals.sum(), scores))
    paths, log_probabilities = chain.nbest(scores, mask, 2, backend=backend)
    assert_close(paths, torch.full((batch, 2, length), IGNORE_INDEX))
    assert log_probabilities.tolist() == [[0, -math.inf]] * batch


@pytest.mark.parametrize("junk", [math.nan, math.inf, -math.inf])
def test_nothing_under_the_mask_is_read(junk, backend, device):
    scores = random_scores(16, 4, 3)
    scores.emissions[~EVERY_MASK] = junk
    tags = torch.randint(3, (16, 4)).masked_fill(~EVERY_MASK, 10**9)
    assert_matches_reference(scores, tags, EVERY_MASK, backend, device)


@pytest.mark.parametrize("junk", [math.nan, math.inf])
@pytest.mark.parametrize("position", [0, 2, 4])
@pytest.mark.parametrize("tag", [0, 1, UNKNOWN_INDEX])
def test_a_broken_emission_shows_in_its_own_row_only(junk, position, tag, backend, device):
    clean, tags = leaves(random_scores(2, 5, 3), device), torch.full((2, 5), tag)
    broken = leaves(clean, device)
    with torch.no_grad():
        broken.emissions[0, position, 1] = junk

    def answers(scores):
        likelihood = chain.log_likelihood(scores, tags, backend=backend)
        return (
            likelihood,
            gradients(likelihood.sum(), scores)[0],
            chain.marginals(scores, backend=backend),
            chain.decode(scores, backend=backend),
            *chain.nbest(scores, backend=backend),
        )

    likelihood, gradient, marginals, best, paths, log_probabilities = actual = answers(broken)
    assert_close([x[1] for x in actual], [x[1] for x in answers(clean)])
    assert likelihood[0].isnan()
    assert gradient[0].isnan().any()  # Loss scaling skips a step only if the overflow reaches the gradients.
    assert marginals[0].isnan().any()
    assert set(best[0].tolist()) <= {0, 1, 2}
    assert (paths[0] == IGNORE_INDEX).all()
    assert log_probabilities[0].isnan().all()


@pytest.mark.parametrize("junk", [math.nan, math.inf])
@pytest.mark.parametrize("name", Scores._fields)
def test_scores_that_are_broken_throughout_give_nan_and_valid_tags(name, junk, backend, device):
    scores = random_scores(2, 5, 3)
    getattr(scores, name).fill_(junk)
    scores = leaves(scores, device)
    likelihood = chain.log_likelihood(scores, torch.randint(3, (2, 5)), backend=backend)
    assert likelihood.isnan().all()
    assert gradients(likelihood.sum(), scores)[0].isnan().any()
    assert chain.marginals(scores, backend=backend).isnan().any()
    assert set(chain.decode(scores, backend=backend).flatten().tolist()) <= {0, 1, 2}
    assert (chain.nbest(scores, backend=backend).paths == IGNORE_INDEX).all()


def test_strided_arguments_give_the_same_answers_and_are_left_unchanged(backend, device):
    scores = random_scores(5, 3, 4)
    scores = scores._replace(emissions=scores.emissions.transpose(0, 1), transitions=scores.transitions.T)
    tags, mask = torch.randint(4, (5, 3)).T, (torch.rand(5, 3) < 0.8).T
    before = [x.clone() for x in (*scores, tags, mask)]
    assert_matches_reference(scores, tags, mask, backend, device)
    assert_close([*scores, tags, mask], before, tolerance=0)


def test_a_retained_graph_gives_the_same_gradient_again(backend, device):
    scores = leaves(random_scores(3, 5, 4), device)
    for tags in torch.randint(4, (3, 5)), with_some(torch.randint(4, (3, 5))):
        total = chain.log_likelihood(scores, tags, backend=backend).sum()
        first = torch.autograd.grad(total, scores, retain_graph=True)
        assert_close(torch.autograd.grad(total, scores), first, tolerance=0)
