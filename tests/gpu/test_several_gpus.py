"""Two GPUs train the weights of one. A rehearsal takes two CPU processes. FSDP is in the conformance suite."""

import json

import pytest
import torch
from safetensors.torch import load_file

import hf_reprlearn
from tests.conformance.parallel import assert_same_models, needs_two_devices, of_each_class, train
from tests.support import DEVICE, for_gpus
from tests.training.test_processes import RUN
from tests.workers import in_processes

pytestmark = [for_gpus, needs_two_devices(DEVICE)]


@pytest.mark.parametrize("processes", [1, 2], ids=["DataParallel", "DistributedDataParallel"])
def test_the_stock_trainer_gives_the_weights_of_one_gpu(processes, tmp_path):
    cases = of_each_class(DEVICE)
    assert in_processes(1, train, cases, tmp_path / "one") == [0]
    assert in_processes(processes, train, cases, tmp_path / "two", gpus=2) == [0] * processes
    assert_same_models(cases, tmp_path / "two", tmp_path / "one", 1e-4)


def train_recipe(folder, size, **settings):
    flags = RUN | {"use_cpu": DEVICE == "cpu", "per_device_train_batch_size": size, "load_best_model_at_end": False}
    assert hf_reprlearn.train("quickstart", output_dir=folder, **flags | settings).model.device.type == DEVICE


def train_and_resume(folder):
    train_recipe(folder / "whole", 4, keep_checkpoints=True, save_total_limit=9)
    train_recipe(folder / "resumed", 4, resume_from_checkpoint=folder / "whole/checkpoint-18")


def test_a_recipe_on_two_processes_gives_the_weights_of_one_and_resumes(tmp_path):
    assert in_processes(1, train_recipe, tmp_path / "one", 8, gpus=2) == [0]  # of which it takes one
    assert in_processes(2, train_and_resume, tmp_path, gpus=2) == [0, 0]
    expected = load_file(tmp_path / "one/model.safetensors")
    for run in ("whole", "resumed"):
        torch.testing.assert_close(load_file(tmp_path / run / "model.safetensors"), expected, rtol=0, atol=1e-3)
        assert json.loads((tmp_path / run / "results.json").read_bytes())["hardware"]["processes"] == 2
