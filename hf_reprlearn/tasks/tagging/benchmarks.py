"""The benchmarks of tagging."""

from hf_reprlearn.data.benchmark import Benchmark, by_name, split_files
from hf_reprlearn.data.nested_benchmarks import GERMEVAL, LITBANK_ENTITIES
from hf_reprlearn.resources import RECIPES_DIR

BENCHMARKS = by_name(
    Benchmark(
        name="conll2003",
        scored_sizes={"validation": 3250, "test": 3453},
        files=split_files("eng.train", "eng.testa", "eng.testb"),
        credit="Tjong Kim Sang and De Meulder 2003",
        licence="Reuters text, for research only",
        hub_id="lhoestq/conll2003",
        label_column="ner_tags",
        labels=("O", "B-PER", "I-PER", "B-ORG", "I-ORG", "B-LOC", "I-LOC", "B-MISC", "I-MISC"),
    ),
    Benchmark(
        name="conll2000",
        scored_sizes={"test": 2012},
        files=split_files("train.txt", None, "test.txt"),
        credit="Tjong Kim Sang and Buchholz 2000",
        licence="Wall Street Journal text, no licence stated",
        hub_id="eriktks/conll2000",
        hub_revision="refs/convert/parquet",
        hub_columns={"2": "pos_tags"},
        label_column="chunk_tags",
    ),
    Benchmark(
        name="ud-ewt",
        scored_sizes={"validation": 2001, "test": 2077},
        files=split_files("en_ewt-ud-train.conllu", "en_ewt-ud-dev.conllu", "en_ewt-ud-test.conllu"),
        published_at="github.com/UniversalDependencies/UD_English-EWT",
        credit="Silveira et al. 2014",
        licence="CC BY-SA 4.0",
    ),
    Benchmark(
        name="wnut17",
        scored_sizes={"validation": 1009, "test": 1287},
        files=split_files("wnut17train.conll", "emerging.dev.conll", "emerging.test.annotated"),
        credit="Derczynski et al. 2017",
        licence="CC BY 4.0",
        hub_id="flaitenberger/wnut_17",
        label_column="ner_tags",
    ),
    Benchmark(
        name="weibo",
        scored_sizes={"validation": 270, "test": 270},
        files=split_files("weiboNER_2nd_conll.train", "weiboNER_2nd_conll.dev", "weiboNER_2nd_conll.test"),
        published_at="github.com/hltcoe/golden-horse",
        credit="Peng and Dredze 2015, as revised by He and Sun 2016",
        licence="annotations CC BY-SA 3.0, text under Weibo's terms",
        language="zh",
    ),
    LITBANK_ENTITIES,
    GERMEVAL,
    Benchmark(
        name="sample-ner",
        files=split_files("train.conll", "validation.conll", "test.conll"),
        credit="model-written and model-labelled for hf_reprlearn",
        licence="Apache-2.0",
        bundled=RECIPES_DIR / "samples" / "ner",
    ),
)
