"""The benchmarks of translation. Each pairs English with another language, which {x} stands for in their names."""

from dataclasses import replace

from hf_reprlearn.data.benchmark import Benchmark
from hf_reprlearn.errors import UserError
from hf_reprlearn.runtime.translation.languages import Languages

JOINED = " + "
"""Separates the prefixes of files that make up a split together. Those that are missing are left out."""

_WMT_CORPORA = (
    *("europarl-v7.{x}-en", "commoncrawl.{x}-en", "news-commentary-v9.{x}-en"),
    *("undoc.2000.{x}-en", "giga-{x}en.release2.fixed"),
)
_EARLIER_DEV_SETS = ("news-test2008", *(f"newstest{year}" for year in range(2009, 2013)))

BENCHMARKS = {
    "multi30k": Benchmark(
        name="Multi30k",
        scored_sizes={"validation": 1014, "test": 1000},
        credit="Elliott et al. 2016",
        licence="non-commercial research and education",
        files={"train": ("train",), "validation": ("val",), "test": ("test_2016_flickr", "test2016")},
        hub_id="bentrevett/multi30k",
        hub_languages=("de",),
    ),
    "wmt14": Benchmark(
        name="WMT14",
        scored_sizes={"validation": 3000, "test": 3003},
        credit="Bojar et al. 2014",
        licence="research use",
        files={
            "train": ("train", JOINED.join(_WMT_CORPORA), JOINED.join(_EARLIER_DEV_SETS)),
            "validation": ("newstest2013",),
            "test": ("newstest2014-{x}en", "newstest2014"),
        },
        hub_id="wmt/wmt14",
        hub_config="{x}-en",
        hub_languages=("de", "fr"),
    ),
}
_TRAINING_PAIRS = {"Multi30k": {"de": 29000, "fr": 29000, "cs": 29000}, "WMT14": {"de": 4508785, "fr": 40836715}}


def for_languages(benchmark: Benchmark, languages: Languages, from_hub: bool) -> Benchmark:
    """Fill in a benchmark's name, files and size for one direction, or raise `UserError` if it lacks that."""
    languages = languages.shortened()
    other = str(languages.target if languages.source == "en" else languages.source)
    direction, sizes = "-".join(map(str, languages)), _TRAINING_PAIRS[benchmark.name]
    if "en" not in languages or other not in sizes:
        raise UserError(
            f"{benchmark.name} has no {direction}. It pairs en with {', '.join(sizes)}, in either direction. Set "
            "--source_lang and --target_lang."
        )
    return replace(
        benchmark,
        name=f"{benchmark.name} {direction}",
        language=None,
        files={split: tuple(name.format(x=other) for name in names) for split, names in benchmark.files.items()},
        sizes={"train": sizes[other]},
        hub_id=None if from_hub and other not in benchmark.hub_languages else benchmark.hub_id,
        hub_config=benchmark.hub_config and benchmark.hub_config.format(x=other),
    )
