"""Exporting a tagger."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from transformers import PreTrainedModel

from hf_reprlearn.ops.masking import word_starts
from hf_reprlearn.runtime.calibration import saved_calibration
from hf_reprlearn.runtime.exported_tagger import ExportedEntityPredictor, ExportedTagger
from hf_reprlearn.runtime.texts import BATCH_TOKENS
from hf_reprlearn.runtime.windows import Sentences, sentence_batches
from hf_reprlearn.tasks.export_plan import ExportPlan, difference_report
from hf_reprlearn.tasks.tagging.predictor import Tagger
from hf_reprlearn.tasks.text_runner import evaluating
from hf_reprlearn.tokenization.texts import words_batch

_IMPOSSIBLE = 1e9  # stands for the loss of an ill-formed path, since JSON has no infinity


def tagging_plan(model: PreTrainedModel, tokenizer: Any, texts: list[str], pooling: None) -> ExportPlan:
    """Export a tagger's emissions, and the `chain` of tokens that its decoder reads: the first of each word."""
    tagger = Tagger(model, tokenizer)

    def forward(inputs: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        return tagger.emit(**inputs), word_starts(inputs["word_ids"])

    return ExportPlan(
        forward,
        words_batch(tagger.tokenizer, [tagger.tokenizer.split(text).words for text in texts[:4]]),
        ["emissions", "chain"],
        lambda exported: compare_tags(tagger, ExportedTagger(exported), texts),
        ExportedEntityPredictor,
        saved_calibration(model.config),
        tagger.labels,
        tagger.decoder,
    )


def compare_tags(original: Tagger, exported: ExportedTagger, texts: Sequence[str]) -> dict[str, Any]:
    """Compare tags and their probabilities. Rounding may break a tie either way, so the original scores both paths."""
    sentences = [original.tokenizer.split(text).words for text in texts]
    best, marginals = original.distributions(sentences)
    found = exported(sentences[:-1], probabilities=True) + exported(sentences[-1:], probabilities=True)
    tags = np.array([original.labels.index(tag) for each in found for tag in each.tags])
    probabilities = np.concatenate([each.probabilities or [] for each in found])
    differences = np.abs(marginals[range(len(tags)), tags] - probabilities)
    of_paths = {"same_tags": float((tags == best).mean()), "path_loss": _path_loss(original, sentences, best, tags)}
    return difference_report(len(texts), differences) | of_paths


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
