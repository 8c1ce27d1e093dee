"""The benchmarks of extraction."""

from hf_reprlearn.data.benchmark import Benchmark, by_name, split_files
from hf_reprlearn.data.nested_benchmarks import GERMEVAL, LITBANK_ENTITIES

BENCHMARKS = by_name(
    LITBANK_ENTITIES,
    GERMEVAL,
    Benchmark(
        name="conll04",
        scored_sizes={"validation": 231, "test": 288},
        files=split_files("conll04_train.json", "conll04_dev.json", "conll04_test.json"),
        credit="Roth and Yih 2004, as split by Gupta et al. 2016",
        licence="newswire text, no licence stated",
        hub_id="DFKI-SLT/conll04",
    ),
    Benchmark(
        name="scierc",
        scored_sizes={"validation": 275, "test": 551},
        files=split_files("train.json", "dev.json", "test.json"),
        published_at="nlp.cs.washington.edu/sciIE, as the processed data",
        credit="Luan et al. 2018",
    ),
    Benchmark(
        name="semeval2010-task8",
        scored_sizes={"test": 2717},
        scored_unit="texts",
        files={
            "train": ("TRAIN_FILE.TXT", "*/TRAIN_FILE.TXT"),
            "test": ("TEST_FILE_FULL.TXT", "*/TEST_FILE_FULL.TXT"),
        },
        credit="Hendrickx et al. 2010",
        licence="CC BY 3.0",
        hub_id="SemEvalWorkshop/sem_eval_2010_task_8",
        given_entities=True,
    ),
)
