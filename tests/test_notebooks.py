"""Each notebook runs from top to bottom, and what its text says of the results is true."""

import json
from pathlib import Path

import pytest
import torch

NOTEBOOKS = Path(__file__).parents[1] / "notebooks"


def run(number, folder, monkeypatch):
    (path,) = NOTEBOOKS.glob(f"{number}-*.ipynb")
    monkeypatch.chdir(folder)
    names = {}
    for cell in json.loads(path.read_bytes())["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    return names


def test_from_a_neuron_to_the_crf(tmp_path, monkeypatch):
    found = run(1, tmp_path, monkeypatch)
    torch.testing.assert_close(found["by_hand"], found["w"].grad)
    assert found["accuracy"]["line"] < 0.75 and found["accuracy"]["hidden layer"] > 0.9
    assert found["total"] == pytest.approx(1)
    assert (found["word_by_word"], found["best_path"]) == (["O", "I-PER", "O"], ["B-PER", "I-PER", "O"])


def test_attention(tmp_path, monkeypatch):
    found = run(2, tmp_path, monkeypatch)
    assert found["is_torchs"] and found["is_blind"]
    assert found["bleu"]["one-vector"] < 60 and min(found["bleu"]["attention"], found["bleu"]["transformer"]) > 85


def test_pretraining(tmp_path, monkeypatch):
    found = run(3, tmp_path, monkeypatch)
    top, (on, off) = found["found"]["layers"][-1], found["on_and_off"]
    assert top["test"] > 0.9 and top["random"]["test"] < 0.5
    assert found["mse"]["autoencoder"] < found["mse"]["PCA"] / 5 and off["error"] > 20 * on["error"]
