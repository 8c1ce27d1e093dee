"""A number in the data meets a class's name only if the user, the benchmark or the model says which is which."""

import json

import numpy as np
import pytest
import torch
from datasets import ClassLabel, Dataset
from transformers import AutoModelForSequenceClassification

import hf_reprlearn
from hf_reprlearn import UserError
from hf_reprlearn.data.labels.matching import match_labels
from hf_reprlearn.tasks.classification.arguments import LabelledArguments
from hf_reprlearn.tasks.classification.data import LabelledReader
from hf_reprlearn.tasks.classification.submission import write_glue_submission
from tests.support import ROWS, save_stock, write_conll
from tests.text_support import NAMES, labelled_rows, learn, write_table
from tests.workers import command

NUMBERS = {"animal": 2, "metal": 0, "place": 1}  # not the model's order
PAIRS = [f"{number}={name}" for name, number in NUMBERS.items()]
ASKS = "--rename_labels 0=CLASS 1=CLASS"
NLI = ["entailment", "neutral", "contradiction"]


def numbered(count=240, seed=1):
    return [row | {"label": NUMBERS[row["label"]]} for row in labelled_rows("single", count, seed)]


def unnamed(count):
    return [f"LABEL_{index}" for index in range(count)]


@pytest.fixture(scope="module")
def topics(tmp_path_factory):
    folder = tmp_path_factory.mktemp("topics")
    run = learn("glue/dan", "single", folder)
    assert run.results["metrics"]["test"]["accuracy"] > 0.95
    return folder, run


def test_evaluate_asks_what_numbers_stand_for(topics, tmp_path):
    path = write_table(tmp_path / "test.csv", numbered())
    status, _, message = command("evaluate", topics[0], "--test_file", path)
    assert status == 2 and ASKS in message
    assert command("evaluate", topics[0], "--test_file", path, "--rename_labels", *PAIRS)[0] == 0
    assert hf_reprlearn.evaluate(topics[0], test_file=path, rename_labels=PAIRS) == topics[1].results["metrics"]["test"]


@pytest.mark.parametrize(
    ("found", "known", "ids", "expected"),
    [
        (["0", "1"], ["bad", "good"], [], None),
        (["0", "1"], unnamed(2), [], unnamed(2)),
        (["1"], unnamed(2), [], ["LABEL_1"]),
        (["1", "2"], unnamed(2), [], None),
        (["bad", "good"], unnamed(2), [], None),
        (["bad", "good"], ["0", "1"], [], None),
        (["good", "bad"], unnamed(2), ["good", "bad"], unnamed(2)),
        (["good", "bad"], unnamed(3), ["good", "bad"], None),
        (["good", "bad"], ["no", "yes"], ["good", "bad"], None),
        (NLI, unnamed(3), NLI, None),
        (["1", "0"], unnamed(2), ["1", "0"], ["LABEL_1", "LABEL_0"]),
    ],
    ids=str,
)
def test_labels_match_by_number_only_where_the_order_is_fixed(found, known, ids, expected):
    if expected is None:
        with pytest.raises(UserError, match="--rename_labels"):
            match_labels(found, known, ids)
    else:
        assert list(match_labels(found, known, ids).values()) == expected


def test_a_stock_model_without_names_takes_numbers_and_ids_but_asks_about_names(tmp_path):
    model = save_stock("bert", tmp_path, AutoModelForSequenceClassification, num_labels=3)
    by_number = hf_reprlearn.evaluate(model, data := Dataset.from_list(numbered(30)))
    by_id = data.cast_column("label", ClassLabel(names=sorted(NUMBERS, key=NUMBERS.get)))
    assert hf_reprlearn.evaluate(model, by_id) == by_number
    with pytest.raises(UserError, match="--rename_labels animal=CLASS"):
        hf_reprlearn.evaluate(model, named := Dataset.from_list(labelled_rows("single", 30, seed=1)))
    pairs = [f"{name}={number}" for name, number in NUMBERS.items()]
    assert hf_reprlearn.evaluate(model, named, rename_labels=pairs) == by_number


@pytest.mark.parametrize(
    ("pairs", "expected"),
    [
        (None, ["positive", "negative"]),
        (["0=positive", "1=negative"], ["negative", "positive"]),
        (["positive=good", "negative=bad"], ["good", "bad"]),
        (["positive=0", "negative=1"], ["0", "1"]),
    ],
)
def test_a_named_benchmark_fixes_the_order_unless_the_user_gives_another(pairs, expected, tmp_path):
    path = write_table(tmp_path / "a.csv", [{"text": "fine", "label": 1}, {"text": "dull", "label": 0}])
    arguments = LabelledArguments(test_file=str(path), task_name="sst2", rename_labels=pairs)
    assert list(LabelledReader(arguments).load_split("test")["label"]) == expected


def files(tmp_path, train, test):
    tables = {"train": train, "validation": test}
    rows = {split: [{"text": f"text {at}", "label": x} for at, x in enumerate(tables[split])] for split in tables}
    return {f"{split}_file": str(write_table(tmp_path / f"{split}.csv", rows[split])) for split in rows}


@pytest.mark.parametrize("options", [{}, {"dataset_name": "sst5"}])
def test_numbers_in_a_validation_file_are_not_matched_to_the_training_files_names(options, tmp_path):
    options = options | files(tmp_path, ["negative", "positive"], [1, 0])
    with pytest.raises(UserError, match=ASKS):
        LabelledReader(LabelledArguments(**options)).load_splits(0)
    splits = LabelledReader(LabelledArguments(**options, rename_labels=["0=positive", "1=negative"])).load_splits(0)
    assert list(splits.validation["label"]) == ["negative", "positive"]


@pytest.mark.parametrize(
    ("labels", "pairs", "expected"),
    [
        (["a", "b"], ["a=b", "b=a"], ["b", "a"]),
        (["a", "b", "c"], ["c=a"], ["a", "b", "a"]),
        (["<=50K", ">50K"], ["<=50K=low"], ["low", ">50K"]),
        ([0.0, 1.0], ["0=<=50K"], ["<=50K", "1"]),
    ],
)
def test_every_split_is_renamed_once(labels, pairs, expected, tmp_path):
    splits = LabelledReader(LabelledArguments(**files(tmp_path, labels, labels), rename_labels=pairs)).load_splits(0)
    assert list(splits.train["label"]) == list(splits.validation["label"]) == expected
    assert splits.problem.labels == sorted(set(expected))


@pytest.mark.parametrize(
    ("labels", "pairs", "message"),
    [
        ([0, 1], ["negative"], "is not LABEL=CLASS"),
        ([0, 1], ["0=a", "0=b"], "both 0=a and 0=b"),
        ([0, 1], ["0=a", "b=1"], "b=1 names a label that the data does not have"),
        ([0.5, 1.5], ["0=a"], "names a label that the data does not have"),
    ],
)
def test_a_renaming_that_cannot_be_followed_is_refused(labels, pairs, message, tmp_path):
    with pytest.raises(UserError, match=message):
        LabelledReader(LabelledArguments(**files(tmp_path, labels, labels), rename_labels=pairs)).load_splits(0)


def test_further_training_keeps_the_head_for_renamed_numbers(topics, tmp_path):
    options = {"model_name_or_path": topics[0], "train_file": write_table(tmp_path / "a.csv", numbered(seed=0))}
    options |= {"max_steps": 1, "learning_rate": 0, "grow": False}
    run = hf_reprlearn.train("glue/dan", output_dir=tmp_path / "out", rename_labels=PAIRS, **options)
    assert run.model.config.labels == NAMES
    torch.testing.assert_close(run.model.state_dict(), topics[1].model.state_dict())


@pytest.mark.parametrize("split", ["train", "validation"])
def test_distillation_asks_before_it_mixes_numbers_with_the_teachers_names(split, topics, tmp_path):
    (tmp_path / "text.txt").write_text("\n".join(row["text"] for row in labelled_rows("single", 20, seed=5)))
    options = {"teacher": topics[0], "unlabeled_file": tmp_path / "text.txt", "feature_cache_gb": 0, "max_steps": 1}
    options |= {f"{split}_file": write_table(tmp_path / "a.csv", numbered()), "output_dir": tmp_path / "out"}
    with pytest.raises(UserError, match=ASKS):
        hf_reprlearn.distill("glue/dan", **options)
    results = hf_reprlearn.distill("glue/dan", rename_labels=PAIRS, validation_fraction=0.1, **options).results
    assert results["distillation"]["teacher"]["score"] > 0.95


def test_a_comparison_asks_about_the_numbers_of_another_test_set(tmp_path):
    options = {"train_file": write_table(tmp_path / "a.csv", labelled_rows("single")), "output_dir": tmp_path / "out"}
    with pytest.raises(UserError, match="--other_labels 0=CLASS"):
        hf_reprlearn.compare(other_test_file=write_table(tmp_path / "b.csv", numbered()), **options)


def test_a_comparison_renames_its_data_once(tmp_path):
    options = {"train_file": write_table(tmp_path / "a.csv", numbered(60)), "output_dir": tmp_path / "out"}
    hf_reprlearn.compare(recipes=["glue/dan"], seeds=[0], max_steps=1, rename_labels=PAIRS, **options)
    (config,) = (tmp_path / "out").glob("*/seed-0/config.json")
    assert list(json.loads(config.read_bytes())["label2id"]) == NAMES


def test_a_submission_asks_how_a_model_numbers_the_classes_of_entailment(tmp_path):
    model = save_stock("bert", tmp_path / "model", AutoModelForSequenceClassification)
    (tmp_path / "test.tsv").write_text("index\tsentence1\tsentence2\n0\tAda met\tAda\n")
    with pytest.raises(UserError, match="--rename_labels entailment=CLASS not_entailment=CLASS"):
        write_glue_submission(model, "rte", tmp_path, tmp_path)
    answers = set()
    for first, second in ("01", "10"):
        flags = ["--task_name", "rte", "--data_dir", tmp_path, "--submission_dir", tmp_path, "--rename_labels"]
        assert (
            command("predict", model, *flags, f"entailment={first}", f"not_entailment={second}", "--overwrite")[0] == 0
        )
        answers.add((tmp_path / "RTE.tsv").read_text().split()[-1])
    assert answers == {"entailment", "not_entailment"}


@pytest.mark.parametrize("name", ["diagnostic/diagnostic.tsv", "AX.tsv"])
def test_a_model_of_mnli_predicts_the_diagnostic_set(name, tmp_path):
    labels = dict(enumerate(["contradiction", "neutral", "entailment"]))
    model = save_stock("bert", tmp_path / "model", AutoModelForSequenceClassification, id2label=labels)
    pairs = [("Ada met", "Ada"), ('"Rain in Paris', "Lisbon"), ("Rain", "today")]
    (path := tmp_path / "glue" / name).parent.mkdir(parents=True)
    path.write_text("index\tsentence1\tsentence2\n" + "".join(f"{at}\t{a}\t{b}\n" for at, (a, b) in enumerate(pairs)))
    (written,) = write_glue_submission(model, "AX", tmp_path, tmp_path / "glue")
    expected = hf_reprlearn.pipeline(model=model)([{"text": a, "text_pair": b} for a, b in pairs])
    assert written == tmp_path / "AX.tsv"
    assert written.read_text().splitlines()[1:] == [f"{at}\t{each['label']}" for at, each in enumerate(expected)]


def test_the_f1_of_paraphrases_follows_their_class_when_it_is_renamed(tmp_path):
    model = save_stock("bert", tmp_path, AutoModelForSequenceClassification)
    data = Dataset.from_dict({"sentence1": ["a"] * 3, "sentence2": ["y"] * 3, "label": [1, 1, 0]})
    scores = hf_reprlearn.evaluate(model, data, task_name="mrpc", rename_labels=["equivalent=0", "not_equivalent=1"])
    assert scores["f1"] == scores["per_class"]["LABEL_0"]["f1"] != scores["per_class"]["LABEL_1"]["f1"]


def test_numeric_data_asks_in_training_and_in_scoring(tmp_path):
    classes = np.arange(40) % 2
    features = np.stack([classes, 1 - classes], 1).astype(np.float32)
    options = {"train_dataset": (features, np.array(["dog", "cat"])[classes]), "eval_dataset": (features, classes)}
    options |= {"output_dir": tmp_path, "max_steps": 30, "learning_rate": 0.05}
    with pytest.raises(UserError, match=ASKS):
        hf_reprlearn.train("numeric/mlp", **options)
    scores = hf_reprlearn.train("numeric/mlp", rename_labels=["0=dog", "1=cat"], **options).results["metrics"]
    assert scores["validation"]["accuracy"] == 1
    with pytest.raises(UserError, match=ASKS):
        hf_reprlearn.evaluate(tmp_path, (features, classes))
    assert hf_reprlearn.evaluate(tmp_path, (features, classes), rename_labels=["0=cat", "1=dog"])["accuracy"] == 0


def test_integer_tags_are_never_matched_to_a_taggers_by_position(trained, tmp_path):
    labels = trained[1].model.config.labels
    rows = [row | {"tags": [labels.index(tag) if tag in labels else 0 for tag in row["tags"]]} for row in ROWS]
    with pytest.raises(UserError, match="nothing gives its name"):
        hf_reprlearn.evaluate(trained[0], Dataset.from_list(rows))
    with pytest.raises(UserError, match="word classes such as '0'"):
        hf_reprlearn.evaluate(trained[0], test_file=write_conll(tmp_path / "a.conll", rows))
