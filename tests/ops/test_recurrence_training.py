"""The kernels that train a bidirectional LSTM, beside torch's layers."""

import threading
from contextlib import nullcontext

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

import hf_reprlearn
from hf_reprlearn.nn import RecurrentStack
from hf_reprlearn.nn.kernel_training import training_kernels
from hf_reprlearn.ops import team
from hf_reprlearn.ops.recurrence import training
from hf_reprlearn.ops.recurrence.training import bidirectional_lstm


@pytest.fixture
def calls(monkeypatch):
    seen = []
    monkeypatch.setattr(training, "bidirectional_lstm", lambda *given: seen.append(1) or bidirectional_lstm(*given))
    return seen


def with_gradients(outputs, sources):
    weights = torch.randn(outputs.shape, generator=torch.Generator().manual_seed(0))
    return [outputs.float(), *(each.float() for each in torch.autograd.grad(outputs, sources, weights.to(outputs)))]


def assert_close(found, expected):
    for own, other in zip(found, expected, strict=True):
        torch.testing.assert_close(own, other, rtol=0, atol=1e-5 * max(other.abs().max().item(), 1))


@pytest.mark.parametrize("seed", range(24))
def test_outputs_and_gradients_are_those_of_a_packed_lstm_in_float64(seed, monkeypatch):
    torch.manual_seed(seed)
    width, size, batch, length = np.random.default_rng(seed).integers(1, [90, 90, 50, 40]).tolist()
    lstm = nn.LSTM(width, size, batch_first=True, bidirectional=True).double()
    inputs, lengths = torch.randn(batch, length, width).double().requires_grad_(), torch.randint(1, length + 1, [batch])
    packed = lstm(pack_padded_sequence(inputs, lengths, batch_first=True, enforce_sorted=False))[0]
    sources = [inputs, *lstm.parameters()]
    expected = with_gradients(pad_packed_sequence(packed, True, total_length=length)[0], sources)

    monkeypatch.setattr(training.torch, "get_num_threads", lambda: 1 + seed % 6)
    own = [each.detach().float().requires_grad_() for each in sources]
    outputs = bidirectional_lstm(own[0], torch.arange(length) < lengths[:, None], own[1:])
    assert_close(with_gradients(outputs, own), expected)


def run_stack(stack, inputs, mask, context):
    torch.manual_seed(1)
    with context():
        outputs = torch.cat(stack(inputs, mask), -1)
    return with_gradients(outputs, [inputs, *stack.parameters()])


@pytest.mark.parametrize(
    "options", [{}, {"dropout": 0.3, "weight_dropout": 0.2}, {"dropout": 0.3, "variational_dropout": False}]
)
def test_a_stack_gives_the_same_with_any_mask_and_the_same_dropout(options, calls):
    torch.manual_seed(0)
    stack, inputs, mask = RecurrentStack(9, 140, 2, **options), torch.randn(7, 5, 9), torch.rand(5, 7) < 0.6
    inputs, mask[2] = inputs.transpose(0, 1).requires_grad_(), False
    expected = run_stack(stack, inputs, mask, nullcontext)
    assert not calls
    assert_close(run_stack(stack, inputs, mask, training_kernels), expected)
    assert len(calls) == 2


def hooked(stack, kind):
    getattr(stack.layers[0][1], f"register_{kind}_hook")(lambda *_: None)
    return stack


def time_major(stack):
    stack.layers[0][0].batch_first = False
    return stack


def checkpointed(stack):
    stack.gradient_checkpointing = True
    return stack


@pytest.mark.parametrize(
    "build",
    [
        lambda: RecurrentStack(4, 128, cell="gru"),
        lambda: RecurrentStack(4, 128, bidirectional=False),
        lambda: RecurrentStack(4, 16),
        lambda: RecurrentStack(4, 128).double(),
        lambda: hooked(RecurrentStack(4, 128), "forward"),
        lambda: hooked(RecurrentStack(4, 128), "full_backward"),
        lambda: hooked(RecurrentStack(4, 128), "full_backward_pre"),
        lambda: time_major(RecurrentStack(4, 128)),
        lambda: checkpointed(RecurrentStack(4, 128)),
    ],
)
def test_other_stacks_are_left_to_torch(build, calls):
    run_stack(build(), torch.randn(2, 3, 4).requires_grad_(), torch.ones(2, 3, dtype=torch.bool), training_kernels)
    assert not calls


def test_a_batch_without_tokens_gives_zeros_and_one_of_the_wrong_width_an_error(calls):
    stack, mask = RecurrentStack(4, 128), torch.zeros(2, 3, dtype=torch.bool)
    with training_kernels():
        assert not stack(torch.randn(2, 3, 4), mask)[0].any()
        with pytest.raises(RuntimeError, match="input_size"):
            stack(torch.randn(2, 3, 5), ~mask)
    assert not calls


def test_a_graph_that_is_kept_gives_the_same_gradients_twice_and_nan_reaches_them():
    weights = list(nn.LSTM(3, 5, bidirectional=True).parameters())
    inputs, mask = torch.randn(2, 4, 3), torch.ones(2, 4, dtype=torch.bool)
    loss = bidirectional_lstm(inputs, mask, weights).square().sum()
    first, second = (torch.autograd.grad(loss, weights, retain_graph=True) for _ in range(2))
    assert all(map(torch.equal, first, second))
    inputs[0, 0, 0] = torch.nan
    assert all(
        each.isnan().any() for each in torch.autograd.grad(bidirectional_lstm(inputs, mask, weights).sum(), weights)
    )


def test_a_recipe_trains_on_the_kernels_and_resumes_exactly(tmp_path, calls):
    flags = {"hidden_size": 128, "max_steps": 4, "save_steps": 2, "save_total_limit": 2, "eval_strategy": "no"}
    flags |= {"output_dir": tmp_path / "out", "max_train_samples": 40}
    whole = hf_reprlearn.build_trainer("quickstart", **flags)
    whole.train()
    assert len(calls) == 4
    resumed = hf_reprlearn.build_trainer("quickstart", **flags | {"output_dir": tmp_path / "resumed"})
    resumed.train(tmp_path / "out/checkpoint-2")
    assert len(calls) == 6
    assert all(map(torch.equal, whole.model.parameters(), resumed.model.parameters()))


@pytest.fixture
def two_threads(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    if not team.has_team():
        pytest.skip("This torch has no OpenMP that can be called.")


def test_a_team_runs_jobs_at_once_and_returns_their_results_in_order(two_threads):
    meeting = threading.Barrier(2, timeout=60)
    results = team.run_in_team([lambda at=at: (meeting.wait(), at, threading.get_ident())[1:] for at in range(4)])
    assert [at for at, _ in results] == [0, 1, 2, 3]
    assert len({thread for _, thread in results}) == 2


@pytest.mark.parametrize("kind", [MemoryError, KeyboardInterrupt])
def test_an_error_in_a_team_reaches_the_caller(two_threads, kind):
    def fail():
        raise kind

    with pytest.raises(kind):
        team.run_in_team([int, fail, fail])
