import gc
import json
import os
import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from accelerate.commands.config.config_args import load_config_from_file
from safetensors.torch import load_file
from transformers import TrainingArguments

import hf_reprlearn
from hf_reprlearn.training.loop.batches import ProcessBatches
from tests.workers import command, free_port, in_processes

CONFIGS = Path(__file__).parents[2] / "accelerate_configs"

# Every size is odd, and the last step of an epoch has too few examples to reach the second process.
RUN = {"max_train_samples": 67, "max_eval_samples": 21, "max_predict_samples": 33, "num_train_epochs": 4}
RUN |= {"dropout": 0, "word_dropout": 0, "rare_word_dropout": 0, "hidden_size": 16, "use_cpu": True}


def train(folder, settings):
    """Give each process a folder of its own, to see who writes."""
    rank = os.environ.get("RANK", "0")
    trained = hf_reprlearn.train("quickstart", output_dir=folder / rank, keep_checkpoints=True, **RUN | settings)
    (folder / f"returned-{rank}.json").write_text(json.dumps([trained.results, trained.tokenizer.get_vocab()]))


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("alone")
    assert in_processes(1, train, folder, {"per_device_train_batch_size": 8}) == [0]
    return folder / "0"


def assert_same_run(folder, alone):
    weights = "model.safetensors"
    torch.testing.assert_close(load_file(folder / weights), load_file(alone / weights), rtol=0, atol=1e-5)
    actual, expected = (json.loads((each / "results.json").read_text()) for each in (folder, alone))
    assert actual["metrics"] == expected["metrics"]
    assert (actual["hardware"]["processes"], actual["metrics"]["test"]["sentences"]) == (2, 33)


@pytest.mark.parametrize("accumulation", [1, 2])
def test_two_processes_equal_one_and_only_the_first_writes(alone, tmp_path, accumulation):
    settings = {"per_device_train_batch_size": 4 // accumulation, "gradient_accumulation_steps": accumulation}
    assert in_processes(2, train, tmp_path, settings) == [0, 0]
    assert_same_run(tmp_path / "0", alone)
    assert not list(tmp_path.glob("1/**/*"))
    assert json.loads((tmp_path / "returned-0.json").read_text()) == json.loads(
        (tmp_path / "returned-1.json").read_text()
    )

    def evaluations(folder):
        history = json.loads((folder / "checkpoint-36" / "trainer_state.json").read_text())["log_history"]
        return [(log["eval_accuracy"], log["eval_f1"]) for log in history if "eval_f1" in log]

    assert evaluations(tmp_path / "0") == evaluations(alone)


def launch(launchers, folder, **settings):
    """Run `train` under each launcher at once, and return what they print."""
    flags = [f"--{key}={value}" for key, value in (RUN | settings).items() if key != "use_cpu"]
    words = ["-m", "hf_reprlearn", "train", "quickstart", "--per_device_train_batch_size=4", f"--output_dir={folder}"]
    variables = {"GLOO_SOCKET_IFNAME": socket.if_nameindex()[0][1], "CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1"}
    options = {"env": os.environ | variables, "stdout": subprocess.PIPE, "text": True}
    processes = [
        subprocess.Popen([sys.executable, "-m", *each.split(), *words, *flags], **options) for each in launchers
    ]
    try:
        printed = "".join(process.communicate(timeout=300)[0] for process in processes)
    finally:
        for process in processes:
            process.terminate()
    assert [process.returncode for process in processes] == [0] * len(processes)
    return printed


def test_torchrun_on_two_nodes(alone, tmp_path):
    torchrun = (
        f"torch.distributed.run --nnodes 2 --nproc_per_node 1 --master_addr 127.0.0.1 --master_port {free_port()}"
    )
    printed = launch([f"{torchrun} --node_rank {rank}" for rank in (0, 1)], tmp_path)
    assert json.loads(printed) == json.loads((tmp_path / "results.json").read_text())
    assert_same_run(tmp_path, alone)


def train_and_list_threads(folder):
    gc.callbacks.clear()  # that of `overheads` would freeze the trainer
    gc.disable()  # or a collection may free it by chance
    flags = [f"--{key}={value}" for key, value in (RUN | {"num_train_epochs": 1}).items()]
    assert command("train", "quickstart", "--output_dir", folder / "out", *flags)[0] == 0
    names = [(thread / "comm").read_text() for thread in Path("/proc/self/task").iterdir()]
    (folder / f"threads-{os.environ['RANK']}").write_text("".join(names))


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_command_leaves_no_thread_of_gloo_that_could_abort_the_exit(tmp_path):
    assert in_processes(2, train_and_list_threads, tmp_path) == [0, 0]
    for rank in (0, 1):
        assert "gloo" not in (tmp_path / f"threads-{rank}").read_text()


def test_accelerate_launch_with_the_bundled_config(alone, tmp_path, monkeypatch):
    monkeypatch.chdir(CONFIGS)
    address = f"--main_process_ip 127.0.0.1 --main_process_port {free_port()}"
    launch([f"accelerate.commands.launch --config_file several_gpus.yaml {address}"], tmp_path)
    assert_same_run(tmp_path, alone)


@pytest.mark.parametrize(("name", "machines", "processes"), [("one_gpu", 1, 1), ("several_nodes", 2, 2)])
def test_accelerate_reads_the_other_configs(name, machines, processes):
    config = load_config_from_file(str(CONFIGS / f"{name}.yaml"))
    assert (config.num_machines, config.num_processes) == (machines, processes)


@pytest.mark.parametrize("drop_last", [False, True])
@pytest.mark.parametrize(("examples", "size", "processes"), [(1, 4, 3), (24, 4, 3), (25, 4, 3), (35, 1, 8)])
def test_the_processes_share_every_example_once_in_equally_many_batches(examples, size, processes, drop_last):
    def share(rank):
        args = SimpleNamespace(
            process_index=rank,
            world_size=processes,
            train_batch_size=size,
            gradient_accumulation_steps=2,
            dataloader_drop_last=drop_last,
        )
        batches = ProcessBatches(SimpleNamespace(args=args), range(examples))
        assert len(list(batches)) == len(batches)
        return list(batches)

    drawn = [
        index for batches in zip(*map(share, range(processes)), strict=True) for batch in batches for index in batch
    ]
    assert drawn == list(range(examples - drop_last * (examples % (size * processes))))


def test_one_process_on_several_gpus_takes_one_and_says_how_to_launch(small, monkeypatch, caplog):
    set_up = TrainingArguments.__post_init__

    def with_four_gpus(arguments):
        set_up(arguments)
        arguments._n_gpu = 4

    monkeypatch.setattr(TrainingArguments, "__post_init__", with_four_gpus)
    arguments = hf_reprlearn.build_trainer("quickstart", **small).args
    assert (arguments.n_gpu, arguments.train_batch_size) == (1, 16)
    assert "torchrun --nproc_per_node 4 -m hf_reprlearn train" in caplog.text


@pytest.mark.parametrize(
    ("flags", "variables", "named"),
    [
        (["--fsdp", "full_shard"], {}, "--fsdp cannot"),
        (["--fsdp", "true"], {}, "--fsdp cannot"),
        (["--deepspeed", "zero.json"], {}, "--deepspeed cannot"),
        ([], {"ACCELERATE_USE_FSDP": "true"}, "The fsdp of accelerate's config cannot"),
        ([], {"ACCELERATE_USE_DEEPSPEED": "true"}, "The deepspeed of accelerate's config cannot"),
    ],
)
def test_a_recipe_refuses_to_be_sharded(flags, variables, named, tmp_path):
    status, _, message = command("train", "quickstart", "--output_dir", tmp_path / "out", *flags, **variables)
    assert status != 0 and named in message and "transformers' own Trainer" in message
    assert not (tmp_path / "out").exists()


def train_in_half_precision(folder, precision):
    trainer = hf_reprlearn.build_trainer("quickstart", output_dir=folder, num_train_epochs=5, **{precision: True})
    types = {}
    for name, module in trainer.model.tagger.named_children():
        module.register_forward_hook(lambda module, inputs, output, name=name: types.update({name: output.dtype}))
    trainer.train()
    if precision == "bf16" or torch.cuda.is_available():  # accelerate has no fp16 for a CPU
        assert types["classifier"] == (torch.bfloat16 if precision == "bf16" else torch.float16)
    assert types["crf"] == trainer.model.dtype == torch.float32
    assert trainer.state.best_metric > 0.5


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_mixed_precision_learns(tmp_path, precision):
    assert in_processes(1, train_in_half_precision, tmp_path, precision) == [0]
