"""Training, scoring and running models that answer questions."""

import copy
import io
import json
import math

import pandas as pd
import pytest
import torch
from datasets import Dataset
from safetensors.torch import load_file
from transformers import AutoModelForQuestionAnswering, AutoTokenizer, Trainer, TrainingArguments

import hf_reprlearn
from hf_reprlearn import UserError
from hf_reprlearn.hub.model_card import build_card
from hf_reprlearn.training.recipe.catalogue import bundled_recipes, read_recipe
from tests.question_support import TINY, learn, question_rows, shrunken
from tests.support import POSITIONS, run_card, save_stock, scramble
from tests.workers import command, in_processes

RECIPES = [name for name in bundled_recipes() if name.startswith("squad/")]
TESTS = question_rows(40, 2, 0.3)


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reader")
    settings = {"learning_rate": 0.02, "num_train_epochs": 10, "dropout": 0, "classifier_dropout": 0}
    return folder, learn("squad/bidaf", folder, 0.3, **TINY, **settings)


@pytest.fixture(scope="module")
def stock(tmp_path_factory):
    folder = save_stock("bert", tmp_path_factory.mktemp("stock"), AutoModelForQuestionAnswering)
    scramble(AutoModelForQuestionAnswering.from_pretrained(folder)).save_pretrained(folder)
    return hf_reprlearn.pipeline("question-answering", model=folder)


@pytest.mark.parametrize("name", RECIPES)
def test_every_recipe_runs_and_so_does_its_card(name, stock_folders, tmp_path, monkeypatch, capsys):
    learn(name, tmp_path, max_steps=2, **shrunken(name, stock_folders))
    assert "'answer': " in run_card(tmp_path, monkeypatch, capsys)


def test_a_part_of_squad_is_called_a_sample_and_its_dev_set_is_the_test(data_dir, tmp_path):
    few = {"max_steps": 2, "max_train_samples": 20, "max_eval_samples": 8, "max_predict_samples": 8}
    data = hf_reprlearn.train("squad/bidaf", data_dir=data_dir / "squad", output_dir=tmp_path, **few, **TINY).results[
        "data"
    ]
    assert (data["train"]["sample_of"], data["validation"]["held_out"]) == (87599, True)
    assert data["test"]["source"] == "dev-v1.1.json.gz"


def test_the_loading_arguments_of_transformers_4_are_taken(stock):
    folder, config = stock.model.name_or_path, copy.deepcopy(stock.model.config)
    config.hidden_dropout_prob = 0.25
    loading = {"device_map": "auto", "torch_dtype": torch.float64, "model_kwargs": {"attn_implementation": "eager"}}
    reader = hf_reprlearn.pipeline("question-answering", model=folder, config=config, **loading)
    assert (reader.model.dtype, reader.model.config._attn_implementation) == (torch.float64, "eager")
    assert reader.model.config.hidden_dropout_prob == 0.25
    assert reader(TESTS[0])["answer"] == stock(TESTS[0])["answer"]
    assert hf_reprlearn.pipeline(model=folder, config=folder)(TESTS[0]) == stock(TESTS[0])


def test_the_card_names_the_share_of_the_training_set_and_the_options(reader):
    results = copy.deepcopy(reader[1].results)
    results["data"]["train"] |= {"sentences": 11_000, "sample_of": 87_599}
    results["data"]["validation"] |= {"sentences": 877, "held_out": True}
    text = build_card(reader[1].model.config, results).text
    assert "11,877 training questions, which is **14% of the training set**" in text
    assert "Options beyond the paper: `exact_match_feature`." in text
    assert "`ema_decay` 0.995" in text


@pytest.mark.parametrize("overrides", [{"model_type": "recurrent", "hidden_size": 8}, {"head": "span"}], ids=str)
def test_our_span_head_goes_on_other_encoders(overrides, stock_folders, tmp_path):
    name = "squad/encoder" if "head" in overrides else "squad/bidaf-paper"
    run = learn(name, tmp_path, max_steps=2, **shrunken(name, stock_folders) | overrides)
    assert run.model.config.head == "span"
    assert hf_reprlearn.evaluate(tmp_path, Dataset.from_list(question_rows(40, 2))) == run.results["metrics"]["test"]


@pytest.mark.parametrize("head", [{}, {"head": "span"}], ids=str)
@pytest.mark.parametrize("kind", ["bert", "distilbert"])
def test_a_hub_models_attention_dropout_is_set_and_recorded(kind, head, stock_folders, tmp_path):
    start = {"model_name_or_path": stock_folders[kind], "max_seq_length": POSITIONS, "max_steps": 1, **head}
    model = learn("squad/encoder", tmp_path / "out", attention_dropout=0.25, **start).model
    assert [layer.p for layer in model.modules() if isinstance(layer, torch.nn.Dropout)].count(0.25) == 1
    assert read_recipe(tmp_path / "out" / "recipe.yaml").values["attention_dropout"] == 0.25
    with pytest.raises(UserError, match="below 1"):
        learn("squad/encoder", tmp_path / "other", attention_dropout=1, **start)


def test_answers_and_their_absence_are_learnt_and_written_for_the_official_script(reader, tmp_path):
    folder, run = reader
    scores, files = (
        run.results["metrics"]["test"],
        {key: tmp_path / key for key in ("predictions_file", "null_odds_file")},
    )
    assert min(scores["HasAns_exact_match"], scores["NoAns_exact_match"]) > 90
    assert hf_reprlearn.evaluate(folder, Dataset.from_list(TESTS), **files) == scores
    answers, odds = (json.loads(path.read_text()) for path in files.values())
    assert [not text for text in answers.values()] == [doubt > scores["null_threshold"] for doubt in odds.values()]
    assert [found["answer"] for found in hf_reprlearn.predict(folder, TESTS)] == [answers[row["id"]] for row in TESTS]
    with pytest.raises(UserError, match="exists"):
        hf_reprlearn.evaluate(folder, Dataset.from_list(TESTS), **files)


def test_further_training_keeps_the_threshold_and_may_widen_the_window(reader, tmp_path):
    further = {"model_name_or_path": reader[0], "max_steps": 1, "max_seq_length": 600, "max_answer_len": 5}
    run = learn("squad/bidaf", tmp_path, **further)
    assert run.model.config.answer_settings == reader[1].model.config.answer_settings | {"max_answer_len": 5}
    assert run.tokenizer.model_max_length == 600


def test_standard_input_is_answered_up_to_a_bad_line(reader, monkeypatch):
    rows = [{"Question": TESTS[0]["question"], "passage": text} for text in (TESTS[0]["context"], "")]
    monkeypatch.setattr("sys.stdin", io.StringIO("\n\n".join(map(json.dumps, rows))))
    code, out, error = command("predict", reader[0])
    assert (code, [json.loads(out)["answer"]]) == (2, TESTS[0]["answers"]["text"])
    assert "line 3 has the context" in error


def test_the_score_that_chooses_the_checkpoint_is_the_one_reported(tmp_path):
    run = learn("squad/bidaf", tmp_path, 0.3, max_steps=3, max_seq_length=8, keep_checkpoints=True, **TINY)
    best = json.loads((tmp_path / "checkpoint-3/trainer_state.json").read_text())["best_metric"]
    assert 0 < best == pytest.approx(run.results["metrics"]["validation"]["f1"])


def test_predict_reads_json_lines_and_questions_about_one_passage(reader, tmp_path):
    (tmp_path / "new.jsonl").write_text("\n\n".join(json.dumps(row) for row in TESTS[:3]))
    found = list(map(json.loads, command("predict", reader[0], "--input_file", tmp_path / "new.jsonl")[1].splitlines()))
    assert [each["answer"] for each in found] == ["".join(row["answers"]["text"]) for row in TESTS[:3]]
    best = json.loads(
        command("predict", reader[0], TESTS[0]["question"], "--context", TESTS[0]["context"], "--top_k", 2)[1]
    )
    assert (len(best), best[0]) == (2, pytest.approx(found[0], abs=1e-5))


def test_the_best_answers_are_those_of_enumeration_over_the_stock_windows(stock):
    question, context = "met Ada", "The envoy met Zoë Okafor in New York today, Paris thanked Ada in Lisbon"
    options = {"truncation": "only_second", "max_length": 24, "stride": 6, "return_overflowing_tokens": True}
    windows, scores, nulls = stock.tokenizer(question, context, **options), {}, []
    for window in windows.encodings:
        output = stock.model(torch.tensor([window.ids]), token_type_ids=torch.tensor([window.type_ids]))
        places = [at for at, side in enumerate(window.sequence_ids) if side == 1]
        starts, ends = (logits[0, [*places, 0]].softmax(0).tolist() for logits in output[:2])
        nulls.append(starts[-1] * ends[-1])
        for i, j in [(a, b) for a in range(len(places)) for b in range(a, min(a + 4, len(places)))]:
            span = (window.offsets[places[i]][0], window.offsets[places[j]][1])
            scores[span] = max(scores.get(span, 0), starts[i] * ends[j])
    settings = {"max_seq_len": 24, "doc_stride": 6, "max_answer_len": 4, "align_to_words": False}
    found = stock(question=question, context=context, top_k=5, **settings)
    assert len(nulls) > 2
    assert [(each["start"], each["end"]) for each in found] == sorted(scores, key=scores.get, reverse=True)[:5]
    for each in found:
        assert each["answer"] == context[each["start"] : each["end"]]
        assert each["score"] == pytest.approx(scores[each["start"], each["end"]], rel=1e-4)
    lead = math.log(min(nulls) / found[0]["score"])
    for margin, answer in ((-0.01, ""), (0.01, found[0]["answer"])):
        given = stock(question, context, handle_impossible_answer=True, null_threshold=lead + margin, **settings)
        assert given["answer"] == answer


def test_the_pipeline_is_called_as_in_transformers_4(stock):
    first, second = ({"question": text, "context": "Ada met Zoë Okafor"} for text in ("met", "Ada"))
    one, other = stock(**first), stock(second, batch_size=8)
    assert list(one) == ["score", "start", "end", "answer"]
    assert one["answer"].split()[0] in first["context"].split()
    assert stock([first]) == stock(first["question"], first["context"]) == one
    for both in (stock([first, second]), stock(question=["met", "Ada"], context=first["context"])):
        assert both == [pytest.approx(one), pytest.approx(other)]
    assert stock({name: [text] for name, text in first.items()}, framework="pt") == stock(data=first) == one
    assert stock(Dataset.from_list([first])) == stock(question=pd.Series(["met"]), context=first["context"]) == [one]
    assert stock(question="met", context=" ") == {"score": 0, "start": 0, "end": 0, "answer": ""}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"context": None}, "Give it text"),
        ({"question": ["a", "b"], "context": ["c"]}, "2 questions, but 1"),
        ({"topk": 2}, "Did you mean 'top_k'"),
        ({"max_seq_len": 1000}, "to 64"),
        ({"doc_stride": 64}, "overlap"),
    ],
    ids=str,
)
def test_a_wrong_call_is_explained(stock, arguments, message):
    with pytest.raises(UserError, match=message):
        stock(**{"question": "met", "context": "Ada"} | arguments)


def test_the_stock_trainer_takes_the_windows(reader, tmp_path):
    model, tokenizer = (cls.from_pretrained(reader[0]) for cls in (AutoModelForQuestionAnswering, AutoTokenizer))
    arguments = TrainingArguments(tmp_path, remove_unused_columns=False, use_cpu=True)
    trainer = Trainer(model, arguments, hf_reprlearn.WindowCollator(tokenizer))
    assert trainer.evaluate(hf_reprlearn.window_questions(Dataset.from_list(TESTS), tokenizer))["eval_loss"] < 0.3


def test_the_saved_model_is_the_moving_average_and_a_resumed_run_ends_alike(tmp_path):
    settings = TINY | {"max_steps": 3, "save_steps": 1, "save_total_limit": 3, "keep_checkpoints": True}
    settings |= {"eval_strategy": "no", "warmup_steps": 0}
    for name, decay in (("plain", 0), ("averaged", 0.2)):
        learn("squad/bidaf", tmp_path / name, ema_decay=decay, **settings)

    def weights(*parts):
        return load_file(tmp_path.joinpath(*parts, "model.safetensors"))

    for step in (2, 3):
        before, trained = weights("averaged", f"checkpoint-{step - 1}"), weights("plain", f"checkpoint-{step}")
        expected = {name: 0.2 * before[name] + 0.8 * trained[name] for name in before}
        torch.testing.assert_close(weights("averaged", f"checkpoint-{step}"), expected)
    torch.testing.assert_close(weights("averaged"), expected)
    start = tmp_path / "averaged/checkpoint-1"
    learn("squad/bidaf", tmp_path / "resumed", ema_decay=0.2, resume_from_checkpoint=start, **settings)
    torch.testing.assert_close(weights("resumed"), weights("averaged"), rtol=0, atol=0)


def train_in_process(folder, overrides):
    learn("squad/encoder", folder, use_cpu=True, num_train_epochs=1, optim="sgd", learning_rate=0.1, **overrides)


def test_two_processes_end_with_the_weights_of_one(stock_folders, tmp_path):
    for count in (1, 2):
        overrides = shrunken("squad/encoder", stock_folders) | {"per_device_train_batch_size": 52 // count}
        assert in_processes(count, train_in_process, tmp_path / str(count), overrides) == [0] * count
    one, two = (load_file(tmp_path / count / "model.safetensors") for count in "12")
    torch.testing.assert_close(two, one, rtol=0, atol=1e-5)
