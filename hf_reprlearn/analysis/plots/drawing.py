"""What the plots share."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from torch import Tensor, nn
from transformers import AutoModel, PreTrainedModel

from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.configuration import ReprlearnConfig
from hf_reprlearn.storage.home import expand_home
from hf_reprlearn.tasks.loading import ModelSource, load_config, loading, quiet_loading
from hf_reprlearn.tasks.registry import task_name, task_of

M = TypeVar("M", bound=nn.Module)

MOST_TOKENS = 200
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555", "#882255", "#999933", "#332288")


def plot_label(text: object, longest: int = 40) -> str:
    """Shorten and escape a user's text, so that matplotlib reads no formula in it and an SVG file stays valid."""
    text = "".join(character if character.isprintable() else " " for character in str(text))
    return (text if len(text) <= longest else f"{text[: longest - 1]}…").replace("$", r"\$")


def names_of(models: Sequence[object]) -> list[str]:
    """Name models by the shortest ends of their paths that tell them apart."""
    paths = [Path(str(getattr(model, "name_or_path", model))).parts or ("model",) for model in models]
    depth = next(n for n in count(1) if len({path[-n:] for path in paths}) == len(set(paths)))
    return [plot_label("/".join(path[-depth:]), 60) for path in paths]


def new_figure(
    rows: int = 1, columns: int = 1, size: tuple[float, float] = (6.4, 4.0), **sharing: bool
) -> tuple[Figure, list[Axes]]:
    """Return a figure and its panels, each `size` inches. It bypasses pyplot, so it needs no display and no closing."""
    figure = Figure((size[0] * columns, size[1] * rows), dpi=120, layout="constrained")
    return figure, list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)  # type: ignore[call-overload]


def table_size(rows: int, columns: int) -> tuple[float, float]:
    """Return the width and height, in inches, of a heat map with so many rows and columns."""
    return max(2.4 + 0.25 * columns, 4.5), max(1.8 + 0.25 * rows, 2.5)


def heat_map(
    axes: Axes, values: ArrayLike, rows: Sequence[str], columns: Sequence[str], is_signed: bool = False
) -> Any:
    """Draw a table of weights from 0 to 1, or of numbers of either sign. NaN is grey."""
    most = float(np.nanmax(np.abs(values), initial=1e-9)) if is_signed else 1.0
    least = -most if is_signed else 0.0
    colours = colormaps["RdBu_r" if is_signed else "Blues"].with_extremes(bad="#999999")
    image = axes.imshow(values, cmap=colours, vmin=least, vmax=most, aspect="auto", interpolation="nearest")
    axes.set_xticks(range(len(columns)), [plot_label(each, 20) for each in columns], rotation=90)
    axes.set_yticks(range(len(rows)), [plot_label(each, 20) for each in rows])
    axes.tick_params(length=0, labelsize=9)
    return image


def require_length(tokens: int, most: int = MOST_TOKENS) -> None:
    """Refuse a text that is empty or has too many tokens to plot."""
    if not 0 < tokens <= most:
        raise UserError(f"The text has {tokens:,} tokens, and this plot takes from 1 to {most}.")


def require_index(flag: str, index: int, size: int, first: int = 0) -> None:
    """Refuse a flag's value unless it is one of `size` indices from `first` on."""
    if not first <= index < first + size:
        raise UserError(f"--{flag} {index} does not exist. The model has {first} to {first + size - 1}.")


def load_with_head(model: ModelSource, **options: Any) -> PreTrainedModel:
    """Load a model with whatever head it has, to look at its weights."""
    model = expand_home(model)
    if not isinstance(model, str | os.PathLike):
        return model
    options = {key: value for key, value in options.items() if key not in ("tokenizer", "device")}
    config = load_config(model, **options)
    has_head = isinstance(config, ReprlearnConfig) and task_name(config)
    with loading(model), quiet_loading():
        auto_class = task_of(config, str(model)).auto_class if has_head else AutoModel
        return auto_class.from_pretrained(model, use_safetensors=True, **options)


def modules_of(model: nn.Module, kind: type[M]) -> list[M]:
    """Return a model's submodules of this class."""
    return [module for module in model.modules() if isinstance(module, kind)]


@contextmanager
def recording_calls(module: nn.Module) -> Iterator[list[tuple[Any, Any]]]:
    """Collect the arguments and the result of each call of a module."""
    calls: list[tuple[Any, Any]] = []
    with module.register_forward_hook(lambda _, inputs, result: calls.append((inputs, result))):
        yield calls


def as_array(values: Tensor) -> Any:
    return values.detach().float().cpu().numpy()
