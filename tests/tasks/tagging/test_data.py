import gzip
import json

import datasets
import pytest
from datasets import ClassLabel, Dataset, Features, List, Value

from hf_reprlearn.errors import UserError
from hf_reprlearn.tasks.tagging.data import DataArguments, TaggingReader

NAMES = ["O", "B-PER", "I-PER"]


@pytest.fixture(autouse=True)
def offline_in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("datasets.config.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")


@pytest.fixture
def write(tmp_path):
    def write(name, sentences=10, tags="B-PER O"):
        content = (("".join(f"{name} {tag}\n" for tag in tags.split()) + "\n") * sentences).encode()
        (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
        return str(tmp_path / name)

    return write


def load(given=None, **arguments):
    return TaggingReader(DataArguments(**arguments)).load_splits(0, given)


def labelled(rows=((1, 2, 0),) * 4):
    features = Features(tokens=List(Value("string")), ner_tags=List(ClassLabel(names=NAMES)))
    return Dataset.from_dict({"tokens": [["a"] * len(row) for row in rows], "ner_tags": rows}, features)


def test_a_training_file_replaces_the_recipes_data_and_gives_the_validation_split(write):
    splits = load(dataset_name="conll2003", data_dir="elsewhere", train_file=write("mine.txt"))
    assert (splits.test, splits.tags) == (None, {"B-PER", "O"})
    assert splits.description == {
        "name": "mine.txt",
        "train": {"source": "mine.txt", "sentences": 9, "words": 18},
        "validation": {"source": "mine.txt", "sentences": 1, "words": 2, "held_out": True},
    }


def test_a_folder_has_files_named_for_their_splits(write, tmp_path):
    for name in ("Train.txt", "Train.txt.gz", "dev.conll.gz", "test.tsv", "training-notes.txt"):
        write(name)
    splits = load(data_dir=str(tmp_path))
    assert splits.sources == {"train": "Train.txt", "validation": "dev.conll.gz", "test": "test.tsv"}
    assert str(tmp_path) not in json.dumps(splits.description)


def test_a_benchmark_has_its_original_files_and_one_can_be_replaced(write):
    write("eng.train.gz"), write("eng.testa")
    splits = load(dataset_name="conll2003", data_dir=".", test_file=write("mine.txt"))
    assert splits.sources == {"train": "eng.train.gz", "validation": "eng.testa", "test": "mine.txt"}
    assert splits.description["credit"] == "Tjong Kim Sang and De Meulder 2003"


def test_the_bundled_sample_needs_no_folder():
    splits = load(dataset_name="sample-ner")
    assert (len(splits.train), len(splits.validation), len(splits.test)) == (900, 100, 100)


def test_one_split_loads_without_the_others(write):
    write("eng.testa")
    assert (
        len(TaggingReader(DataArguments(dataset_name="conll2003", data_dir=".", max_eval_samples=3)).load_split("dev"))
        == 3
    )


def test_limits_cut_each_split_but_not_the_tag_set(write, tmp_path):
    (tmp_path / "train.txt").write_text("a O\n\nb O\n\nc B-RARE\n")
    write("dev.txt"), write("test.txt")
    splits = load(data_dir=".", max_train_samples=2, max_eval_samples=3, max_predict_samples=99)
    assert (len(splits.train), len(splits.validation), len(splits.test)) == (2, 3, 10)
    assert splits.tags == {"O", "B-RARE"}


def test_other_splits_take_the_training_scheme(write):
    splits = load(train_file=write("a", tags="S-PER O"), test_file=write("b", tags="I-PER I-PER"))
    assert splits.test[0]["tags"] == ["B-PER", "E-PER"]


def test_a_test_split_with_withheld_labels_is_left_out(write):
    assert load(train_file=write("a"), test_file=write("b", tags="? ?")).test is None


def test_datasets_in_memory_are_read_by_their_class_labels():
    given = {"train": labelled().with_format("numpy"), "dev": labelled([[0, -1, 1]])}
    splits = load(given, dataset_name="conll2003")
    assert splits.train[0]["tags"] == ["B-PER", "I-PER", "O"]
    assert splits.validation[0]["tags"] == ["O", "?", "B-PER"]


def test_a_folder_laid_out_as_a_hub_data_set_loads(tmp_path):
    (tmp_path / "corpus" / "data").mkdir(parents=True)
    for split in ("train", "validation", "test"):
        labelled().to_parquet(tmp_path / "corpus" / "data" / f"{split}-00000-of-00001.parquet")
    splits = load(dataset_name=str(tmp_path / "corpus"))
    assert splits.test[0]["tags"] == ["B-PER", "I-PER", "O"]
    assert splits.sources == {"train": "corpus", "validation": "corpus", "test": "corpus"}


def test_conll2003_comes_from_a_copy_without_a_script_and_gets_its_tag_names(monkeypatch):
    copy = {"lhoestq/conll2003": {"test": Dataset.from_dict({"tokens": [["EU", "x"]], "ner_tags": [[3, 7]]})}}
    monkeypatch.setattr(datasets, "load_dataset", lambda name, config, revision, streaming: copy[name])
    assert TaggingReader(DataArguments(dataset_name="conll2003")).load_split("test")[0]["tags"] == ["B-ORG", "B-MISC"]


def test_a_data_set_that_fails_to_load_points_to_local_files(monkeypatch):
    def fail(*arguments, **options):
        raise ConnectionError("No route.")

    monkeypatch.setattr(datasets, "load_dataset", fail)
    with pytest.raises(UserError, match=r"could not be loaded: No route\..*--data_dir.*Did you mean 'conll2003'"):
        load(dataset_name="conll-2003")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "There is no train data. Pass --train_file"),
        ({"data_dir": "missing"}, "--data_dir missing is not a folder"),
        ({"data_dir": "."}, "has no train split"),
        ({"data_dir": ".", "dataset_name": "conll2003"}, "has no eng.train of conll2003, plain or gzipped"),
        ({"dataset_name": "ud-ewt"}, "not read from the Hub. Pass --data_dir"),
        ({"train_file": "unlabelled"}, "unlabelled has no labelled word"),
        ({"train_file": "spans", "test_file": "missing"}, "missing does not exist"),
        ({"train_file": "spans", "test_file": "classes"}, "classes has word classes such as 'DT'"),
        ({"train_file": "classes", "test_file": "spans"}, "spans has span tags such as 'B-PER'"),
        ({"validation_fraction": 1}, "--validation_fraction 1 must be between 0 and 1"),
        ({"max_train_samples": 0}, "--max_train_samples 0 must be at least 1"),
        ({"given": {"train": [1]}}, "The train data is a list"),
        ({"given": {"training": labelled()}}, "Did you mean 'train'"),
        ({"given": {"train": labelled()}, "label_column_name": "ner_tag"}, "Did you mean 'ner_tags'"),
        ({"given": {"train": Dataset.from_dict({"tokens": [["a" * 1_000_001]], "tags": [["O"]]})}}, "row 0 is longer"),
    ],
)
def test_mistakes_name_the_way_out(write, arguments, message):
    write("spans"), write("classes", tags="DT NN"), write("unlabelled", tags="? ?")
    with pytest.raises(UserError, match=message):
        load(**arguments)


def test_two_files_for_one_split_are_refused(write):
    write("train.txt"), write("train.tsv")
    with pytest.raises(UserError, match=r"has both train\.tsv and train\.txt"):
        load(data_dir=".")
