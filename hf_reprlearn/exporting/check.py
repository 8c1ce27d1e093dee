"""Running an exported model beside its original."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from hf_reprlearn.runtime.exported import Exported
from hf_reprlearn.runtime.texts import BATCH_TOKENS
from hf_reprlearn.runtime.windows import Sentences, sentence_batches
from hf_reprlearn.tasks.tagging.predictor import Tagger
from hf_reprlearn.tasks.text_runner import TextRunner, evaluating
from hf_reprlearn.tokenization.encoded_texts import Example

_TOLERANCE = 2e-3  # of a probability, a path's log-probability, or an output's share of the largest
_IMPOSSIBLE = 1e9  # stands for the loss of an ill-formed path, since JSON has no infinity
_INT8_AGREEMENT, _INT8_DIFFERENCE = 0.8, 0.2

_TEXTS = (
    "Angela Merkel visited Lisbon.",
    "Rain",
    "",
    "The U.S. envoy, Dr. Zoë Okafor, didn't meet the German team in New York on 3 May 2021.",
    "A warm and funny film \N{GRINNING FACE} 北京欢迎你",
    "It was the worst, most incomprehensibly overcomplicated thing that I have ever seen!",
)


def probe_texts(vocabulary: Sequence[str], window: int) -> list[str]:
    """Fixed texts, some made of the model's own tokens, and one longer than its window."""
    words = [token for token in vocabulary[:5000] if token.isalnum()] or ["a"]
    draws = np.random.default_rng(0)
    made = [" ".join(draws.choice(words, count)) for count in (2, 3, 5, 8, 13, 21, 34, min(window, 2000) + 9)]
    return [*_TEXTS, *made]


def compare_tags(original: Tagger, exported: Exported, texts: Sequence[str]) -> dict[str, Any]:
    """Where two paths tie, rounding chooses between them, so each chosen path is scored by the original."""
    sentences = [original.tokenizer.split(text).words for text in texts]
    best, marginals = original.distributions(sentences)
    found = exported.tag(sentences[:-1]) + exported.tag(sentences[-1:])
    tags = np.array([original.labels.index(tag) for each in found for tag in each.tags])
    probabilities = np.concatenate([each.probabilities or [] for each in found])
    differences = np.abs(marginals[range(len(tags)), tags] - probabilities)
    of_paths = {"same_tags": float((tags == best).mean()), "path_loss": _path_loss(original, sentences, best, tags)}
    return _report(len(texts), differences) | of_paths


def _path_loss(original: Tagger, sentences: Sentences, best: NDArray[np.int64], found: NDArray[np.int64]) -> float:
    """Return the most log-probability that any sentence loses by taking the tags that were found."""
    losses = [0.0]
    with evaluating(original.model):
        emissions = original.emissions(sentences).double()
        for places, mask in sentence_batches(list(map(len, sentences)), BATCH_TOKENS):
            of_best, of_found = (
                original.decoder.log_likelihood(
                    emissions[places], torch.from_numpy(path[places]), torch.from_numpy(mask)
                )
                for path in (best, found)
            )
            losses += (of_best - of_found).clamp(max=_IMPOSSIBLE).tolist()
    return max(losses)


def compare_rows(original: TextRunner, exported: Exported, examples: Sequence[Example]) -> dict[str, Any]:
    expected = original(examples).numpy()
    found = np.concatenate([exported.rows(part)[0] for part in (examples[:-2], examples[-2:-1], examples[-1:])])
    return _report(len(examples), np.abs(found - expected) / max(np.abs(expected).max(), 1e-6))


def _report(count: int, differences: Any) -> dict[str, Any]:
    return {
        "texts": count,
        "largest_difference": float(differences.max()),
        "mean_difference": float(differences.mean()),
    }


def fault_in(report: dict[str, Any], is_int8: bool) -> str | None:
    """Say how an export differs by more than rounding can explain. Eight bits round so much that only ruin shows."""
    name, limit = ("mean_difference", _INT8_DIFFERENCE) if is_int8 else ("largest_difference", _TOLERANCE)
    if not report[name] <= limit:
        return f"the {name.replace('_', ' ')} of their outputs is {report[name]:.2g}"
    if not is_int8 and report.get("path_loss", 0) > _TOLERANCE:
        return "it does not find the best path of tags"
    if is_int8 and report.get("same_tags", 1) < _INT8_AGREEMENT:
        return f"only {report['same_tags']:.0%} of their tags are the same"
    return None
