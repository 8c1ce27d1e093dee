"""The runs of a comparison: planning them, training one, and keeping its outcome."""

import hashlib
import json
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from torch.nn.modules.module import register_module_forward_pre_hook

from hf_reprlearn.analysis.comparison.arguments import ComparisonArguments
from hf_reprlearn.analysis.comparison.splits import scorer_of
from hf_reprlearn.analysis.task_detection import TEXTS, WORDS, Labelled
from hf_reprlearn.data.arrow import iter_rows, select_rows
from hf_reprlearn.data.folds import NO_FOLD
from hf_reprlearn.data.labels.problems import MULTI_LABEL, SINGLE_LABEL
from hf_reprlearn.data.splits import digest_of
from hf_reprlearn.errors import UserError
from hf_reprlearn.storage.contents import own_files
from hf_reprlearn.storage.files import replace_text
from hf_reprlearn.storage.folders import remove_own_files
from hf_reprlearn.tasks.scoring import Predictions, Scorer
from hf_reprlearn.training.cross_validation import run_folds
from hf_reprlearn.training.output.checkpoints import remove_checkpoints
from hf_reprlearn.training.output.folder import has_begun
from hf_reprlearn.training.output.results import portable
from hf_reprlearn.training.recipe.catalogue import read_recipe
from hf_reprlearn.training.recipe.plan import load_recipe
from hf_reprlearn.training.run import train

LADDERS = {
    TEXTS.name: [f"ladder/text-{name}" for name in ("words", "vectors", "static", "bilstm", "frozen", "tuned")],
    WORDS.name: [f"ladder/tagger-{name}" for name in ("features", "bilstm", "frozen", "tuned")],
}
FEW_SHOT = {TEXTS.name: ("few-shot/text", 2000), WORDS.name: ("few-shot/tagger", 500)}
"""A further rung for each task, and the most training examples for which it joins the ladder."""

_PRETRAINED_KEYS = ("model_name_or_path", "word_vectors", "contextual_model")
_OUTCOME = "outcome.json"
OUTDATED = "outdated"  # in a marker, in place of a key
_LEAST_TIMED_SECONDS = 0.2


class OutOfTime(BaseException):
    """The time budget has run out. It is not an `Exception`, so that `except Exception` lets it pass."""


@contextmanager
def enforcing_deadline(deadline: float | None) -> Iterator[None]:
    """Make every torch module raise `OutOfTime` if it is called after the deadline, in training or in scoring."""

    def check(*_: Any) -> None:
        if deadline is not None and time.monotonic() >= deadline:
            raise OutOfTime

    check()
    with register_module_forward_pre_hook(check):
        yield


@dataclass(frozen=True)
class Run:
    """One recipe with one seed, on all the training data or on `size` examples.

    `flags` are the overrides that a user would type. `key` changes with the settings and the data that is learnt from.
    """

    recipe: str
    flags: dict[str, Any]
    seed: int
    size: int | None
    folder: Path
    key: str

    def __str__(self) -> str:
        return f"{self.recipe}, seed {self.seed}" + (f", {self.size:,} examples" if self.size else "")

    def earlier_key(self) -> str | None:
        """Return the `key` with which an earlier call began or finished this run, or None."""
        if (stored := self.stored()) is not None:
            return stored["key"]
        return self._marked() if has_begun(self.folder) and not self.is_outdated else None

    @property
    def is_outdated(self) -> bool:
        """Whether `--overwrite` is to replace the run in the folder, which is kept until then."""
        return self._marked() == OUTDATED

    def _marked(self) -> str | None:
        return self.marker.read_text(encoding="utf-8") if self.marker.is_file() else None

    @property
    def marker(self) -> Path:
        """The hidden file, beside the folder, that holds the key of the run which the folder is for."""
        return self.folder.with_name(f".{self.folder.name}.key")

    @property
    def finished_folds(self) -> Path:
        """The hidden file, beside the folder, with the predictions on the folds of a run that is not yet finished."""
        return self.marker.with_suffix(".folds")

    def stored(self) -> dict[str, Any] | None:
        """Return the outcome that an earlier call saved in the folder, even with other settings, or None."""
        path = self.folder / _OUTCOME
        try:
            return json.loads(path.read_bytes()) if path.is_file() and not self.is_outdated else None
        except ValueError as error:
            raise UserError(f"{path} is damaged. Delete it, and that model is scored again.") from error


def few_shot_rungs(data: Labelled) -> list[str]:
    """Name the recipes that join the ladder because the data is small. That for texts needs classes of single texts."""
    name, most = FEW_SHOT[data.task.name]
    problem = None if data.tags_words else data.splits.problem
    fits = problem is None or (problem.type in (SINGLE_LABEL, MULTI_LABEL) and not problem.is_pair)
    return [name] if fits and len(data.splits.train) <= most else []


def plan_runs(
    arguments: ComparisonArguments, data: Labelled, recipes: Mapping[str, dict[str, Any]], metric: str, most: int
) -> list[Run]:
    """List the runs, most useful first in case time runs out: each recipe once, then further seeds, then the curves.

    `recipes` has the `recipe_flags` of each. A curve has only sizes below `most`.
    """
    seeds, splits = arguments.seeds or [], data.splits
    sizes = sorted(size for size in arguments.train_sizes or () if size < most)
    digests = [splits.digest, digest_of(splits.validation, splits.validation.column_names), metric]
    if weights := getattr(data.task.arguments, "class_weights", None):
        digests.append(weights)
    if splits.folds is not None:
        digests.append(splits.folds.tolist())
    files = [read_recipe(recipe) for recipe in recipes]
    slugs = [re.sub(r"[^\w.]+", "-", file.name.removesuffix(".yaml")).casefold() for file in files]
    runs = []
    for seed, size in [*((seed, None) for seed in seeds), *((seeds[0], size) for size in sizes)]:
        for number, ((recipe, flags), file, slug) in enumerate(zip(recipes.items(), files, slugs, strict=True), 1):
            settings = json.dumps([file.values, portable(flags), digests], sort_keys=True, default=str)
            name = slug if slugs.count(slug) == 1 else f"{slug}-{number}"
            folder = Path(arguments.output_dir, name, f"seed-{seed}" + (f"-size-{size}" if size else "")).expanduser()
            runs.append(Run(recipe, flags, seed, size, folder, hashlib.sha256(settings.encode()).hexdigest()[:12]))
    return runs


def recipe_flags(recipe: str, encoder: str | None, training: Mapping[str, Any], task: str) -> dict[str, Any]:
    """Return a recipe's overrides, having checked that it can take them and is for this task."""
    written = read_recipe(recipe).values
    flags = {key: encoder for key in _PRETRAINED_KEYS if encoder and written.get(key)} | dict(training)
    if (own := load_recipe(recipe, flags, own_data=True).task.name) != task:
        raise UserError(f"{recipe} is a recipe for {own}, and the data is for {task}. Leave it out of --recipes.")
    return {key: value for key, value in flags.items() if key != "hub_token"}


def outcome_of(run: Run, data: Labelled, scorers: Mapping[str, Scorer], unkeyed: dict[str, Any]) -> dict[str, Any]:
    """Return a run's costs, and under `answers` its predictions on each split. Saved work is not repeated.

    A run that was interrupted goes on from its checkpoint. One on part of the data predicts only the validation split,
    and its model is not kept. With folds, the validation split is predicted out of fold, and the model that is kept has
    learnt all the data. `unkeyed` are overrides that are no part of the run's key.
    """
    scorers = {"validation": scorers["validation"]} if run.size else scorers
    digests = {name: digest_of(scorer.dataset, scorer.dataset.column_names) for name, scorer in scorers.items()}
    outcome, has_folds = run.stored() or {"key": run.key, "answers": {}}, data.splits.folds is not None
    if missing := [name for name in scorers if digests[name] not in outcome["answers"]]:
        if not run.is_outdated:
            replace_text(run.marker, run.key)
        overrides, answers = _overrides(run, data, scorers["validation"].metric) | unkeyed, outcome["answers"]
        if has_folds and "validation" in missing:
            answers[digests["validation"]] = _out_of_fold(run, data, overrides)
        if not (has_folds and run.size):
            goes_on = has_begun(run.folder) and not run.is_outdated
            where = {"output_dir": run.folder, "resume_from_checkpoint" if goes_on else "overwrite": True}
            model, tokenizer, results = train(run.recipe, **overrides | where)
            if "validation" in missing:
                given, outcome["words_per_second"] = _timed(scorers["validation"], model, tokenizer)
                answers.setdefault(digests["validation"], given)
                outcome |= {key: results[key] for key in ("train_seconds", "parameters")}
                sizes = ((run.folder / name).stat().st_size for name in own_files(run.folder))
                outcome["size_mb"] = round(sum(sizes) / 1e6, 2)
            for name in (name for name in missing if digests[name] not in answers):
                answers[digests[name]] = scorers[name].predict(model, tokenizer)
        if run.size:
            remove_checkpoints(run.folder)
            remove_own_files(run.folder)
        replace_text(run.folder / _OUTCOME, json.dumps(outcome))
        replace_text(run.marker, run.key)
        run.finished_folds.unlink(missing_ok=True)
    return outcome | {"answers": {name: Predictions(*outcome["answers"][digests[name]]) for name in scorers}}


def _out_of_fold(run: Run, data: Labelled, overrides: dict[str, Any]) -> Predictions:
    """Predict each fold with a model that has learnt the others, and return the predictions in the examples' order."""
    examples, folds = data.splits.train, data.splits.folds
    if not (read_recipe(run.recipe).values | overrides).get("average_checkpoints"):
        overrides = overrides | {"save_strategy": "no"}

    def predict(number: int, folder: str) -> Predictions:
        own = {"train_dataset": select_rows(examples, folds != number), "output_dir": folder}
        model, tokenizer, _ = train(run.recipe, **overrides | own)
        return scorer_of(data, select_rows(examples, folds == number), None).predict(model, tokenizer)

    done = run_folds(folds.max() + 1, predict, run.finished_folds, run.key)
    given, confidence = ([each for fold in side for each in fold] for side in zip(*done, strict=True))
    places = np.argsort(np.argsort(folds[folds != NO_FOLD], kind="stable")).tolist()
    return Predictions([given[place] for place in places], [confidence[place] for place in places])


def _overrides(run: Run, data: Labelled, metric: str) -> dict[str, Any]:
    splits = data.splits
    values = {"train_dataset": splits.train, "seed": run.seed}
    if splits.folds is None:
        values |= {"eval_dataset": splits.validation, "metric_for_best_model": metric}
    else:
        values |= {"validation_fraction": 0, "cross_validation": 0}
    if run.size:
        values["max_train_samples"] = run.size
    if data.tags_words:
        keys = ("strict", "document_context", "split_characters", "split_at_spaces", "split_into")
        values |= {key: value for key in keys if (value := getattr(data.task.arguments, key))}
        if (scheme := data.task.arguments.tag_scheme) != "auto":
            values["tag_scheme"] = scheme
        values["allow_unseen_tags"] = True  # they were checked against all the training data
    else:
        values["problem_type"] = splits.problem.type
        if weights := data.task.arguments.class_weights:
            values["class_weights"] = weights
    return run.flags | values


def _timed(scorer: Scorer, model: Any, tokenizer: Any) -> tuple[Predictions, int]:
    """Return the predictions and the words predicted per second. A fast model is run repeatedly, to be timed."""
    rows = iter_rows(scorer.dataset)
    words = sum(len(row.get("tokens") or f"{row['text']} {row.get('text_pair', '')}".split()) for row in rows)
    start, rounds = time.perf_counter(), 0
    while (seconds := time.perf_counter() - start) < _LEAST_TIMED_SECONDS or not rounds:
        answers = scorer.predict(model, tokenizer)
        rounds += 1
    return answers, max(round(rounds * words / seconds), 1)
