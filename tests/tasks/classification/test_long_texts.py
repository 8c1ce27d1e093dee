"""Long texts are read whole. The expected values come from calling a model directly on each window."""

import json
import random
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import transformers
from datasets import Dataset

import hf_reprlearn
from hf_reprlearn import WordTokenizer
from hf_reprlearn.tasks.classification.distillation import DistilledClassification, DistilledClassificationArguments
from hf_reprlearn.tasks.distillation.teacher import Teacher
from hf_reprlearn.tasks.text_runner import TextRunner
from hf_reprlearn.tokenization.text_windows import text_windows
from hf_reprlearn.tokenization.texts import count_tokens
from tests.support import SENTENCES, scramble, stock_config, stock_tokenizer

LONG = "the " * 600 + "terrible awful"
HALVES = ["the " * 300 + "the", "the " * 299 + "terrible awful"]
SHAPES = {
    "Bow": {"num_buckets": 50},
    "Dan": {"embedding_size": 8},
    "Recurrent": {"embedding_size": 8, "char_num_filters": 4, "hidden_size": 8},
}


def ours(kind, head="SequenceClassification", **settings):
    torch.manual_seed(0)
    tokenizer = WordTokenizer.train([["the", "terrible", "awful"]], characters=kind == "Recurrent")
    config = getattr(hf_reprlearn, f"{kind}Config").for_tokenizer(tokenizer, **SHAPES[kind], **settings)
    return scramble(getattr(hf_reprlearn, f"{kind}For{head}")(config)), tokenizer


@torch.no_grad()
def logits_of(model, tokenizer, *texts):
    return model(**tokenizer(*texts, return_tensors="pt")).logits[0]


def scores_of(model, tokenizer, text, **parameters):
    found = hf_reprlearn.pipeline(model=model, tokenizer=tokenizer)([text, "the"], top_k=None, **parameters)[0]
    return [each["score"] for each in sorted(found, key=lambda each: model.config.label2id[each["label"]])]


@pytest.mark.parametrize("kind", SHAPES)
@pytest.mark.parametrize("problem", ["single_label_classification", "multi_label_classification", "regression"])
def test_the_end_counts(kind, problem):
    model, tokenizer = ours(kind, labels=["a"] if problem == "regression" else ["a", "b"], problem_type=problem)
    logits = torch.stack([logits_of(model, tokenizer, text) for text in (HALVES if kind == "Recurrent" else [LONG])])
    expected = {"s": logits.mean(0).softmax(0), "m": logits.amax(0).sigmoid(), "r": logits.mean(0)}[problem[0]]
    np.testing.assert_allclose(scores_of(model, tokenizer, LONG), expected, atol=1e-5)
    assert scores_of(model, tokenizer, LONG) != scores_of(model, tokenizer, LONG, truncation=True)


@pytest.mark.usefixtures("hub")
def test_a_stock_classifier_reads_the_end_unless_it_is_asked_to_cut():
    run = hf_reprlearn.pipeline(model="distilbert/distilbert-base-uncased-finetuned-sst-2-english")
    run.tokenizer.model_max_length = 64  # for speed
    texts = ["the " * 70 + end for end in ("terrible awful", "wonderful , a great film")]
    assert [each["label"] for each in run(texts)] == ["NEGATIVE", "POSITIVE"]
    stock = transformers.pipeline("text-classification", model=run.model, tokenizer=run.tokenizer)
    (expected,) = stock(texts[1], truncation=True)
    assert run(texts[1], truncation="longest_first") == [pytest.approx(expected | {"truncated": True}, abs=1e-5)]


@pytest.mark.parametrize("kind", ["bert", "roberta", "words"])
def test_windows_fit_and_hold_every_character_once(kind):
    tokenizer = WordTokenizer.train(SENTENCES) if kind == "words" else stock_tokenizer(kind)
    count, draws = partial(count_tokens, tokenizer), random.Random(0)
    parts = [" The", " met", " Okafor", "北京欢迎你" * 9, " " * 40, "\n\n", "x" * 70, ".", "\N{GRINNING FACE}"]
    for _ in range(6):
        first, second = ("".join(draws.choices(parts, k=draws.randrange(25))) for _ in range(2))
        windows = [each.example for each in text_windows({"text": first}, count, 24, "q: ")]
        assert "".join("".join(each["text"].removeprefix("q: ").split()) for each in windows) == "".join(first.split())
        assert max(count(windows)) <= 24
        for rest in ({"text_pair": second}, {"choices": [second, "met"]}):
            assert max(count([each.example for each in text_windows({"text": first, **rest}, count, 24)])) <= 24


def test_two_long_texts_are_read_side_by_side_and_a_short_one_in_every_window():
    count = partial(count_tokens, WordTokenizer.train(SENTENCES))

    def pairs(text, other):
        return [tuple(each.example.values()) for each in text_windows({"text": text, "text_pair": other}, count, 7)]

    assert pairs("a b c d e f g h", "x y") == [("a b c d", "x y"), ("e f g h", "x y")]
    assert pairs("x y", "a b c d e f g h") == [("x y", "a b c d"), ("x y", "e f g h")]
    assert pairs("a b c d e f g h i", "u v w x y z") == [("a b c", "u v w"), ("d e f", "u v w"), ("g h i", "x y z")]


def test_each_choice_of_a_stock_model_is_weighted_by_tokens():
    torch.manual_seed(0)
    tokenizer, choices = stock_tokenizer("bert"), ["x", "y"]
    tokenizer.model_max_length = 8
    model = scramble(transformers.BertForMultipleChoice(stock_config("bert", len(tokenizer))))

    def direct(text):
        inputs = tokenizer([text] * 2, choices, return_tensors="pt")
        return model(**{name: values[None] for name, values in inputs.items()}).logits[0].detach()

    examples = [{"text": text, "choices": choices} for text in ("q", "The met The met z q z")]
    expected = torch.stack([direct("q"), (5 * direct("The met The met") + 4 * direct("z q z")) / 9])
    torch.testing.assert_close(TextRunner(model, tokenizer)(examples), expected)
    found = hf_reprlearn.pipeline(model=model, tokenizer=tokenizer)(examples, truncation=True)
    assert ["truncated" in each for each in found] == [False, True]


def test_a_teacher_reads_the_end_although_its_cache_has_a_cut_answer():
    model, tokenizer = ours("Recurrent", labels=["score"], problem_type="regression")
    student = DistilledClassification(arguments=DistilledClassificationArguments(teacher="teacher"))
    vars(student)["teacher"], stored = Teacher(model, tokenizer), {}
    student.teacher.cache = SimpleNamespace(
        get=lambda keys: {k: stored[k] for k in keys if k in stored}, put=stored.update
    )
    splits, rows = SimpleNamespace(problem=SimpleNamespace(type="regression")), [{"text": LONG, "label": None}]
    for truncation, texts in ((True, ["the " * 512]), (False, HALVES)):
        student.arguments.truncation = truncation
        expected = np.mean([logits_of(model, tokenizer, text).item() for text in texts])
        assert next(student.add_targets(rows, splits))["label"] == pytest.approx(expected, abs=1e-5)


def test_a_cut_shows_in_its_own_row():
    model, tokenizer = ours("Dan", labels=["a", "b"], problem_type="multi_label_classification")
    torch.nn.init.constant_(model.classifier.layers[-1].bias, -1e6)
    found = hf_reprlearn.predict(model, ["the", LONG], tokenizer=tokenizer, truncation=True)
    assert list(found) == [[], [{"label": None, "score": 0.0, "truncated": True}]]
    vectors, is_cut = hf_reprlearn.embed(model, ["the", LONG], tokenizer, truncation=True, return_truncated=True)
    assert is_cut.tolist() == [False, True]
    np.testing.assert_allclose(vectors[0], vectors[1], atol=1e-4)
    table = model.get_input_embeddings().weight.detach()
    np.testing.assert_allclose(
        hf_reprlearn.embed(model, LONG, tokenizer), table[tokenizer(LONG)["input_ids"]].mean(0), atol=1e-4
    )


@pytest.mark.parametrize(("recipe", "shape"), [("glue/bow", {}), ("glue/bilstm", {"hidden_size": 8})])
def test_training_learns_from_the_ends_and_validates_as_it_predicts(recipe, shape, tmp_path):
    draws = random.Random(0)
    labels = [draws.choice(["good", "bad"]) for _ in range(48)]
    data = Dataset.from_dict({"text": ["the " * draws.randint(8, 20) + end for end in labels], "label": labels})
    noisy = Dataset.from_dict({"text": data["text"][:], "label": ["good"] * 12 + labels[12:]})
    steps = {
        "max_steps": 16,
        "eval_steps": 16,
        "learning_rate": 0.1,
        "max_seq_length": 8,
        "per_device_train_batch_size": 48,
    }
    run = hf_reprlearn.train(recipe, train_dataset=data, eval_dataset=noisy, output_dir=tmp_path, **steps, **shape)
    assert [each["label"] for each in hf_reprlearn.predict(tmp_path, data["text"][:])] == labels
    logs = json.loads((tmp_path / "history.json").read_text())["log_history"]
    agreement = np.mean(np.array(labels) == noisy["label"][:])
    assert max(log.get("eval_accuracy", 0) for log in logs) == pytest.approx(agreement)
    cut = hf_reprlearn.evaluate(run.model, data, tokenizer=run.tokenizer, truncation=True)
    assert (cut["truncated"], cut["accuracy"] < 0.7) == (48, True)
