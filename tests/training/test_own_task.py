"""A task and a head from outside the package."""

import json
from typing import NamedTuple

import pytest
import torch
from datasets import Features, List, Value
from torch import nn
from transformers import AutoModelForTokenClassification

import hf_reprlearn
from hf_reprlearn import RecurrentConfig, RecurrentModel
from hf_reprlearn.data.reader import Reader
from hf_reprlearn.modeling.auto import OwnAutoModel
from hf_reprlearn.modeling.registry import register_head
from hf_reprlearn.modeling.word_heads import WordHeadMixin
from hf_reprlearn.tasks import registry
from hf_reprlearn.tasks.base import Task
from hf_reprlearn.tasks.batches import encode_words
from hf_reprlearn.tasks.training_setup import FromLogits, TrainingSetup
from tests.support import SENTENCES


class AutoModelForLengths(OwnAutoModel):
    pass


class LengthSettings(NamedTuple):
    width: int = 4
    scale: float = 1.0


class RecurrentForLengths(WordHeadMixin):
    config_class, encoder_class = RecurrentConfig, RecurrentModel
    task, auto_class = "lengths", AutoModelForLengths
    settings_field, settings_class, shaping_settings = "length_settings", LengthSettings, ("width",)

    def build_head(self):
        self.output = nn.Linear(self.config.hidden_size, self.settings.width)

    def forward(self, input_ids, attention_mask=None, word_ids=None, labels=None, num_items_in_batch=None, **inputs):
        encoded, words = self.read(input_ids, attention_mask, word_ids, **inputs)
        logits = self.output(words.vectors(encoded.last_hidden_state)).sum(2).mul(words.mask).sum(1)
        errors = ((logits - labels) * (labels >= 0)).square().sum()
        return {"loss": self.per_label(labels, num_items_in_batch, error=errors), "logits": logits}


class LengthReader(Reader):
    features = Features(tokens=List(Value("string")))

    def examples(self, table):
        return ({"tokens": row.cells["tokens"]} for row in table)


class Lengths(Task):
    name, auto_class, reader_class = "lengths", AutoModelForLengths, LengthReader

    def training_setup(self, splits, tokenizer, model, seed):
        return TrainingSetup(
            examples=splits.train,
            collator=lambda rows: batch_of(tokenizer, rows),
            validation=FromLogits(splits.validation),
        )

    def score(self, model, tokenizer, dataset):
        return {"loss": model.eval()(**batch_of(tokenizer, list(dataset)))["loss"].item()}


def batch_of(tokenizer, rows):
    texts = [row["tokens"] for row in rows]
    return encode_words(tokenizer, texts)[0] | {"labels": torch.tensor([float(len(text)) for text in texts])}


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    registry.all_tasks()
    monkeypatch.setattr(registry, "_TASKS", dict(registry._TASKS))
    registry.register_task(aliases=["length"])(Lengths)
    register_head(RecurrentForLengths)
    yield
    del RecurrentConfig.models[AutoModelForLengths]


@pytest.fixture
def recipe(tmp_path):
    (data := tmp_path / "data.jsonl").write_text("".join(f"{json.dumps({'tokens': each})}\n" for each in SENTENCES * 4))
    values = {
        "task": "length",
        "train_file": str(data),
        "validation_file": str(data),
        "hidden_size": 8,
        "max_steps": 2,
        "learning_rate": 0.01,
    }
    (path := tmp_path / "recipe.yaml").write_text(json.dumps(values))
    return path


def test_it_trains_evaluates_and_keeps_its_head(recipe, tmp_path):
    first = hf_reprlearn.train(recipe, output_dir=tmp_path / "first", test_file=tmp_path / "data.jsonl")
    scores = hf_reprlearn.evaluate(tmp_path / "first", test_file=tmp_path / "data.jsonl")
    assert scores == pytest.approx(first.results["metrics"]["test"])
    assert json.loads((tmp_path / "first/config.json").read_text())["length_settings"] == {"width": 4, "scale": 1.0}
    again = hf_reprlearn.build_trainer(recipe, model_name_or_path=tmp_path / "first", output_dir=tmp_path / "again")
    torch.testing.assert_close(again.model.output.state_dict(), first.model.output.state_dict())
    assert AutoModelForLengths.from_pretrained(tmp_path / "first", length_settings={"scale": 2}).settings == (4, 2)


def test_its_saved_recipe_repeats_the_run(recipe, tmp_path):
    first = hf_reprlearn.train(recipe, output_dir=tmp_path / "first")
    data = dict.fromkeys(["train_file", "validation_file"], tmp_path / "data.jsonl")
    again = hf_reprlearn.train(tmp_path / "first/recipe.yaml", output_dir=tmp_path / "again", **data)
    torch.testing.assert_close(again.model.state_dict(), first.model.state_dict())


def test_a_name_or_an_auto_class_that_is_taken_is_refused():
    with pytest.raises(ValueError, match="'ner' is taken by TokenClassification"):
        registry.register_task(aliases=["ner"])(type("Other", (Lengths,), {"name": "other"}))
    assert "other" not in registry.all_tasks()
    with pytest.raises(ValueError, match="already builds RecurrentForTokenClassification"):
        register_head(type("Other", (RecurrentForLengths,), {"auto_class": AutoModelForTokenClassification}))
