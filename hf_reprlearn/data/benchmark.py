"""The data sets that `dataset_name` knows by a short name. Any other name is a Hub id."""

from dataclasses import dataclass
from pathlib import Path

from hf_reprlearn.resources import RECIPES_DIR


@dataclass(frozen=True, kw_only=True)
class Benchmark:
    """Where a benchmark's splits are, and whom to credit.

    `files` are the original files of each split, looked for in `--data_dir`, or in `folder` for bundled data.
    The `hub_` fields describe a copy that loads without a script; `hub_tags` names its tags if they are bare integers.
    `hub_columns` pairs the numbers of the files' other columns with their names there.
    """

    files: dict[str, str]
    credit: str
    licence: str
    language: str = "en"
    folder: Path | None = None
    hub_id: str | None = None
    hub_revision: str | None = None
    hub_label_column: str | None = None
    hub_tags: tuple[str, ...] = ()
    hub_columns: tuple[tuple[str, str], ...] = ()


BENCHMARKS = {
    "conll2003": Benchmark(
        files={"train": "eng.train", "validation": "eng.testa", "test": "eng.testb"},
        credit="Tjong Kim Sang and De Meulder 2003",
        licence="Reuters text, for research only",
        hub_id="lhoestq/conll2003",
        hub_label_column="ner_tags",
        hub_tags=("O", "B-PER", "I-PER", "B-ORG", "I-ORG", "B-LOC", "I-LOC", "B-MISC", "I-MISC"),
    ),
    "conll2000": Benchmark(
        files={"train": "train.txt", "test": "test.txt"},
        credit="Tjong Kim Sang and Buchholz 2000",
        licence="Wall Street Journal text, no licence stated",
        hub_id="eriktks/conll2000",
        hub_revision="refs/convert/parquet",
        hub_label_column="chunk_tags",
        hub_columns=(("2", "pos_tags"),),
    ),
    "ud-ewt": Benchmark(
        files={
            "train": "en_ewt-ud-train.conllu",
            "validation": "en_ewt-ud-dev.conllu",
            "test": "en_ewt-ud-test.conllu",
        },
        credit="Silveira et al. 2014",
        licence="CC BY-SA 4.0",
    ),
    "wnut17": Benchmark(
        files={"train": "wnut17train.conll", "validation": "emerging.dev.conll", "test": "emerging.test.annotated"},
        credit="Derczynski et al. 2017",
        licence="CC BY 4.0",
        hub_id="flaitenberger/wnut_17",
        hub_label_column="ner_tags",
    ),
    "weibo": Benchmark(
        files={
            "train": "weiboNER_2nd_conll.train",
            "validation": "weiboNER_2nd_conll.dev",
            "test": "weiboNER_2nd_conll.test",
        },
        credit="Peng and Dredze 2015, as revised by He and Sun 2016",
        licence="annotations CC BY-SA 3.0, text under Weibo's terms",
        language="zh",
    ),
    "sample-ner": Benchmark(
        files={"train": "train.conll", "validation": "validation.conll", "test": "test.conll"},
        credit="model-written and model-labelled for hf_reprlearn",
        licence="Apache-2.0",
        folder=RECIPES_DIR / "samples" / "ner",
    ),
}
