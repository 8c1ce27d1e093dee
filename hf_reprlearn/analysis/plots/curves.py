"""Plots of scores over the steps of a run, and over the layers of an encoder."""

import json
import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from hf_reprlearn.analysis import probing
from hf_reprlearn.analysis.plots.drawing import COLOURS, names_of, new_figure, plot_label
from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.files import open_binary
from hf_reprlearn.storage.contents import HISTORY
from hf_reprlearn.training.output.checkpoints import STATE, checkpoints

_NOT_CURVES = ("runtime", "per_second", "preparation_time", "epoch", "step", "total_flos", "train_loss", "grad_norm")


def training(model: str | os.PathLike[str], *models: str | os.PathLike[str]) -> Figure:
    """The losses, scores and learning rate that one or more runs have logged, finished or not.

    Args:
        model: The `output_dir` of a run.
        *models: The folders of further runs.

    Returns:
        A figure with a panel for each logged value.
    """
    runs = [_curves(Path(each).expanduser()) for each in (model, *models)]
    names = list(dict.fromkeys(name.removeprefix("eval_") for run in runs for name in run))
    names.sort(key=lambda name: (name != "loss", name == "learning_rate"))
    columns = min(len(names), 3)
    figure, panels = new_figure(math.ceil(len(names) / columns), columns, (3.8, 2.8))
    legend = {}
    for axes, name in zip(panels, names, strict=False):
        for number, (run, folder) in enumerate(zip(runs, names_of((model, *models)), strict=True)):
            for key, split, style in ((name, "training", ".--"), (f"eval_{name}", "validation", ".-")):
                if key in run:
                    colour = COLOURS[number % len(COLOURS)]
                    (line,) = axes.plot(list(run[key]), list(run[key].values()), style, color=colour)
                    legend[number, split] = line, f"{folder}, {split}" if models else split
        axes.set(title=plot_label(name.replace("_", " ")), xlabel="Step")
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    for axes in panels[len(names) :]:
        axes.set_axis_off()
    figure.legend(*zip(*legend.values(), strict=True), loc="outside upper center", ncols=2 * min(len(runs), 2))
    return figure


def _curves(folder: Path) -> dict[str, dict[int, float]]:
    """Read each logged value by step. A checkpoint's log is preferred, since it is newer than any saved history."""
    files = [*(each / STATE for each in checkpoints(folder)[-1:]), folder / HISTORY, folder / STATE]
    if (path := next(filter(Path.is_file, files), None)) is None:
        raise UserError(
            f"{folder} has no {HISTORY}, {STATE} or checkpoint. Name the --output_dir of a run of this release."
        )
    curves: dict[str, dict[int, float]] = {}
    try:
        for log in json.loads(path.read_bytes())["log_history"]:
            for name, value in log.items():
                if isinstance(value, int | float) and not name.endswith(_NOT_CURVES):
                    curves.setdefault(name, {})[log["step"]] = value
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise UserError(f"{path} is damaged: it has no `log_history` that can be read.") from error
    if not curves:
        raise UserError(f"The run in {folder} has logged nothing. Train with a lower --logging_steps.")
    return curves


def probe(
    model: Any,
    *models: Any,
    train_file: str | None = None,
    validation_file: str | None = None,
    test_file: str | None = None,
    **loading: Any,
) -> Figure:
    """A linear probe's score at each layer. MODEL may also be what `probe` gave, or a file of that.

    Args:
        model: An encoder, or a result of `hf_reprlearn.probe`, or a `.json` file of one.
        *models: More of those, for the same task.
        train_file: The labelled data with which to probe an encoder.
        validation_file: Its validation data.
        test_file: Its test data.
        **loading: `tokenizer`, `device`, `revision` and `trust_remote_code`, for loading the model.

    Returns:
        A figure with a curve for each model.
    """
    data = {"train_file": train_file, "validation_file": validation_file, "test_file": test_file}
    loading["model_revision"] = loading.pop("revision", None)
    results = [_probed(each, data | loading) for each in (model, *models)]
    if len(tasks := {f"{result['metric']} on {result['data']['name']}" for result in results}) > 1:
        raise UserError(f"These probes are not of one task, but {' and '.join(sorted(tasks))}. Plot them apart.")
    names = names_of([result["model"] for result in results])
    split = "test" if all("test" in result["baseline"] for result in results) else "validation"
    figure, (axes,) = new_figure()
    lines = []
    for number, result in enumerate(results):
        rows, name, colour = result["layers"], names[number], COLOURS[number % len(COLOURS)]
        lines += axes.plot([row[split] for row in rows], "o-", color=colour, label=name)
        if "random" in rows[0]:
            scores = [row["random"][split] for row in rows]
            lines += axes.plot(scores, ".--", color=colour, label=f"{name}, random weights")
    lines.append(axes.axhline(results[0]["baseline"][split], color="grey", linestyle=":", label="Constant answer"))
    axes.set(xlabel="Layer", ylabel=plot_label(f"{split.title()} {results[0]['metric']}"))
    axes.set_title(f"A linear probe on {plot_label(results[0]['data']['name'])}")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.legend(lines, [str(line.get_label()) for line in lines], loc="outside lower center", ncols=2)
    return figure


def _probed(source: Any, options: Mapping[str, Any]) -> Mapping[str, Any]:
    if str(source).lower().endswith(".json") and isinstance(source, str | os.PathLike):
        try:
            with open_binary(path := source) as stream:  # json also knows the UTF-16 that PowerShell's > writes
                source = json.load(stream)
        except ValueError as error:
            raise UserError(f"{path} is not the JSON that `reprlearn probe` prints.") from error
    elif not isinstance(source, Mapping):
        if options["train_file"] is None:
            raise UserError("Give the labelled data with --train_file, or name a .json file of `reprlearn probe`.")
        return probing.probe(source, **options)
    if not isinstance(source, Mapping) or not source.keys() >= {"model", "layers", "baseline", "metric", "data"}:
        raise UserError("This is not what `reprlearn probe` gives for labelled data.")
    return source
