import dataclasses
import itertools
import json
import random
import re

import numpy as np
import pytest
import torch
from datasets import Dataset
from transformers import (
    AutoConfig,
    AutoModelForSequenceClassification,
    AutoModelForTokenClassification,
    PreTrainedConfig,
)

import hf_reprlearn
from hf_reprlearn import UserError
from hf_reprlearn.nn.classification import SINGLE_LABEL, classification_loss
from hf_reprlearn.nn.tagging import TaggingHead
from hf_reprlearn.tasks.distillation import teacher as teacher_module
from hf_reprlearn.tasks.distillation.augmentation import MASK, Augmenter
from hf_reprlearn.tasks.distillation.teacher import LATER_FIELDS
from hf_reprlearn.tasks.tagging.predictor import Tagger
from hf_reprlearn.text.schemes import convert_tags, label_set
from hf_reprlearn.text.soft_tags import convert_probabilities
from tests.stored.store import STORED
from tests.support import LABELS, ROWS, SENTENCES, save_stock, scramble, write_conll
from tests.text_support import NAMES, labelled_rows, learn, write_table
from tests.workers import command

TINY = {"hidden_size": 16, "max_steps": 2}


@pytest.fixture
def run(tmp_path):
    return {"output_dir": tmp_path / "out", "feature_cache_dir": tmp_path / "cache"}


@pytest.fixture
def text(tmp_path):
    draws, words = random.Random(0), list(itertools.chain(*SENTENCES))
    lines = [" ".join(word for word in draws.choices(words, k=6) if word != ".") for _ in range(60)]
    (path := tmp_path / "text.txt").write_text("\n".join(dict.fromkeys(lines)), encoding="utf-8")
    return path


@pytest.fixture(scope="module")
def stock_tagger(tmp_path_factory):
    settings = {"id2label": dict(enumerate(reversed(LABELS))), "initializer_range": 0.5}
    return save_stock("bert", tmp_path_factory.mktemp("tagger"), AutoModelForTokenClassification, **settings)


def targets(trainer):
    return [np.frombuffer(row["targets"], "<f4") for row in trainer.train_dataset]


@pytest.mark.parametrize("head", ["crf", "softmax"])
def test_the_soft_loss_is_the_mean_loss_of_drawn_paths(head):
    torch.manual_seed(0)
    tagger = scramble(TaggingHead(2, ["a", "b", "c"], head))
    emissions, soft = torch.randn(3, 4, 3, requires_grad=True), torch.rand(3, 4, 3).softmax(-1)
    mask = torch.tensor([[1, 1, 1, 1], [0, 1, 0, 1], [0, 0, 0, 0]]).bool()
    expected = 0
    for row, path in itertools.product(range(3), map(torch.tensor, itertools.product(range(3), repeat=4))):
        expected += soft[row, range(4), path].prod() * tagger.loss(emissions[[row]], path[None], mask[[row]])
    inputs = [emissions, *(tagger.crf.parameters() if tagger.crf else ())]
    losses = (tagger.soft_loss(emissions, soft, mask), expected)
    torch.testing.assert_close(*((loss, *torch.autograd.grad(loss, inputs)) for loss in losses), atol=1e-4, rtol=1e-4)


def test_soft_classes_have_the_loss_that_torch_gives_them():
    logits, soft = torch.randn(4, 3), torch.rand(4, 3).softmax(-1)
    expected = torch.nn.functional.cross_entropy(logits, soft)
    torch.testing.assert_close(classification_loss(logits, soft, SINGLE_LABEL), expected)
    torch.testing.assert_close(classification_loss(logits, soft, SINGLE_LABEL, 2 * soft.numel()), expected / 2)


@pytest.mark.parametrize("scheme", ["bio", "bioes"])
def test_probabilities_are_rewritten_as_tags_are(scheme):
    labels = ["I-X", "O", "B-X", "L-X", "U-X", "I-Y", "B-Y"]
    new = label_set(["B-X", "B-Y", *["S-X"] * (scheme == "bioes")])
    for path in itertools.product(range(len(labels)), repeat=3):
        found = convert_probabilities(np.eye(len(labels), dtype=np.float32)[list(path)], labels, new)
        expected = [new.index(tag) for tag in convert_tags([labels[at] for at in path], scheme)]
        np.testing.assert_array_equal(found, np.eye(len(new))[expected])
    unsure = np.random.default_rng(0).dirichlet(np.ones(len(labels)), 9).astype(np.float32)
    np.testing.assert_allclose(convert_probabilities(unsure, labels, new).sum(1), 1, atol=1e-6)


def test_the_marginals_of_a_crf_survive_rewriting():
    crf = scramble(hf_reprlearn.nn.CRF(len(LABELS), LABELS))
    marginals = crf.marginals(torch.randn(1, 7, len(LABELS)))[0].numpy()
    np.testing.assert_allclose(convert_probabilities(marginals, LABELS, LABELS), marginals, atol=1e-6)


def test_copies_mask_and_replace_at_their_rates():
    words = ["Ada", "Paris", "met", "in", "1984", "2001"] * 500
    changed = Augmenter([words], 0.2, 0.4, random.Random(0))(words)
    assert changed.count(MASK) / len(words) == pytest.approx(0.2, abs=0.03)
    replaced = [{old, new} for old, new in zip(words, changed, strict=True) if new not in (old, MASK)]
    assert len(replaced) / len(words) == pytest.approx(0.2, abs=0.03)  # half of the draws give the word itself
    assert all(pair in ({"Ada", "Paris"}, {"met", "in"}, {"1984", "2001"}) for pair in replaced)


def test_targets_follow_words_through_two_tokenizers_and_windows(stock_folders, stock_tagger, run, tmp_path):
    data = write_conll(tmp_path / "data.conll")
    student = {"model_name_or_path": stock_folders["roberta"], "max_seq_length": 12}
    options = {"teacher": stock_tagger, "teacher_weight": 0.75, "teacher_temperature": 2, **student, **run}
    trainer = hf_reprlearn.build_trainer("conll2003/bert-crf", train_file=data, validation_file=data, **options)
    assert len(trainer.train_dataset) > len(ROWS)
    labels, expected = trainer.model.config.labels, []
    teacher = hf_reprlearn.pipeline(model=stock_tagger)
    for row in ROWS:
        encoded = teacher.tokenizer(row["tokens"], is_split_into_words=True, return_tensors="pt")
        words = encoded.pop("word_ids")[0].tolist()
        logits = teacher.model(**encoded).logits[0, [words.index(at) for at in range(len(row["tokens"]))]].detach()
        soft = convert_probabilities((logits / 2).softmax(-1).numpy(), LABELS[::-1], labels)
        expected.append(0.75 * soft + 0.25 * (np.array(row["tags"])[:, None] == labels))
    np.testing.assert_allclose(np.concatenate(targets(trainer)), np.concatenate(expected).ravel(), atol=1e-5)


def test_labelled_examples_are_repeated_with_their_targets_and_unlabelled_ones_are_not(
    stock_tagger, text, run, tmp_path
):
    data = write_conll(tmp_path / "data.conll")
    options = {"teacher": stock_tagger, "unlabeled_file": text, "train_file": data, "validation_file": data, **run}
    once, thrice = (
        [each.tobytes() for each in targets(hf_reprlearn.build_trainer("quickstart", labelled_copies=count, **options))]
        for count in (1, 3)
    )
    assert len(once) > len(ROWS)
    assert thrice == once + 2 * once[: len(ROWS)]


def test_a_teacher_in_bfloat16_gives_nearly_the_same_targets_and_has_its_own_cache(stock_tagger, text, run, tmp_path):
    options = {"teacher": stock_tagger, "unlabeled_file": text, "validation_file": write_conll(tmp_path / "data.conll")}
    full, half = (
        np.concatenate(targets(hf_reprlearn.build_trainer("quickstart", teacher_bf16=bf16, **options, **run)))
        for bf16 in (False, True)
    )
    assert 1e-5 < np.abs(full - half).mean() < 1e-2


def test_a_crf_is_compiled_into_a_softmax_without_gold_labels(trained, text, run):
    flags = ["--hidden_size", 32, "--max_steps", 60, "--learning_rate", 0.02, "--dropout", 0, "--augmented_copies", 1]
    flags += [part for key, value in run.items() for part in (f"--{key}", value)]
    status, out, err = command(
        "distill", "conll2003/compiled", "--teacher", trained[0], "--unlabeled_file", text, *flags
    )
    assert status == 0, err
    results = json.loads((run["output_dir"] / "results.json").read_bytes())
    assert results["data"]["teaching"]["labelled"] == 0 < results["data"]["teaching"]["augmented"]
    assert results["distillation"]["teacher"]["score"] == 1
    assert results["metrics"]["validation"]["accuracy"] > 0.8
    assert "validation f1 against the teacher" in out
    assert f"{results['distillation']['student']['score']:.4f}" in out.splitlines()[2]
    card = (run["output_dir"] / "README.md").read_text(encoding="utf-8")
    assert "model-labelled" in card
    assert "reprlearn distill conll2003/compiled" in card
    assert str(trained[0]) not in card + json.dumps(results)
    student = hf_reprlearn.pipeline(model=run["output_dir"])
    assert (student.model.config.head, MASK in student.tokenizer.get_vocab()) == ("softmax", False)


def test_an_interrupted_labelling_goes_on_from_the_cache(trained, stock_tagger, run, monkeypatch, tmp_path):
    (path := tmp_path / "text.txt").write_text("".join(f"Ada met {number}\n" for number in range(1200)))
    data = write_conll(tmp_path / "data.conll")
    options = {"unlabeled_file": path, "validation_file": data, "teacher": trained[0], **run}
    asked, distributions = [], Tagger.distributions

    def interrupted(tagger, sentences, documents):
        asked.append(len(sentences))
        if len(asked) == 2:
            raise KeyboardInterrupt
        return distributions(tagger, sentences, documents)

    monkeypatch.setattr(Tagger, "distributions", interrupted)
    with pytest.raises(KeyboardInterrupt):
        hf_reprlearn.build_trainer("quickstart", **options)
    resumed = hf_reprlearn.build_trainer("quickstart", **options)
    assert asked == [1000, 200, 200]
    np.testing.assert_allclose(
        targets(resumed), targets(hf_reprlearn.build_trainer("quickstart", **options, feature_cache_gb=0)), atol=1e-6
    )
    hf_reprlearn.build_trainer("quickstart", **options | {"teacher": stock_tagger, "max_unlabeled_samples": 7})
    assert asked[-1] == 7  # another teacher's answers are not taken


def test_scored_text_is_never_learnt_from(trained, run, tmp_path):
    (path := tmp_path / "text.txt").write_text("Ada left. ANGELA Merkel visited Lisbon.\n\nParis thanked Ada\n")
    train, test = write_conll(tmp_path / "train.conll", ROWS[1:3]), write_conll(tmp_path / "test.conll", ROWS[:1])
    files = {"train_file": train, "validation_file": train, "test_file": test, "unlabeled_file": path}
    results = hf_reprlearn.distill("quickstart", teacher=trained[0], **files, **run, **TINY).results
    assert results["data"]["teaching"] == {"labelled": 2, "unlabeled": 2, "augmented": 0, "left_out": 1}
    assert results["distillation"]["teacher"]["score"] == hf_reprlearn.evaluate(trained[0], test_file=test)["f1"]


@pytest.mark.parametrize(("kind", "score"), [("single", "accuracy"), ("multi", "f1"), ("scored", "pearson")])
def test_a_classifier_learns_from_its_teacher_alone(kind, score, run, tmp_path):
    recipe = "glue/bilstm" if kind == "scored" else "glue/dan"
    small = {"hidden_size": 32} if kind == "scored" else {"embedding_size": 16, "word_vectors": None}
    learn(recipe, kind, tmp_path / "teacher", **small)
    rows = [{key: value for key, value in row.items() if key != "label"} for row in labelled_rows(kind, 400, seed=5)]
    data = {"unlabeled_file": write_table(tmp_path / "texts.csv", rows)}
    data["test_dataset"] = Dataset.from_list(labelled_rows(kind, 60, seed=6))
    fast = {"learning_rate": 0.02, "num_train_epochs": 6, "per_device_train_batch_size": 16}
    results = hf_reprlearn.distill(recipe, teacher=tmp_path / "teacher", **data, **small, **fast, **run).results
    assert results["metrics"]["test"][score] > 0.85


def test_a_stock_student_takes_a_stock_teachers_labels(stock_folders, run, tmp_path):
    labels = [name.upper() for name in reversed(NAMES)]
    settings = {"id2label": dict(enumerate(labels)), "initializer_range": 0.5}
    teacher = save_stock("bert", tmp_path / "teacher", AutoModelForSequenceClassification, **settings)
    rows = labelled_rows("single", 12)
    data = {"train_dataset": Dataset.from_list(rows), "eval_dataset": Dataset.from_list(rows[:4])}
    student = {"model_name_or_path": stock_folders["distilbert"], "max_seq_length": 32, "max_steps": 1}
    trainer = hf_reprlearn.build_trainer("glue/encoder", teacher=teacher, **data, **student, **run)
    assert list(trainer.model.config.id2label.values()) == labels
    ranked = hf_reprlearn.pipeline(model=teacher)([row["text"] for row in rows], top_k=None)
    for row, own, found in zip(rows, ranked, targets(trainer), strict=True):
        scores = {each["label"]: (each["score"] + (each["label"] == row["label"].upper())) / 2 for each in own}
        np.testing.assert_allclose(found, [scores[label] for label in labels], atol=1e-5)
    assert np.isfinite(trainer.train().training_loss)


def test_the_bundled_tagger_runs_with_and_without_its_teacher(stock_tagger, stock_folders, small, run):
    options = small | run | TINY | {"word_vectors": stock_folders["bert"]}
    taught = hf_reprlearn.distill("conll2003/distilled", teacher=stock_tagger, **options)
    assert "S-PER" in taught.model.config.labels
    alone = hf_reprlearn.train("conll2003/distilled", teacher=None, overwrite=True, **options)
    assert "distillation" in taught.results.keys() - alone.results.keys()


@pytest.mark.parametrize(
    ("recipe", "options", "message"),
    [
        ("quickstart", {"teacher": None}, "Name the model to learn from"),
        ("ptb/lstm", {}, "--teacher is for token-classification, text-classification, dependency-parsing"),
        ("glue/bow", {"unlabeled_file": "a.txt"}, "is a model for token-classification, not for text"),
        ("quickstart", {}, "which the teacher cannot predict"),
        ("quickstart", {"unlabeled_file": "missing.txt"}, "missing.txt does not exist"),
        ("quickstart", {"unlabeled_file": "empty.txt"}, "empty.txt has no text"),
        ("quickstart", {"unlabeled_file": "a.txt", "split_characters": True}, "Pass --split_characters false"),
        ("quickstart", {"unlabeled_file": "a.txt", "max_train_samples": 1}, "Use --max_unlabeled_samples"),
        ("quickstart", {"teacher_weight": 2}, "not a probability"),
        ("quickstart", {"dataset_name": None}, "There is no text to learn from"),
    ],
)
def test_mistakes_are_named(recipe, options, message, trained, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.txt").write_text("Ada left.\nParis won.\n")
    (tmp_path / "empty.txt").write_text("\n")
    with pytest.raises(UserError, match=message):
        hf_reprlearn.distill(recipe, **{"teacher": trained[0]} | options | run)
    assert not run["output_dir"].exists()


def test_the_teachers_folder_and_a_repeated_file_are_not_lost(trained, text):
    flags = ["distill", "quickstart", "--teacher", trained[0], "--unlabeled_file", text]
    assert "would replace --teacher" in command(*flags, "--output_dir", trained[0], "--overwrite")[2]
    assert "is given twice" in command(*flags, "--unlabeled_file", text)[2]


def test_unlabelled_files_are_read_by_their_kind(trained, run, tmp_path):
    table = write_table(tmp_path / "a.csv", [{"text": "no", "body": f"Ada met {number}"} for number in range(9)])
    options = {"unlabeled_file": table, "text_column_name": "body", "teacher": trained[0]}
    assert hf_reprlearn.build_trainer("quickstart", **options, **run).train_dataset[0]["tokens"][:2] == ["Ada", "met"]
    learn("glue/bow", "single", tmp_path / "bow", num_buckets=50, max_steps=1)
    options = {"unlabeled_file": write_conll(tmp_path / "a.conll"), "teacher": tmp_path / "bow", "num_buckets": 50}
    texts = hf_reprlearn.build_trainer("glue/bow", **options, **run).train_dataset["text"]
    assert set(texts) < set(map(" ".join, SENTENCES))


def test_a_key_of_teaching_needs_a_teacher():
    with pytest.raises(UserError, match="--unlabeled_file is for a run that learns from a --teacher"):
        hf_reprlearn.train("quickstart", unlabeled_file="a.txt")


def test_the_bundled_classifier_runs_on_its_corpus(data_dir, stock_folders, run, tmp_path):
    labels = {"id2label": {0: "NEGATIVE", 1: "POSITIVE"}}
    teacher = save_stock("bert", tmp_path / "teacher", AutoModelForSequenceClassification, **labels)
    limits = {"max_train_samples": 40, "max_eval_samples": 10, "max_predict_samples": 10, "augmented_copies": 1}
    options = {"teacher": teacher, "word_vectors": stock_folders["bert"], "data_dir": data_dir / "glue"}
    results = hf_reprlearn.distill("sst2/distilled", **options, **limits, **run, **TINY).results
    assert results["metrics"]["test"]["labels"] == ["NEGATIVE", "POSITIVE"]
    assert results["data"]["teaching"]["labelled"] == 40


def test_no_new_field_of_a_config_changes_a_stored_teachers_checksum():
    """The number is that of format 1."""
    folders = [path for kind in ("Token", "Sequence") for path in STORED.glob(f"format-1/*For{kind}Classification")]
    others = {field.name for field in dataclasses.fields(PreTrainedConfig)} | {*LATER_FIELDS, "text_config"}
    configs = map(AutoConfig.from_pretrained, folders)
    names = [field.name for config in configs for field in dataclasses.fields(config) if field.name in config.to_dict()]
    assert sum(name not in others for name in names) == 747, "add the new field to LATER_FIELDS"


def test_a_student_resumes_with_the_checksum_that_an_earlier_release_gave_its_teacher(run, text, monkeypatch):
    options = TINY | run | {"teacher": STORED / "format-1/RecurrentForTokenClassification", "unlabeled_file": text}
    options |= {"save_steps": 1, "keep_checkpoints": True, "use_cpu": True}
    with monkeypatch.context() as earlier:
        earlier.setattr(teacher_module, "LATER_FIELDS", LATER_FIELDS[LATER_FIELDS.index("label_separator") :])
        whole = hf_reprlearn.distill("quickstart", **options).model
    options |= {"resume_from_checkpoint": run["output_dir"] / "checkpoint-1", "output_dir": text.with_name("again")}
    torch.testing.assert_close(hf_reprlearn.distill("quickstart", **options).model.state_dict(), whole.state_dict())
    options |= {"output_dir": text.with_name("other")}
    text.write_text("\n".join(reversed(text.read_text().splitlines())))
    with pytest.raises(UserError, match="is from another run"):
        hf_reprlearn.distill("quickstart", **options)


def test_a_student_without_a_score_is_told_a_flag_that_gives_one(stock_tagger, run, tmp_path, caplog):
    options = {"teacher": stock_tagger, "train_file": write_conll(tmp_path / "data.conll"), **TINY, **run}
    assert hf_reprlearn.distill("quickstart", **options).results["metrics"] == {}
    key, value = re.search(r"To get one, .*?pass `--(\w+) (\S+)`", caplog.text).groups()
    advised = hf_reprlearn.distill("quickstart", **options, **{key: json.loads(value)}, overwrite=True)
    assert "validation" in advised.results["metrics"]
