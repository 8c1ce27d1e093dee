import json
import math
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, AutoModelForMaskedLM, AutoTokenizer

import hf_reprlearn
from hf_reprlearn import UserError
from hf_reprlearn.modeling.language_modeling import BIDIRECTIONAL, CAUSAL, MASKED, SKIP_THOUGHT
from hf_reprlearn.training.recipe.catalogue import bundled_recipes, read_recipe
from tests.document_support import documents, pretrain, write_documents
from tests.models.test_stock_twins import tiny_gpt2
from tests.support import run_card, save_stock
from tests.workers import command, in_processes

LEARNERS = ["ptb/lstm", "pretrain/elmo-small", "pretrain/bert", "pretrain/gpt", "pretrain/skip-thought"]
FROM_SCRATCH = [
    name
    for name in bundled_recipes()
    if (values := read_recipe(name).values).get("task") in (CAUSAL, MASKED, BIDIRECTIONAL, SKIP_THOUGHT)
    and values.keys().isdisjoint(("model_name_or_path", "word_vectors"))
]


@pytest.mark.parametrize("name", sorted({*FROM_SCRATCH} - {*LEARNERS}))
def test_every_recipe_runs_on_a_users_file(name, tmp_path):
    results = pretrain(name, tmp_path).results
    assert results["data"]["train"] == {"source": "train.txt", "sentences": 160, "words": 800}
    assert math.isfinite(results["metrics"]["validation"]["loss"])


@pytest.mark.parametrize("name", LEARNERS)
def test_each_objective_beats_the_unigram_model_and_scores_the_same_again(name, pretrained, monkeypatch, capsys):
    folder, run = pretrained(name)
    scores = run.results["metrics"]["validation"]
    assert scores["loss"] < 0.6 * run.results["data"]["validation"]["unigram_loss"]
    assert hf_reprlearn.evaluate(folder, test_file=folder.parent / "valid.txt") == pytest.approx(scores)
    assert run_card(folder, monkeypatch, capsys)


@pytest.mark.parametrize("name", ["pretrain/lstm", "pretrain/skip-thought", "pretrain/elmo-small"])
def test_a_softmax_that_starts_at_the_frequencies_has_the_unigram_models_loss(name, tmp_path):
    run = pretrain(name, tmp_path, unigram_bias=True, learning_rate=0, max_steps=1)
    for key, weight in run.model.named_parameters():
        weight.data *= key.endswith("softmax.bias")
    loss = hf_reprlearn.evaluate(run.model, tokenizer=run.tokenizer, test_file=tmp_path / "valid.txt")["loss"]
    assert loss == pytest.approx(run.results["data"]["validation"]["unigram_loss"], abs=1e-4)


@pytest.mark.parametrize("frozen", [False, True])
def test_a_language_model_starts_from_word_vectors_and_keeps_their_other_words(frozen, tmp_path):
    vectors = {"ada": [4, 0, 0, 0], "paris": [0, 4, 0, 0], "gripping": [0, 0, 4, 0]}  # the text lacks the last word
    (path := tmp_path / "words.vec").write_text("".join(f"{w} {' '.join(map(str, v))}\n" for w, v in vectors.items()))
    run = pretrain("ulmfit/pretrain", tmp_path, word_vectors=path, freeze_word_vectors=frozen, num_sampled=0)
    model = AutoModelForCausalLM.from_pretrained(tmp_path / "out")
    saved = model.get_input_embeddings().weight[run.tokenizer.convert_tokens_to_ids(list(vectors))]
    moved = (saved - torch.tensor(list(vectors.values()))).abs().amax(1)
    assert [0 < each < 0.01 for each in moved[:2]] == [not frozen] * 2
    assert moved[2] == 0
    scores = hf_reprlearn.evaluate(tmp_path / "out", test_file=tmp_path / "valid.txt")
    assert scores == pytest.approx(run.results["metrics"]["validation"])
    with pytest.raises(UserError, match="--word_vectors is for a vocabulary of whole words"):
        pretrain("pretrain/lstm", tmp_path / "subwords", word_vectors=path)


def test_a_tied_softmax_trains_the_same_rows_as_a_table_that_is_partly_frozen(pretrained):
    whole, part = (AutoModelForCausalLM.from_pretrained(pretrained("ptb/lstm")[0]) for _ in range(2))
    part.get_input_embeddings().train_only(6)
    ids = torch.arange(3, 9)[None]
    for model in (whole, part):
        model(ids, labels=ids).loss.backward()
    expected = whole.get_input_embeddings().weight.grad[:6]
    torch.testing.assert_close(part.get_input_embeddings().trained_rows.grad, expected)


def test_perplexity_is_that_of_the_whole_text_read_at_once(pretrained):
    folder, run = pretrained("ptb/lstm")
    lines = filter(None, (folder.parent / "valid.txt").read_text().splitlines())
    end = [run.tokenizer.eos_token_id]
    ids = torch.tensor([end + [each for line in lines for each in run.tokenizer(line)["input_ids"] + end]])
    logits = AutoModelForCausalLM.from_pretrained(folder)(ids).logits[0, :-1]
    expected = torch.nn.functional.cross_entropy(logits, ids[0, 1:]).exp().item()
    assert run.results["metrics"]["validation"]["perplexity"] == pytest.approx(expected, rel=1e-4)


def test_elmos_loss_is_the_mean_of_both_directions(pretrained):
    folder, run = pretrained("pretrain/elmo-small")
    lines = list(filter(None, (folder.parent / "valid.txt").read_text().splitlines()))
    inputs = run.tokenizer(lines, return_tensors="pt")
    directions = run.model.eval()(**inputs).logits.permute(2, 0, 3, 1)
    expected = sum(torch.nn.functional.cross_entropy(logits, inputs["input_ids"]).item() for logits in directions) / 2
    assert run.results["metrics"]["validation"]["loss"] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("name", ["ptb/lstm", "pretrain/gpt"])
def test_predict_continues_each_text(name, pretrained):
    folder, texts = pretrained(name)[0], ["Ada flew", "Mei works in Tokyo"]
    status, out, _ = command("predict", folder, *texts, "--max_new_tokens", 1, "--no-do_sample")
    assert status == 0
    written = [json.loads(line)[0]["generated_text"] for line in out.splitlines()]
    assert written == ["Ada flew to", "Mei works in Tokyo ."]
    assert (
        command("predict", folder, texts[0], "--max_new_tokens", 1, "--no-do_sample", "--plain")[1] == "Ada flew to\n"
    )
    assert command("predict", folder, "Ada", "--seed", 1)[1] == command("predict", folder, "Ada", "--seed", 1)[1]
    assert "--top_p 2.0 must be from 0 to 1" in command("predict", folder, "Ada", "--top_p", 2)[2]


def test_predict_fills_a_mask_and_explains_a_text_without_one(pretrained):
    folder, run = pretrained("pretrain/bert")
    ids = run.tokenizer("Ada lives in Lisbon .", return_tensors="pt")["input_ids"]
    place = ids[0].tolist().index(run.tokenizer.convert_tokens_to_ids("Ġin"))
    ids[0, place] = run.tokenizer.mask_token_id
    best = run.model.eval()(ids).logits[0, place].softmax(0).max(0)
    [found] = json.loads(command("predict", folder, "Ada lives [MASK] Lisbon .", "--top_k", 1)[1])
    assert (found["token"], found["score"]) == (best.indices.item(), pytest.approx(best.values.item(), rel=1e-4))
    assert found["sequence"] == f"Ada lives {found['token_str']} Lisbon ."
    status, _, err = command("predict", folder, "Ada lives in Lisbon .")
    assert (status, "Put [MASK] there" in err) == (2, True)


@pytest.mark.parametrize("name", LEARNERS)
def test_a_pretrained_encoder_goes_whole_under_a_new_head(name, pretrained, small):
    folder, run = pretrained(name)
    trainer = hf_reprlearn.build_trainer("quickstart", model_name_or_path=folder, **small)
    weights, before = trainer.model.base_model.state_dict(), run.model.base_model.state_dict()
    if new_words := len(trainer.processing_class) - len(run.tokenizer):  # their vectors come last
        weights["embedder.input_ids.weight"] = weights["embedder.input_ids.weight"][:-new_words]
    torch.testing.assert_close(weights, before)
    assert math.isfinite(trainer.train().training_loss)


@pytest.mark.parametrize("kind", ["bert", "roberta", "gpt2"])
def test_a_stock_model_goes_on_with_its_own_objective_and_stays_stock(kind, tmp_path):
    source, recipes = tmp_path / "stock", ["pretrain/continue-masked", "pretrain/continue-causal"]
    tiny_gpt2(source) if kind == "gpt2" else save_stock(kind, source, AutoModelForMaskedLM)
    right, wrong = recipes[::-1] if kind == "gpt2" else recipes
    run = pretrain(right, tmp_path, model_name_or_path=source, max_steps=15, learning_rate=0.01)
    before = hf_reprlearn.evaluate(source, test_file=tmp_path / "valid.txt", block_size=16)
    assert run.results["metrics"]["validation"]["loss"] < 0.9 * before["loss"]
    assert json.loads((tmp_path / "out/config.json").read_text())["model_type"] == kind
    assert type(AutoTokenizer.from_pretrained(tmp_path / "out")) is type(AutoTokenizer.from_pretrained(source))
    with pytest.raises(UserError, match="cannot be trained for"):
        pretrain(wrong, tmp_path, model_name_or_path=source, overwrite=True)


EXACT = {"max_steps": 18, "eval_steps": 9, "optim": "sgd", "learning_rate": 0.5, "load_best_model_at_end": False}


@pytest.mark.parametrize("name", ["ptb/lstm", "pretrain/bert"])
def test_a_resumed_run_ends_where_an_unbroken_one_does(name, tmp_path):
    """The LSTM's checkpoint is in the middle of an epoch, where it has states to carry."""
    whole = pretrain(name, tmp_path, keep_checkpoints=True, dropout=0.2, **EXACT).model
    shutil.copytree(tmp_path / "out/checkpoint-9", tmp_path / "again/checkpoint-9")
    resumed = pretrain(name, tmp_path, output_dir=tmp_path / "again", resume_from_checkpoint=True, dropout=0.2, **EXACT)
    torch.testing.assert_close(resumed.model.state_dict(), whole.state_dict(), rtol=0, atol=0)


def train_in_streams(folder, options):
    pretrain("ptb/lstm", Path(folder), **EXACT, **options)


def test_carried_state_does_not_depend_on_how_a_step_is_divided(tmp_path):
    train_in_streams(tmp_path / "one", {})
    data = {"train_file": tmp_path / "one/train.txt", "validation_file": tmp_path / "one/valid.txt"}
    divided = {"per_device_train_batch_size": 2, "gradient_accumulation_steps": 2, "use_cpu": True}
    assert in_processes(2, train_in_streams, tmp_path / "two", data | divided) == [0, 0]
    one, two = (load_file(tmp_path / run / "out/model.safetensors") for run in ("one", "two"))
    torch.testing.assert_close(two, one, rtol=0, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "overrides", "message"),
    [
        ("pretrain/gpt", {"block_size": 129}, "more than the model's window of 128"),
        ("pretrain/bert", {"mlm_probability": 15}, "such as 0.15"),
        ("pretrain/bert", {"model_type": "gpt"}, "not one of bert"),
        ("pretrain/bert", {"normalize_digits": True}, "whole words"),
        ("ptb/lstm", {"bidirectional": True}, "from left to right"),
        ("ptb/lstm", {"head": "crf"}, "for labelled data"),
    ],
    ids=str,
)
def test_a_bad_key_is_explained(name, overrides, message, tmp_path):
    with pytest.raises(UserError, match=message):
        pretrain(name, tmp_path, **overrides)
    assert not (tmp_path / "out").exists()


def test_masks_are_new_in_each_epoch_and_next_sentences_are_scored_as_in_training(tmp_path):
    options = {"next_sentence_prediction": True, "whole_word_mask": True, "train_sampling_strategy": "sequential"}
    scores = pretrain("pretrain/bert", tmp_path, **options).results["metrics"]["validation"]
    assert "next_sentence_accuracy" in scores
    assert hf_reprlearn.evaluate(tmp_path / "out", test_file=tmp_path / "valid.txt") == pytest.approx(scores)
    places = {"train_file": tmp_path / "train.txt", "output_dir": tmp_path / "more"}
    places["validation_file"] = tmp_path / "valid.txt"
    trainer = hf_reprlearn.build_trainer("pretrain/bert", model_name_or_path=tmp_path / "out", **places, **options)
    loader = trainer.get_train_dataloader()
    first, again = (next(iter(loader))["labels"] for _ in range(2))
    trainer.state.global_step = len(loader)
    assert torch.equal(first, again)
    assert not torch.equal(first, next(iter(loader))["labels"])


def test_evaluation_joins_lines_as_training_did(tmp_path):
    data = {"test_file": tmp_path / "valid.txt"}
    scores = pretrain("pretrain/gpt", tmp_path, join_lines=True).results["metrics"]["validation"]
    assert hf_reprlearn.evaluate(tmp_path / "out", **data) == pytest.approx(scores)
    assert hf_reprlearn.evaluate(tmp_path / "out", join_lines=False, **data) != pytest.approx(scores)


def test_a_converted_elmo_goes_on_with_a_softmax_over_the_new_words(data_dir, tmp_path):
    hf_reprlearn.convert(data_dir / "elmo_fixture", output_dir=tmp_path / "elmo")
    data = {"train_file": write_documents(tmp_path / "text.txt", documents()), "output_dir": tmp_path / "out"}
    start = {"model_name_or_path": tmp_path / "elmo", "max_steps": 1, "learning_rate": 0}
    assert (
        hf_reprlearn.train("pretrain/elmo-small", **data, **start).results["metrics"]["validation"]["unknown_share"]
        == 0
    )
    torch.testing.assert_close(*(hf_reprlearn.embed(tmp_path / name, "Ada flew off") for name in ("elmo", "out")))
    with pytest.raises(UserError, match="no table of word vectors"):
        hf_reprlearn.convert(tmp_path / "elmo", output_dir=tmp_path / "vectors")


def test_a_trained_model_takes_a_window_and_no_misspelt_one(pretrained, small):
    folder = pretrained("pretrain/bert")[0]
    window = {"attention_type": "window", "attention_window": 2}
    trainer = hf_reprlearn.build_trainer("quickstart", model_name_or_path=folder, **window, **small)
    assert trainer.model.encoder.stack.reach.window == 2
    with pytest.raises(Exception, match="attention_type='windows' is unknown"):
        AutoModelForMaskedLM.from_pretrained(folder, attention_type="windows")
