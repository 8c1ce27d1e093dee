"""From the outcomes of runs to scores, tests and a recommendation."""

from collections.abc import Mapping, Sequence
from statistics import mean
from typing import Any

import numpy as np

from hf_reprlearn.analysis.comparison.recipe_runs import Run
from hf_reprlearn.metrics.significance import Counts, bootstrap_interval, paired_p_value
from hf_reprlearn.tasks.scoring import Scorer

LEVEL = 0.05

Finished = Sequence[tuple[Run, Mapping[str, Any]]]


def summarise(finished: Finished, scorers: Mapping[str, Scorer], size: int) -> dict[str, Any]:
    """Return `models`, `best` and `recommended`, from validation scores alone. `size` is that of the training data.

    With several seeds, an example's counts are their mean.
    """
    whole: dict[str, list[tuple[Run, Mapping[str, Any]]]] = {}
    for run, outcome in finished:
        if run.size is None:
            whole.setdefault(run.recipe, []).append((run, outcome))
    if not whole:
        return {"models": [], "best": None, "recommended": None}
    scorer = scorers["validation"]
    counts = {name: {recipe: _counts(runs, name, scorers[name]) for recipe, runs in whole.items()} for name in scorers}
    best = max(whole, key=lambda recipe: scorer.score(counts["validation"][recipe].sum(0)))

    def scored(recipe: str, name: str) -> dict[str, Any]:
        own, score = counts[name][recipe], scorers[name].score
        return {
            "score": float(score(own.sum(0))),
            "interval": list(bootstrap_interval(own, score)),
            "p_value": None if recipe == best else paired_p_value(own, counts[name][best], score),
            "by_seed": {str(each[0].seed): _score([each], name, scorers[name]) for each in whole[recipe]},
        }

    models: list[dict[str, Any]] = []
    for recipe, runs in whole.items():
        first, outcome = runs[0]
        entry = {"recipe": recipe} | scored(recipe, "validation")
        entry |= {name: scored(recipe, name) for name in scorers if name != "validation"}
        entry["train_seconds"] = round(mean(each["train_seconds"] for _, each in runs), 1)
        entry["words_per_second"] = round(mean(each["words_per_second"] for _, each in runs))
        entry |= {"size_mb": outcome["size_mb"], "parameters": outcome["parameters"]}
        entry["folder"] = "/".join(first.folder.parts[-2:])
        if points := [each for each in finished if each[0].recipe == recipe and each[0].size]:
            sizes = [*((each[0].size, each) for each in points), (size, runs[0])]
            entry["curve"] = [{"examples": n, "score": _score([each], "validation", scorer)} for n, each in sizes]
        answers = outcome["answers"]["validation"]
        entry["is_constant"] = scorer.is_constant(answers)
        models.append(entry | {"confusion": scorer.confusion(answers), "errors": scorer.worst(answers)})
    enough = [model for model in models if model["p_value"] is None or model["p_value"] >= LEVEL]
    return {"models": models, "best": best, "recommended": min(enough, key=lambda m: m["train_seconds"])["recipe"]}


def _counts(runs: Finished, name: str, scorer: Scorer) -> Counts:
    return np.mean([scorer.counts(outcome["answers"][name].given) for _, outcome in runs], axis=0)


def _score(runs: Finished, name: str, scorer: Scorer) -> float:
    return float(scorer.score(_counts(runs, name, scorer).sum(0)))
