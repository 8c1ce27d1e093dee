"""Reporting a comparison: as sentences, as a table, and as a self-contained HTML page."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import stdev
from typing import Any, NamedTuple

from jinja2 import Environment, StrictUndefined

_SPLITS = {"test": "Test", "other_test": "Other test"}


class Axis(NamedTuple):
    """A chart's axis, which maps values to the pixels `start` to `end`. If `is_log`, `low` and `high` are exponents."""

    low: float
    high: float
    start: float
    end: float
    ticks: list[float]
    is_log: bool

    def __call__(self, value: float) -> float:
        share = ((math.log10(value) if self.is_log else value) - self.low) / (self.high - self.low)
        return round(self.start + share * (self.end - self.start), 1)


def log_axis(values: Sequence[float], start: float, end: float) -> Axis:
    """Return a logarithmic axis that covers the values."""
    low, high = math.log10(min(values)) - 0.25, math.log10(max(values)) + 0.25
    ticks = [first * 10**power for power in range(12) for first in ((1, 2, 5) if high - low < 3 else (1,))]
    return Axis(low, high, start, end, [tick for tick in ticks if low <= math.log10(tick) <= high], True)


def score_axis(values: Sequence[float], start: float, end: float) -> Axis:
    """Return a linear axis that covers the scores, with round ticks."""
    step = next(step for step in (0.01, 0.02, 0.05, 0.1, 0.2, 0.5) if max(values) - min(values) <= 6 * step)
    high = math.ceil(max(values) / step)
    low = min(math.floor(min(values) / step), high - 1)
    return Axis(low * step, high * step, start, end, [step * tick for tick in range(low, high + 1)], False)


def table_of(result: Mapping[str, Any]) -> tuple[list[str], list[list[str]]]:
    """Return the header, and a row for each model."""
    models, splits = result["models"], [name for name in _SPLITS if name in result["data"]]
    has_seeds = any(len(model["by_seed"]) > 1 for model in models)
    spread = ["Seeds' s.d."] if has_seeds else []
    header = ["Recipe", f"Validation {result['metric']}", *spread, "p against best"]
    header += [*(_SPLITS[name] for name in splits), "Training, s", "Words a second", "MB"]
    rows = []
    for model in models:
        row = [model["recipe"], _with_interval(model)]
        if has_seeds:
            by_seed = list(model["by_seed"].values())
            row.append(f"{stdev(by_seed):.3f} of {len(by_seed)}" if len(by_seed) > 1 else "")
        row += [_against_best(model["p_value"]), *(_with_interval(model[name]) for name in splits)]
        row += [f"{model['train_seconds']:,.0f}", f"{model['words_per_second']:,}", f"{model['size_mb']:.1f}"]
        rows.append(row)
    return header, rows


def _against_best(p_value: float | None) -> str:
    if p_value is None:
        return "best"
    return f"{p_value:.3f}" if p_value >= 0.001 else "<0.001"


def _with_interval(scored: Mapping[str, Any]) -> str:
    return "{:.3f} ({:.3f}–{:.3f})".format(scored["score"], *scored["interval"])


def verdict(result: Mapping[str, Any]) -> str:
    """Say what is recommended, and on what evidence."""
    models = {model["recipe"]: model for model in result["models"]}
    if not models:
        return "No model has finished."
    chosen, best = models[result["recommended"]], models[result["best"]]
    if chosen["is_constant"]:
        return (
            f"No model is clearly better than {chosen['recipe']}, which always gives the same answer. Get more data, "
            "or if some classes are rare, pass --metric macro_f1 --class_weights balanced."
        )
    if len(models) == 1:
        return f"Recommended: {chosen['recipe']}, the only model that finished."
    if chosen is best:
        return f"Recommended: {best['recipe']}. It has the best validation score, and no cheaper model is as good."
    return (
        f"Recommended: {chosen['recipe']}. It is the quickest to train of those that are not significantly worse than "
        f"{best['recipe']}. It is {best['score'] - chosen['score']:.3f} behind, which "
        f"{result['data']['validation']['sentences']:,} validation examples cannot tell from chance."
    )


def omissions(result: Mapping[str, Any]) -> list[str]:
    """Say what did not run, with one line for each recipe and reason."""
    grouped: dict[tuple[str, str, str], list[str]] = {}
    for each in result["skipped"]:
        which = f"{each['examples']:,} examples" if each["examples"] else f"seed {each['seed']}"
        grouped.setdefault((each["status"], each["recipe"], each["reason"]), []).append(which)
    return [f"{status.title()}: {name} ({'; '.join(runs)}). {why}" for (status, name, why), runs in grouped.items()]


def render_report(result: Mapping[str, Any]) -> str:
    """Return the HTML report. Every value is escaped, and its content security policy forbids scripts and requests."""
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    template = environment.from_string(Path(__file__).with_name("report.html.jinja").read_text(encoding="utf-8"))
    header, rows = table_of(result)
    helpers = {"log_axis": log_axis, "score_axis": score_axis}
    return template.render(
        result, header=header, rows=rows, verdict=verdict(result), omissions=omissions(result), **helpers
    )
