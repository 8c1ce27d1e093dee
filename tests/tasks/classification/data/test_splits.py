"""From the data keys to the splits of a run, on a user's own data."""

import pytest
from datasets import ClassLabel, Dataset

from hf_reprlearn.data.labels.problems import Problem
from hf_reprlearn.errors import UserError
from hf_reprlearn.tasks.classification.arguments import LabelledArguments
from hf_reprlearn.tasks.classification.data import LabelledReader

TRAIN = "text,label\n" + "".join(f"film {n},{'good' if n < 10 else 'bad'}\n" for n in range(20))
PAIRS = "question,answer\n" + "".join(f"q{n},a{n}\n" for n in range(10))


def load(given=None, **arguments):
    return LabelledReader(LabelledArguments(**arguments)).load_splits(0, given)


def test_a_training_file_replaces_the_recipes_data_and_gives_the_validation_split(write):
    splits = load(dataset_name="glue", data_dir="elsewhere", train_file=write("mine.csv", TRAIN))
    assert splits.problem == Problem("single_label_classification", ["bad", "good"], False)
    assert (splits.test, splits.more_tests, list(splits.validation["label"])) == (None, {}, ["good", "bad"])
    assert splits.description == {
        "name": "mine.csv",
        "train": {"source": "mine.csv", "sentences": 18, "words": 36},
        "validation": {"source": "mine.csv", "sentences": 2, "words": 4, "held_out": True},
    }


def test_a_folder_has_files_named_for_their_splits_which_take_the_training_classes(write, tmp_path, caplog):
    write("Train.csv", TRAIN), write("dev.jsonl.gz", '{"text": "a", "label": "GOOD"}'), write("test.csv", "text\na\n")
    splits = load(data_dir=str(tmp_path))
    assert splits.sources == {"train": "Train.csv", "validation": "dev.jsonl.gz"}
    assert splits.validation.to_list() == [{"text": "a", "label": "good"}]
    assert "test.csv has no labels, so it is not used" in caplog.text


def test_whole_numbers_in_another_split_are_scores_if_the_training_labels_are(write):
    train, other = write("a.csv", "text,label\na,0.5\nb,2\n"), write("b.csv", "text,label\nc,3\n")
    assert load(train_file=train, validation_file=other).validation.to_list() == [{"text": "c", "label": 3.0}]


def test_a_file_may_give_the_ids_of_the_training_datas_class_label(write):
    train = Dataset.from_dict({"text": ["a", "b"], "label": [0, 1]}).cast_column("label", ClassLabel(names=["z", "y"]))
    splits = load({"train": train.to_iterable_dataset()}, validation_file=write("a.csv", "text,label\nc,1\n"))
    assert (splits.problem.labels, splits.validation[0]["label"]) == (["z", "y"], "y")


def test_pairs_need_no_labels(write):
    splits = load(train_file=write("a.csv", PAIRS), problem_type="pairs")
    assert splits.problem == Problem("pairs", [], True)
    rows = splits.train.to_list() + splits.validation.to_list()
    assert sorted(rows, key=str) == [{"text": f"q{n}", "text_pair": f"a{n}"} for n in range(10)]


def test_limits_cut_each_split(write):
    files = dict.fromkeys(("train_file", "validation_file", "test_file"), write("a.csv", TRAIN))
    splits = load(**files, max_train_samples=2, max_eval_samples=4, max_predict_samples=99)
    assert (list(splits.train["text"]), len(splits.validation), len(splits.test)) == (["film 0", "film 10"], 4, 20)


def test_the_digest_follows_the_data_and_not_its_spelling(write):
    def digest(content):
        return load(train_file=write("a.csv", content)).digest

    assert digest(TRAIN) == digest(TRAIN.replace(",", ";")) != digest(TRAIN.replace("film", "book"))


def test_a_hub_data_set_is_named_without_its_path(write, tmp_path):
    write("corpus/train.csv", TRAIN), write("corpus/test.csv", TRAIN)
    splits = load(dataset_name=str(tmp_path / "corpus"), streaming=True)
    assert splits.sources == {"train": "corpus (train)", "test": "corpus (test)", "validation": "corpus (train)"}
    assert (len(splits.test), splits.description["name"], "hub_id" in splits.description) == (20, "corpus", False)


def test_one_split_loads_without_the_others(write):
    write("dev.csv", TRAIN)
    assert len(LabelledReader(LabelledArguments(data_dir=".")).load_split("dev")) == 20


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "There is no train data. Pass --train_file"),
        ({"data_dir": "missing"}, "--data_dir missing is not a folder"),
        ({"dataset_name": "glue"}, "GLUE needs --task_name"),
        ({"dataset_name": "glue", "task_name": "mrcp"}, "Did you mean 'mrpc'"),
        ({"dataset_name": "snli", "task_name": "rte"}, "snli has no --task_name rte"),
        ({"dataset_name": "sick", "task_name": "related"}, "Did you mean 'relatedness'"),
        ({"dataset_name": "sick"}, "not read from the Hub. Pass --data_dir"),
        ({"task_name": "rte", "data_dir": "."}, "has no train.tsv of glue/rte"),
        ({"train_file": "one.csv"}, "Every example of one.csv has the label 'god'"),
        ({"train_file": "a.csv", "test_file": "one.csv"}, "line 2 has the label 'god'.*Did you mean 'good'"),
        ({"train_file": "a.csv", "test_file": "texts.csv"}, "texts.csv has no column called 'label'"),
        ({"train_file": "a.csv", "test_file": "labelled-pairs.csv"}, "has pairs of texts, but a.csv has single"),
        ({"train_file": "pairs.csv"}, "--problem_type pairs"),
        ({"train_file": "a.csv", "problem_type": "pairs"}, "needs two texts"),
        ({"train_file": "a.csv", "problem_type": "multiple_choice"}, "has no choices"),
        ({"train_file": "a.csv", "label_column_name": "lable"}, "Did you mean 'label'"),
        ({"train_file": "a.csv", "label_column_name": "text"}, "both the text and the label"),
        ({"train_file": "a.csv", "max_train_samples": 1}, "leaves a single class"),
        ({"text_column_names": "a,b,c"}, "one column, or two different ones"),
        ({"problem_type": "regresion"}, "Did you mean 'regression'"),
        ({"problem_type": "regression", "label_separator": "|"}, "--problem_type multi_label"),
        ({"validation_fraction": 1}, "between 0 and 1"),
        ({"given": {"train": [1]}}, "The train data is a list"),
    ],
)
def test_mistakes_name_the_way_out(write, arguments, message):
    write("a.csv", TRAIN), write("pairs.csv", PAIRS), write("one.csv", "text,label\na,god\n")
    write("texts.csv", "text\na\n"), write("labelled-pairs.csv", "text,text_pair,label\na,b,good\n")
    with pytest.raises(UserError, match=message):
        load(**arguments)
