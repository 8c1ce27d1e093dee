"""What only a GPU can show of a model. The conformance suite asks the rest."""

import pytest
import torch

from tests.conformance.cases import CASES
from tests.conformance.parallel import of_each_class
from tests.conformance.test_models import assert_close, objective, part, stock_trainer
from tests.support import DEVICE, for_gpus, scramble

pytestmark = for_gpus

ON_DEVICE = [case for case in CASES if case.device == DEVICE]
every_model = pytest.mark.parametrize("case", ON_DEVICE, ids=lambda case: case.name)
every_class = pytest.mark.parametrize("case", of_each_class(DEVICE), ids=lambda case: case.name)


@every_model
@pytest.mark.parametrize("training", [True, False], ids=["train", "eval"])
def test_outputs_and_gradients_are_those_of_the_cpu(case, training):
    """Attribution takes gradients in evaluation mode, for which cuDNN's recurrent layers keep nothing."""

    def answers(device):
        model, tokenizer = case.build()
        batch = {name: values.to(device) for name, values in case.batch(tokenizer).items()}
        output = scramble(model).to(device).train(training)(**batch)
        objective(output).backward()
        found = {name: part(output, name) for name in case.outputs if name.partition(".")[0] in output}
        gradients = {name: weights.grad for name, weights in model.named_parameters() if weights.grad is not None}
        largest = max(each.abs().max() for each in gradients.values()).item()
        return found | {"objective": objective(output)}, gradients, largest

    (outputs, gradients, _), (cpu_outputs, cpu_gradients, largest) = answers(case.device), answers("cpu")
    torch.testing.assert_close(outputs, cpu_outputs, rtol=1e-3, atol=1e-3, check_device=False)
    torch.testing.assert_close(gradients, cpu_gradients, rtol=1e-3, atol=1e-3 * largest, check_device=False)


@every_model
def test_float16_weights_predict(case):
    model, tokenizer = case.build()
    batch = case.batch(tokenizer)
    with torch.no_grad():
        expected, actual = model.eval()(**batch), model.half()(**batch)
    name = "loss" if "loss" in expected else "last_hidden_state"
    torch.testing.assert_close(actual[name].float(), expected[name], rtol=0.02, atol=0.05)


@every_class
@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_the_stock_trainer_learns_in_half_precision(case, precision, tmp_path):
    """With fp16 the first steps are skipped, until the scale of the loss has come down far enough."""
    model, tokenizer = case.build()
    before = model.eval()(**case.batch(tokenizer)).loss
    arguments = {"learning_rate": 0.02, "max_steps": 24, "save_strategy": "steps", "save_steps": 24, precision: True}
    stock_trainer(case, model, tokenizer, tmp_path, lr_scheduler_type="constant", **arguments).train()
    loaded = case.auto_class.from_pretrained(tmp_path / "checkpoint-24").to(case.device)
    assert loaded.dtype == torch.float32
    assert loaded(**case.batch(tokenizer)).loss < 0.9 * before


@every_class
def test_with_bfloat16_nothing_runs_in_float16(case):
    """Autocast would give that to cuDNN's recurrent layers, and bfloat16 comes without a scale for the loss."""
    model, tokenizer = case.build()
    saved = set()
    hooks = torch.autograd.graph.saved_tensors_hooks(lambda each: saved.add(each.dtype) or each, lambda each: each)
    with torch.autocast(case.device, torch.bfloat16), hooks:
        model.train()(**case.batch(tokenizer))
    assert saved and torch.float16 not in saved


@every_class
def test_a_checkpoint_holds_the_weights_and_training_goes_on_from_it(case, tmp_path):
    """cuDNN keeps a recurrent layer's weights as views of one buffer, which safetensors refuses as they are."""

    def train(folder, checkpoint=None):
        model, tokenizer = case.build()
        arguments = {"optim": "sgd", "learning_rate": 0.1, "max_steps": 4, "save_strategy": "steps", "save_steps": 2}
        stock_trainer(case, scramble(model), tokenizer, folder, **arguments).train(checkpoint)
        return model

    whole = train(tmp_path)
    for layer in whole.modules():
        if isinstance(layer, torch.nn.RNNBase) and case.device == "cuda":
            assert len({weights.untyped_storage().data_ptr() for weights in layer.parameters()}) == 1
    saved = case.auto_class.from_pretrained(tmp_path / "checkpoint-4")
    torch.testing.assert_close(saved.state_dict(), whole.state_dict(), rtol=0, atol=0, check_device=False)
    assert_close(train(tmp_path / "again", str(tmp_path / "checkpoint-2")).state_dict(), whole.state_dict())
