"""The published counts of real benchmarks, and their rows as a plain split at tabs gives them."""

import gzip
from collections import Counter

import pytest

from hf_reprlearn.tasks.classification.arguments import LabelledArguments
from hf_reprlearn.tasks.classification.data import LabelledReader


def find(folder, name):
    return next(folder.glob(f"{name}*"))


def samples(splits):
    return {split: about["sample_of"] for split, about in splits.description.items() if "sample_of" in about}


@pytest.mark.parametrize(
    ("task", "sizes", "text_column", "commonest_in_dev"),
    [
        ("CoLA", (8551, 1043, 1063), 3, ("acceptable", 721)),
        ("SST-2", (67349, 872, 1821), 0, ("positive", 444)),
        ("MRPC", (3668, 408, 1725), 3, ("equivalent", 279)),
        ("STS-B", (5749, 1500, 1379), 7, None),
        ("RTE", (2490, 277, 3000), 1, ("entailment", 146)),
        ("WNLI", (635, 71, 146), 1, ("not_entailment", 40)),
    ],
)
def test_glue(data_dir, task, sizes, text_column, commonest_in_dev):
    arguments = LabelledArguments(dataset_name="glue", task_name=task, data_dir=str(data_dir / "glue"))
    splits = LabelledReader(arguments).load_splits(0)
    test = LabelledReader(arguments).load_split("test", labelled=False)
    assert (len(splits.train) + len(splits.validation), len(splits.test), len(test)) == sizes
    assert (len(splits.validation), samples(splits)) == (round(sizes[0] / 10), {})
    dev = splits.test.to_dict()
    rows = [line.split("\t") for line in (data_dir / "glue" / task / "dev.tsv").read_text("utf-8").splitlines()]
    assert dev["text"] == [row[text_column].strip() for row in rows[-sizes[1] :]]
    if commonest_in_dev:
        assert Counter(dev["label"]).most_common(1) == [commonest_in_dev]
    else:
        assert dev["label"] == [float(row[9]) for row in rows[1:]]


@pytest.mark.parametrize(
    ("arguments", "files", "test_size", "full_size"),
    [
        ({"task_name": "mnli"}, {}, 9815, 392702),
        ({"task_name": "qnli"}, {"test_file": "glue/QNLI/dev.tsv"}, 5463, 104743),
        ({"task_name": "qqp"}, {"test_file": "pair_samples/QQP/train_heldout"}, 1000, 363846),
        ({"dataset_name": "snli"}, {"validation_file": "snli/*dev", "test_file": "snli/*test"}, 9824, 549367),
    ],
)
def test_a_sample_of_the_training_data_is_described_as_one(data_dir, arguments, files, test_size, full_size):
    paths = {key: str(find(data_dir, name)) for key, name in files.items()}
    splits = LabelledReader(
        LabelledArguments(data_dir=str(data_dir / "pair_samples"), **arguments | paths)
    ).load_splits(0)
    held_out = len(splits.validation) * splits.description["validation"]["held_out"]
    assert (len(splits.train) + held_out, len(splits.test), samples(splits)) == (8999, test_size, {"train": full_size})
    assert set(splits.test["label"]) == set(splits.problem.labels)


@pytest.mark.parametrize(
    ("name", "examples"),
    [
        ("snli/snli_1.0_train_1024", 1022),
        ("pair_samples/MNLI/train_glue_format", 48),
        ("pair_samples/SNLI/train_glue_format", 48),
        ("pair_samples/QQP/train_glue_format", 32),
        ("glue/MRPC/test", 1725),
        ("glue/RTE/test", 3000),
        ("sst5/stsa.fine.dev", 1101),
    ],
)
def test_an_original_file_is_recognised_on_its_own(data_dir, name, examples):
    assert len(LabelledReader.load_file(find(data_dir, name))) == examples


def test_sick_has_classes_or_scores(data_dir):
    arguments = LabelledArguments(dataset_name="sick", data_dir=str(data_dir / "sick"))
    splits = LabelledReader(arguments).load_splits(0)
    assert (len(splits.train), len(splits.validation), len(splits.test), samples(splits)) == (4500, 500, 4927, {})
    path = find(data_dir, "sick/SICK_test")
    rows = [line.split("\t") for line in gzip.decompress(path.read_bytes()).decode().splitlines()[1:]]
    assert splits.test.to_dict()["label"] == [row[4].lower() for row in rows]
    for source in (arguments, LabelledArguments(test_file=str(path))):
        assert LabelledReader(source, "regression").load_split("test").to_dict()["label"] == [float(r[3]) for r in rows]


def test_sst5(data_dir):
    splits = LabelledReader(LabelledArguments(dataset_name="sst5", data_dir=str(data_dir / "sst5"))).load_splits(0)
    assert (len(splits.train), len(splits.validation), len(splits.test), samples(splits)) == (8544, 1101, 2210, {})
    counts = Counter(splits.test["label"])
    assert [counts[name] for name in splits.problem.labels] == [279, 633, 389, 510, 399]
