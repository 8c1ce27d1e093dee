"""Pictures of models. Each function returns a matplotlib `Figure`, and `plot` finds one by its kind."""

import inspect
from collections.abc import Callable
from typing import Any

from hf_reprlearn.errors import UserError, needing_extra, suggestion

with needing_extra("plots", "A plot"):
    from matplotlib.figure import Figure

from hf_reprlearn.analysis.plots.attention import alignment, attention, similarity
from hf_reprlearn.analysis.plots.curves import probe, training
from hf_reprlearn.analysis.plots.dependencies import dependencies
from hf_reprlearn.analysis.plots.phrase_trees import phrases
from hf_reprlearn.analysis.plots.projections import projection
from hf_reprlearn.analysis.plots.recurrence import gates, gradients, unit
from hf_reprlearn.analysis.plots.weights import hidden_units, layer_weights, positions, transitions

_FUNCTIONS: tuple[Callable[..., Figure], ...] = (
    *(training, attention, alignment, similarity, transitions, projection, probe),
    *(layer_weights, hidden_units, gradients, positions, unit, gates, dependencies, phrases),
)
KINDS = {function.__name__.replace("_", "-"): function for function in _FUNCTIONS}
LOADING = ("tokenizer", "device", "revision", "trust_remote_code")


def options_of(kind: str) -> list[str]:
    """Name the keyword-only arguments of this kind of plot."""
    parameters = inspect.signature(KINDS[kind]).parameters.values()
    return [each.name for each in parameters if each.kind is each.KEYWORD_ONLY]


def plot(kind: str, /, *inputs: Any, **options: Any) -> Figure:
    """Draw a plot of a model or a run, as `reprlearn plot` does.

    Args:
        kind: The name of a function of `hf_reprlearn.analysis.plots`, such as "attention" or "transitions".
        *inputs: Its positional arguments: a model, and then any texts or further models.
        **options: Its keyword arguments.

    Returns:
        The matplotlib figure.

    Examples:
        >>> figure = hf_reprlearn.plot("transitions", "my-tagger")
        >>> figure.savefig("transitions.png")
    """
    if (kind := kind.lower().replace("_", "-")) not in KINDS:
        raise UserError(f"{kind!r:.40} is not a kind of plot.{suggestion(kind, KINDS)} Choose from {', '.join(KINDS)}.")
    signature = inspect.signature(KINDS[kind])
    own = options_of(kind)
    known = [*own, *LOADING] if "loading" in signature.parameters else own
    if unknown := options.keys() - known:
        raise UserError(f"--{min(unknown)} is not for the plot {kind}. It takes {', '.join(own) or 'no option'}.")
    try:
        signature.bind(*inputs, **options)
    except TypeError as error:
        raise UserError(f"The plot {kind} takes {usage_of(kind)}. Put a text of several words in quotes.") from error
    return KINDS[kind](*inputs, **options)


def usage_of(kind: str) -> str:
    """Write a kind's positional arguments as a command line does."""
    words = []
    for each in inspect.signature(KINDS[kind]).parameters.values():
        if each.kind is each.VAR_POSITIONAL:
            words.append(f"[{each.name.upper().removesuffix('S')} ...]")
        elif each.kind is each.POSITIONAL_OR_KEYWORD:
            words.append(each.name.upper() if each.default is each.empty else f"[{each.name.upper()}]")
    return " ".join(words)
