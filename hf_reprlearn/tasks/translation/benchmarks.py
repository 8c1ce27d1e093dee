"""The benchmarks of translation, and the names of their original files."""

from typing import NamedTuple


class ParallelBenchmark(NamedTuple):
    """A corpus between English and each of the languages in `sizes`, which has their published training pairs.

    `prefixes` lists each split's choices of files, best first; all that exist of a choice are joined. In them, and in
    `hub_config`, {x} is the language that is not English.
    """

    name: str
    credit: str
    licence: str
    hub_id: str
    hub_config: str | None
    hub_languages: tuple[str, ...]
    sizes: dict[str, int]
    prefixes: dict[str, list[list[str]]]


BENCHMARKS = {
    "multi30k": ParallelBenchmark(
        name="Multi30k",
        credit="Elliott et al. 2016",
        licence="non-commercial research and education",
        hub_id="bentrevett/multi30k",
        hub_config=None,
        hub_languages=("de",),
        sizes={"de": 29000, "fr": 29000, "cs": 29000},
        prefixes={"train": [["train"]], "validation": [["val"]], "test": [["test_2016_flickr"], ["test2016"]]},
    ),
    "wmt14": ParallelBenchmark(
        name="WMT14",
        credit="Bojar et al. 2014",
        licence="research use",
        hub_id="wmt/wmt14",
        hub_config="{x}-en",
        hub_languages=("de", "fr"),
        sizes={"de": 4508785, "fr": 40836715},
        prefixes={
            "train": [
                ["train"],
                [
                    *("europarl-v7.{x}-en", "commoncrawl.{x}-en", "news-commentary-v9.{x}-en"),
                    *("undoc.2000.{x}-en", "giga-{x}en.release2.fixed"),
                ],
                ["news-test2008", *(f"newstest{year}" for year in range(2009, 2013))],  # the earlier years' dev sets
            ],
            "validation": [["newstest2013"]],
            "test": [["newstest2014-{x}en"], ["newstest2014"]],
        },
    ),
}
