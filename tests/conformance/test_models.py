"""What every model promises, whatever its encoder and head."""

import copy
import json
import pickle
from functools import partial, reduce
from operator import getitem

import pytest
import torch
from safetensors.torch import load_file
from transformers import (
    AutoModel,
    AutoModelForCausalLM,
    AutoModelForMultipleChoice,
    Trainer,
    TrainingArguments,
)

from hf_reprlearn import BowConfig, FeatureCrfConfig
from hf_reprlearn.modeling.configuration import FORMAT_VERSION
from hf_reprlearn.ops.masking import reorder
from tests.conformance.batches import without_targets
from tests.conformance.cases import CASES, VARIATIONAL, WITH_HEADS, WITH_LOSS, WITH_OBJECTIVES
from tests.support import scramble

every_model = pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
every_head = pytest.mark.parametrize("case", WITH_HEADS, ids=lambda case: case.name)
every_loss = pytest.mark.parametrize("case", WITH_LOSS, ids=lambda case: case.name)
every_head_on_an_encoder = pytest.mark.parametrize(  # a linear model is all head
    "case",
    [case for case in WITH_HEADS if case.model_class.config_class not in (BowConfig, FeatureCrfConfig)],
    ids=lambda case: case.name,
)
assert_close = partial(torch.testing.assert_close, rtol=1e-4, atol=1e-4)


@pytest.fixture
def empty_memory_is_nan():
    torch.use_deterministic_algorithms(True, warn_only=True)
    assert torch.empty(1).isnan()
    yield
    torch.use_deterministic_algorithms(False)


def objective(output):
    """An encoder that brackets its texts has a loss of its own for that."""
    if "loss" in output:
        return output["loss"]
    return output.last_hidden_state.sin().sum() + sum(output.get("bracket_loss", ()))


def result(output):
    """An encoder's states are compared one by one. In their sum, rounding errors add up differently on each device."""
    return output["loss" if "loss" in output else "last_hidden_state"]


def part(output, name):
    """A name such as "logits.names" goes on into a dictionary."""
    return reduce(getitem, name.split("."), output)


def stock_trainer(case, model, tokenizer, folder, **arguments):
    defaults = {"remove_unused_columns": False, "save_strategy": "no", "disable_tqdm": True}
    return Trainer(
        model=model,
        args=TrainingArguments(folder, use_cpu=case.device == "cpu", **(defaults | arguments)),
        train_dataset=case.rows,
        data_collator=partial(case.collate, tokenizer),
        processing_class=tokenizer if case.reads_text else None,
    )


@every_model
def test_auto_classes_reload_equal_outputs(case, tmp_path, empty_memory_is_nan):
    model, tokenizer = case.build()
    scramble(model).save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    loaded, report = case.auto_class.from_pretrained(tmp_path, output_loading_info=True)
    assert type(loaded) is case.model_class
    assert not any(report.values())
    dense = [layer for layer in loaded.modules() if isinstance(layer, torch.nn.Linear | torch.nn.RNNBase)]
    assert not any(weights.data_ptr() % 64 for layer in dense for weights in layer.parameters())  # MKL rounds by it
    expected = model(**case.batch(tokenizer))
    actual = loaded.to(case.device)(**case.batch(case.load_tokenizer(tmp_path)))
    torch.testing.assert_close(dict(actual), dict(expected), rtol=0, atol=0)
    saved = json.loads((tmp_path / "config.json").read_text())
    assert saved["model_type"].startswith("reprlearn-")
    assert saved["format_version"] == FORMAT_VERSION


@every_model
def test_weights_that_share_one_storage_are_all_saved(case, tmp_path):
    """cuDNN keeps a recurrent layer's weights as views of one buffer. Here that is imitated on any device."""
    model = scramble(case.build()[0])
    for layer in model.modules():
        if isinstance(layer, torch.nn.RNNBase):
            torch.nn.utils.vector_to_parameters(
                torch.nn.utils.parameters_to_vector(layer.parameters()).detach(), layer.parameters()
            )
    model.save_pretrained(tmp_path)
    torch.testing.assert_close(load_file(tmp_path / "model.safetensors", case.device), model.state_dict())


@every_model
def test_a_newer_format_is_refused(case, tmp_path):
    case.build()[0].save_pretrained(tmp_path)
    path = tmp_path / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": FORMAT_VERSION + 1}))
    with pytest.raises(Exception, match="Upgrade hf_reprlearn"):
        case.auto_class.from_pretrained(tmp_path)


@every_head_on_an_encoder
def test_a_fresh_head_is_initialised_and_the_encoder_is_kept(case, tmp_path, empty_memory_is_nan):
    config, tokenizer = case.variant()
    encoder = scramble(AutoModel.from_config(config))
    encoder.save_pretrained(tmp_path)
    model = case.auto_class.from_pretrained(tmp_path, **case.settings)
    torch.testing.assert_close(model.base_model.state_dict(), encoder.state_dict(), rtol=0, atol=0)
    assert all(parameter.isfinite().all() for parameter in model.parameters())
    output = model.to(case.device)(**case.batch(tokenizer))
    assert output.loss.isfinite()
    assert output.get("emissions", part(output, case.outputs[0])).std() > 0


@every_head
def test_the_encoder_loads_without_its_head(case, tmp_path):
    model = scramble(case.build()[0]).cpu()
    model.save_pretrained(tmp_path)
    torch.testing.assert_close(AutoModel.from_pretrained(tmp_path).state_dict(), model.base_model.state_dict())


@pytest.mark.parametrize("case", [case for case in CASES if not case.reads_text], ids=lambda case: case.name)
def test_a_vectors_result_is_the_same_alone_and_batched(case):
    model, tokenizer = case.build()
    together = scramble(model)(**case.batch(tokenizer))
    for index, row in enumerate(case.rows):
        for name in case.outputs:
            assert_close(together[name][index], model(**case.batch(tokenizer, [row]))[name][0])


@pytest.mark.parametrize("case", [case for case in CASES if case.reads_text], ids=lambda case: case.name)
@pytest.mark.parametrize("side", ["right", "left"])
def test_a_result_is_the_same_alone_batched_and_padded(case, side):
    model, tokenizer = case.build()
    scramble(model)
    batch = case.batch(tokenizer)
    if side == "left":
        order, last = batch["attention_mask"].argsort(dim=-1, stable=True), batch["attention_mask"].ndim - 2
        for name, values in batch.items():
            is_of_tokens = values.ndim > 1 and name not in ("noise", "entities", "relations")
            if is_of_tokens and not (case.labels_another_text and name == "labels"):
                batch[name] = reorder(values.flatten(0, last), order.flatten(0, last)).view_as(values)
    padding = batch["attention_mask"] == 0
    batch["input_ids"][padding] = 5  # what lies under the mask must not matter either
    together = model(**batch)
    padding = batch["labels"] < 0 if case.translates else padding
    for index, row in enumerate(case.rows):
        alone = model(**case.batch(tokenizer, [row]))
        for name in case.outputs:
            assert_close(
                part(together, name)[index][~padding[index] if case.is_per_token else ...], part(alone, name)[0]
            )


@every_model
def test_gradients_and_predictions_come_from_the_same_function(case):
    """A model may take a faster path when nothing needs a gradient."""
    model, tokenizer = case.build()
    expected = scramble(model)(**case.batch(tokenizer))
    with torch.inference_mode():
        assert_close(dict(model(**case.batch(tokenizer))), dict(expected))


@every_model
def test_every_parameter_gets_a_gradient(case):
    model, tokenizer = case.build()
    objective(scramble(model).train()(**case.batch(tokenizer))).backward()
    for name, parameter in model.named_parameters():
        assert parameter.requires_grad != (".frozen." in name), name
        if not parameter.requires_grad:
            continue
        assert parameter.grad is not None, name
        assert parameter.grad.isfinite().all(), name
        # A bias on attention keys, or on the score of every choice, adds a constant, which a softmax ignores.
        on_choices = case.auto_class is AutoModelForMultipleChoice and parameter.shape == (1,)
        assert parameter.grad.any() or name.endswith(("key.bias", "k_lin.bias")) or on_choices, name


@every_model
def test_hidden_states_and_tuples_on_request(case):
    model, tokenizer = case.build()
    batch = case.batch(tokenizer)
    name = "encoder_hidden_states" if case.translates else "hidden_states"
    assert model.eval()(**batch).get(name) is None
    output = model(**batch, output_hidden_states=True)
    top = output[name][-1].movedim(1, -1) if case.reads_images else output[name][-1]  # whose channels come first
    assert top.size(-1) == model.config.hidden_size
    if not case.is_pair:  # whose texts are encoded apart
        places = (2, 2) if case.reads_images else ()
        assert top.shape[:-1] == (batch["input_ids"].shape if case.reads_text else (len(case.rows), *places))
        assert_close(output[name][-1], model.base_model(**without_targets(batch)).last_hidden_state)
    assert_close(model(**batch, output_hidden_states=True, return_dict=False), output.to_tuple())


@every_model
def test_copies_give_the_same_result(case):
    model, tokenizer = case.build()
    expected = scramble(model)(**case.batch(tokenizer))
    for clone in (copy.deepcopy, lambda thing: pickle.loads(pickle.dumps(thing))):
        assert_close(dict(clone(model)(**case.batch(clone(tokenizer)))), dict(expected))


@pytest.mark.parametrize("case", [case for case in WITH_HEADS if case not in VARIATIONAL], ids=lambda case: case.name)
def test_the_stock_trainer_overfits_one_batch_and_its_checkpoint_reloads(case, tmp_path):
    model, tokenizer = case.build()
    batch = case.batch(tokenizer)
    steps = 80 if case.name.startswith("elmo-entities") else 40  # the tiny ELMo is slow to tell these words apart
    rate, steps = (0.01, 120) if case.name.startswith("tied-bert") else (0.03, steps)  # which stalls at the high rate
    arguments = {"learning_rate": rate, "lr_scheduler_type": "constant", "save_strategy": "steps", "save_steps": steps}
    stock_trainer(case, model, tokenizer, tmp_path, max_steps=steps, **arguments).train()
    output = case.auto_class.from_pretrained(tmp_path / f"checkpoint-{steps}").to(case.device)(**batch)
    assert output.loss < 0.05
    if not case.has_stock_auto_class:
        assert_fits(output, batch)
        return
    for logits, labels in case.targets.items() if case.reads_text or not case.autoencodes else ():
        best, right = output[logits].argmax(-1), batch[labels]
        if case.auto_class is AutoModelForCausalLM:
            best, right = best[:, :-1], right[:, 1:]
        right = right if best.ndim == right.ndim else right[..., None].expand_as(best)  # one for each direction
        assert torch.equal(best[right >= 0], right[right >= 0])


def assert_fits(output, batch):
    """These heads have several columns of labels, or further inputs that hold them."""
    labels, first = batch["labels"], batch["labels"][..., 0]
    if "relation_logits" in output:
        for row, (entities, relations) in enumerate(zip(batch["entities"], batch["relations"], strict=True)):
            found = (output.logits[row][labels[row] >= 0] > 0).nonzero().tolist()
            assert {(a, a + more, kind) for a, kind, more in found} == {
                *map(tuple, entities[entities[:, 2] >= 0].tolist())
            }
            assert (output.relation_logits[row] > 0).nonzero().tolist() == relations[relations[:, 2] >= 0].tolist()
    elif "mentions" in output:
        assert torch.equal((output.logits > 0)[labels >= 0], labels[labels >= 0] > 0)
    elif "arc_logits" in output:
        best = torch.stack([output[name].argmax(2) for name in ("arc_logits", "logits", "tag_logits")], 2)
        assert torch.equal(best[labels >= 0], labels[labels >= 0])
    elif "predicates" in output:
        assert torch.equal(output.logits.argmax(2)[first >= 0], first[first >= 0])
        roles = labels[..., 1:].mT.flatten(0, 1)
        assert torch.equal(output.tags, roles[(roles >= 0).any(1)])
    else:
        assert torch.equal(output.tags["names"], first)
        assert torch.equal(output.logits["size"].argmax(1), labels[..., 1].amax(1))


@pytest.mark.parametrize("case", VARIATIONAL, ids=lambda case: case.name)
def test_the_stock_trainer_raises_the_elbo_and_its_checkpoint_reloads(case, tmp_path):
    model, tokenizer = case.build()
    before = model.eval()(**case.batch(tokenizer)).loss
    arguments = {"learning_rate": 0.03, "save_strategy": "steps", "save_steps": 40}
    stock_trainer(case, model, tokenizer, tmp_path, max_steps=40, **arguments).train()
    loaded = case.auto_class.from_pretrained(tmp_path / "checkpoint-40").to(case.device)
    assert loaded(**case.batch(tokenizer)).loss < before - 0.5


@pytest.mark.parametrize("case", WITH_OBJECTIVES, ids=lambda case: case.name)
def test_the_stock_trainer_fits_an_objective_and_its_checkpoint_reloads(case, tmp_path):
    """A word may be both a neighbour and a negative, so the loss has a floor above zero."""
    model, tokenizer = case.build()
    before = model(**case.batch(tokenizer)).loss
    arguments = {"learning_rate": 0.1, "save_strategy": "steps", "save_steps": 60}
    stock_trainer(case, model, tokenizer, tmp_path, max_steps=60, **arguments).train()
    loaded = case.auto_class.from_pretrained(tmp_path / "checkpoint-60").to(case.device)
    assert loaded(**case.batch(tokenizer)).loss < before / 4


@every_loss
def test_accumulated_gradients_equal_those_of_the_whole_batch(case, tmp_path):
    def step(size):
        model, tokenizer = case.build()
        before = copy.deepcopy(scramble(model).state_dict())
        arguments = {"optim": "sgd", "learning_rate": 1.0, "max_grad_norm": 0, "max_steps": 1}
        sizes = {"per_device_train_batch_size": size, "gradient_accumulation_steps": len(case.rows) // size}
        stock_trainer(case, model, tokenizer, tmp_path, **arguments, **sizes).train()
        return {name: value - before[name] for name, value in model.state_dict().items()}

    whole = step(len(case.rows))
    assert max(change.abs().max() for change in whole.values()) > 0.01
    assert_close(step(1), whole)


@every_model
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=["bf16", "fp16"])
def test_autocast_stays_near_full_precision(case, dtype):
    model, tokenizer = case.build()
    batch = case.batch(tokenizer)
    expected = result(model.train()(**batch))
    with torch.autocast(case.device, dtype):
        actual = model(**batch)
    objective(actual).backward()
    torch.testing.assert_close(result(actual).float(), expected, rtol=0.02, atol=0.05)
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters() if parameter.requires_grad)
    with torch.autocast(case.device, dtype), torch.no_grad():
        assert part(model.eval()(**batch), case.outputs[0]).isfinite().all()


@every_model
def test_half_precision_weights_predict(case):
    model, tokenizer = case.build()
    batch = case.batch(tokenizer)
    with torch.no_grad():
        expected, actual = result(model.eval()(**batch)), result(model.bfloat16()(**batch))
    torch.testing.assert_close(actual.float(), expected, rtol=0.05, atol=0.2)


@every_model
@pytest.mark.parametrize("training", [True, False], ids=["train", "eval"])
def test_no_tensor_is_made_on_the_default_device(case, training):
    """With "meta" as the default, a tensor that does not follow the inputs' device cannot be mixed with them."""
    model, tokenizer = case.build()
    batch = case.batch(tokenizer)
    with torch.set_grad_enabled(training):
        expected = model.train(training)(**batch)
        with torch.device("meta"):
            assert_close(dict(model(**batch)), dict(expected))
