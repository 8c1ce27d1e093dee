"""Scores in the form that `Trainer` asks for."""

from collections.abc import Sequence

from torch import Tensor
from transformers import EvalPrediction

from hf_reprlearn.metrics.tagging import score_tags
from hf_reprlearn.ops.chain import IGNORE_INDEX, UNKNOWN_INDEX
from hf_reprlearn.text.schemes import UNKNOWN_TAG, scheme_of


class TaggingMetrics:
    """A `compute_metrics` for a `Trainer` of a tagger.

    Args:
        labels: The model's tags, in the order of their ids.
        strict: Count only well-formed spans. Otherwise an ill-formed one, such as one that begins with I-X, counts as
            it does in conlleval.
    """

    def __init__(self, labels: Sequence[str], strict: bool = False) -> None:
        self.names = dict(enumerate(labels)) | {UNKNOWN_INDEX: UNKNOWN_TAG}
        self.spans = scheme_of(labels) is not None
        self.strict = strict

    @staticmethod
    def best_tags(logits: Tensor, labels: Tensor) -> Tensor:
        """Reduce logits to tag ids, to save memory. Pass this as a `Trainer`'s `preprocess_logits_for_metrics`.

        Args:
            logits: `(batch, length, tags)`.
            labels: Ignored.

        Returns:
            The best tag of each token, `(batch, length)`.
        """
        return logits.argmax(-1)

    def __call__(self, prediction: EvalPrediction) -> dict[str, float]:
        """Score the tokens whose label is not -100.

        Args:
            prediction: The logits, `(examples, length, tags)`, or the tag ids, with the `label_ids`,
                `(examples, length)`.

        Returns:
            `accuracy`, and if the labels mark spans also `precision`, `recall` and `f1`.
        """
        predicted = prediction.predictions.argmax(-1) if prediction.predictions.ndim == 3 else prediction.predictions
        is_word = prediction.label_ids != IGNORE_INDEX
        predictions, references = (
            [[self.names[index] for index in row[words].tolist()] for row, words in zip(rows, is_word, strict=True)]
            for rows in (predicted, prediction.label_ids)
        )
        scores = score_tags(predictions, references, strict=self.strict, spans=self.spans)
        return {name: scores[name] for name in ("precision", "recall", "f1", "accuracy") if name in scores}
