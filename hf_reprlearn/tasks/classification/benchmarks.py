"""The benchmarks of labelled texts, and finding one by `--dataset_name` and `--task_name` or by a file's layout."""

import re
from dataclasses import replace

from hf_reprlearn.data.benchmark import Benchmark, split_files
from hf_reprlearn.data.labels.problems import MULTIPLE_CHOICE, NLI_LABELS, REGRESSION, SINGLE_LABEL
from hf_reprlearn.errors import UserError, suggestion
from hf_reprlearn.formats.benchmark_files import benchmark_with
from hf_reprlearn.formats.table import Table
from hf_reprlearn.tasks.classification.arguments import LabelledArguments

GLUE_HUB_ID = "nyu-mll/glue"

_SAMPLE = "train_sample.*"  # may stand in for a training file


def _glue(folder: str, credit: str, train: int, dev: int) -> Benchmark:
    config = folder.lower().replace("-", "")
    return Benchmark(
        name=f"glue/{config}",
        credit=f"{credit}; GLUE: Wang et al. 2018",
        files=_files("train.tsv", "dev.tsv", "test.tsv"),
        folder=folder,
        sizes={"train": train, "validation": dev},
        reports_dev=True,
        hub_id=GLUE_HUB_ID,
        hub_config=config,
        problem_type=SINGLE_LABEL,
        is_pair=True,
    )


def _files(train: str, validation: str, test: str) -> dict[str, tuple[str, ...]]:
    return split_files(train, validation, test) | {"train": (train, _SAMPLE)}


GLUE = {
    "cola": replace(
        _glue("CoLA", "Warstadt et al. 2019", 8551, 1043),
        licence="copyright stays with the quoted authors",
        labels=("unacceptable", "acceptable"),
        is_pair=False,
    ),
    "sst2": replace(_glue("SST-2", "Socher et al. 2013", 67_349, 872), labels=("negative", "positive"), is_pair=False),
    "mrpc": replace(
        _glue("MRPC", "Dolan and Brockett 2005", 3668, 408),
        licence="Microsoft Research licence",
        labels=("not_equivalent", "equivalent"),
    ),
    "stsb": replace(
        _glue("STS-B", "Cer et al. 2017", 5749, 1500),
        licence="scores CC BY-SA 4.0; the texts keep their sources' terms",
        problem_type=REGRESSION,
    ),
    "qqp": replace(
        _glue("QQP", "Iyer et al. 2017", 363_846, 40_430),
        licence="Quora's terms",
        labels=("not_duplicate", "duplicate"),
    ),
    "mnli": replace(
        _glue("MNLI", "Williams et al. 2018", 392_702, 9815),
        sizes={"train": 392_702, "validation": 9815, "validation_mismatched": 9832},
        licence="a mix of open licences",
        labels=NLI_LABELS,
        files={
            "train": ("train.tsv", _SAMPLE),
            "validation": ("dev_matched.tsv", "dev_matched.jsonl"),
            "test": ("test_matched.tsv",),
            "validation_mismatched": ("dev_mismatched.tsv", "dev_mismatched.jsonl"),
            "test_mismatched": ("test_mismatched.tsv",),
        },
        hub_split_configs={
            "validation": "mnli_matched",
            "test": "mnli_matched",
            "validation_mismatched": "mnli_mismatched",
            "test_mismatched": "mnli_mismatched",
        },
    ),
    "qnli": replace(
        _glue("QNLI", "Rajpurkar et al. 2016", 104_743, 5463),
        licence="CC BY-SA 4.0",
        labels=("entailment", "not_entailment"),
    ),
    "rte": replace(
        _glue("RTE", "Dagan, Bar-Haim, Giampiccolo, Bentivogli et al.", 2490, 277),
        labels=("entailment", "not_entailment"),
    ),
    "wnli": replace(
        _glue("WNLI", "Levesque et al. 2012", 635, 71), licence="CC BY 4.0", labels=("not_entailment", "entailment")
    ),
}

DIAGNOSTIC = replace(
    GLUE["mnli"],
    name="glue/ax",
    folder="diagnostic",
    files={"test": ("diagnostic.tsv", "AX.tsv")},
    hub_config="ax",
    hub_split_configs={},
)
"""GLUE's diagnostic set, which has only a test split. A model of MNLI predicts it."""

_SICK_ENTAILMENT = Benchmark(
    name="sick",
    folder="sick",
    files=_files("SICK_train.txt", "SICK_trial.txt", "SICK_test_annotated.txt"),
    sizes={"train": 4500, "validation": 500, "test": 4927},
    problem_type=SINGLE_LABEL,
    is_pair=True,
    published_at="alt.qcri.org/semeval2014/task1",
    credit="Marelli et al. 2014",
    licence="CC BY-NC-SA 3.0",
    labels=NLI_LABELS,
    label_column="entailment_judgment",
)
SICK = {
    "entailment": _SICK_ENTAILMENT,
    "relatedness": replace(
        _SICK_ENTAILMENT, name="sick/relatedness", problem_type=REGRESSION, labels=(), label_column="relatedness_score"
    ),
}

_SENTIMENTS = ("very negative", "negative", "neutral", "positive", "very positive")
_SST_TREES = Benchmark(
    name="sst5-trees",
    folder="trees",
    published_at="nlp.stanford.edu/sentiment, in trainDevTestTrees_PTB.zip",
    files=split_files("train.txt", "dev.txt", "test.txt"),
    sizes={"train": 8544, "validation": 1101, "test": 2210},
    problem_type=SINGLE_LABEL,
    credit="Socher et al. 2013",
    labels=_SENTIMENTS,
)
MERGED_LABELS: dict[str, dict[str, str | None]] = {"sst2-trees": {"0": "0", "1": "0", "2": None, "3": "1", "4": "1"}}
"""For a benchmark that merges the labels of its trees, the id that each becomes. A root of None is left out."""

OTHERS = {
    "snli": Benchmark(
        name="snli",
        folder="SNLI",
        files={
            split: (f"snli_1.0_{name}.jsonl", f"snli_1.0_{name}.txt", f"{name}.tsv", *[_SAMPLE] * (split == "train"))
            for split, name in (("train", "train"), ("validation", "dev"), ("test", "test"))
        },
        sizes={"train": 549_367, "validation": 9842, "test": 9824},
        problem_type=SINGLE_LABEL,
        is_pair=True,
        credit="Bowman et al. 2015",
        licence="CC BY-SA 4.0",
        labels=NLI_LABELS,
        hub_id="stanfordnlp/snli",
    ),
    "sst5": Benchmark(
        name="sst5",
        folder="sst5",
        files=_files("stsa.fine.train", "stsa.fine.dev", "stsa.fine.test"),
        sizes={"train": 8544, "validation": 1101, "test": 2210},
        problem_type=SINGLE_LABEL,
        credit="Socher et al. 2013",
        labels=_SENTIMENTS,
        hub_id="SetFit/sst5",
    ),
    "sst5-trees": _SST_TREES,
    "sst2-trees": replace(
        _SST_TREES,
        name="sst2-trees",
        sizes={"train": 6920, "validation": 872, "test": 1821},
        labels=("negative", "positive"),
    ),
    "swag": Benchmark(
        name="swag",
        folder="swag",
        files=_files("train.csv", "val.csv", "test.csv"),
        sizes={"train": 73_546, "validation": 20_006},
        credit="Zellers et al. 2018",
        licence="see the data set's own terms",
        problem_type=MULTIPLE_CHOICE,
        reports_dev=True,
        hub_id="allenai/swag",
        hub_config="regular",
    ),
}

BENCHMARKS = {**GLUE, "sick": _SICK_ENTAILMENT, "sick/relatedness": SICK["relatedness"], **OTHERS}


def glue_task(arguments: LabelledArguments) -> str | None:
    """Return the Hub's name for the GLUE task that the arguments name, in any spelling."""
    return glue_name(arguments.task_name or (names_glue(arguments) and arguments.dataset_config_name) or "")


def glue_name(spelling: str) -> str | None:
    name = re.sub("[-_ ]", "", spelling.lower())
    return name if name in GLUE else None


def names_glue(arguments: LabelledArguments) -> bool:
    return (arguments.dataset_name or "").lower() in ("glue", GLUE_HUB_ID)


def unknown_task(task: str) -> UserError:
    return UserError(f"--task_name {task} is not one of GLUE's {', '.join(GLUE)}.{suggestion(task, GLUE)}")


def find_benchmark(arguments: LabelledArguments, problem_type: str | None) -> Benchmark | None:
    """Return the benchmark that the arguments name. An unknown data set with a GLUE task is read as a copy of GLUE."""
    name, task = (arguments.dataset_name or "").lower(), arguments.task_name
    if name == "sick":
        task = task or ("relatedness" if problem_type == REGRESSION else "entailment")
        if task.lower() not in SICK:
            raise UserError(f"sick has no --task_name {task}. Use {' or '.join(SICK)}.{suggestion(task, SICK)}")
        return SICK[task.lower()]
    if name in OTHERS:
        if task is not None:
            raise UserError(f"{name} has no --task_name {task}. Leave it out, or pass --dataset_name glue.")
        return OTHERS[name]
    if config := glue_task(arguments):
        is_copy = name and not names_glue(arguments)
        return replace(GLUE[config], hub_id=arguments.dataset_name) if is_copy else GLUE[config]
    if task is not None:
        raise unknown_task(task)
    return None


def benchmark_of_file(table: Table) -> Benchmark | None:
    """Return the benchmark that a file's layout or columns are unique to."""
    name = table.layout if table.format == "benchmark" else table.unit != "row" and benchmark_with(table.columns)
    return BENCHMARKS.get(name or "")
