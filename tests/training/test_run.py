import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import yaml
from datasets import Dataset
from safetensors.torch import load_file
from transformers import AutoModel, AutoModelForTokenClassification

import hf_reprlearn
from hf_reprlearn.ops import dense
from tests.support import LABELS, ROWS, SAMPLE, STOCK_ENCODERS, write_conll

FILES = {"README.md", "config.json", "history.json", "model.safetensors", "recipe.yaml", "results.json"}
FILES |= {"tokenizer.json", "tokenizer_config.json", "modeling_reprlearn.py", "tokenization_reprlearn.py"}


def weights(folder):
    return load_file(Path(folder, "model.safetensors"))


def assert_same_weights(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


def test_the_output_folder_holds_the_model_and_its_record(trained):
    folder, (model, _, results) = trained
    assert {path.name for path in folder.iterdir()} == FILES | {"_reprlearn"}
    assert json.loads((folder / "results.json").read_text()) == results
    assert {"recipe", "overrides", "metrics", "train_seconds", "seed", "data", "hardware", "versions"} <= results.keys()
    assert_same_weights(weights(folder), model.state_dict())


@pytest.mark.parametrize("kind", STOCK_ENCODERS)
def test_a_hub_encoder_trains_and_no_file_holds_a_path_or_a_token(kind, stock_folders, small, tmp_path, capfd):
    encoder = {"model_name_or_path": stock_folders[kind], "max_seq_length": 16, "hub_token": "hf_secret"}
    data = small["train_file"]
    data.write_text(f"-DOCSTART- O\n\n{data.read_text(encoding='utf-8')}", encoding="utf-8")
    results = hf_reprlearn.train("conll2003/bert-crf", **encoder, **small, keep_checkpoints=True).results
    scores = hf_reprlearn.evaluate(small["output_dir"], test_file=small["validation_file"])
    assert scores == results["metrics"]["validation"]
    assert (scores["document_context"], scores["ill_formed"]) == (True, 0)
    for name in FILES:
        assert str(tmp_path.parent).encode() not in (small["output_dir"] / name).read_bytes(), name
    assert not any(b"hf_secret" in path.read_bytes() for path in small["output_dir"].rglob("*") if path.is_file())
    assert "hf_secret" not in "".join(capfd.readouterr())


@pytest.mark.parametrize("kind", ["recurrent", "bert"])
def test_the_best_checkpoint_is_kept_and_training_stops_early(kind, stock_folders, small, tmp_path):
    """The validation tags contradict the training tags, so an early epoch is the best."""
    contrary = [{"tokens": row["tokens"], "tags": ["I-LOC"] * len(row["tags"])} for row in ROWS]
    small |= {"validation_file": write_conll(tmp_path / "contrary.conll", contrary), "num_train_epochs": 30}
    small |= {} if kind == "recurrent" else {"model_name_or_path": stock_folders[kind]}
    stopping = {"metric_for_best_model": "loss", "early_stopping_patience": 2, "per_device_train_batch_size": 2}
    results = hf_reprlearn.train("quickstart", **small, **stopping, keep_checkpoints=True, save_total_limit=9).results
    best = results["best_step"]
    state = json.loads((small["output_dir"] / f"checkpoint-{results['steps']}" / "trainer_state.json").read_text())
    assert best == min((log["eval_loss"], log["step"]) for log in state["log_history"] if "eval_loss" in log)[1]
    assert results["steps"] == best + 2 * 8 < 30 * 8
    assert_same_weights(weights(small["output_dir"]), weights(small["output_dir"] / f"checkpoint-{best}"))


def test_the_saved_recipe_repeats_the_run(small, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    hf_reprlearn.train("quickstart", **small, cell="gru", seed=7)
    hf_reprlearn.train("out/recipe.yaml", output_dir="again")
    assert_same_weights(weights("again"), weights("out"))
    assert yaml.safe_load(Path("again/recipe.yaml").read_text()) == yaml.safe_load(Path("out/recipe.yaml").read_text())


def test_the_head_has_a_rate_of_its_own(stock_folders, small):
    rates = {"learning_rate": 1e-5, "head_learning_rate": 1e-2, "warmup_steps": 0, "max_steps": 1}
    encoder = {"model_name_or_path": stock_folders["bert"], "max_seq_length": 32, "per_device_train_batch_size": 16}
    trainer = hf_reprlearn.build_trainer("conll2003/bert-crf", **small, **rates, **encoder)
    before = {name: value.clone() for name, value in trainer.model.state_dict().items()}
    trainer.train()
    moved = {name: (value - before[name]).abs().max().item() for name, value in trainer.model.state_dict().items()}
    assert moved["tagger.crf.transitions"] == pytest.approx(1e-2, rel=0.05)  # Adam's first step is the rate
    assert max(value for name, value in moved.items() if name.startswith("encoder")) == pytest.approx(1e-5, rel=0.05)


def test_a_frozen_encoder_keeps_its_weights(stock_folders, small):
    model = hf_reprlearn.train("quickstart", model_name_or_path=stock_folders["bert"], freeze_encoder=True, **small)[0]
    stock = AutoModel.from_pretrained(stock_folders["bert"], add_pooling_layer=False)
    assert_same_weights(model.cpu().encoder.backbone.state_dict(), stock.state_dict())
    assert model.tagger.crf.transitions.any()


def test_a_model_of_ours_keeps_its_head_unless_the_labels_change(trained, small, tmp_path):
    saved = AutoModelForTokenClassification.from_pretrained(trained[0])
    model = hf_reprlearn.build_trainer("quickstart", model_name_or_path=trained[0], **small).model.cpu()
    assert_same_weights(model.state_dict(), saved.state_dict())
    other = write_conll(tmp_path / "pos.conll", [{"tokens": ["Rain", "fell"], "tags": ["NOUN", "VERB"]}] * 4)
    small |= {"train_file": other, "validation_file": other}
    model = hf_reprlearn.build_trainer("quickstart", model_name_or_path=trained[0], **small).model.cpu()
    assert model.config.labels == ["NOUN", "VERB"]
    weights = model.encoder.state_dict()
    weights["embedder.input_ids.weight"] = weights["embedder.input_ids.weight"][:-1]  # without the one new word
    assert_same_weights(weights, saved.encoder.state_dict())


def test_data_in_memory_with_unknown_tags_and_no_validation_split(tmp_path):
    rows = [row | {"tags": ["?", *row["tags"][1:]]} for row in ROWS] + ROWS * 4
    data = {"train_dataset": Dataset.from_list(rows), "validation_fraction": 0.1}
    run = hf_reprlearn.train("quickstart", **data, output_dir=tmp_path, max_steps=2)
    assert run.model.config.labels == LABELS
    assert run.results["data"]["validation"]["held_out"]
    assert run.results["metrics"].keys() == {"validation"}


def test_the_trainers_scores_are_those_of_the_saved_model(small):
    trainer = hf_reprlearn.build_trainer(
        "quickstart", **small | {"num_train_epochs": 10, "per_device_train_batch_size": 8}
    )
    trainer.train()
    scores = hf_reprlearn.evaluate(trainer.model, tokenizer=trainer.processing_class, test_file=small["train_file"])
    assert 0 < scores["f1"] == trainer.evaluate()["eval_f1"]


def test_the_stock_trainer_example_learns_the_sample(tmp_path):
    script = Path(__file__).parents[2] / "examples" / "stock_trainer.py"
    assert len(script.read_text().splitlines()) <= 25
    subprocess.run([sys.executable, script, SAMPLE / "train.conll", SAMPLE / "validation.conll", tmp_path], check=True)
    assert hf_reprlearn.evaluate(tmp_path, test_file=SAMPLE / "validation.conll")["f1"] > 0.5


def test_a_tagger_that_finds_nothing_is_pointed_out(trained, tmp_path, caplog):
    model, data = AutoModelForTokenClassification.from_pretrained(trained[0]), write_conll(tmp_path / "data.conll")
    hf_reprlearn.evaluate(model, tokenizer=trained[1].tokenizer, test_file=data)
    assert "tags every word" not in caplog.text
    model.tagger.classifier.bias.data[model.config.labels.index("O")] = 100
    hf_reprlearn.evaluate(model, tokenizer=trained[1].tokenizer, test_file=data)
    assert "tags every word O." in caplog.text


@pytest.mark.parametrize(
    ("processor", "bf16", "warns"),
    [
        ({"avx2": True, "avx512_bf16": False}, True, True),
        ({"avx2": True, "avx512_bf16": False}, False, False),
        ({"avx512_bf16": True}, True, False),
        ({"neon": True, "bf16": True}, True, False),
        ({}, True, False),  # an older torch does not say
    ],
)
def test_bfloat16_on_a_cpu_without_it_is_pointed_out(processor, bf16, warns, small, monkeypatch, caplog):
    monkeypatch.setattr(dense, "_processor", lambda: processor)
    hf_reprlearn.build_trainer("quickstart", **small | {"bf16": bf16, "use_cpu": True})
    assert ("no instructions for bfloat16" in caplog.text) == warns
