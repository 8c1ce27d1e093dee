import io
import json
import subprocess
import sys

import pytest

from hf_reprlearn.training.recipe.catalogue import bundled_recipes
from reprlearn_cli import COMMANDS, main
from tests.support import ROWS, write_conll

TEXT = "Angela Merkel visited Lisbon."


@pytest.fixture
def reprlearn(capsys):
    def run(*argv, status=0):
        assert main(list(map(str, argv))) == status
        return capsys.readouterr()

    return run


def words(output):
    return [[entity["word"] for entity in json.loads(line)] for line in output.splitlines()]


def test_train_and_evaluate_print_only_json(reprlearn, tmp_path):
    data, folder = write_conll(tmp_path / "data.conll", ROWS * 5), tmp_path / "out"
    flags = ["--max-steps=2", "--char_kernel_sizes", 2, 3, "--test_file", data, "--validation_fraction", 0.1]
    output = reprlearn("train", "quickstart", "--train_file", data, "--output_dir", folder, *flags)
    results = json.loads(output.out)
    assert results == json.loads((folder / "results.json").read_text())
    assert results["overrides"]["char_kernel_sizes"] == [2, 3]
    assert "step 2/2: eval_loss" in output.err
    assert json.loads(reprlearn("evaluate", folder, "--test_file", data).out) == results["metrics"]["test"]


def test_predict_takes_arguments_a_file_or_standard_input(reprlearn, trained, tmp_path, monkeypatch):
    expected = [["Angela Merkel", "Lisbon"], [], ["Paris", "Ada"]]
    texts = [TEXT, "", "Paris thanked Ada"]
    assert words(reprlearn("predict", trained[0], *texts).out) == expected
    (tmp_path / "texts.txt").write_text("\n".join(texts), encoding="utf-16")
    output = reprlearn("predict", trained[0], "--input_file", tmp_path / "texts.txt", "--encoding", "utf-16")
    assert words(output.out) == expected
    monkeypatch.setattr(sys, "stdin", io.StringIO("\n".join(texts * 1000)))
    assert words(reprlearn("predict", trained[0]).out) == expected * 1000


def test_predict_answers_each_line_before_the_next_arrives(trained):
    command = [sys.executable, "-m", "hf_reprlearn", "predict", trained[0]]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        for text, expected in ((TEXT, ["Angela Merkel", "Lisbon"]), ("Rain", [])):
            print(text, file=process.stdin, flush=True)
            assert words(process.stdout.readline()) == [expected]
    assert process.returncode == 0


def test_recipes_lists_them_all(reprlearn):
    rows = reprlearn("recipes").out.splitlines()[1:]
    assert [row.split()[0] for row in rows if not row.startswith(" ")] == list(bundled_recipes())
    names = [row.split()[0] for row in rows]
    below = rows[names.index("glue/bow") + 1 : names.index("glue/dan")]
    assert [row.split()[:2] for row in below] == [["grover", "accuracy"], ["sst2", "accuracy"]]
    assert all(row.startswith("  ") and "accuracy 0." in row for row in below)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "data.conll does not exist"),
        (b"\n\n", "data.conll is empty"),
        (b"Ada NNP B-PER\nmet VBD O\nhim O\nthere RB O\n", "data.conll, line 3"),
        ("Zoë B-PER\n".encode("cp1252"), "--encoding"),
    ],
)
def test_a_bad_file_exits_2_with_one_line(reprlearn, tmp_path, content, message):
    if content is not None:
        (tmp_path / "data.conll").write_bytes(content)
    flags = ["--train_file", tmp_path / "data.conll", "--output_dir", tmp_path / "out"]
    output = reprlearn("train", "quickstart", *flags, status=2)
    assert message in output.err
    assert (output.out, output.err.count("\n")) == ("", 1)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train", "Usage: reprlearn train RECIPE"),
        ("train conll2003/bilstm_crf", "Did you mean 'conll2003/bilstm-crf'"),
        ("train quickstart out", "'out' follows no flag"),
        ("train quickstart --seed", "--seed needs a whole number, but got no value"),
        ("evaluate some/model --test_fil x", "Did you mean 'test_file'"),
        ("predict ./absent text", "does not exist"),
        ("predict some/model text --input_file x", "both given"),
    ],
)
def test_a_bad_command_line_exits_2(reprlearn, line, message):
    assert message in reprlearn(*line.split(), status=2).err


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        sys.exit(main([command, "--help"]))
    assert f"usage: reprlearn {command}" in capsys.readouterr().out


def test_the_top_help_does_not_import_the_package():
    command = [sys.executable, "-X", "importtime", "-c", "import reprlearn_cli; reprlearn_cli.main(['--help'])"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "predict" in result.stdout
    assert "torch" not in result.stderr
