"""Benchmarks in their original layouts and in the Hub's, on made-up rows, and GLUE's submission files."""

import datasets
import pytest
import yaml
from datasets import ClassLabel, Dataset

from hf_reprlearn.errors import UserError
from hf_reprlearn.tasks.classification.arguments import LabelledArguments
from hf_reprlearn.tasks.classification.benchmarks import glue_task
from hf_reprlearn.tasks.classification.data import LabelledReader
from hf_reprlearn.tasks.classification.submission import write_submission

NLI = ["entailment", "neutral", "contradiction"]
PARSES = "sentence1_binary_parse|sentence2_binary_parse|sentence1_parse|sentence2_parse"
PAIR = ["sentence1", "sentence2"]

# The folder, the original header and row, the labels as they are written there, and the Hub's columns and classes.
TASKS = {
    "cola": ("CoLA", "", "gj04|{y}||{a}", "01", ["sentence"], ["unacceptable", "acceptable"]),
    "sst2": ("SST-2", "sentence|label", "{a}|{y}", "01", ["sentence"], ["negative", "positive"]),
    "mrpc": (
        "MRPC",
        "\ufeffQuality|#1 ID|#2 ID|#1 String|#2 String",
        "{y}|7|8|{a}|{b}",
        "01",
        PAIR,
        ["not_equivalent", "equivalent"],
    ),
    "stsb": (
        "STS-B",
        "index|genre|filename|year|old_index|source1|source2|sentence1|sentence2|score",
        "0|news|f|2012|1|none|none|{a}|{b}|{y}",
        ["0.000", "5.000"],
        PAIR,
        [],
    ),
    "qqp": (
        "QQP",
        "id|qid1|qid2|question1|question2|is_duplicate",
        "0|1|2|{a}|{b}|{y}",
        "01",
        ["question1", "question2"],
        ["not_duplicate", "duplicate"],
    ),
    "mnli": (
        "MNLI",
        f"index|promptID|pairID|genre|{PARSES}|sentence1|sentence2|label1|gold_label",
        "0|1|1e|fiction|p|p|p|p|{a}|{b}|neutral|{y}",
        NLI,
        ["premise", "hypothesis"],
        NLI,
    ),
    "qnli": (
        "QNLI",
        "index|question|sentence|label",
        "0|{a}|{b}|{y}",
        ["entailment", "not_entailment"],
        ["question", "sentence"],
        ["entailment", "not_entailment"],
    ),
    "rte": (
        "RTE",
        "index|sentence1|sentence2|label",
        "0|{a}|{b}|{y}",
        ["entailment", "not_entailment"],
        PAIR,
        ["entailment", "not_entailment"],
    ),
    "wnli": ("WNLI", "index|sentence1|sentence2|label", "0|{a}|{b}|{y}", "01", PAIR, ["not_entailment", "entailment"]),
}


def made_up(task, split):
    """Rows of (first text, second text, label id). Quoting would merge them."""
    return [(f'"{split} {n}', f'so {n}"', n % len(TASKS[task][3])) for n in range(12)]


def write_original(write, task):
    folder, header, row, written, _, _ = TASKS[task]
    for split in ("train", *(("dev_matched", "dev_mismatched") if task == "mnli" else ["dev"])):
        lines = [header] * bool(header) + [row.format(a=a, b=b, y=written[y]) for a, b, y in made_up(task, split)]
        write(f"glue_data/{folder}/{split}.tsv", "\n".join(lines).replace("|", "\t"))
    return {"dataset_name": "glue", "data_dir": "glue_data"}


def write_hub_copy(write, task):
    *_, columns, classes = TASKS[task]
    configs = {task: {"train": "train", "validation": "dev", "test": "test"}}
    if task == "mnli":
        configs = {"mnli": {"train": "train"}}
        configs |= {f"mnli_{kind}": {"validation": f"dev_{kind}", "test": "test"} for kind in ("matched", "mismatched")}
    card = []
    for config, splits in configs.items():
        card.append({"config_name": config, "data_files": [{"split": s, "path": f"{config}/{s}-*"} for s in splits]})
        for split, name in splits.items():
            *texts, ids = zip(*made_up(task, name), strict=True)
            labels = [-1 if split == "test" else y if classes else 5.0 * y for y in ids]
            dataset = Dataset.from_dict(dict(zip(columns, texts, strict=False)) | {"label": labels, "idx": ids})
            dataset = dataset.cast_column("label", ClassLabel(names=classes) if classes else datasets.Value("float32"))
            dataset.to_parquet(write(f"copy/{config}/{split}-00000-of-00001.parquet", ""))
    write("copy/README.md", f"---\n{yaml.dump({'configs': card})}---\n")
    return {"dataset_name": "copy"}


@pytest.mark.parametrize("layout", [write_original, write_hub_copy])
@pytest.mark.parametrize("task", TASKS)
def test_glue_reports_its_dev_set_and_holds_validation_out(write, task, layout):
    *_, columns, classes = TASKS[task]

    def expected(split):
        return [
            {"text": a, "label": classes[y] if classes else 5.0 * y} | ({"text_pair": b} if columns[1:] else {})
            for a, b, y in made_up(task, split)
        ]

    arguments = LabelledArguments(task_name=task, **layout(write, task))
    splits = LabelledReader(arguments).load_splits(0)
    assert splits.problem == ("single_label_classification" if classes else "regression", classes, len(columns) == 2)
    assert splits.test.to_list() == expected("dev_matched" if task == "mnli" else "dev")
    assert {name: dataset.to_list() for name, dataset in splits.more_tests.items()} == (
        {"test_mismatched": expected("dev_mismatched")} if task == "mnli" else {}
    )
    training = splits.train.to_list() + splits.validation.to_list()
    assert sorted(training, key=lambda row: int(row["text"].split()[1])) == expected("train")
    assert (splits.description["name"], splits.description["validation"]["held_out"]) == (f"glue/{task}", True)
    assert splits.description["train"]["sample_of"] > splits.description["test"]["sample_of"] > 12


@pytest.mark.parametrize(("task", "split"), [("stsb", "test"), ("mnli", "test_mismatched")])
def test_a_test_set_on_the_hub_can_be_predicted_but_not_scored(write, task, split):
    arguments = LabelledArguments(task_name=task, **write_hub_copy(write, task))
    examples = LabelledReader(arguments).load_examples(split, labelled=False)
    dataset, problem = examples.dataset, examples.problem
    assert (len(dataset), dataset[0], problem.labels) == (12, {"text": '"test 0', "text_pair": 'so 0"'}, TASKS[task][5])
    with pytest.raises(UserError, match="labels are withheld: score the dev set"):
        LabelledReader(arguments).load_split(split)


@pytest.mark.parametrize(
    ("arguments", "address", "columns", "label"),
    [
        ({"dataset_name": "glue", "task_name": "CoLA"}, ("nyu-mll/glue", "cola"), ["sentence"], "acceptable"),
        ({"dataset_name": "nyu-mll/glue", "dataset_config_name": "wnli"}, ("nyu-mll/glue", "wnli"), PAIR, "entailment"),
        ({"dataset_name": "snli"}, ("stanfordnlp/snli", None), ["premise", "hypothesis"], "neutral"),
        ({"dataset_name": "sst5"}, ("SetFit/sst5", None), ["text", "label_text"], "negative"),
        ({"dataset_name": "swag"}, ("allenai/swag", "regular"), ["sent1", "sent2", "ending0", "ending1"], 1),
    ],
)
def test_each_benchmark_asks_the_hub_for_its_own_copy(monkeypatch, arguments, address, columns, label):
    hub = {address: {"validation": Dataset.from_list([dict.fromkeys(columns, "a") | {"label": 1}])}}
    monkeypatch.setattr(datasets, "load_dataset", lambda name, config, revision, streaming: hub[name, config])
    assert LabelledReader(LabelledArguments(**arguments)).load_split("validation")[0]["label"] == label


def test_swag_begins_each_choice_with_the_second_sentence(write):
    header = ",video-id,fold-ind,startphrase,sent1,sent2,gold-source,ending0,ending1,ending2,ending3,label\n"
    rows = [
        f'{n},v,1,x,"Day {n}, a cook enters.",She,gold,stirs.,"flies, fast.",melts.,rains.,{n % 4}' for n in range(12)
    ]
    write("swag/train.csv", header + "\n".join(rows)), write("swag/val.csv", header + rows[1])
    splits = LabelledReader(LabelledArguments(dataset_name="swag", data_dir=".")).load_splits(0)
    assert (splits.problem, len(splits.train), len(splits.validation)) == (("multiple_choice", [], False), 11, 1)
    choices = ["She stirs.", "She flies, fast.", "She melts.", "She rains."]
    assert splits.test.to_list() == [{"text": "Day 1, a cook enters.", "choices": choices, "label": 1}]


def test_the_users_validation_file_leaves_the_dev_set_as_the_test(write):
    mine = write("mine.csv", "text,label\na,1\n")
    arguments = LabelledArguments(task_name="cola", validation_file=mine, **write_original(write, "cola"))
    splits = LabelledReader(arguments).load_splits(0)
    assert splits.sources == {"train": "train.tsv", "validation": "mine.csv", "test": "dev.tsv"}
    assert (len(splits.train), splits.validation[0]["label"]) == (12, "acceptable")
    assert "sample_of" not in splits.description["validation"]


def test_as_pairs_a_benchmark_gives_those_that_belong_together(write):
    arguments = LabelledArguments(task_name="qqp", problem_type="pairs", **write_original(write, "qqp"))
    assert list(LabelledReader(arguments).load_split("dev")["text"]) == [f'"dev {n}' for n in range(1, 12, 2)]


def test_a_benchmark_that_a_spreadsheet_has_quoted_gets_a_warning(write, caplog):
    path = write("dev.tsv", "Quality\t#1 ID\t#2 ID\t#1 String\t#2 String\n" + '1\t7\t8\t"a ""b"""\tc\n' * 2)
    assert list(LabelledReader.load_file(path)["text"]) == ['"a ""b"""'] * 2
    assert caplog.text.count("has a cell in CSV quoting") == 1


def test_a_malformed_row_is_reported_with_its_line(write):
    path = write("dev.tsv", "index\tsentence1\tsentence2\tlabel\n0\ta\tb\t1\n\n1\ta\t1\n")
    with pytest.raises(UserError, match=r"dev\.tsv, line 4 has 3 cells"):
        LabelledReader.load_file(path)


@pytest.mark.parametrize(
    ("files", "task", "folder", "problem_type", "message"),
    [
        ("wnli", "rte", "WNLI", None, "is the folder of wnli, not of glue/rte"),
        ("cola", "sst2", "data", None, "is a file of glue/cola, not of glue/sst2"),
        ("rte", "wnli", "data", "regression", "'entailment' is not a number"),
        ("rte", "mnli", "data", None, "'not_entailment', but the benchmark's are"),
        ("stsb", "stsb", "data", "single_label", "glue/stsb is for regression"),
    ],
)
def test_files_that_do_not_fit_the_task_are_refused(write, tmp_path, files, task, folder, problem_type, message):
    write_original(write, files)
    (tmp_path / "glue_data" / TASKS[files][0]).rename(folder)
    with pytest.raises(UserError, match=message):
        LabelledReader(LabelledArguments(task_name=task, data_dir=folder), problem_type).load_split("train")


@pytest.mark.parametrize(
    ("arguments", "task"),
    [({"task_name": "STS-B"}, "stsb"), ({"dataset_name": "sick", "task_name": "entailment"}, None), ({}, None)],
)
def test_a_glue_task_is_known_in_any_spelling(arguments, task):
    assert glue_task(LabelledArguments(**arguments)) == task


@pytest.mark.parametrize(
    ("task", "split", "predictions", "name", "cells"),
    [
        ("cola", "test", ["acceptable", "unacceptable"], "CoLA.tsv", ["1", "0"]),
        ("sst2", "test", ["NEGATIVE", "1"], "SST-2.tsv", ["0", "1"]),
        ("wnli", "test", ["entailment", "not_entailment"], "WNLI.tsv", ["1", "0"]),
        ("rte", "test", ["entailment", "not_entailment"], "RTE.tsv", ["entailment", "not_entailment"]),
        ("mnli", "test", NLI[:2], "MNLI-m.tsv", NLI[:2]),
        ("mnli", "test_mismatched", NLI[1:], "MNLI-mm.tsv", NLI[1:]),
        ("stsb", "test", [5.2, 1.23456], "STS-B.tsv", ["5.000", "1.235"]),
    ],
)
def test_submission_files(tmp_path, task, split, predictions, name, cells):
    assert write_submission(task, split, predictions, tmp_path / "out") == tmp_path / "out" / name
    assert (tmp_path / "out" / name).read_text() == "index\tprediction\n0\t{}\n1\t{}\n".format(*cells)


@pytest.mark.parametrize(
    ("task", "split", "prediction", "message"),
    [
        ("rte", "test", "1", "not one of the classes of rte"),
        ("stsb", "test", float("nan"), "takes a number"),
        ("rte", "validation", "entailment", "no predictions for the validation split"),
        ("snli", "test", "entailment", "not one of GLUE's"),
    ],
)
def test_a_wrong_submission_leaves_no_file(tmp_path, task, split, prediction, message):
    with pytest.raises(UserError, match=message):
        write_submission(task, split, [prediction], tmp_path)
    assert not list(tmp_path.iterdir())
