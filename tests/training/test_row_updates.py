"""A table that is updated row by row ends where torch's AdamW takes it."""

import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from transformers import TrainerCallback

import hf_reprlearn
from hf_reprlearn.ops import row_adam
from hf_reprlearn.training.loop import row_updates

RUN = {
    "max_train_samples": 120,
    "max_eval_samples": 20,
    "max_predict_samples": 5,
    "per_device_train_batch_size": 2,
    "hidden_size": 16,
    "max_steps": 60,
    "eval_steps": 25,
    "metric_for_best_model": "loss",
    "use_cpu": True,
}


@pytest.mark.parametrize(("eps", "tolerance"), [(1e-12, 1e-5), (1e-4, 2e-3), (1e4, 1e-5)])
@pytest.mark.parametrize("weight_decay", [0.0, 0.1])
def test_the_kernels_agree_with_adamw(eps, tolerance, weight_decay):
    """Where eps is about the root of the second moment, the sum of the idle steps is an approximation."""
    torch.manual_seed(0)
    table = torch.nn.Parameter(torch.randn(300, 7) / 10)
    start, rate = table.detach().clone(), 1e-2 * max(eps * 1e3, 1)
    optimizer = torch.optim.AdamW([table], eps=eps, weight_decay=weight_decay * 1e-2 / rate)
    (group,) = optimizer.param_groups
    for count in range(1, 500):
        ids = (300 * torch.rand(6) ** 4).long().unique()
        table.grad = torch.zeros_like(table).index_copy_(0, ids, torch.randn(len(ids), 7) / 1e3)
        group["lr"] = rate * min(count / 40, 1.1 - count / 500)
        optimizer.step()
        if count == row_updates.FIRST_STEP:
            dense = table, optimizer.state[table]["exp_avg"], optimizer.state[table]["exp_avg_sq"]
            rows = [each.detach().numpy().copy() for each in dense] + [row_adam.NO_IDLE_STEPS[:, None].repeat(300, 1)]
        elif count > row_updates.FIRST_STEP:
            settings = float(count), group["lr"], *group["betas"], eps, group["weight_decay"]
            row_adam.step(ids.numpy(), table.grad[ids].numpy(), *rows, settings)
    found = torch.empty(300, 7)
    row_adam.catch_up(np.arange(300), *rows, eps, found.numpy())
    assert (found - table).abs().max() < tolerance * (table - start).abs().max()


@pytest.fixture
def steps_by_rows(monkeypatch):
    """Lets a small table be updated by rows, and lists the steps in which one was."""
    steps, step = [], row_adam.step
    monkeypatch.setattr(row_updates, "SMALLEST_TABLE", 0)
    monkeypatch.setattr(row_adam, "step", lambda *given: steps.append(given[-1][0]) or step(*given))
    return steps


def train(folder, recipe="quickstart", callback=None, partly_frozen=False, **settings):
    """Return the weights and the trainer. A callback of the caller's makes the steps dense."""
    trainer = hf_reprlearn.build_trainer(recipe, output_dir=folder, **RUN | settings)
    if partly_frozen:
        trainer.model.get_input_embeddings().train_only(100)
    if callback:
        trainer.add_callback(callback)
    trainer.train()
    return trainer.model.state_dict(), trainer


class Own(TrainerCallback):
    pass


@pytest.mark.parametrize(
    "settings",
    [
        {"max_grad_norm": 0.1},
        {"max_grad_norm": 0, "gradient_accumulation_steps": 2, "weight_decay": 0.1, "load_best_model_at_end": False},
        {"partly_frozen": True},
        {"metric_for_best_model": "loss", "greater_is_better": True},  # so that an early checkpoint is loaded
    ],
    ids=["clipped", "accumulated", "partly-frozen", "best-is-early"],
)
def test_a_run_learns_what_dense_steps_do(settings, steps_by_rows, tmp_path):
    settings = settings | {"adam_epsilon": 1e-6}
    expected, dense = train(tmp_path / "dense", callback=Own, **settings)
    assert not steps_by_rows
    found, trainer = train(tmp_path / "rows", **settings)
    assert steps_by_rows == list(range(21, 61))
    torch.testing.assert_close(found, expected, rtol=0, atol=2e-4)
    for name in ("eval_loss", "grad_norm"):
        ours, theirs = ([log[name] for log in each.state.log_history if name in log] for each in (trainer, dense))
        assert ours and ours == pytest.approx(theirs, rel=1e-3)
    states = [each.optimizer.state_dict()["state"] for each in (trainer, dense)]
    torch.testing.assert_close(*states, rtol=0.01, atol=1e-5)
    table = trainer.model.get_input_embeddings()
    assert not table.sparse and table.before_reading is None


def test_a_run_is_the_same_whenever_it_was_saved_and_resumed(steps_by_rows, tmp_path):
    settings = {"load_best_model_at_end": False, "save_total_limit": 99}
    expected, _ = train(tmp_path / "plain", save_strategy="no", **settings)
    found, _ = train(tmp_path / "saved", save_steps=11, **settings)
    torch.testing.assert_close(found, expected, rtol=0, atol=0)
    torch.testing.assert_close(load_file(tmp_path / "saved/checkpoint-60/model.safetensors"), expected, rtol=0, atol=0)
    for step in (11, 33):
        resumed = {"save_steps": 11, "resume_from_checkpoint": tmp_path / f"saved/checkpoint-{step}"} | settings
        torch.testing.assert_close(train(tmp_path / "resumed", **resumed)[0], expected, rtol=0, atol=0)
        shutil.rmtree(tmp_path / "resumed")
    torch.testing.assert_close(train(tmp_path / "dense", callback=Own, **resumed)[0], expected, rtol=0, atol=2e-4)


@pytest.mark.parametrize("settings", [{"ema_decay": 0.9}, {"optim": "sgd"}], ids=["moving-average", "sgd"])
def test_other_runs_take_dense_steps(settings, steps_by_rows, tmp_path):
    assert train(tmp_path, max_steps=25, **settings)[1].state.global_step == 25
    assert not steps_by_rows


def test_a_table_that_is_also_the_softmax_takes_dense_steps(steps_by_rows, tmp_path):
    text = tmp_path / "text.txt"
    text.write_text("".join(f"the {number % 17} cats saw {number % 23} dogs\n" for number in range(300)))
    settings = {"train_file": text, "validation_file": text, "embedding_size": 16, "tie_word_embeddings": True}
    expected, _ = train(tmp_path / "dense", "ptb/lstm", Own, **settings)
    torch.testing.assert_close(train(tmp_path / "rows", "ptb/lstm", **settings)[0], expected)
    assert not steps_by_rows
