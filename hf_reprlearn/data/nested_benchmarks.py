"""The benchmarks of nested entities, which both tagging and extraction read."""

from hf_reprlearn.data.benchmark import Benchmark, split_files

LITBANK_ENTITIES = Benchmark(
    name="litbank-entities",
    scored_sizes={"validation": 852, "test": 818},
    files=split_files("train.ids", "dev.ids", "test.ids"),
    published_at=(
        "github.com/dbamman/NAACL2019-literary-entities, and the books that they list, which belong in the same "
        "folder, in entities/tsv of github.com/dbamman/litbank"
    ),
    credit="Bamman, Popat and Shen 2019",
    licence="CC BY 4.0",
    has_layers=True,
)
GERMEVAL = Benchmark(
    name="germeval2014",
    scored_sizes={"validation": 2200, "test": 5100},
    files={
        split: (f"NER-de-{name}.tsv", f"germ.{name}.iob2")
        for split, name in {"train": "train", "validation": "dev", "test": "test"}.items()
    },
    published_at="sites.google.com/site/germeval2014ner",
    credit="Benikova et al. 2014",
    licence="CC BY 4.0",
    language="de",
    has_layers=True,
)
