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
from hf_reprlearn.data.benchmark import Benchmark
from hf_reprlearn.hub.metadata import as_dataset_type, is_hub_id
from hf_reprlearn.metrics.records import SCORES, score_title, scored_sets
from hf_reprlearn.options import normal_key
from hf_reprlearn.tasks.registry import all_tasks
from hf_reprlearn.text.markdown import code

_SETTINGS = (
    *("validation_file", "test_file", "max_eval_samples", "max_predict_samples"),
    *("dataset_config_name", "dataset_revision"),
)
_IN_MEMORY = re.compile(r"the \w+ (Dataset|data)")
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


def benchmark_of(data: Mapping[str, Any]) -> Benchmark | None:
    """Return the benchmark that a record describes. There a direction may follow its name: "WMT14 en-de"."""
    if "credit" not in data:
        return None
    readers = (task.reader_class for task in all_tasks().values() if task.reader_class)
    known = {benchmark.name: benchmark for reader in readers for benchmark in reader.benchmarks.values()}
    return known.get(data["name"]) or known.get(data["name"].split()[0])


def hub_dataset(data: Mapping[str, Any]) -> str | None:
    """Return the Hub id of the data that a record describes, if it has one."""
    if (benchmark := benchmark_of(data)) is None:
        return data["hub_id"] if is_hub_id(data.get("hub_id")) and not Path(data["hub_id"]).exists() else None
    if benchmark.hub_languages and _other_language(data) not in benchmark.hub_languages:
        return None
    return data.get("hub_id") or benchmark.hub_id


def eval_results(results: Mapping[str, Any], task_type: str) -> list[EvalResult]:
    """Return the scores on whole splits and whole files. Those on a held-out slice or a sample are left out."""
    return [
        EvalResult(
            task_type=task_type,
            **{f"dataset_{key}": value for key, value in scored_on._asdict().items()},
            metric_type=metric,
            metric_name=f"{metric} of the head {head}" if head else score_title(metric, scores),
            metric_value=round(scores[metric], 4),
        )
        for _, head, scored_on, scores in _scored(results)
        if isinstance(scored_on, ScoredOn)
        for metric in SCORES
        if scores.get(metric) is not None and math.isfinite(scores[metric])
    ]


def split_notes(results: Mapping[str, Any]) -> list[str]:
    """Return a paragraph on any scored split that is not the data set's whole split of the same name."""
    notes = []
    for split, head, scored_on, _ in _scored(results):
        subject = code(split) + (f" of {code(head)}" if head else "")
        if isinstance(scored_on, str):
            notes.append(f"{subject} is {scored_on}, so its scores do not compare with published ones.")
        elif scored_on.split not in (None, split):
            notes.append(f"{subject} is the data set's {code(scored_on.split)} split.")
    return [" ".join(dict.fromkeys(notes))] if notes else []


def _scored(results: Mapping[str, Any]) -> Iterator[tuple[str, str | None, ScoredOn | str, dict[str, Any]]]:
    """Yield `(split, head, scored_on, scores)`. For a part of a split, `scored_on` is a phrase that describes it."""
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
    hub_id, benchmark = hub_dataset(data), benchmark_of(data)
    if f"{role}_file" in settings or _IN_MEMORY.fullmatch(about["source"]) or not (benchmark or hub_id):
        return _local(about["source"], split)

    name, config = (benchmark and benchmark.published_as) or data["name"], settings.get("dataset_config_name")
    kind = hub_id or as_dataset_type(name)
    own_split: str | None
    if benchmark is None:  # the record does not say whether the data set calls it validation, dev, valid or val
        own_split, name = (None, f"{name} (validation data)") if role == "validation" else (split, name)
    elif not benchmark.has_own_splits:
        return "our own selection of the data set's documents"
    elif (size := benchmark.scored_sizes.get(role)) and abs(about[benchmark.scored_unit] / size - 1) > _SIZE_TOLERANCE:
        return "not of the published size"
    else:
        own_split, config = _own_split(benchmark, split), data.get("hub_config") or config or _config(benchmark, data)
    if column := overrides.get("label_column_name"):
        name = f"{name}, labels of column {column}"
    return ScoredOn(kind, name, own_split, config if hub_id else None, settings.get("dataset_revision"))


def _local(source: str, split: str) -> ScoredOn:
    """Describe a local file or folder. The prefix tells it from a Hub data set of the same name."""
    return ScoredOn(as_dataset_type(f"local {source}"), source, split)


def _own_split(benchmark: Benchmark, split: str) -> str:
    """Return the benchmark's own name for the split that a run used as its "validation" or "test"."""
    split = split.replace("test", "validation") if benchmark.reports_dev else split
    return f"{split}_matched" if benchmark.hub_split_configs and not split.endswith("_mismatched") else split


def _config(benchmark: Benchmark, data: Mapping[str, Any]) -> str | None:
    """Return the Hub's configuration of a benchmark whose record names none."""
    if benchmark.hub_config and benchmark.hub_languages:
        return benchmark.hub_config.format(x=_other_language(data))
    return benchmark.hub_config


def _other_language(data: Mapping[str, Any]) -> str:
    return next(language for language in data["language"] if language != "en")
