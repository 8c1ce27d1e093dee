"""What each score of a run was measured on, and so what a card's `model-index` may claim.

A run's splits are roles: "validation" chose the checkpoint, and "test" did not. They need not be the data set's own.
Where test labels are withheld, the data set's validation split is the run's test, and the run validates on a slice of
the training data.
"""

import math
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from huggingface_hub import EvalResult

from hf_reprlearn.data.arguments import LIMITS
from hf_reprlearn.data.benchmark import BENCHMARKS
from hf_reprlearn.hub.metadata import as_dataset_type, is_hub_id
from hf_reprlearn.metrics.records import SCORES, scored_sets
from hf_reprlearn.options import normal_key
from hf_reprlearn.tasks.classification import benchmarks as labelled
from hf_reprlearn.tasks.translation import benchmarks as parallel
from hf_reprlearn.text.markdown import code

_SETTINGS = (
    *("validation_file", "test_file", "max_eval_samples", "max_predict_samples"),
    *("dataset_config_name", "dataset_revision"),
)
_IN_MEMORY = re.compile(r"the \w+ (Dataset|data)")
_LABELLED = {each.name: each for each in (*labelled.GLUE.values(), *labelled.OTHERS.values())}
_PARALLEL = {each.name: each for each in parallel.BENCHMARKS.values()}
_SPLIT_BY_US = ("litbank",)
_PUBLISHED_AS = {"up-ewt-dev": "up-ewt"}
# The unit and the published size of the validation and the test split, where the loader does not record `sample_of`.
_SIZES = {
    "conll2000": ("sentences", None, 2012),
    "conll2003": ("sentences", 3250, 3453),
    "ud-ewt": ("sentences", 2001, 2077),
    "wnut17": ("sentences", 1009, 1287),
    "weibo": ("sentences", 270, 270),
    "up-ewt": ("sentences", 1974, 2062),
    "ptb": ("words", 70_390, 78_669),
    "wikitext-2": ("words", 213_886, 241_211),
    "wikitext-103": ("words", 213_886, 241_211),
    "Multi30k": ("sentences", 1014, 1000),
    "WMT14": ("sentences", 3000, 3003),
    "mnist": ("examples", None, 10_000),
}
_SIZE_TOLERANCE = 0.02  # copies differ in what they have cleaned away


class ScoredOn(NamedTuple):
    """A whole split of a data set, in the terms of `model-index`."""

    type: str
    name: str
    split: str | None
    config: str | None = None
    revision: str | None = None


def data_settings(values: Mapping[str, Any]) -> dict[str, Any]:
    """Pick the keys of a recipe that decide which examples are scored. A record keeps them as "data_settings"."""
    entries = ({normal_key(key): value for key, value in entry.items()} for entry in values.get("tasks") or ())
    tasks = {str(entry["name"]): data_settings(entry) for entry in entries}
    return {key: values[key] for key in _SETTINGS if values.get(key)} | ({"tasks": tasks} if tasks else {})


def hub_dataset(data: Mapping[str, Any]) -> str | None:
    """Return the Hub id of the data that a record describes, if it has one."""
    if "credit" not in data:
        return data["hub_id"] if is_hub_id(data.get("hub_id")) and not Path(data["hub_id"]).exists() else None
    if (corpus := _PARALLEL.get(data["name"].split()[0])) and _other_language(data) not in corpus.hub_languages:
        return None
    return BENCHMARKS[data["name"]].hub_id if data["name"] in BENCHMARKS else data.get("hub_id")


def eval_results(results: Mapping[str, Any], task_type: str) -> list[EvalResult]:
    """Return the scores on whole splits and whole files. Those on a held-out slice or a sample are left out."""
    return [
        EvalResult(
            task_type=task_type,
            **{f"dataset_{key}": value for key, value in scored_on._asdict().items()},
            metric_type=metric,
            metric_name=head and f"{metric} of the head {head}",
            metric_value=round(scores[metric], 4),
        )
        for _, head, scored_on, scores in _scored(results)
        if isinstance(scored_on, ScoredOn)
        for metric in SCORES
        if scores.get(metric) is not None and math.isfinite(scores[metric])
    ]


def split_notes(results: Mapping[str, Any]) -> list[str]:
    """Return a paragraph on the splits that a reader would take for something else by their names, if there are any."""
    notes = []
    for split, head, scored_on, _ in _scored(results):
        subject = code(split) + (f" of {code(head)}" if head else "")
        if isinstance(scored_on, str):
            notes.append(f"{subject} is {scored_on}, so its scores do not compare with published ones.")
        elif scored_on.split not in (None, split):
            notes.append(f"{subject} is the data set's {code(scored_on.split)} split.")
    return [" ".join(dict.fromkeys(notes))] if notes else []


def _scored(results: Mapping[str, Any]) -> Iterator[tuple[str, str | None, ScoredOn | str, dict[str, Any]]]:
    """Yield each split, its head in a model of several, what it is or why that is no whole split, and its scores."""
    data, settings = results["data"], results.get("data_settings") or data_settings(results["overrides"])
    for split, name, scores in scored_sets(dict(results)):
        if name is None:
            yield split, None, _scored_on(data, split, settings, results["overrides"]), scores
        elif "tasks" in data:
            of_head = settings | settings.get("tasks", {}).get(name, {})
            yield split, name, _scored_on(data["tasks"][name], split, of_head, {}), scores
        else:  # a test of word vectors
            yield split, None, _local(name, split), scores


def _scored_on(
    data: Mapping[str, Any], split: str, settings: Mapping[str, Any], overrides: Mapping[str, Any]
) -> ScoredOn | str:
    about, role = data[split], split.partition("_")[0]
    if about.get("held_out"):
        return "a slice that was held out of the training data"
    limit = settings.get(LIMITS[role])
    if "sample_of" in about or (limit and about.get("sentences", about.get("examples", limit)) >= limit):
        return "a sample of its source"
    hub_id, is_benchmark = hub_dataset(data), "credit" in data
    if f"{role}_file" in settings or _IN_MEMORY.fullmatch(about["source"]) or not (is_benchmark or hub_id):
        return _local(about["source"], split)

    name, config = _PUBLISHED_AS.get(data["name"], data["name"]), settings.get("dataset_config_name")
    if is_benchmark and name in _SPLIT_BY_US:
        return "our own selection of the data set's documents"
    if is_benchmark and not _has_published_size(name, role, about):
        return "not of the published size"
    own_split: str | None
    if is_benchmark:
        own_split, config = _benchmark_split(data, split), data.get("hub_config") or config or _config(data)
    else:  # the record does not say whether the data set calls it validation, dev, valid or val
        own_split, name = (None, f"{name} (validation data)") if role == "validation" else (split, name)
    if column := overrides.get("label_column_name"):
        name = f"{name}, labels of column {column}"
    kind = hub_id or as_dataset_type(_PUBLISHED_AS.get(data["name"], data["name"]))
    return ScoredOn(kind, name, own_split, config if hub_id else None, settings.get("dataset_revision"))


def _local(source: str, split: str) -> ScoredOn:
    """The prefix keeps a file or a folder from being taken for the Hub's data set of the same name."""
    return ScoredOn(as_dataset_type(f"local {source}"), source, split)


def _has_published_size(name: str, role: str, about: Mapping[str, Any]) -> bool:
    unit, validation, test = _SIZES.get(name.split()[0], ("", None, None))
    size = validation if role == "validation" else test
    return size is None or abs(about[unit] - size) <= _SIZE_TOLERANCE * size


def _benchmark_split(data: Mapping[str, Any], split: str) -> str:
    """Name the split of a benchmark that played a role."""
    benchmark = _LABELLED.get(data["name"])
    if data["name"].startswith("SQuAD") or (benchmark and benchmark.reports_dev):
        split = split.replace("test", "validation")
    is_matched = benchmark and benchmark.hub_split_configs and not split.endswith("_mismatched")
    return f"{split}_matched" if is_matched else split


def _config(data: Mapping[str, Any]) -> str | None:
    """The Hub's configuration of a benchmark whose record names none."""
    if (corpus := _PARALLEL.get(data["name"].split()[0])) and corpus.hub_config:
        return corpus.hub_config.format(x=_other_language(data))
    return f"{data['name']}-v1" if data["name"].startswith("wikitext-") else None


def _other_language(data: Mapping[str, Any]) -> str:
    return next(language for language in data["language"] if language != "en")
