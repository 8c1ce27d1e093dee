import json
import os
import shutil

import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModelForTokenClassification

import hf_reprlearn
from hf_reprlearn import UserError
from tests.structure_support import SEGMENTED, propositions, stories, write_weibo
from tests.support import ROWS, run_card, write_conll
from tests.workers import command, in_processes

QUICK = {"warmup_steps": 0, "eval_steps": 1000, "learning_rate": 0.02, "max_steps": 60, "use_cpu": True}
SHAPE = {"embedding_size": 16, "hidden_size": 24, "dropout": 0, "word_dropout": 0, "rare_word_dropout": 0}


def printed(*arguments):
    status, out, err = command(*arguments)
    assert status == 0, err
    return json.loads(out)


def test_joint_training_gives_words_and_entities_and_one_head_can_leave(tmp_path, monkeypatch, capsys):
    data, out = write_weibo(tmp_path / "weibo.conll", 4), tmp_path / "out"
    files = {"train_file": data, "validation_file": data, "output_dir": out, "max_steps": 100}
    results = hf_reprlearn.train("weibo/joint", word_vectors=None, **QUICK | files, **SHAPE).results
    scores = results["metrics"]["validation"]
    assert (scores["entities"]["f1"], scores["words"]["f1"]) == (1, 1)
    assert hf_reprlearn.evaluate(out, test_file=data) == scores
    assert printed("evaluate", out, "--head_name", "words", "--test_file", data) == scores["words"]
    found = printed("predict", out, "王明在北京工作")
    assert [each["word"] for each in found["words"]] == SEGMENTED[0].split()
    assert [(each["entity_group"], each["start"], each["end"]) for each in found["entities"]] == [
        ("PER", 0, 2),
        ("LOC", 3, 5),
    ]
    printed("convert", out, "--head_name", "entities", "--output_dir", tmp_path / "alone")
    assert type(AutoModelForTokenClassification.from_pretrained(tmp_path / "alone")).__name__.startswith("Recurrent")
    assert printed("predict", tmp_path / "alone", "王明在北京工作") == found["entities"]
    assert hf_reprlearn.evaluate(tmp_path / "alone", test_file=data) == scores["entities"]
    assert "only entities, words" in command("predict", out, "王", "--head_name", "names")[2]
    assert "with words from position digits" in (out / "README.md").read_text()
    assert "'entities'" in run_card(out, monkeypatch, capsys)


def mixed(folder, order=(0, 1), **overrides):
    """Train a tagger and a classifier of 11 and 6 examples."""
    tagged = write_conll(folder / "names.conll", (ROWS * 3)[:11])
    (texts := folder / "mood.csv").write_text("text,label\n" + "good day,pos\na bad day,neg\n" * 3)
    tasks = [
        {"name": "names", "train_file": str(tagged), "validation_file": str(tagged)},
        {"name": "mood", "task": "text-classification", "train_file": str(texts), "validation_file": str(texts)},
    ]
    (folder / "mixed.yaml").write_text(json.dumps({"tasks": [tasks[at] for at in order], "adam_epsilon": 1e-4} | QUICK))
    return hf_reprlearn.train(folder / "mixed.yaml", **{"output_dir": folder / "out"} | overrides)


@pytest.mark.parametrize("updates", ["alternate", "sum"])
def test_a_tagger_and_a_classifier_share_an_encoder(updates, stock_folders, tmp_path):
    encoder = SHAPE if updates == "sum" else {"model_name_or_path": stock_folders["bert"], "learning_rate": 0.01}
    scores = mixed(tmp_path, task_updates=updates, **encoder).results["metrics"]["validation"]
    assert (scores["names"]["f1"], scores["mood"]["accuracy"]) == (1, 1)
    found = hf_reprlearn.pipeline(model=tmp_path / "out")(["Paris thanked Ada", "a bad day"])
    assert ([each["word"] for each in found[0]["names"]], found[1]["mood"]["label"]) == (["Paris", "Ada"], "neg")


def test_heads_go_on_by_name_and_read_tables_and_lists_of_words(tmp_path):
    first, out = mixed(tmp_path, **SHAPE).model, tmp_path / "out"
    for order in ((1, 0), (1,)):
        still = {"model_name_or_path": out, "learning_rate": 0, "max_steps": 1, "overwrite": True}
        later = mixed(tmp_path, order, output_dir=tmp_path / "later", **still).model
        for name in later.head_names:
            torch.testing.assert_close(later.single_task(name).state_dict(), first.single_task(name).state_dict())
    lines = command("predict", out, "--input_file", tmp_path / "mood.csv")[1].splitlines()
    assert [json.loads(line)["mood"]["label"] for line in lines] == ["pos", "neg"] * 3
    both, words = hf_reprlearn.pipeline(model=out), ["Paris", "thanked", "Ada"]
    assert both(words, is_split_into_words=True) == both(" ".join(words))
    assert both([words], is_split_into_words=True) == [both(" ".join(words))]
    assert [each["word"] for each in both(" ".join(words), ignore_labels=["O", "LOC"])["names"]] == ["Ada"]
    assert "--head_name" in command("convert", out, "--output_dir", tmp_path / "vectors")[2]


def test_a_tables_pair_is_not_taken_for_two_words(tmp_path):
    mixed(tmp_path, **SHAPE | {"max_steps": 1})
    (tmp_path / "pairs.csv").write_text("text,text_pair\nAda,left\n")
    flags = ["--input_file", tmp_path / "pairs.csv", "--text_column_names", "text", "text_pair"]
    assert "heads read single texts" in command("predict", tmp_path / "out", *flags, "--is_split_into_words")[2]


def test_a_tag_that_training_lacks_can_be_allowed_for_all_tasks(tmp_path):
    (odd := tmp_path / "odd.conll").write_text("Acme B-FIRM\n")
    tasks = [{"name": "a", "train_file": str(write_conll(tmp_path / "a.conll", ROWS)), "validation_file": str(odd)}]
    run = mixed(tmp_path, tasks=tasks, allow_unseen_tags=True, max_steps=1, **SHAPE)
    assert run.results["metrics"]["validation"]["a"]["recall"] == 0


def mixed_in_a_process(folder, settings):
    (own := folder / os.environ.get("RANK", "0")).mkdir(parents=True)
    mixed(own, max_steps=9, classifier_dropout=0, **SHAPE, **settings)


@pytest.mark.parametrize("updates", ["alternate", "sum"])
def test_two_processes_equal_one(updates, tmp_path):
    for count in (1, 2):
        settings = {"task_updates": updates, "per_device_train_batch_size": 2 // count}
        settings["gradient_accumulation_steps"] = 2
        assert in_processes(count, mixed_in_a_process, tmp_path / str(count), settings) == [0] * count
    one, two = (load_file(tmp_path / f"{count}/0/out/model.safetensors") for count in (1, 2))
    torch.testing.assert_close(two, one, rtol=0, atol=1e-5)


def test_a_resumed_run_ends_where_an_unbroken_one_does(tmp_path):
    exact = SHAPE | {"max_steps": 14, "eval_steps": 7, "load_best_model_at_end": False, "dropout": 0.2}
    exact |= {"per_device_train_batch_size": 4, "task_sampling": "uniform"}
    whole = mixed(tmp_path, keep_checkpoints=True, **exact).model
    shutil.copytree(tmp_path / "out/checkpoint-7", tmp_path / "again/checkpoint-7")
    resumed = mixed(tmp_path, output_dir=tmp_path / "again", resume_from_checkpoint=True, **exact).model
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"tasks": [{"name": "a"}, {"name": "a"}]}, "Two tasks are called a"),
        ({"tasks": [{"task": "text-classification"}]}, "needs a `name`"),
        ({"tasks": [{"name": "a", "wieght": 2}]}, "Did you mean 'weight'"),
        ({"tasks": [{"name": "a", "task": "translation"}]}, "can share an encoder"),
        ({"tasks": [{"name": "a", "train_file": "absent.conll"}]}, "The task a: .*does not exist"),
        ({"tasks": ["entities", "mood"]}, "a list of entries"),
        ({"tasks": [{"name": False}]}, "need quotes"),
        ({"tag_scheme": "bio"}, "goes in its entry"),
        ({"task_sampling": "even"}, "not one of proportional"),
        ({"train_file": "other.conll"}, "would not be used"),
    ],
    ids=str,
)
def test_a_bad_list_of_tasks_is_explained(overrides, message, tmp_path):
    with pytest.raises(UserError, match=message):
        mixed(tmp_path, **overrides)


def test_a_feature_crf_reads_extra_columns_and_lists_what_it_learnt(tmp_path, monkeypatch, capsys):
    """Only the second column tells the two sentences apart."""
    (data := tmp_path / "data.conll").write_text("time N B-NP\nflies V B-VP\n\ntime V B-VP\nflies N B-NP\n\n" * 4)
    files = {"train_file": data, "validation_file": data, "output_dir": tmp_path / "out"}
    run = hf_reprlearn.train("conll2000/feature-crf", feature_column_names=[2], **files, **QUICK)
    assert hf_reprlearn.evaluate(tmp_path / "out", test_file=data)["f1"] == 1
    tagger = hf_reprlearn.pipeline(model=tmp_path / "out")
    assert [each["entity_group"] for each in tagger("time/V flies/N")] == ["VP", "NP"]
    assert "column1" in run.model.heaviest_features(1, "S-VP")[0][0]
    assert tagger.model.heaviest_features() == run.model.heaviest_features()
    assert {row[:2] for row in run.model.heaviest_transitions(99)}.isdisjoint({("B-NP", "O"), ("B-NP", "S-VP")})
    with pytest.raises(UserError, match="runs/TAG"):
        tagger("time flies")
    assert "column1" in run_card(tmp_path / "out", monkeypatch, capsys)


def test_roles_are_learnt_and_found_in_raw_text(tmp_path, monkeypatch, capsys):
    data = {"train_dataset": propositions(), "eval_dataset": propositions(), "output_dir": tmp_path}
    run = hf_reprlearn.train("up-ewt/srl", role_hidden_size=16, num_role_layers=2, **data, **QUICK, **SHAPE)
    scores = run.results["metrics"]["validation"]
    assert (scores["f1"], scores["end_to_end"]["f1"], scores["predicates"]["number"]) == (1, 1, 18)
    assert hf_reprlearn.evaluate(tmp_path, propositions()) == scores
    text = "Good morning.  Omar said Zoë saw Paris."
    frames = [
        (
            frame["word"],
            frame["start"],
            {each["role"]: text[each["start"] : each["end"]] for each in frame["arguments"]},
        )
        for frame in printed("predict", tmp_path, text)
    ]
    assert frames == [
        ("said", 20, {"ARG0": "Omar", "ARG1": "Zoë saw Paris"}),
        ("saw", 29, {"ARG0": "Zoë", "ARG1": "Paris"}),
    ]
    assert hf_reprlearn.pipeline(model=tmp_path)(["", "Good morning."]) == [[], []]
    (frame,) = hf_reprlearn.pipeline(model=tmp_path)(["Ada", "saw", "old", "Bob", "."], is_split_into_words=True)
    assert [each["word"] for each in frame["arguments"]] == ["Ada", "old Bob"]
    loose = type(run.model).from_pretrained(tmp_path, role_settings={"unique_core_roles": False})
    assert loose.settings == run.model.settings._replace(unique_core_roles=False)
    still = {"output_dir": tmp_path / "later", "learning_rate": 0, "max_steps": 1}
    later = hf_reprlearn.train("up-ewt/srl", model_name_or_path=tmp_path, **data | QUICK | still)
    assert later.results["metrics"]["validation"] == scores
    assert "role_hidden_size: 16" in (tmp_path / "later/recipe.yaml").read_text()
    assert run_card(tmp_path, monkeypatch, capsys).startswith("[")


def test_coreference_is_learnt_and_found_in_raw_text(tmp_path, monkeypatch, capsys):
    data = {"train_dataset": stories(24), "eval_dataset": stories(8, 1), "output_dir": tmp_path}
    head = {"span_size": 16, "scorer_size": 16, "mentions_per_word": 0.5, "per_device_train_batch_size": 4}
    run = hf_reprlearn.train("litbank/coref", **head, **data, **QUICK | {"max_steps": 120}, **SHAPE)
    scores = run.results["metrics"]["validation"]
    assert (scores["f1"], scores["without_singletons"]["f1"], scores["same_string"]["muc"]["f1"]) == (1, 1, 0)
    assert hf_reprlearn.evaluate(tmp_path, stories(8, 1)) == scores
    text = "Zoë met Bob.  He fed the cat.\nShe saw him."
    clusters = printed("predict", tmp_path, text)
    assert [[text[each["start"] : each["end"]] for each in cluster] for cluster in clusters] == [
        ["Zoë", "She"],
        ["Bob", "He", "him"],
        ["the cat"],
    ]
    assert hf_reprlearn.pipeline(model=tmp_path)([text, ""], singletons=False) == [clusters[:2], []]
    assert run_card(tmp_path, monkeypatch, capsys).startswith("[")
