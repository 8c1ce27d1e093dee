"""The benchmarks that `dataset_name` and `task_name` know, and how to recognise their original files."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from hf_reprlearn.data.labels.problems import MULTIPLE_CHOICE, REGRESSION, SINGLE_LABEL
from hf_reprlearn.errors import UserError, suggestion
from hf_reprlearn.tasks.classification.arguments import LabelledArguments

GLUE_HUB_ID = "nyu-mll/glue"
NLI_LABELS = ("entailment", "neutral", "contradiction")


@dataclass(frozen=True, kw_only=True)
class LabelledBenchmark:
    """A benchmark's splits, labels and credit.

    `files` has the names that each split's original file goes by, in `--data_dir` or in its sub-folder `folder`.
    `sizes` are the published numbers of labelled examples in the training, dev and any further split.
    `labels` are in the Hub's order. `signature` is a set of columns that only this benchmark's files have.
    With `reports_dev` the test labels are withheld, so the dev set is the one reported.
    """

    name: str
    folder: str
    files: Mapping[str, tuple[str, ...]]
    sizes: tuple[int, ...]
    credit: str
    licence: str = "no licence stated"
    type: str = SINGLE_LABEL
    labels: tuple[str, ...] = ()
    is_pair: bool = True
    label_column: str | None = None
    signature: frozenset[str] = frozenset()
    reports_dev: bool = False
    hub_id: str | None = None
    hub_config: str | None = None
    hub_split_configs: Mapping[str, str] = field(default_factory=dict)

    def sample_of(self, split: str, examples: int) -> int | None:
        """The split's published size, if so many examples are only a part of it."""
        if split.endswith("_mismatched") or (split == "test" and not self.reports_dev):
            size = self.sizes[-1]
        else:
            size = self.sizes[0 if split == "train" else 1]
        return size if examples < size and examples not in self.sizes else None


def _glue(folder: str, credit: str, *sizes: int) -> LabelledBenchmark:
    config = folder.lower().replace("-", "")
    return LabelledBenchmark(
        name=f"glue/{config}",
        folder=folder,
        files={"train": ("train.tsv",), "validation": ("dev.tsv",), "test": ("test.tsv",)},
        sizes=sizes,
        credit=f"{credit}; GLUE: Wang et al. 2018",
        reports_dev=True,
        hub_id=GLUE_HUB_ID,
        hub_config=config,
    )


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
        signature=frozenset({"#1 ID", "#2 ID", "#1 String", "#2 String"}),
    ),
    "stsb": replace(
        _glue("STS-B", "Cer et al. 2017", 5749, 1500),
        licence="scores CC BY-SA 4.0; the texts keep their sources' terms",
        type=REGRESSION,
        signature=frozenset({"old_index", "source1", "source2", "sentence1", "sentence2"}),
    ),
    "qqp": replace(
        _glue("QQP", "Iyer et al. 2017", 363_846, 40_430),
        licence="Quora's terms",
        labels=("not_duplicate", "duplicate"),
        signature=frozenset({"qid1", "qid2", "question1", "question2"}),
    ),
    "mnli": replace(
        _glue("MNLI", "Williams et al. 2018", 392_702, 9815, 9832),
        licence="a mix of open licences",
        labels=NLI_LABELS,
        signature=frozenset({"promptID", "sentence1_binary_parse", "sentence1", "sentence2"}),
        files={
            "train": ("train.tsv",),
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

_SICK_ENTAILMENT = LabelledBenchmark(
    name="sick",
    folder="sick",
    files={"train": ("SICK_train.txt",), "validation": ("SICK_trial.txt",), "test": ("SICK_test_annotated.txt",)},
    sizes=(4500, 500, 4927),
    credit="Marelli et al. 2014",
    licence="CC BY-NC-SA 3.0",
    labels=NLI_LABELS,
    label_column="entailment_judgment",
    signature=frozenset({"pair_ID", "sentence_A", "sentence_B"}),
)
SICK = {
    "entailment": _SICK_ENTAILMENT,
    "relatedness": replace(
        _SICK_ENTAILMENT, name="sick/relatedness", type=REGRESSION, labels=(), label_column="relatedness_score"
    ),
}

OTHERS = {
    "snli": LabelledBenchmark(
        name="snli",
        folder="SNLI",
        files={
            split: (f"snli_1.0_{name}.jsonl", f"snli_1.0_{name}.txt", f"{name}.tsv")
            for split, name in (("train", "train"), ("validation", "dev"), ("test", "test"))
        },
        sizes=(549_367, 9842, 9824),
        credit="Bowman et al. 2015",
        licence="CC BY-SA 4.0",
        labels=NLI_LABELS,
        signature=frozenset({"captionID", "sentence1_binary_parse", "sentence1", "sentence2"}),
        hub_id="stanfordnlp/snli",
    ),
    "sst5": LabelledBenchmark(
        name="sst5",
        folder="sst5",
        files={"train": ("stsa.fine.train",), "validation": ("stsa.fine.dev",), "test": ("stsa.fine.test",)},
        sizes=(8544, 1101, 2210),
        credit="Socher et al. 2013",
        labels=("very negative", "negative", "neutral", "positive", "very positive"),
        is_pair=False,
        hub_id="SetFit/sst5",
    ),
    "swag": LabelledBenchmark(
        name="swag",
        folder="swag",
        files={"train": ("train.csv",), "validation": ("val.csv",), "test": ("test.csv",)},
        sizes=(73_546, 20_006),
        credit="Zellers et al. 2018",
        licence="see the data set's own terms",
        type=MULTIPLE_CHOICE,
        is_pair=False,
        reports_dev=True,
        hub_id="allenai/swag",
        hub_config="regular",
    ),
}

# Headers of GLUE files that do not say which task they belong to. SST-2's is left out: it is as likely to be a user's,
# and SST-2 holds no quotation mark.
_PLAIN_GLUE_HEADERS = {
    "index\tsentence",
    "index\tsentence1\tsentence2",
    "index\tsentence1\tsentence2\tlabel",
    "index\tquestion\tsentence",
    "index\tquestion\tsentence\tlabel",
    "id\tquestion1\tquestion2",
}


def glue_task(arguments: LabelledArguments) -> str | None:
    """The Hub's name for the GLUE task that the arguments name, in any spelling."""
    return glue_name(arguments.task_name or (names_glue(arguments) and arguments.dataset_config_name) or "")


def glue_name(spelling: str) -> str | None:
    name = re.sub("[-_ ]", "", spelling.lower())
    return name if name in GLUE else None


def names_glue(arguments: LabelledArguments) -> bool:
    return (arguments.dataset_name or "").lower() in ("glue", GLUE_HUB_ID)


def unknown_task(task: str) -> UserError:
    return UserError(f"--task_name {task} is not one of GLUE's {', '.join(GLUE)}.{suggestion(task, GLUE)}")


def find_benchmark(arguments: LabelledArguments, problem_type: str | None) -> LabelledBenchmark | None:
    """The benchmark that the arguments name. Any other data set that is given a GLUE task is a copy of GLUE."""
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


def recognise(columns: Collection[str]) -> LabelledBenchmark | None:
    """The benchmark whose original files have these columns."""
    known = (*GLUE.values(), _SICK_ENTAILMENT, *OTHERS.values())
    return next((benchmark for benchmark in known if benchmark.signature and benchmark.signature <= set(columns)), None)


def is_original_header(line: str) -> bool:
    """Whether a file that starts with this line is a benchmark's TSV, in which quotation marks are ordinary text."""
    return line in _PLAIN_GLUE_HEADERS or recognise(line.split("\t")) is not None
