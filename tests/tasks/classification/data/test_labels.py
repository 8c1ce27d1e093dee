"""What a column of labels is taken to mean."""

import json

import pytest
from datasets import ClassLabel, Dataset, List

from hf_reprlearn.errors import UserError
from hf_reprlearn.tasks.classification.arguments import LabelledArguments
from hf_reprlearn.tasks.classification.data import LabelledReader

SINGLE, MULTI = "single_label_classification", "multi_label_classification"


@pytest.fixture
def read(write):
    def read(cells, delimiter=";", **arguments):
        if delimiter is None:
            path = write("a.jsonl", "\n".join(json.dumps({"text": "a", "label": cell}) for cell in cells))
        else:
            path = write("a.csv", f"text{delimiter}label\n" + "".join(f'a{delimiter}"{cell}"\n' for cell in cells))
        examples = LabelledReader(LabelledArguments(train_file=path, **arguments)).load_examples("train")
        dataset, problem = examples.dataset, examples.problem
        return problem.type, problem.labels, dataset.to_dict()["label"]

    return read


@pytest.mark.parametrize(
    ("cells", "arguments", "expected"),
    [
        (["b", " a ", "None"], {}, (SINGLE, ["None", "a", "b"], ["b", "a", "None"])),
        (["10", "2", "2.0", "2,0"], {}, (SINGLE, ["2", "10"], ["10", "2", "2", "2"])),
        (["-1", "1", "-"], {}, (SINGLE, ["-1", "1", "-"], ["-1", "1", "-"])),
        (["0.00E+00", "1"], {}, (SINGLE, ["0", "1"], ["0", "1"])),
        (["EU", "NA"], {}, (SINGLE, ["EU", "NA"], None)),
        (["very good", "good", "sci/tech"], {}, (SINGLE, ["good", "sci/tech", "very good"], None)),
        (["a|b", "c"], {"problem_type": "single_label"}, (SINGLE, ["a|b", "c"], None)),
        (["1.5", "-1", "2e-1"], {}, ("regression", [], [1.5, -1.0, 0.2])),
        (["1,5", "3"], {}, ("regression", [], [1.5, 3.0])),
        (["1", "5"], {"problem_type": "regression"}, ("regression", [], [1.0, 5.0])),
        (["b | a", "", "a|a"], {"label_separator": "|"}, (MULTI, ["a", "b"], [["b", "a"], [], ["a"]])),
        (["['b', 'a']", "[]", "a"], {}, (MULTI, ["a", "b"], [["b", "a"], [], ["a"]])),
        ([["b", "a"], []], {"delimiter": None}, (MULTI, ["a", "b"], None)),
        ([[1, 0, 1], [0, 1, 0]], {"delimiter": None}, (MULTI, ["0", "1", "2"], [["0", "2"], ["1"]])),
        ([True, False], {"delimiter": None}, (SINGLE, ["False", "True"], ["True", "False"])),
        (["0", "1"], {"task_name": "qnli"}, (SINGLE, ["0", "1"], None)),
        (["0", "1"], {"task_name": "SST-2"}, (SINGLE, ["negative", "positive"], ["negative", "positive"])),
        (["-1", "1"], {"task_name": "sst2"}, (SINGLE, ["-1", "1"], None)),
        (["0", "1"], {"dataset_name": "sst5"}, (SINGLE, ["0", "1"], None)),
    ],
)
def test_labels_decide_the_problem(read, cells, arguments, expected):
    kind, classes, values = expected
    assert read(cells, **arguments) == (kind, classes, values or cells)


@pytest.mark.parametrize(
    ("cells", "arguments", "message"),
    [
        (["good", "Good"], {}, "line 3 has the label 'Good', but line 2 has 'good'"),
        (["01", "1"], {}, "leading zeros"),
        (["good.", "good"], {}, "a full stop"),
        (["１", "1"], {}, "Spell one class in one way"),
        (["0", "1", "NA"], {}, "line 4 has the label .NA. among numbers"),
        (["a|b", "a"], {}, r"line 2.*--label_separator '\|'"),
        (["a, b", "a"], {}, "--label_separator ','"),
        (["['a' 'b']", "c"], {}, "Write a list as"),
        (["1.5", "2.5", "n/a"], {}, "line 4: the label 'n/a' is not a number"),
        (["1.5", "2,5"], {}, "one decimal mark"),
        (["1,5", "2"], {"delimiter": ","}, "decimal point"),
        (range(12), {}, "12 different labels in 12 rows.*--problem_type regression"),
        ([["a", "b"]], {"delimiter": None, "problem_type": "single_label"}, "line 1 has 2 labels"),
        ([{"a": 1}], {"delimiter": None}, "Write a name, a number or a list"),
        (["", ""], {}, "has no labels"),
    ],
)
def test_doubtful_labels_are_refused(read, cells, arguments, message):
    with pytest.raises(UserError, match=message):
        read(cells, **arguments)


def test_pairs_that_annotators_disagreed_on_are_dropped_and_counted(read, caplog):
    assert read(["neutral", "-", "entailment", "contradiction"])[2] == ["neutral", "entailment", "contradiction"]
    assert "dropped 1 of 4" in caplog.text


def test_class_labels_keep_their_order_and_their_unused_classes(caplog):
    names = ClassLabel(names=["z", "y", "x"])
    for cells, feature, expected in [([1, -1], names, ["y"]), ([[1, 0], []], List(names), [["y", "z"], []])]:
        given = Dataset.from_dict({"text": ["a", "b"], "label": cells}).cast_column("label", feature)
        examples = LabelledReader(LabelledArguments()).load_examples("test", dataset=given.with_format("numpy"))
        dataset, problem = examples.dataset, examples.problem
        assert (problem.labels, dataset.to_dict()["label"]) == (["z", "y", "x"], expected)
    assert "dropped 1 of 2" in caplog.text
