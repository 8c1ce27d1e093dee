"""No command or function replaces a file unasked, or one that it reads."""

import io
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from transformers import AutoModelForQuestionAnswering, AutoModelForSequenceClassification

import hf_reprlearn
from hf_reprlearn import UserError
from hf_reprlearn.formats.files import open_binary
from hf_reprlearn.formats.vectors.files import write_vectors
from hf_reprlearn.storage.files import write_atomically
from tests.docs.files import FILES
from tests.support import save_stock
from tests.text_support import NAMES
from tests.workers import command

# Each command line ends with its output flag. After it come a name for the output, and what the command reads.
COMMANDS = {
    "predict": ("predict tagger --input_file new.txt --output_file", "out.jsonl", ["new.txt", "tagger/config.json"]),
    "predict-conll": ("predict tagger Ada --output_file", "gold.conll", ["tagger/model.safetensors"]),
    "errors": ("evaluate tagger --test_file test.conll --errors_file", "out.csv", ["test.conll", "tagger/README.md"]),
    "errors-in-folder": ("evaluate classifier --data_dir set --errors_file", "out.csv", ["set/test.csv"]),
    "errors-in-data-set": ("evaluate classifier --dataset_name set --errors_file", "out.csv", ["set/test.csv"]),
    "answers": ("evaluate reader --test_file my.jsonl --predictions_file", "out.json", ["my.jsonl"]),
    "null-odds": ("evaluate reader --test_file my.jsonl --null_odds_file", "out.json", ["reader/tokenizer.json"]),
    "translations": (
        "evaluate translator --test_file my/test --source_lang en --target_lang fr --predictions_file",
        "out.fr",
        ["my/test.fr"],
    ),
    "embed": ("embed tagger --input_file new.txt --output_file", "out.npy", ["new.txt"]),
    "sample": ("sample vae --input_file vectors.npy --output_file", "out.npy", ["vectors.npy"]),
    "plot": ("plot projection tagger --input_file new.txt --output_file", "out.png", ["new.txt"]),
    "convert": ("convert glove.6B.100d.txt --output_file", "out.vec", ["glove.6B.100d.txt"]),
}


@pytest.fixture(scope="module")
def _prepared(tmp_path_factory, trained):
    folder = tmp_path_factory.mktemp("prepared")
    for name in ("new.txt", "test.conll", "test.csv", "my.jsonl", "my/test", "glove.6B.100d.txt", "glue"):
        (folder / name).parent.mkdir(exist_ok=True)
        FILES[name](folder / name)
    (folder / "set").mkdir()
    shutil.copy(folder / "test.csv", folder / "set")
    shutil.copytree(trained[0], folder / "tagger")
    FILES["google-t5/t5-small"](folder / "translator")
    save_stock("bert", folder / "reader", AutoModelForQuestionAnswering)
    save_stock("bert", folder / "classifier", AutoModelForSequenceClassification, id2label=dict(enumerate(NAMES)))
    paraphrase = {0: "not_equivalent", 1: "equivalent"}
    save_stock("bert", folder / "mrpc", AutoModelForSequenceClassification, id2label=paraphrase)
    np.save(folder / "vectors.npy", np.random.default_rng(0).random((20, 4)))
    small = {"train_file": folder / "vectors.npy", "max_steps": 1, "hidden_sizes": [4], "num_importance_samples": 2}
    hf_reprlearn.train("mnist/vae", output_dir=folder / "vae", **small)
    return folder


@pytest.fixture
def here(_prepared, tmp_path, monkeypatch):
    monkeypatch.chdir(folder := shutil.copytree(_prepared, tmp_path / "here"))
    return folder


@pytest.mark.parametrize("name", COMMANDS)
def test_a_file_is_replaced_only_with_overwrite_and_keeps_its_mode_and_its_link(name, here):
    line, output, _ = COMMANDS[name]
    (kept := here / "kept").write_text("mine")
    kept.chmod(0o640)
    (here / output).symlink_to("kept")
    status, _, message = command(*line.split(), output)
    assert (status, kept.read_text()) == (2, "mine") and "--overwrite" in message
    before = set(here.iterdir())
    assert command(*line.split(), output, "--overwrite")[0] == 0
    assert kept.read_bytes() not in (b"mine", b"") and kept.stat().st_mode & 0o777 == 0o640
    assert (here / output).is_symlink() and set(here.iterdir()) == before


@pytest.mark.parametrize("link", [os.symlink, os.link])
@pytest.mark.parametrize("name", COMMANDS)
def test_a_file_that_is_read_is_refused_under_any_name(name, link, here):
    line, output, inputs = COMMANDS[name]
    for read in inputs:
        content = (here / read).read_bytes()
        link(here / read, output)
        status, _, message = command(*line.split(), output, "--overwrite")
        assert (status, (here / read).read_bytes()) == (2, content) and "is also the input" in message
        (here / output).unlink()


def test_standard_input_is_an_input_too(here, monkeypatch):
    content = (here / "new.txt").read_bytes()
    with (here / "new.txt").open("rb") as file:
        saved = os.dup(0)
        os.dup2(file.fileno(), 0)
        try:
            monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(file))
            status, _, message = command("predict", "tagger", "--output_file", "new.txt", "--overwrite")
        finally:
            os.dup2(saved, 0)
    assert (status, (here / "new.txt").read_bytes()) == (2, content) and "is also the input" in message


def test_predictions_may_be_kept_beside_the_model_and_the_data(here):
    for _ in range(2):
        assert command("predict", "tagger", "Ada", "--output_file", "tagger/found.json", "--overwrite")[0] == 0
        assert (
            command("evaluate", "classifier", "--data_dir", "set", "--errors_file", "set/bad.csv", "--overwrite")[0]
            == 0
        )


def test_two_outputs_cannot_be_one_file(here):
    with pytest.raises(UserError, match="are the same file"):
        hf_reprlearn.evaluate("reader", test_file="my.jsonl", predictions_file="a.json", null_odds_file=here / "a.json")


def test_a_submission_is_replaced_only_with_overwrite(here):
    line = ("predict", "mrpc", "--task_name", "mrpc", "--data_dir", "glue", "--submission_dir", ".")
    (here / "MRPC.tsv").write_text("mine")
    assert command(*line)[0] == 2 and (here / "MRPC.tsv").read_text() == "mine"
    assert command(*line, "--overwrite")[0] == 0 and (here / "MRPC.tsv").read_text().startswith("index")


@pytest.mark.parametrize(
    "write",
    [
        lambda **more: hf_reprlearn.write_predictions("tagger", "out.txt", ["Ada"], **more),
        lambda **more: hf_reprlearn.evaluate("tagger", test_file="test.conll", errors_file="out.txt", **more),
        lambda **more: hf_reprlearn.convert("tagger", output_file="out.txt", **more),
        lambda **more: write_vectors("out.txt", ["a"], [np.ones((1, 2))], 2, binary=False, **more),
    ],
)
def test_functions_ask_as_commands_do(write, here):
    (here / "out.txt").write_text("mine")
    with pytest.raises(UserError, match="exists"):
        write()
    assert (here / "out.txt").read_text() == "mine"
    write(overwrite=True)
    assert (here / "out.txt").read_text() != "mine"


def test_the_files_of_a_loaded_model_are_inputs(here):
    model = hf_reprlearn.pipeline(model="tagger").model
    with pytest.raises(UserError, match="is also the input"):
        hf_reprlearn.write_predictions(model, "tagger/model.safetensors", ["Ada"], overwrite=True)


def test_a_file_that_appears_during_the_writing_is_spared(tmp_path):
    with pytest.raises(UserError, match="exists"), write_atomically(tmp_path / "a") as stream:
        stream.write(b"ours")
        (tmp_path / "a").write_text("theirs")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["theirs"]


@pytest.mark.parametrize("name", ["a", "a.gz"])
def test_a_written_file_appears_only_when_whole(tmp_path, name):
    with write_atomically(tmp_path / name) as stream:
        stream.write(b"new")
        assert not (tmp_path / name).exists()
    with pytest.raises(KeyboardInterrupt), write_atomically(tmp_path / name, overwrite=True) as stream:
        stream.write(b"half")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [tmp_path / name]
    with open_binary(tmp_path / name) as stream:
        assert stream.read() == b"new"


@pytest.mark.parametrize(("name", "message"), [(".", "is a folder"), ("file/a", "cannot be written")])
def test_a_place_that_cannot_be_written_is_refused(tmp_path, name, message):
    (tmp_path / "file").touch()
    with pytest.raises(UserError, match=message), write_atomically(tmp_path / name):
        pass


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_under_standard_output_is_one_message():
    program = "import sys, reprlearn_cli; sys.exit(reprlearn_cli.main())"  # as the installed command is
    with open("/dev/full", "w") as full:  # noqa: PTH123
        ended = subprocess.run([sys.executable, "-c", program, "recipes"], stdout=full, stderr=subprocess.PIPE)
    assert ended.returncode == 2
    assert ended.stderr.decode().splitlines() == [
        "reprlearn recipes: The output could not be written whole (No space left on device). Make room on the disk."
    ]
