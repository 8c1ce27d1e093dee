"""Classifiers on trees: any classifier on their phrases, and recursive networks from training to drawing."""

import json
import math
import pickle
from html.parser import HTMLParser

import numpy as np
import pytest
import torch
import yaml
from datasets import Dataset

import hf_reprlearn
from hf_reprlearn import RecursiveConfig, RecursiveForSequenceClassification, TreeCollator, UserError, WordTokenizer
from hf_reprlearn.text.phrase_trees import parse_tree
from hf_reprlearn.training.recipe.plan import load_recipe
from tests.support import run_card, scramble, stock_tokenizer
from tests.text_support import labelled_rows, write_table
from tests.tree_support import CLASSES, deep_tree, sentiment_trees, write_sst, write_trees
from tests.workers import command

SMALL = {"word_vectors": None, "embedding_size": 16, "hidden_size": 16, "bracket_hidden_size": 16}
SMALL |= {"dropout": 0, "classifier_dropout": 0, "bracket_dropout": 0, "word_dropout": 0, "num_bracket_layers": 1}
TEXT = "the plot is not dull ."


@pytest.fixture(scope="module")
def learnt(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trees")
    files = {"train_file": write_trees(folder / "train.txt", 160), "test_file": write_trees(folder / "test.txt", 40, 1)}
    steps = {"learning_rate": 0.02, "max_steps": 110, "per_device_train_batch_size": 16, "save_strategy": "no"}
    steps |= {"phrase_loss_weight": 1, "names_as_examples": True, "lr_scheduler_type": "constant"}
    return folder / "out", hf_reprlearn.train("sst5/tree-lstm", output_dir=folder / "out", **files, **SMALL, **steps)


def splits_of(**keys):
    return load_recipe("glue/dan", keys).task.load_splits(0, {})


def random_model(tokenizer, **shape):
    torch.manual_seed(0)
    config = RecursiveConfig.for_tokenizer(tokenizer, CLASSES, embedding_size=4, hidden_size=4, **shape)
    return scramble(RecursiveForSequenceClassification(config))


def labelled(result):
    return [(result["text"][each["start"] : each["end"]], each["label"]) for each in result["phrases"]]


def test_phrases_are_examples_once_and_only_from_the_trees_that_are_trained_on(tmp_path):
    lines = [f"({at % 2} (0 (0 a) (1 w{at})) (NP (1 .)))" for at in range(20)] + ["(0 (0 a) (1 w3))"]
    (path := tmp_path / "trees.txt").write_text("\n".join(lines))
    splits = splits_of(train_file=path, train_on_phrases=True, validation_fraction=0.5)
    roots = [(row["text"], row["label"]) for row in splits.train]
    words = [text.split()[1] for text, _ in roots]
    phrases = {("a", "0"), *((word, "1") for word in words), *((f"a {word}", "0") for word in words)}
    phrases -= {*roots, *((row["text"], row["label"]) for row in splits.validation)}
    assert sorted((row["text"], row["label"]) for row in splits.training_rows) == sorted([*roots, *phrases])
    assert (
        splits.description["train"] | {"sentences": 21 - len(splits.validation), "phrases": len(phrases)}
        == (splits.description["train"])
    )


def test_a_bag_of_words_trains_on_phrases_and_its_folds_score_roots(tmp_path):
    keys = {"train_file": write_trees(tmp_path / "trees.txt"), "train_on_phrases": True, "cross_validation": 2}
    keys["per_device_train_batch_size"] = 30
    run = hf_reprlearn.train("glue/bow", output_dir=tmp_path / "out", num_buckets=100, num_train_epochs=1, **keys)
    assert run.results["cross_validation"]["examples"] == [30, 30]
    assert run.results["steps"] == 2 + math.ceil(run.results["data"]["train"]["phrases"] / 30) > 4
    assert f"{run.results['data']['train']['phrases']} labelled phrases" in (tmp_path / "out/README.md").read_text()


def test_the_benchmarks_name_the_labels_of_every_node(tmp_path):
    (write_sst(tmp_path) / "dev.txt").write_text("(4 (2 a) (1 b))\n(2 (0 a) (3 b))\n")
    five, two = (splits_of(dataset_name=name, data_dir=tmp_path).validation for name in ("sst5-trees", "sst2-trees"))
    assert [label for *_, label in parse_tree(five[0]["tree"]).phrases] == ["very positive", "neutral", "negative"]
    assert two.to_list() == [{"text": "a b", "label": "positive", "tree": "(positive (_ a) (negative b))"}]


def test_a_table_may_have_a_column_of_trees_or_of_other_things(tmp_path):
    expected = hf_reprlearn.load_corpus(write_trees(tmp_path / "trees.txt"), "text-classification").to_list()
    for name, rows in {"a.csv": [{"tree": row["tree"]} for row in expected], "b.csv": expected}.items():
        assert hf_reprlearn.load_corpus(write_table(tmp_path / name, rows), "text-classification").to_list() == expected
    rows = labelled_rows("single", 6)
    path = write_table(tmp_path / "c.csv", [row | {"tree": "oak"} for row in rows])
    assert hf_reprlearn.load_corpus(path, "text-classification").to_list() == rows


def test_a_run_learns_phrases_and_brackets_and_says_so(learnt, monkeypatch, capsys):
    folder, run = learnt
    scores = run.results["metrics"]["test"]
    assert min(scores[name] for name in ("accuracy", "given_tree_accuracy", "phrase_accuracy", "bracket_recall")) > 0.95
    assert "It learnt its brackets" in (folder / "README.md").read_text()
    assert "'score': " in run_card(folder, monkeypatch, capsys)
    (result,) = hf_reprlearn.pipeline(model=folder, phrases=True)(TEXT)
    tree = "(good (good (plain (plain the) (plain plot)) (good (plain is) (good (plain not) (bad dull)))) (plain .))"
    assert labelled(result) == [(TEXT[start:end], label) for start, end, label in parse_tree(tree).in_characters()]
    assert [each["depth"] for each in result["phrases"]] == [0, 1, 2, 3, 3, 2, 3, 3, 4, 4, 1]


def test_evaluate_scores_the_phrases_that_predict_returns(learnt, tmp_path):
    tokenizer, path = learnt[1].tokenizer, write_trees(tmp_path / "test.txt", 30, 2)
    model, trees = random_model(tokenizer), list(map(parse_tree, sentiment_trees(30, 2)))
    scores = hf_reprlearn.evaluate(model, tokenizer=tokenizer, test_file=path)
    own, given = (
        list(hf_reprlearn.predict(model, tokenizer=tokenizer, input_file=path, phrases=True, given_trees=are_given))
        for are_given in (False, True)
    )

    def share(results, is_counted, is_right):
        found = [{(each["start"], each["end"]): each["label"] for each in result["phrases"]} for result in results]
        pairs = [
            (labels, tree, each) for labels, tree in zip(found, trees, strict=True) for each in tree.in_characters()
        ]
        return np.mean([is_right(labels, each) for labels, tree, each in pairs if is_counted(tree.text, *each[:2])])

    def is_root(text, start, end):
        return text[start:end] == text

    def has_label(labels, phrase):
        return labels[phrase[:2]] == phrase.label

    expected = {
        "accuracy": share(own, is_root, has_label),
        "given_tree_accuracy": share(given, is_root, has_label),
        "phrase_accuracy": share(given, lambda *_: True, has_label),
        "bracket_recall": share(
            own, lambda text, a, b: " " in text[a:b] != text, lambda labels, phrase: phrase[:2] in labels
        ),
    }
    assert {name: scores[name] for name in expected} == pytest.approx(expected)
    assert 0 < min(expected.values()) <= max(expected.values()) < 1


@pytest.mark.parametrize("kind", ["words", "bert", "roberta"])
@pytest.mark.parametrize("composition", ["lstm", "child_sum"])
def test_the_loss_is_at_every_labelled_node_under_any_tokenizer(kind, composition):
    tokenizer = WordTokenizer.train([TEXT]) if kind == "words" else WordTokenizer.from_hub(stock_tokenizer(kind))
    model = random_model(tokenizer, composition=composition, phrase_loss_weight=0.5)
    trees = ["(bad (good (plain Ada) met (bad and\\/or)) (_ (good Paris) (NP .)) (plain x))", "(good Rain)"]
    batch = TreeCollator(tokenizer, CLASSES)([{"tree": tree} for tree in trees])
    brackets = model.encoder(batch["input_ids"], batch["attention_mask"], batch["tree_depths"], True).bracket_loss
    classifier, total = hf_reprlearn.pipeline(model=model, tokenizer=tokenizer, given_trees=True), brackets.sum().item()
    for tree in map(parse_tree, trees):
        (result,) = classifier(str(tree), phrases=True)
        assert [(each["start"], each["end"]) for each in result["phrases"]] == [
            each[:2] for each in tree.in_characters()
        ]
    for tree in map(parse_tree, trees):
        for at, (start, end, label) in enumerate(tree.phrases):
            if label in CLASSES and (kind == "words" or at == 0):  # alone, a phrase would get special tokens of its own
                part = tree._replace(words=tree.words[start:end], phrases=[])
                part.phrases.extend((a - start, b - start, None) for a, b, _ in tree.phrases if start <= a < b <= end)
                scores = {each["label"]: each["score"] for each in classifier(str(part), top_k=None)}
                total -= np.log(scores[label]) * (0.5 if at else 1)
    assert (batch["phrase_classes"] >= 0).sum() == 5
    if kind != "words":
        del batch["phrase_classes"]
    assert model(**batch).loss.item() == pytest.approx(total / 2, rel=1e-4)
    assert model(**batch | {"labels": torch.tensor([-100, -100])}).loss == 0


def test_a_long_text_has_its_sentences_for_phrases_and_the_label_that_it_has_without_them(learnt):
    classifier, text = hf_reprlearn.pipeline(model=learnt[0]), f" {TEXT}\n" * 300
    for result, plain in zip(classifier([text, "", "x"], phrases=True), classifier([text, "", "x"]), strict=True):
        assert {"label": result["label"], "score": result["score"]} == pytest.approx(plain, abs=1e-5)
    phrases = labelled(classifier(text, phrases=True)[0])
    assert phrases[0][0] == text.strip()
    assert sum(" " not in words for words, _ in phrases) == 6 * 300
    assert phrases.count((TEXT, "good")) >= 300 - 3  # each of the four windows may end within one


def test_a_tree_of_10000_levels_is_learnt_from_printed_and_drawn(learnt, tmp_path):
    tokenizer, tree = learnt[1].tokenizer, deep_tree(10_000, "left")
    model = random_model(tokenizer, composition="plain", bracket_hidden_size=2)
    model(**TreeCollator(tokenizer, CLASSES)([{"tree": tree}])).loss.backward()
    assert model.get_input_embeddings().weight.grad.isfinite().all()
    (result,) = hf_reprlearn.predict(model, tree, tokenizer=tokenizer, phrases=True, given_trees=True)
    assert max(each["depth"] for each in json.loads(json.dumps(result))["phrases"]) == 10_000
    assert "19,801 more phrases" in result._repr_html_()
    figure = hf_reprlearn.plot("phrases", model, tree, tokenizer=tokenizer, given_trees=True)
    assert len(figure.axes[0].collections[1].get_offsets()) == 20_001


def test_a_result_is_drawn_in_a_notebook_and_is_plain_data_elsewhere(learnt):
    (result,) = results = hf_reprlearn.pipeline(model=learnt[0], phrases=True)("the <b> is dull")
    parser, texts = HTMLParser(), []
    parser.handle_data = texts.append
    parser.feed(results._repr_html_())
    assert texts[:7] == [result["label"], "the", "<", "b", ">", "is", "dull"]
    assert type(pickle.loads(pickle.dumps(result))) is dict
    assert yaml.safe_load(yaml.safe_dump(result)) == result


def test_the_commands_print_and_draw_phrases(learnt, tmp_path):
    printed = json.loads(command("predict", learnt[0], TEXT, "--phrases")[1])
    assert labelled(printed)[-2:] == [("dull", "bad"), (".", "plain")]
    axes = hf_reprlearn.plot("phrases", learnt[0], TEXT).axes[0]
    assert [each.get_text() for each in axes.get_xticklabels()] == TEXT.split()
    colours = axes.collections[1].get_facecolors()
    assert [tuple(each) == tuple(colours[0]) for each in colours] == [each[1] == "good" for each in labelled(printed)]
    flags = "--given_trees", "--output_file", tmp_path / "tree.svg"
    assert command("plot", "phrases", learnt[0], "(_ (_ the plot) dull)", *flags)[0] == 0


def test_training_on_plain_texts_keeps_the_bracketer(learnt, tmp_path, caplog):
    rows = Dataset.from_list(
        [{"text": tree.text, "label": tree.label} for tree in map(parse_tree, sentiment_trees(20))]
    )
    keys = {"train_dataset": rows, "max_steps": 2, "warmup_steps": 0}
    further = hf_reprlearn.train("sst5/tree-lstm", model_name_or_path=learnt[0], output_dir=tmp_path / "a", **keys)
    before, after = learnt[1].model.encoder, further.model.encoder
    torch.testing.assert_close(after.bracketer.state_dict(), before.bracketer.state_dict(), rtol=0, atol=0)
    assert not torch.equal(after.recursive.composition.gates.weight, before.recursive.composition.gates.weight)
    assert "balanced" not in caplog.text
    hf_reprlearn.train("sst5/rntn", output_dir=tmp_path / "b", **keys, **SMALL)
    assert "balanced" in caplog.text and "balanced, and not learnt" in (tmp_path / "b/README.md").read_text()


def test_a_batch_of_single_words_gives_every_weight_a_gradient():
    model = random_model(tokenizer := WordTokenizer.train([TEXT])).train()
    model(**TreeCollator(tokenizer, CLASSES)([{"tree": "(bad dull)"}])).loss.backward()
    assert all(weights.grad is not None for weights in model.parameters())


def test_what_cannot_be_done_is_refused(learnt, tmp_path):
    folder, trees = learnt[0], write_trees(tmp_path / "trees.txt")
    plain, out = write_table(tmp_path / "a.csv", labelled_rows("single", 9)), {"output_dir": tmp_path / "out"}
    dan = hf_reprlearn.DanForSequenceClassification(hf_reprlearn.DanConfig.for_tokenizer(learnt[1].tokenizer, CLASSES))
    refusals = {
        "cannot be exported: it holds a bracketer": lambda: hf_reprlearn.export(folder, **out),
        "needs bracketed trees": lambda: splits_of(train_file=plain, train_on_phrases=True),
        "every labelled phrase anyway": lambda: hf_reprlearn.train(
            "sst5/rntn", train_file=trees, train_on_phrases=True, **out, **SMALL
        ),
        "for a recursive network": lambda: hf_reprlearn.pipeline(
            model=dan, tokenizer=learnt[1].tokenizer, phrases=True
        ),
        "Leave top_k out": lambda: hf_reprlearn.pipeline(model=folder, phrases=True, top_k=2),
        "outside any tree": lambda: hf_reprlearn.pipeline(model=folder, given_trees=True)(TEXT),
        "one label for each text": lambda: hf_reprlearn.write_predictions(
            folder, tmp_path / "b.csv", TEXT, phrases=True
        ),
    }
    for message, call in refusals.items():
        with pytest.raises(UserError, match=message):
            call()


def test_a_student_reads_the_words_of_unlabelled_trees(learnt, tmp_path):
    (trees := tmp_path / "more.txt").write_text("(9 (9 plot) (9 (9 not) (9 dull)))\n(9 (9 dull) (9 dull))\n")
    given = {"teacher": learnt[0], "unlabeled_file": trees, "output_dir": tmp_path / "out", "feature_cache_gb": 0}
    trainer = hf_reprlearn.build_trainer(
        "sst2/distilled", word_vectors=None, augmented_copies=0, validation_fraction=0, **given
    )
    assert list(trainer.train_dataset["text"]) == ["plot not dull", "dull dull"]


def test_a_table_in_memory_is_no_file():
    with pytest.raises(UserError, match="train_file"):
        load_recipe("glue/dan", {"train_file": Dataset.from_dict({"text": ["a", "b"]}).to_pandas()})
