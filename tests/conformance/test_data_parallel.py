"""Every model under `DataParallel`, which the stock `Trainer` takes on several GPUs."""

import pickle
from unittest import mock

import pytest
import torch
from transformers import TrainingArguments

from tests.conformance.cases import CASES
from tests.conformance.replicas import REPLICAS, OneDeviceParallel
from tests.conformance.test_models import assert_close, objective, part, stock_trainer
from tests.support import scramble

# One case of each class, and the variants whose weights are read in a way of their own.
_VARIANTS = ("on-bert", "bidaf-on-elmo", "sparse-bow-pooled", "bahdanau", "bowman", "categorical", "mlp-vae", "mlp-em")
_VARIANTS += ("bidaf-san",)
_FIRST = list({(case.model_class, case.device): case for case in reversed(CASES)}.values())
CHOSEN = [case for case in CASES if case in _FIRST or case.name.startswith(_VARIANTS)]


def cases(*names):
    chosen = [case for case in CASES if case.name.startswith(names)] if names else CHOSEN
    return pytest.mark.parametrize("case", chosen, ids=lambda case: case.name)


def gradients(model, loss):
    weights = {name: each for name, each in model.named_parameters() if each.requires_grad}
    return dict(zip(weights, torch.autograd.grad(loss, list(weights.values()), materialize_grads=True), strict=True))


@cases()
def test_replicas_train_and_predict_as_the_model_does(case):
    model, tokenizer = case.build()
    batch, parallel = case.batch(tokenizer), OneDeviceParallel(scramble(model).train())
    counts, scale = [{}, {}], 1
    if model.accepts_loss_kwargs and "labels" in batch:  # as `Trainer` counts and scales
        count = (batch["labels"] != -100).sum().float()
        counts, scale = [{"num_items_in_batch": each} for each in (count.expand(REPLICAS, 1), count)], REPLICAS
    actual, expected = objective(parallel(**batch, **counts[0])).mean() * scale, objective(model(**batch, **counts[1]))
    assert_close(actual, expected)
    assert_close(gradients(model, actual), gradients(model, expected))
    with torch.no_grad():
        actual, expected = parallel.eval()(**batch), model(**batch)
    assert actual.keys() == expected.keys()
    for name in case.outputs:
        assert_close(part(actual, name), part(expected, name))


@cases("luong-autoencoding", "bowman", "mlp-vae", "mlp-em")
def test_replicas_of_an_autoencoder_draw_their_own_noise_and_need_no_labels(case):
    model, tokenizer = case.build()
    batch, parallel = case.batch(tokenizer), OneDeviceParallel(model)
    del batch["noise"]
    assert parallel.train()(**batch).loss.isfinite().all()
    del batch["labels"]
    actual, expected = parallel.eval()(**batch), model(**batch)
    assert_close(actual.codes, expected.codes)
    if case.reads_text:
        assert_close(actual.logits[:, : expected.logits.size(1)], expected.logits)


@cases("bidaf-on-words-span")
def test_the_attention_to_questions_of_any_length_is_gathered(case):
    model, tokenizer = case.build()
    batch = case.batch(tokenizer, [case.rows[0], case.rows[1]])
    actual, expected = (
        each(**batch, output_attentions=True).attentions[0] for each in (OneDeviceParallel(model), model)
    )
    assert_close(actual[..., : expected.size(2)], expected)


@cases("lstm-on-words-causal")
def test_replicas_drop_recurrent_weights(case):
    model, tokenizer = case.build()
    model.encoder.recurrent.weight_dropout.p = 0.5
    loss = OneDeviceParallel(model).train()(**case.batch(tokenizer)).loss.mean()
    found = gradients(model, loss)
    dropped_by_both = (found["encoder.recurrent.layers.0.0.weight_hh_l0"] == 0).float().mean()
    assert 0.15 < dropped_by_both < 0.35
    assert found["encoder.recurrent.layers.0.0.weight_ih_l0"].all()


@cases("on-bert")
def test_a_frozen_stock_model_gives_each_layer_once_at_every_step(case):
    """Its hooks for hidden states are shared by all replicas."""
    model, tokenizer = case.build()
    batch = case.batch(tokenizer)
    counts, frozen = [], model.encoder.features.frozen.model
    # Before the model has ever run, after pickling has taken its hooks off, and after a call has put them back.
    for prepare in (lambda: None, lambda: pickle.dumps(model), lambda: (pickle.dumps(model), model(**batch))):
        prepare()
        with frozen.register_forward_hook(lambda *call: counts.append(len(call[2].hidden_states))):
            for _ in range(2):
                OneDeviceParallel(model)(**batch)
    assert set(counts) == {1 + frozen.config.encoder_config.num_hidden_layers}


@cases("bowman")
def test_optimising_a_posterior_leaves_cudnn_on_for_other_threads_and_can_differentiate_it(case):
    """cuDNN has no gradient for a recurrent layer in evaluation mode."""
    model, tokenizer = case.build()
    seen = set()
    layer = model.eval().decoder.layers[0]
    layer.register_forward_hook(
        lambda *_: seen.add((torch.is_grad_enabled(), layer.training, torch.backends.cudnn.enabled))
    )
    with torch.no_grad():
        model(**case.batch(tokenizer))
    assert seen == {(True, True, True), (False, False, True)}
    assert not layer.training


@cases("bow-pooled", "on-bert", "mlp-vae")
def test_the_stock_trainer_takes_the_same_step_on_two_gpus(case, tmp_path):

    def step(gpus):
        model, tokenizer = case.build()
        arguments = {"optim": "sgd", "learning_rate": 1.0, "max_grad_norm": 0, "max_steps": 1}
        arguments["per_device_train_batch_size"] = len(case.rows) // gpus
        with (
            mock.patch.object(TrainingArguments, "n_gpu", gpus),
            mock.patch.object(torch.nn, "DataParallel", OneDeviceParallel),
        ):
            trainer = stock_trainer(case, scramble(model), tokenizer, tmp_path, **arguments)
            trainer.train()
        assert isinstance(trainer.model_wrapped, OneDeviceParallel) == (gpus > 1)
        return model.state_dict()

    assert_close(step(REPLICAS), step(1))
