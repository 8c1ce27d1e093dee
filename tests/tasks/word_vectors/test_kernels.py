"""The CPU kernels against the gradients of `forward`."""

import copy

import numpy as np
import pytest
import torch

from hf_reprlearn import CbowModel, FastTextModel, GloveModel, SkipGramModel, UserError
from hf_reprlearn.ops.vectors.draws import Draws, Sampler
from hf_reprlearn.tasks.word_vectors.kernels import GloveDescent, KernelStep, Word2VecDescent
from tests.vector_support import WORD2VEC, random_draws, small_model

RATE = 1e-4
FOUR_LETTERS = ["goat", "gold", "iron", "lead", "lima", "oslo", "rome", "zinc", "bern", "kyiv"]


def changes(model, before):
    return {name: (before.get_parameter(name) - value).detach() / RATE for name, value in model.named_parameters()}


@pytest.mark.parametrize("model_class", WORD2VEC)
@pytest.mark.parametrize("size", [16, 21])
def test_a_small_step_follows_the_gradient(model_class, size):
    """The kernels give each part of a mean the whole step, so its gradient counts as often as the mean has parts."""
    model, _ = small_model(model_class, FOUR_LETTERS, embedding_size=size, window=3)
    before, (batch, sentences) = copy.deepcopy(model), random_draws(model, size)
    expected, loss, rows = {name: 0 for name, _ in model.named_parameters()}, 0, []
    for sentence in sentences:
        for number, (word, window, negatives, place) in enumerate(sentence):
            rows.append((word, min(window, number), min(window, len(sentence) - 1 - number), negatives))
            parts = {CbowModel: sum(rows[-1][1:3]), SkipGramModel: 1, FastTextModel: 1 + 5 + 4}[model_class]
            labels = torch.full_like(batch["labels"], -100)
            labels[place] = word
            one = model(**batch | {"labels": labels}).loss
            loss += one.item()
            for name, gradient in zip(expected, torch.autograd.grad(one, list(model.parameters())), strict=True):
                expected[name] += gradient * (1 if name == "sampling.weight" else parts)

    draws = Draws(*(np.array(column, np.int32) for column in zip(*rows, strict=True)))
    assert Word2VecDescent(model).follow(draws, (RATE, RATE)) == pytest.approx(loss, rel=5e-3)
    for name, change in changes(model, before).items():
        assert expected[name].abs().max() > 1
        torch.testing.assert_close(change, expected[name], rtol=0, atol=0.01 * expected[name].abs().max().item())


@pytest.mark.parametrize("size", [16, 21])
def test_gloves_kernel_is_torchs_adagrad_on_one_pair_at_a_time(size):
    model, _ = small_model(GloveModel, embedding_size=size)
    reference, generator = copy.deepcopy(model), torch.Generator().manual_seed(0)
    words, contexts = torch.randint(3, 9, (2, 1, 40), generator=generator)
    batch = {"input_ids": words, "context_ids": contexts, "labels": 20 * torch.rand(1, 40, generator=generator)}
    batch["labels"][0, 7] = -100
    adagrad, expected = torch.optim.Adagrad(reference.parameters(), lr=0.1, initial_accumulator_value=1), 0
    for place in range(40):
        loss = reference(**{name: values[:, place : place + 1] for name, values in batch.items()}).loss
        adagrad.zero_grad()
        (loss / 2).backward()
        adagrad.step()
        expected += loss.item()
    arrays = {name: values.numpy() for name, values in batch.items()}
    actual = GloveDescent(model)(arrays, (0.1, 0.1), None, torch.optim.Adagrad(model.parameters()))
    assert actual == pytest.approx(expected, rel=1e-4)
    torch.testing.assert_close(model.state_dict(), reference.state_dict(), rtol=1e-4, atol=1e-4)


def test_windows_skip_dropped_words_and_stop_at_breaks_and_row_ends():
    sampler = Sampler(np.array([0, 0, -1, 1, 1, 1]), np.array([0, 0, 0, 1, 1, 1.0]), window=10**6, num_negatives=1)
    draws = sampler(np.array([[3, 1, 4, 5, 2, 2, 4], [5, 3, 2, 4, 0, 0, 0]]), np.random.default_rng(0))
    assert [column.tolist() for column in draws[:3]] == [
        [3, 4, 5, 4, 5, 3, 4],
        [0, 1, 2, 0, 0, 1, 0],
        [2, 1, 0, 0, 1, 0, 0],
    ]


def test_the_draws_have_the_right_distributions():
    random = np.random.default_rng(0)
    keep, noise = random.random(30), random.random(30) ** 4 * (np.arange(30) % 7 > 0)
    draws = Sampler(keep, noise, window=4, num_negatives=3)(np.tile(np.arange(30), (1, 20_000)), random)
    np.testing.assert_allclose(np.bincount(draws.words) / 20_000, keep, atol=0.015)
    np.testing.assert_allclose(
        np.bincount(draws.before[4:]) / len(draws.before), [0, 0.25, 0.25, 0.25, 0.25], atol=0.005
    )
    np.testing.assert_array_equal(draws.before[4:-4], draws.after[4:-4])
    drawn = np.bincount(draws.negatives.ravel(), minlength=30) / draws.negatives.size
    np.testing.assert_allclose(drawn, noise / noise.sum(), atol=0.002)
    assert not drawn[noise == 0].any()


def test_ids_outside_the_tables_never_reach_a_kernel():
    model, _ = small_model(FastTextModel, embedding_size=16)
    ids = torch.tensor([[3, model.config.vocab_size]])
    with pytest.raises(UserError, match="not between 0 and"):
        KernelStep(model, 1)({"input_ids": ids, "attention_mask": ids > 0}, (0.1, 0.1), [0], None)
    model.ngrams.rows[5] = len(model.ngrams.weight)
    with pytest.raises(UserError, match="damaged"):
        KernelStep(model, 1)
