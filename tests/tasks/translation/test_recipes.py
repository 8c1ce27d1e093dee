"""Training, scoring and running translators."""

import json
import logging
import shutil
import subprocess
import sys

import pytest
import torch
from datasets import Dataset
from safetensors.torch import load_file
from transformers import (
    AutoModelForSeq2SeqLM,
    AutoTokenizer,
    DataCollatorForSeq2Seq,
    Seq2SeqTrainer,
    Seq2SeqTrainingArguments,
)

import hf_reprlearn
from hf_reprlearn import UserError
from hf_reprlearn.training.recipe.catalogue import bundled_recipes
from tests.support import run_card, write_conll
from tests.translation_support import TINY, learn, pair_rows, save_t5
from tests.workers import in_processes

RECIPES = [name for name in bundled_recipes() if name.startswith(("multi30k/", "wmt14/"))]
TESTS = pair_rows(20, 2)
SMALL = TINY | {"num_decoder_layers": 1, "intermediate_size": 16, "dropout": 0}


def shrunken(name, folder):
    if name.endswith("t5-small"):
        return {"model_name_or_path": save_t5(folder / "t5"), "num_beams": 2}
    return SMALL if "transformer" in name else TINY | {"embedding_size": 8}


@pytest.mark.parametrize("name", RECIPES)
def test_every_recipe_runs_and_so_does_its_card(name, tmp_path, monkeypatch, capsys):
    run = learn(name, tmp_path / "out", 40, max_steps=2, **shrunken(name, tmp_path))
    assert run.results["metrics"]["test"]["examples"] == 20
    assert "'translation_text': " in run_card(tmp_path / "out", monkeypatch, capsys)


def test_a_language_is_learnt_and_scored_as_the_sacrebleu_command_does(translator, tmp_path):
    folder, run = translator
    assert run.results["metrics"]["test"]["bleu"] > 90
    assert hf_reprlearn.evaluate(folder, Dataset.from_list(TESTS)) == run.results["metrics"]["test"]
    rows = [row | {"target": f"{row['target']} , oder"[: 40 - number]} for number, row in enumerate(TESTS)]
    rows[3]["source"] = ""
    scores = hf_reprlearn.evaluate(folder, Dataset.from_list(rows), predictions_file=tmp_path / "found")
    (tmp_path / "wanted").write_text("".join(f"{row['target']}\n" for row in rows), encoding="utf-8")
    command = [sys.executable, "-m", "sacrebleu", "wanted", "-i", "found", "-m", "bleu", "chrf", "-w", "6"]
    printed = json.loads(subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout)
    for name, theirs in zip(("bleu", "chrf"), printed, strict=True):
        assert 0 < scores[name] == pytest.approx(theirs["score"], abs=1e-5)
        assert scores[f"{name}_signature"] == theirs["signature"]
        metric = hf_reprlearn.metrics.load("sacrebleu" if name == "bleu" else name)
        found = (tmp_path / "found").read_text(encoding="utf-8").splitlines()
        assert metric.compute(predictions=found, references=[[row["target"]] for row in rows])["score"] == scores[name]
    with pytest.raises(UserError, match="exists"):
        hf_reprlearn.evaluate(folder, Dataset.from_list(rows), predictions_file=tmp_path / "found")


def test_validation_scores_greedy_translations_shows_some_and_leaves_the_search_alone(translator, tmp_path, caplog):
    data = Dataset.from_list([row | {"target": row["target"][:20]} for row in TESTS])
    trainer = hf_reprlearn.build_trainer(
        "multi30k/bahdanau",
        model_name_or_path=translator[0],
        train_dataset=data,
        eval_dataset=data,
        output_dir=tmp_path,
    )
    before = trainer.model.generation_config.to_dict()
    with caplog.at_level(logging.INFO, "hf_reprlearn"):
        bleu = trainer.evaluate()["eval_bleu"]
    assert isinstance(trainer, Seq2SeqTrainer)
    assert 0 < bleu == hf_reprlearn.evaluate(translator[0], data, num_beams=1)["bleu"]
    assert f"{TESTS[0]['source']!r} -> {TESTS[0]['target']!r}" in caplog.text
    assert trainer.model.generation_config.to_dict() == before


def test_dropped_pairs_are_counted(tmp_path):
    rows = [*pair_rows(20), {"source": "cat", "target": " "}, {"source": "cat " * 12, "target": "Katze"}]
    limits = {"max_source_length": 12, "max_steps": 1, "train_dataset": Dataset.from_list(rows)}
    train = learn("multi30k/transformer", tmp_path, **limits, **SMALL).results["data"]["train"]
    assert (train["empty"], train["too_long"]) == (1, 1)
    assert "dropped 1 pairs with an empty side, and 1 that were too long" in (tmp_path / "README.md").read_text()


def test_the_last_checkpoints_are_averaged_unless_that_is_worse(tmp_path):
    steps = {"max_steps": 4, "save_steps": 1, "keep_checkpoints": True, "warmup_steps": 0, **SMALL}
    run = learn("multi30k/transformer", tmp_path / "a", eval_strategy="no", **steps)
    saved = [load_file(tmp_path / f"a/checkpoint-{step}/model.safetensors") for step in (2, 3, 4)]
    torch.testing.assert_close(
        run.model.state_dict(), {name: sum(each[name] for each in saved) / 3 for name in saved[0]}
    )
    assert run.results["averaging"] == {"steps": [2, 3, 4], "used": True}
    run = learn("multi30k/transformer", tmp_path / "b", eval_steps=4, metric_for_best_model="loss", **steps)
    assert run.results["averaging"]["validation"] > run.results["averaging"]["best_single"]
    torch.testing.assert_close(load_file(tmp_path / "b/model.safetensors"), saved[-1])


def in_steps(folder, tokens, accumulation=1, **more):
    settings = {
        "optim": "sgd",
        "learning_rate": 0.1,
        "num_train_epochs": 2,
        "use_cpu": True,
        "metric_for_best_model": "loss",
    }
    sizes = {"max_tokens_per_batch": tokens, "gradient_accumulation_steps": accumulation}
    learn("multi30k/transformer", folder, 21, **SMALL, **settings, **sizes, **more)


def test_a_step_of_tokens_is_the_same_however_it_is_divided_or_resumed(tmp_path):
    in_steps(tmp_path / "whole", 24, keep_checkpoints=True, save_steps=3, save_total_limit=0)
    shutil.copytree(tmp_path / "whole/checkpoint-3", tmp_path / "resumed/checkpoint-3")
    with pytest.raises(UserError, match="24 tokens"):
        in_steps(tmp_path / "resumed", 12, resume_from_checkpoint=True)
    in_steps(tmp_path / "resumed", 8, 3, resume_from_checkpoint=True, save_steps=3, save_total_limit=0)
    assert in_processes(2, in_steps, tmp_path / "two", 6, 2) == [0, 0]
    whole, resumed, two = (load_file(tmp_path / name / "model.safetensors") for name in ("whole", "resumed", "two"))
    torch.testing.assert_close(resumed, whole, rtol=0, atol=1e-5)
    torch.testing.assert_close(two, whole, rtol=0, atol=1e-5)


def test_the_base_recipe_has_the_schedule_of_the_paper(tmp_path):
    data = Dataset.from_list(TESTS)
    trainer = hf_reprlearn.build_trainer("wmt14/transformer-base", train_dataset=data, output_dir=tmp_path, **SMALL)
    trainer.create_optimizer_and_scheduler(100_000)
    for step in (1, 2000, 4000, 9000, 100_000):
        rate = trainer.args.learning_rate * trainer.lr_scheduler.lr_lambdas[0](step)
        assert rate == pytest.approx(512**-0.5 * min(step**-0.5, step * 4000**-1.5), rel=0.002)


def test_a_stock_model_keeps_its_class_and_remembers_its_instruction(tmp_path, caplog):
    start = {"model_name_or_path": save_t5(tmp_path / "t5"), "max_steps": 1, "num_beams": 1}
    with pytest.raises(UserError, match="needs an instruction"):
        learn("wmt14/t5-small", tmp_path / "none", 20, source_lang=None, target_lang=None, **start)
    run = learn("wmt14/t5-small", tmp_path / "fr", 20, target_lang="fr", label_smoothing_factor=0.1, **start)
    assert type(AutoModelForSeq2SeqLM.from_pretrained(tmp_path / "fr")).__name__ == "T5ForConditionalGeneration"
    assert run.model.config.translation_settings["source_prefix"] == "translate English to French: "
    assert "missing keys" not in caplog.text
    with pytest.raises(UserError, match="translates en into fr"):
        hf_reprlearn.evaluate(tmp_path / "fr", Dataset.from_list(TESTS), target_lang="de")
    again = learn(
        "wmt14/t5-small", tmp_path / "es", 20, target_lang="es", **start | {"model_name_or_path": tmp_path / "fr"}
    )
    assert again.model.config.translation_settings["source_prefix"] == "translate English to Spanish: "


def test_a_model_type_replaces_the_hub_model_of_a_recipe(tmp_path):
    data = {"train_dataset": Dataset.from_list(TESTS), "output_dir": tmp_path}
    trainer = hf_reprlearn.build_trainer("wmt14/t5-small", model_type="transformer", **data, **SMALL)
    assert trainer.model.config.model_type == "reprlearn-transformer"


def test_the_stock_trainer_and_collator_train_and_score_it(translator, tmp_path):
    model, tokenizer = (
        AutoModelForSeq2SeqLM.from_pretrained(translator[0]),
        AutoTokenizer.from_pretrained(translator[0]),
    )
    rows = [tokenizer(row["source"], text_target=row["target"]) for row in TESTS]
    arguments = Seq2SeqTrainingArguments(tmp_path, max_steps=2, predict_with_generate=True, label_smoothing_factor=0.1)
    parts = {"processing_class": tokenizer, "compute_metrics": hf_reprlearn.TranslationMetrics(tokenizer)}
    trainer = Seq2SeqTrainer(model, arguments, DataCollatorForSeq2Seq(tokenizer, model), rows, rows, **parts)
    trainer.train()
    assert trainer.evaluate()["eval_bleu"] > 90


def test_the_encoder_gives_vectors_and_starts_a_tagger(translator, tmp_path):
    inputs = translator[1].tokenizer("big red dog", return_tensors="pt")
    expected = translator[1].model.encoder(**inputs).last_hidden_state.mean(1)
    vectors = hf_reprlearn.embed(translator[0], ["big red dog", "cat"])
    torch.testing.assert_close(torch.from_numpy(vectors[:1]), expected)
    data = write_conll(tmp_path / "tags.conll")
    files = {"train_file": data, "validation_file": data, "output_dir": tmp_path / "out"}
    run = hf_reprlearn.train("quickstart", model_name_or_path=translator[0], max_steps=1, **files)
    assert (run.model.config.task, run.model.config.is_encoder_decoder) == ("token-classification", False)
    assert hf_reprlearn.evaluate(tmp_path / "out", test_file=data) == run.results["metrics"]["validation"]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"max_tokens_per_batch": 9, "per_device_train_batch_size": 2}, "both given"),
        ({"max_source_length": 2}, "Every training pair has more than 2 tokens"),
        ({"max_vocab_size": 100}, "too few"),
        ({"lowercase": True}, "capitals"),
        ({"model_type": "recurrent"}, "not one of"),
        ({"num_attention_heads": 5}, "cannot be split"),
        ({"save_total_limit": 2}, "save_total_limit of 4"),
        ({"label_smoothing_factor": 1}, "below 1"),
        ({"attention_score": "dot"}, "not a key of transformer"),
    ],
    ids=str,
)
def test_wrong_settings_are_refused(overrides, message, tmp_path):
    with pytest.raises(UserError, match=message):
        learn("multi30k/transformer", tmp_path, 20, **overrides)
