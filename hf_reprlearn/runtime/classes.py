"""From an input to its texts, and from their logits to what the classification pipeline returns."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hf_reprlearn.errors import UserError
from hf_reprlearn.runtime.texts import check_names, check_text
from hf_reprlearn.text.heads import MULTI_LABEL, REGRESSION
from hf_reprlearn.tokenization.encoded_texts import Example

logger = logging.getLogger(__name__)


def check_parameters(parameters: Mapping[str, Any]) -> None:
    check_names(parameters, ["top_k"], "This model's pipeline")
    check_top_k(parameters.get("top_k"))


def check_top_k(top_k: int | None) -> None:
    if top_k is not None and top_k < 1:
        raise UserError(f"top_k={top_k} would give nothing. Give 1 or more.")


def example_of(item: Any, is_pair: bool | None) -> Example:
    """A model that is known to read pairs also takes two texts with a tab between them."""
    if isinstance(item, Mapping) and "text" in item:
        texts = [item[name] for name in ("text", "text_pair") if item.get(name) is not None]
    elif isinstance(item, list | tuple):
        texts = list(item)
    else:
        texts = item.split("\t") if is_pair and isinstance(item, str) else [item]
    if len(texts) not in {None: (1, 2), False: (1,), True: (2,)}[is_pair]:
        wanted = "pairs: a dict of text and text_pair, or two texts with a tab between" if is_pair else "single texts"
        raise UserError(f"This model reads {wanted}. It got {item!r:.60}.")
    return dict(zip(("text", "text_pair"), map(check_text, texts), strict=False))


def best_labels(logits: NDArray[np.float32], labels: Sequence[str], problem_type: str, **options: Any) -> Any:
    """Return one example's best `{"label", "score"}`, or a list of them for `top_k` and for several labels."""
    scores = logits
    if problem_type == MULTI_LABEL:
        scores = np.exp(-np.logaddexp(0, -logits))
    elif problem_type != REGRESSION:
        scores = np.exp(logits - logits.max())
        scores /= scores.sum()
    pairs = sorted(zip(labels, scores.tolist(), strict=True), key=lambda pair: -pair[1])
    ranked = [{"label": label, "score": score} for label, score in pairs]
    if "top_k" in options:
        return ranked[: options["top_k"]]
    return ranked[: (logits > 0).sum()] if problem_type == MULTI_LABEL else ranked[0]


def unit_rows(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), np.finfo(np.float32).tiny)


def warn_of_cuts(cut: int, total: int, window: int, source: str = "") -> None:
    if cut:
        logger.warning(
            "%s%d of %d examples are longer than the model's window of %d tokens, and are cut.",
            source and f"{source}: ",
            cut,
            total,
            window,
        )
