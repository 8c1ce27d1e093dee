"""The card of a copy that has the weights of its original."""

import shutil

import pytest
from huggingface_hub import ModelCard

import hf_reprlearn
from tests.support import ROWS, write_conll


@pytest.fixture
def original(trained, tmp_path):
    folder = shutil.copytree(trained[0], tmp_path / "original")
    card = ModelCard.load(folder / "README.md")
    header = "license: mit\nmodel-index:\n- name: own\n  results: []\n"
    (folder / "README.md").write_text(f"---\n{header}---\n{card.text}\nAn edit by the user.\n", encoding="utf-8")
    return folder


def assert_passed_on(original, copy, command):
    theirs, own = (ModelCard.load(folder / "README.md") for folder in (original, copy))
    note, text = own.text.strip().split("\n", 1)
    assert f"changed by `reprlearn {command}`" in note and text.strip() == theirs.text.strip()
    assert own.data.license == "mit" and "model-index" not in own.content


def test_another_name_list_keeps_the_card_with_one_note(original, tmp_path):
    (names := tmp_path / "names.csv").write_text("name,type\nAda,PER\n")
    hf_reprlearn.convert(original, names_file=names, output_dir=tmp_path / "listed")
    hf_reprlearn.convert(tmp_path / "listed", names_file="none", output_dir=tmp_path / "bare")
    for copy in ("listed", "bare"):
        assert_passed_on(original, tmp_path / copy, "convert --names_file")


def test_a_calibration_keeps_the_card(original, tmp_path):
    rows = [row if at % 5 else row | {"tags": ["O"] * len(row["tags"])} for at, row in enumerate(ROWS * 60)]
    data = write_conll(tmp_path / "data.conll", rows)
    hf_reprlearn.evaluate(original, validation_file=data, calibrate=True, output_dir=tmp_path / "copy")
    assert_passed_on(original, tmp_path / "copy", "evaluate --calibrate")


def test_the_users_readme_in_the_output_folder_stays(original, tmp_path):
    (copy := tmp_path / "copy").mkdir()
    (copy / "README.md").write_text("Mine.")
    hf_reprlearn.convert(original, names_file="none", output_dir=copy, overwrite=True)
    assert (copy / "README.md").read_text() == "Mine." and (copy / "model.safetensors").is_file()
