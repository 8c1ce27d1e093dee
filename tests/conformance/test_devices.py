"""The branches that models take off the CPU, on a stand-in for a GPU, and the ways of placing their weights."""

import pickle
from functools import partial

import pytest
import torch
from peft import LoraConfig, get_peft_model
from torch.overrides import TorchFunctionMode

from benchmarks.counters import synchronisations
from benchmarks.pretend_gpu import PretendGpu
from hf_reprlearn.modeling.placement import OneDeviceMixin
from hf_reprlearn.tasks.autoencoding.scores import amortization_gap, objective_scores
from tests.conformance.cases import CASES, VARIATIONAL
from tests.conformance.test_models import assert_close, objective, part
from tests.support import scramble

ON_CPU = [case for case in CASES if case.device == "cpu"]


def over(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.name)


def named(*names, among=CASES):
    return over([case for case in among if case.name.startswith(names)])


class WithoutFloat64(TorchFunctionMode):
    """Refuses what Apple's GPUs do."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        if isinstance(result, torch.Tensor) and result.dtype == torch.float64 and not result.is_cpu:
            raise TypeError("float64 on the device")
        return result


def test_that_mode_refuses_float64_on_the_device_alone():
    values = torch.ones(2)
    with PretendGpu(values).running(), WithoutFloat64():
        values.cpu().double()
        with pytest.raises(TypeError, match="float64"):
            values.double()


@named("bowman", "categorical", "mlp-vae", among=[case for case in VARIATIONAL if case in ON_CPU])
def test_a_vae_is_scored_alike_on_a_device_without_float64(case):
    model, tokenizer = case.build()
    batch = {name: values for name, values in case.batch(tokenizer).items() if name != "noise"}

    def scores():
        return objective_scores(model, [batch], 2) | {"gap": amortization_gap(model, [batch], 1)}

    expected = scores()
    with PretendGpu(model).running(), WithoutFloat64():
        assert scores() == pytest.approx(expected, rel=1e-3, abs=1e-3)


@named(
    "bilstm-softmax",
    "elmo-pretraining",
    "luong-translation",
    "on-bert",
    "bidaf-with-options-span",
    "bidaf-san",
    among=ON_CPU,
)
def test_the_branches_for_a_gpu_give_the_same_loss_and_gradients(case):
    model, tokenizer = case.build()
    batch, weights = case.batch(tokenizer), [each for each in scramble(model).parameters() if each.requires_grad]

    def step():
        loss = model.train()(**batch).loss
        return loss, torch.autograd.grad(loss, weights)

    expected = step()
    with PretendGpu(model, batch).running(), WithoutFloat64():
        actual = step()
    assert_close(actual, expected)


@named("on-bert", "bidaf-on-elmo", among=ON_CPU)
def test_contextual_features_wait_for_a_gpu_a_few_times_and_not_for_each_text(case, tmp_path):
    model, tokenizer = case.build()
    features = model.encoder.features

    texts = [[first, second, "met", "Ada"] for first in "abcd" for second in "efgh"]
    batch = tokenizer(texts, is_split_into_words=True, padding=True, return_tensors="pt").data
    inputs = batch["piece_ids"], batch["char_ids"], batch["attention_mask"].bool()
    assert len(synchronisations(partial(features, *inputs), model, inputs)) <= 6
    features.frozen.cache_in(tmp_path, 10**6)
    assert len(synchronisations(partial(features, *inputs), model, inputs)) == 2


@named("on-bert")
def test_attn_implementation_reaches_a_frozen_stock_model_and_survives_pickling(case, tmp_path):
    model, tokenizer = case.build()
    batch = case.batch(tokenizer)
    scramble(model).save_pretrained(tmp_path)

    def kernel(model):
        return model.encoder.features.frozen.model.backbone.config._attn_implementation

    for asked, expected in {None: "sdpa", "sdpa": "sdpa", "eager": "eager"}.items():
        loaded = case.auto_class.from_pretrained(tmp_path, attn_implementation=asked).to(case.device)
        logits = loaded(**batch, output_hidden_states=True).logits
        twin = pickle.loads(pickle.dumps(loaded))
        assert kernel(loaded) == kernel(twin) == expected
        assert_close([logits, twin(**batch).logits], [model(**batch).logits] * 2)
    loaded.set_attn_implementation("sdpa")
    assert kernel(loaded) == "sdpa"


_SMALL = [case for case in reversed(CASES) if issubclass(case.model_class, OneDeviceMixin)]


@over(list({(case.model_class.config_class, case.device): case for case in _SMALL}.values()))
def test_device_map_auto_keeps_a_small_model_on_one_device(case, tmp_path):
    model, tokenizer = case.build()
    scramble(model).save_pretrained(tmp_path)
    loaded = case.auto_class.from_pretrained(tmp_path, device_map="auto")
    assert len({weights.device for weights in loaded.parameters()}) == 1
    batch = case.batch(tokenizer)
    assert_close(
        objective(loaded(**{name: each.to(loaded.device) for name, each in batch.items()})).cpu(),
        objective(model(**batch)).cpu(),
    )


@named(
    "bilstm-softmax", "luong-translation", "lstm-on-words-causal", "bowman", "elmo-pretraining", "on-bert", among=ON_CPU
)
def test_a_model_that_is_offloaded_to_the_disk_predicts_the_same(case, tmp_path):
    model, tokenizer = case.build()
    scramble(model).save_pretrained(tmp_path)
    places = {name: "disk" for name, _ in model.named_children()}
    loaded = case.auto_class.from_pretrained(tmp_path, device_map=places, offload_folder=tmp_path / "offloaded")
    assert any(weights.is_meta for weights in loaded.parameters())
    batch = {
        name: values
        for name, values in case.batch(tokenizer).items()
        if name != "labels" or case.translates or case.autoencodes
    }
    with torch.no_grad():
        actual, expected = (part(each(**batch), case.outputs[0]) for each in (loaded, model))
    assert_close(actual, expected)


@named("lstm-on-words-causal")
def test_weight_dropout_stays_on_under_an_adapter(case):
    base, tokenizer = case.build()
    base.encoder.recurrent.weight_dropout.p = 0.5
    model = get_peft_model(base, LoraConfig(target_modules=[], target_parameters=["layers.0.0.weight_ih_l0"]))
    batch = case.batch(tokenizer)
    first, second = (model.train()(**batch).loss for _ in range(2))
    assert first != second
    first.backward()
    assert all(weights.grad.any() for name, weights in model.named_parameters() if "lora_B" in name)


@named("luong-translation")
def test_a_decoder_that_goes_step_by_step_reads_its_adapter(case):
    base, tokenizer = case.build()
    adapter = LoraConfig(
        target_modules=[], target_parameters=["decoder.layers.0.weight_ih_l0"], init_lora_weights=False
    )
    batch = case.batch(tokenizer)
    before, model = base.eval()(**batch).logits, get_peft_model(base, adapter).eval()
    adapted = model(**batch).logits
    assert not torch.allclose(adapted, before)
    assert_close(adapted, model.merge_and_unload()(**batch).logits)
