"""FSDP under the stock `Trainer`, on two processes."""

import pytest

from hf_reprlearn import BowConfig, CnnConfig, CompositeForAutoencoding, ElmoConfig, FeatureCrfConfig, MlpConfig
from tests.conformance.cases import CASES
from tests.conformance.parallel import assert_same_models, needs_two_devices, of_each_class, train
from tests.support import DEVICES, IS_GPU_RUN
from tests.workers import in_processes

ALWAYS = ("bert-crf", "gpt-causal", "bilstm-crf")  # the other classes wait for `make test-gpu`
EXEMPT = {
    CompositeForAutoencoding: "Its softmax reads the backbone's word vectors after FSDP has sharded them again.",
    BowConfig: "Its table is read without being called, and accelerate makes a unit of it.",
    **dict.fromkeys(
        (CnnConfig, ElmoConfig, FeatureCrfConfig, MlpConfig), "accelerate asks for word vectors, and it has none."
    ),
}


@pytest.mark.parametrize("device", [pytest.param(each, marks=needs_two_devices(each)) for each in DEVICES])
def test_sharded_models_train_save_and_reload_with_the_weights_of_one_process(device, tmp_path):
    cases = [case for case in CASES if case.name in [f"{name}-{device}" for name in ALWAYS]]
    assert len(cases) == len(ALWAYS)
    if IS_GPU_RUN:
        cases = of_each_class(device)
        cases = [case for case in cases if not EXEMPT.keys() & {case.model_class, case.model_class.config_class}]
    assert in_processes(1, train, cases, tmp_path / "one") == [0]
    assert in_processes(2, train, cases, tmp_path / "two", True, gpus=2) == [0, 0]
    assert_same_models(cases, tmp_path / "two", tmp_path / "one", 1e-5 if device == "cpu" else 1e-4)
