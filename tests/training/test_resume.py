import json
import os
import resource
import shutil
import signal
import sys

import pytest
import torch
from safetensors.torch import load_file

import hf_reprlearn
from hf_reprlearn import UserError
from hf_reprlearn.training import run
from hf_reprlearn.training.loop.trainer import RecipeTrainer
from hf_reprlearn.training.output import checkpoints
from tests.support import SAMPLE
from tests.workers import in_processes

# Five steps an epoch, the last of them short, with dropout and length buckets.
RUN = {
    "max_train_samples": 37,
    "max_eval_samples": 20,
    "max_predict_samples": 5,
    "per_device_train_batch_size": 4,
    "gradient_accumulation_steps": 2,
    "num_train_epochs": 3,
    "hidden_size": 16,
    "metric_for_best_model": "loss",
    "use_cpu": True,
}
VARIANTS = {
    "epochs": {},
    "steps": {"save_steps": 5, "eval_steps": 3, "max_steps": 13, "lr_scheduler_type": "constant"},
    "extra-saves": {"save_steps": 1, "save_total_limit": 1, "max_steps": 13},
    "early-stop": {"num_train_epochs": 30, "early_stopping_patience": 1, "learning_rate": 0.1},
    "streaming": {"streaming": True, "save_steps": 2},
    "no-saves": {"save_strategy": "no"},
}
PLACES = {
    "step": (RecipeTrainer, "training_step"),
    "writing": (RecipeTrainer, "_save_rng_state"),
    "naming": (os, "fsync"),
    "evaluating": (RecipeTrainer, "prediction_step"),
    "saving-the-model": (run, "replace_model"),
    "recording": (run, "save_results"),
    "clearing": (shutil, "rmtree"),
    "publishing": (run.logger, "info"),
}


def train(folder, settings, place=None, call=0, number=signal.SIGKILL):
    """Train, and send the last process a signal before the given call of the function at `place`."""
    if place and int(os.environ.get("RANK", 0)) == int(os.environ.get("WORLD_SIZE", 1)) - 1:
        original, calls = getattr(*PLACES[place]), iter(range(1, 10**6))

        def interrupted(*args, **kwargs):
            if next(calls) == call:
                os.kill(os.getpid(), number)
            return original(*args, **kwargs)

        setattr(*PLACES[place], interrupted)
    try:
        hf_reprlearn.train("quickstart", output_dir=folder, **RUN | settings)
    except KeyboardInterrupt:
        sys.exit(130)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folders = {}

    def folder_of(variant, processes=1):
        if (variant, processes) not in folders:
            folders[variant, processes] = folder = tmp_path_factory.mktemp(variant)
            assert in_processes(processes, train, folder, VARIANTS[variant]) == [0] * processes
        return folders[variant, processes]

    return folder_of


def assert_resumes_to(expected, folder, variant, processes=1):
    settings = VARIANTS[variant] | {"resume_from_checkpoint": True}
    assert in_processes(processes, train, folder, settings) == [0] * processes
    weights, results = (
        "model.safetensors",
        [json.loads((each / "results.json").read_text()) for each in (folder, expected)],
    )
    torch.testing.assert_close(load_file(folder / weights), load_file(expected / weights), rtol=0, atol=0)
    for key in ("metrics", "steps", "best_step"):
        assert results[0][key] == results[1][key]
    assert sorted(path.name for path in folder.iterdir()) == sorted(path.name for path in expected.iterdir())


@pytest.mark.parametrize(
    ("variant", "place", "call"),
    [
        ("epochs", "step", 2),
        ("epochs", "step", 25),
        ("epochs", "writing", 1),
        ("epochs", "writing", 3),
        ("epochs", "naming", 15),
        ("epochs", "clearing", 8),
        ("epochs", "clearing", 14),
        ("epochs", "recording", 1),
        ("epochs", "publishing", 2),
        ("steps", "step", 17),
        ("steps", "saving-the-model", 1),
        ("extra-saves", "evaluating", 2),
        ("extra-saves", "saving-the-model", 1),
        ("early-stop", "saving-the-model", 1),
        ("early-stop", "step", 14),
        ("streaming", "step", 18),
        ("no-saves", "recording", 1),
    ],
)
def test_a_killed_run_resumes_to_exactly_the_unbroken_one(unbroken, tmp_path, variant, place, call):
    assert in_processes(1, train, tmp_path, VARIANTS[variant], place, call) == [-signal.SIGKILL]
    assert all(map(checkpoints.is_whole, checkpoints.checkpoints(tmp_path)))
    assert_resumes_to(unbroken(variant), tmp_path, variant)


@pytest.mark.parametrize(
    ("variant", "processes", "number", "call", "step"),
    [
        ("epochs", 1, signal.SIGINT, 13, 7),
        ("epochs", 1, signal.SIGTERM, 20, 10),
        ("no-saves", 1, signal.SIGINT, 13, 7),
        ("epochs", 2, signal.SIGTERM, 8, 5),
    ],
)
def test_a_signal_saves_at_the_end_of_its_step(unbroken, tmp_path, variant, processes, number, call, step):
    assert (
        in_processes(processes, train, tmp_path, VARIANTS[variant], "step", call, number) == [128 + number] * processes
    )
    assert checkpoints.last_whole(tmp_path).name == f"checkpoint-{step}"
    assert_resumes_to(unbroken(variant, processes), tmp_path, variant, processes)


def train_until_the_disk_is_full(folder):
    """From the seventh step on, no file may be as large as the optimizer's."""
    original = RecipeTrainer.training_step

    def filling(trainer, *args, **kwargs):
        if trainer.state.global_step == 7:
            size = (folder / "checkpoint-5" / "optimizer.pt").stat().st_size - 1000
            resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
        return original(trainer, *args, **kwargs)

    RecipeTrainer.training_step = filling
    with pytest.raises(UserError, match="If the disk is full"):
        train(folder, {})


def test_a_full_disk_keeps_the_last_checkpoint(unbroken, tmp_path):
    assert in_processes(1, train_until_the_disk_is_full, tmp_path) == [0]
    assert [path.name for path in tmp_path.iterdir()] == ["checkpoint-5"]
    assert_resumes_to(unbroken("epochs"), tmp_path, "epochs")


@pytest.mark.parametrize("name", ["model.safetensors", "optimizer.pt", "trainer_state.json"])
def test_a_moved_run_passes_over_a_checkpoint_that_was_cut_short(unbroken, tmp_path, name):
    in_processes(1, train, tmp_path / "here", {}, "step", 25)
    folder = (tmp_path / "here").rename(tmp_path / "there")
    os.truncate(folder / "checkpoint-10" / name, 100)
    assert_resumes_to(unbroken("epochs"), folder, "epochs")


@pytest.mark.parametrize(("spoilt", "message"), [("loss", "The loss is NaN"), ("gradient", "Some weights are NaN")])
def test_nan_stops_the_run_and_keeps_the_last_good_checkpoint(tmp_path, spoilt, message):
    trainer = hf_reprlearn.build_trainer("quickstart", output_dir=tmp_path, save_steps=1, **RUN)
    classifier = trainer.model.tagger.classifier

    def spoil(values):
        return values * torch.nan if trainer.state.global_step == 3 else values

    if spoilt == "loss":
        classifier.register_forward_hook(lambda module, inputs, output: spoil(output))
    else:
        classifier.weight.register_hook(spoil)
    with pytest.raises(UserError, match=rf"{message}.* step 4.*checkpoint-3\."):
        trainer.train()
    weights = load_file(checkpoints.checkpoints(tmp_path)[-1] / "model.safetensors")
    assert all(values.isfinite().all() for values in weights.values())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"learning_rate": 0.5}, "--learning_rate was 0.01, and is now 0.5"),
        ({"per_device_train_batch_size": 8}, "the examples in a step was 8"),
        ({"train_file": SAMPLE / "test.conll", "validation_file": SAMPLE / "test.conll"}, "is from another run"),
    ],
)
def test_another_runs_checkpoint_is_not_resumed(tmp_path, change, message):
    train(tmp_path, {"max_steps": 2, "keep_checkpoints": True})
    with pytest.raises(UserError, match=message):
        train(tmp_path, change | {"resume_from_checkpoint": True})
    assert checkpoints.is_whole(tmp_path / "checkpoint-2")


@pytest.mark.parametrize("finished", [False, True], ids=["interrupted", "finished"])
@pytest.mark.parametrize(
    "edit", [("data.conll", "-PER", "-WHO"), ("data.conll", "B-LOC", "B-PER"), ("mine.yaml", "0.1", "0.2")]
)
def test_a_run_whose_tags_or_recipe_were_edited_is_another_run(small, tmp_path, edit, finished):
    (recipe := tmp_path / "mine.yaml").write_text("learning_rate: 0.1\nhidden_size: 4")
    settings = small | {"keep_checkpoints": not finished, "resume_from_checkpoint": True}
    first = hf_reprlearn.train(recipe, **settings).results
    assert hf_reprlearn.train(recipe, **settings).results["metrics"] == first["metrics"]
    path = tmp_path / edit[0]
    path.write_text(path.read_text(encoding="utf-8").replace(*edit[1:]), encoding="utf-8")
    with pytest.raises(UserError, match="other settings or data" if finished else "is from another run"):
        hf_reprlearn.train(recipe, **settings)


def test_the_weights_can_be_read_by_whoever_can_read_the_config(trained):
    assert (trained[0] / "model.safetensors").stat().st_mode == (trained[0] / "config.json").stat().st_mode


def test_a_finished_run_can_be_extended_and_counts_its_earlier_time(tmp_path):
    train(tmp_path, {"num_train_epochs": 1, "keep_checkpoints": True})
    record = tmp_path / "checkpoint-5" / "run.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"seconds": 1000}))
    train(tmp_path, {"num_train_epochs": 2, "resume_from_checkpoint": True})
    results = json.loads((tmp_path / "results.json").read_text())
    assert results["steps"] == 10
    assert results["train_seconds"] > 1000


def test_resuming_overwrites_nothing_in_a_folder_of_something_else(tmp_path):
    (tmp_path / "config.json").write_text("mine")
    with pytest.raises(UserError, match="has no checkpoint"):
        train(tmp_path, {"resume_from_checkpoint": True})
    assert (tmp_path / "config.json").read_text() == "mine"
