"""Every command that writes a folder replaces only its own files, only with whole ones, and one run at a time."""

import json
import os
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import pytest
from transformers import AutoModelForMaskedLM

import hf_reprlearn
from hf_reprlearn import UserError
from hf_reprlearn.storage import folders
from hf_reprlearn.storage.contents import MANIFEST, own_files
from hf_reprlearn.training.loop.trainer import RecipeTrainer
from tests.docs.files import FILES
from tests.exporting import traces
from tests.stored.store import STORED
from tests.support import ROWS, save_stock, write_conll
from tests.workers import command, in_processes

TINY = "--train_file my.conll --validation_file my.conll --hidden_size 4 --per_device_train_batch_size 4 --max_steps 3"

# Each command line, and files of the names that it writes.
COMMANDS = {
    "train": (f"train quickstart {TINY}", ["README.md", "config.json", "recipe.yaml", "results.json"]),
    "distill": (f"distill quickstart --teacher tagger --feature_cache_gb 0 {TINY}", ["README.md", "config.json"]),
    "sweep": (f"train quickstart --seeds 1 {TINY}", ["summary.json", "seed-1/README.md"]),
    "compare": (f"compare --recipes quickstart {TINY}", ["report.html", "comparison.json"]),
    "convert-vectors": ("convert glove.6B.100d.txt", ["config.json", "tokenizer.json", "model.safetensors"]),
    "convert-encoder": ("convert bert --model_type bert", ["config.json", "vocab.txt"]),
    "export": ("export tagger", ["predict.py", "tokenizer.json", "model.onnx"]),
}


def files_in(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def out(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_conll(tmp_path / "my.conll", ROWS * 4)
    shutil.copytree(trained[0], "tagger")
    save_stock("bert", tmp_path / "bert", AutoModelForMaskedLM)
    FILES["glove.6B.100d.txt"](tmp_path / "glove.6B.100d.txt")
    return tmp_path / "out"


def run(name, *more):
    return command(*COMMANDS[name][0].split(), "--output_dir", "out", *more)


def fail_at_step(step, monkeypatch):
    original = RecipeTrainer.training_step

    def failing(trainer, *args, **kwargs):
        if trainer.state.global_step + 1 == step:
            raise UserError("Out of luck.")
        return original(trainer, *args, **kwargs)

    monkeypatch.setattr(RecipeTrainer, "training_step", failing)


@pytest.mark.parametrize("name", COMMANDS)
def test_a_users_file_is_never_replaced(name, out):
    for file in COMMANDS[name][1]:
        (out / file).parent.mkdir(parents=True)
        (out / file).write_text('{"mine": true}')
        status, _, message = run(name, "--overwrite")
        assert (status, files_in(out)) == (2, {file: b'{"mine": true}'}), message
        shutil.rmtree(out)


@pytest.mark.parametrize("name", COMMANDS)
def test_a_second_run_is_refused_by_the_folders_name(name, out):
    with folders.locked(out), ThreadPoolExecutor(1) as other:
        status, _, message = other.submit(run, name, "--overwrite").result()
    assert status == 2 and "--output_dir out is in use by another run" in message
    assert not out.exists()


@pytest.mark.parametrize("name", COMMANDS)
@traces.remembered()
def test_overwriting_spares_other_files_and_a_failure_spares_all(name, out, monkeypatch):
    assert run(name)[0] == 0
    (out / "notes.txt").write_text("mine")
    before = {file: content for file, content in files_in(out).items() if not file.endswith(".key")}
    with monkeypatch.context() as patch:
        fail_at_step(2, patch)
        patch.setattr(folders, "flush_to_disk", lambda draft: Path("/dev/full").write_text("full"))
        assert run(name, "--overwrite")[0] == 2
    assert files_in(out).items() >= before.items()
    assert run(name, "--overwrite")[0] == 0
    assert (out / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize(
    "line",
    [
        f"train quickstart {TINY} --model_name_or_path out",
        f"train quickstart {TINY} --model_name_or_path link",
        f"train quickstart {TINY} --model_name_or_path out/checkpoint-3",
        f"train quickstart {TINY} --word_vectors out",
        f"train quickstart {TINY} --contextual_model out",
        f"train quickstart {TINY} --tokenizer_name out/checkpoint-3/",
        f"distill quickstart {TINY} --teacher out/checkpoint-3",
        "convert out",
        "convert link --model_type stock",
        "export out",
    ],
)
def test_the_source_is_never_replaced(line, out):
    assert run("train", "--keep_checkpoints")[0] == 0
    Path("link").symlink_to(out)
    before = files_in(out)
    status, _, message = command(*line.split(), "--output_dir", "out", "--overwrite")
    assert status == 2 and "Name another folder." in message
    assert files_in(out) == before


def test_an_earlier_runs_checkpoints_last_until_the_new_model_is_saved(out, monkeypatch):
    with monkeypatch.context() as patch:
        fail_at_step(3, patch)
        assert run("train", "--save_steps", 2)[0] == 2
        earlier, changed = files_in(out / "checkpoint-2"), ("--save_steps", 2, "--learning_rate", 0.5)
        with monkeypatch.context() as sooner:
            fail_at_step(2, sooner)
            assert run("train", *changed, "--overwrite")[0] == 2
        assert files_in(out / "checkpoint-2") == earlier
        assert run("train", *changed, "--overwrite")[0] == 2
    assert files_in(out / "checkpoint-earlier-1" / "checkpoint-2") == earlier != files_in(out / "checkpoint-2")
    assert run("train", *changed, "--resume_from_checkpoint", "true")[0] == 0
    assert not list(out.glob("checkpoint-*"))


def test_a_checkpoint_from_elsewhere_gives_no_leave_to_replace_another_run(out):
    assert run("train", "--keep_checkpoints", "--save_steps", 1)[0] == 0
    shutil.copytree(out, "other")
    before = files_in(out)
    status, _, message = run("train", "--resume_from_checkpoint", "other/checkpoint-2")
    assert (status, files_in(out)) == (2, before) and "is not empty" in message


def test_an_edited_card_and_a_stock_trainers_checkpoint_are_the_users(out):
    assert run("train", "--keep_checkpoints")[0] == 0
    (out / "README.md").write_text("My own words.")
    (out / "checkpoint-3" / "run.json").unlink()
    before = files_in(out)
    assert "holds README.md, checkpoint-3, which you or another program" in run("train", "--overwrite")[2]
    assert files_in(out) == before
    assert run("convert-vectors", "--overwrite")[0] == 0
    assert (out / "README.md").read_text() == "My own words." and not (out / "results.json").exists()


@pytest.mark.parametrize("stored", ["export", "RecurrentForCausalLM", "RecurrentForSequenceClassification", "run"])
def test_nothing_is_left_of_an_earlier_model_that_has_no_manifest(stored, out, trained):
    if stored == "run":
        shutil.copytree(trained[0], out, ignore=shutil.ignore_patterns("_reprlearn"))
    else:
        shutil.copytree(STORED / "format-1" / stored, out, ignore=shutil.ignore_patterns("expected.*", "predictions.*"))
    assert run("train", "--overwrite")[0] == 0
    assert {name for name in files_in(out) if "earlier-" not in name} == files_in(trained[0]).keys()


def test_a_manifest_leads_to_no_file_outside_its_folder(out):
    assert run("convert-vectors")[0] == 0
    manifest = json.loads((out / MANIFEST).read_text())
    manifest["files"] |= {"../my.conll": None, str(Path("glove.6B.100d.txt").resolve()): None}
    (out / MANIFEST).write_text(json.dumps(manifest))
    assert run("convert-encoder", "--overwrite")[0] == 0
    assert Path("my.conll").exists() and Path("glove.6B.100d.txt").exists()


def test_a_trainer_that_was_built_earlier_spares_the_run_that_came_between(out):
    small = {"train_file": "my.conll", "hidden_size": 4, "max_steps": 1, "output_dir": out}
    first, second = (hf_reprlearn.build_trainer("quickstart", **small) for _ in range(2))
    first.train()
    with pytest.raises(UserError, match="Another run has written"):
        second.train()
    first.train()
    first.save_model()
    assert "model.safetensors" in own_files(out) and [path.name for path in out.glob("check*")] == ["checkpoint-1"]


def _kill_before(call, *places):
    """Send SIGKILL before so many calls, in all, of these functions."""
    calls = count(1)

    def deadly(original):
        return lambda *args, **kwargs: (
            os.kill(os.getpid(), signal.SIGKILL) if next(calls) == call else original(*args, **kwargs)
        )

    for owner, name in places:
        setattr(owner, name, deadly(getattr(owner, name)))


def _write(folder, files, killed_at=0):
    _kill_before(killed_at, *((os, name) for name in ("rename", "replace", "unlink", "rmdir", "fsync")))
    with folders.writing(folder, last="config.json") as draft:
        for name, content in files.items():
            (draft / name).parent.mkdir(exist_ok=True)
            (draft / name).write_bytes(content)


def test_a_kill_at_any_moment_leaves_the_old_files_or_the_new_and_no_lock(tmp_path):
    old = {"config.json": b"old", "weights": b"old", "part/only-old": b"old"}
    new = {"config.json": b"new", "weights": b"new", "only-new": b"new"}
    assert in_processes(1, _write, tmp_path / "old", old) == [0]
    outcomes = []
    for call in count(1):
        folder = shutil.copytree(tmp_path / "old", tmp_path / str(call))
        (status,) = in_processes(1, _write, folder, new, call)

        def visible(folder=folder):
            return {name: content for name, content in files_in(folder).items() if name[0] not in "._"}

        assert "config.json" not in visible() or visible() in (old, new)
        with folders.locked(folder):
            assert visible() in (old, new) and own_files(folder) == visible().keys()
        outcomes.append(visible() == new)
        if status == 0:
            break
    assert outcomes == sorted(outcomes) and outcomes.count(False) > 1 and outcomes.count(True) > 4


def _export_until_the_last_move(folder):
    os.chdir(folder)
    _kill_before(5, (folders, "replace_file"))
    run("export")


def test_an_export_that_was_killed_in_its_last_move_can_be_overwritten(out):
    assert in_processes(1, _export_until_the_last_move, out.parent) == [-signal.SIGKILL]
    assert not (out / "export.json").exists()
    assert "pass --overwrite" in run("export")[2]
    assert hf_reprlearn.pipeline(model=out)("Paris thanked Ada")[0]["word"] == "Paris"


def _train_beside_the_other(folder):
    """Each of two unrelated runs waits in its first step until the other has ended or has got as far."""
    name, original = os.environ["RANK"], RecipeTrainer.training_step
    for variable in ("RANK", "LOCAL_RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE"):
        del os.environ[variable]
    os.chdir(folder)

    def waiting(*args, **kwargs):
        Path(f"{name}.mark").touch()
        while len(list(Path().glob("*.mark"))) < 2:
            time.sleep(0.05)
        return original(*args, **kwargs)

    RecipeTrainer.training_step = waiting
    status, _, message = run("train", "--overwrite", "--seed", name)
    Path(f"{name}.mark").write_text(message)
    os._exit(status)


def test_of_two_runs_that_start_together_one_is_refused(out):
    statuses = in_processes(2, _train_beside_the_other, out.parent)
    assert sorted(statuses) == [0, 2]
    assert "in use by another run" in Path(f"{statuses.index(2)}.mark").read_text()
    assert json.loads((out / "results.json").read_text())["seed"] == statuses.index(0)


def test_a_card_that_may_have_been_edited_is_kept_where_no_manifest_can_tell(out, trained):
    shutil.copytree(trained[0], out, ignore=shutil.ignore_patterns("_reprlearn"))
    (out / "README.md").write_text("My own words.")
    assert "is kept as out/_reprlearn/earlier-README.md" in run("train", "--overwrite")[2]
    assert run("train", "--overwrite")[0] == 0
    assert (out / "_reprlearn/earlier-README.md").read_text() == "My own words."


def test_an_edited_recipe_and_checkpoints_that_can_be_resumed_are_in_the_way(out):
    assert run("train", "--keep_checkpoints")[0] == 0
    assert "could still be resumed" in run("convert-vectors", "--overwrite")[2]
    with (out / "recipe.yaml").open("a") as recipe:
        recipe.write("# mine\n")
    assert "holds recipe.yaml" in command("train", "out/recipe.yaml", "--output_dir", "out", "--overwrite")[2]
