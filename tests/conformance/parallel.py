"""Training cases under the stock `Trainer` on several devices, to compare with one."""

import os
from functools import partial

import pytest
import torch
from accelerate import DistributedType
from transformers import Trainer, TrainingArguments

from tests.conformance.cases import WITH_LOSS
from tests.support import scramble
from tests.workers import gpu_names

FSDP = {"fsdp": True, "fsdp_config": {"version": 2, "state_dict_type": "FULL_STATE_DICT"}}


def needs_two_devices(device):
    return pytest.mark.skipif(device == "cuda" and len(gpu_names()) < 2, reason="needs two GPUs")


def of_each_class(device):
    """Return the first case of each class that has a loss."""
    return list({case.model_class: case for case in reversed(WITH_LOSS) if case.device == device}.values())


def train(cases, folder, sharded=False):
    """Take three steps on each case's rows, however many processes or GPUs there are, and save the model."""
    for case in cases:
        model, tokenizer = case.build()
        devices = int(os.environ.get("WORLD_SIZE", 0)) or (torch.cuda.device_count() if case.device == "cuda" else 1)
        settings = {"optim": "sgd", "learning_rate": 0.1, "max_steps": 3, "remove_unused_columns": False}
        settings |= {"save_strategy": "no", "disable_tqdm": True, "use_cpu": case.device == "cpu"}
        settings |= FSDP if sharded else {}
        arguments = TrainingArguments(
            folder / case.name, per_device_train_batch_size=len(case.rows) // devices, **settings
        )
        if sharded and case.device == "cpu":  # torch shards on a CPU too, but accelerate asks it to only on GPUs
            arguments.distributed_state.distributed_type = DistributedType.MULTI_GPU
        trainer = Trainer(scramble(model).cpu(), arguments, partial(case.collate, tokenizer), case.rows)
        trainer.train()
        if sharded:
            local, whole = zip(*((each.to_local().numel(), each.numel()) for each in model.parameters()), strict=True)
            assert sum(local) < sum(whole), case.name
        trainer.save_model()


def assert_same_models(cases, folder, expected_folder, tolerance):
    for case in cases:
        actual, expected = (case.auto_class.from_pretrained(each / case.name) for each in (folder, expected_folder))
        assert type(actual) is case.model_class
        named = partial("{}: {}".format, case.name)
        torch.testing.assert_close(actual.state_dict(), expected.state_dict(), rtol=0, atol=tolerance, msg=named)
