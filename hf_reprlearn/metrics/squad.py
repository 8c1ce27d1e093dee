"""SQuAD's official scores as `evaluate.Metric`s."""

from typing import Any

import evaluate
import numpy as np
from datasets import Features, List, Value

from hf_reprlearn.errors import UserError
from hf_reprlearn.metrics.answers import groups_of, score_answer, score_answers

_PREDICTION = {"id": Value("string"), "prediction_text": Value("string")}
_REFERENCE = {"id": Value("string"), "answers": {"text": List(Value("string")), "answer_start": List(Value("int32"))}}

Rows = list[dict[str, Any]]


class Squad(evaluate.Metric):
    """Version 1.1. Predictions are matched to references by `id`, and a question without one scores 0."""

    def _info(self) -> evaluate.MetricInfo:
        return evaluate.MetricInfo(
            description="Exact match and F1 of answers, from 0 to 100.",
            citation="Rajpurkar et al. 2016, SQuAD: 100,000+ Questions for Machine Comprehension of Text",
            features=Features(predictions=_PREDICTION, references=_REFERENCE),
        )

    def add_batch(self, *, predictions: Rows, references: Rows, **kwargs: Any) -> None:
        """Take more or fewer predictions than references, as the official script does."""
        spare = len(predictions) - len(references)
        references = [*references, *[{"id": None, "answers": {"text": [], "answer_start": []}}] * spare]
        predictions = [*predictions, *[{"id": None, "prediction_text": ""}] * -spare]
        super().add_batch(predictions=predictions, references=references, **kwargs)

    def _compute(self, predictions: Rows, references: Rows) -> dict[str, float]:
        references = [row for row in references if row["id"] is not None]
        given = {row["id"]: row["prediction_text"] for row in predictions}
        answered = [row for row in references if row["id"] in given]
        texts = [row["answers"]["text"] for row in answered]
        if not all(texts):
            raise UserError("A question has no answer. Score such data with the metric 'squad_v2'.")
        totals = score_answers([given[row["id"]] for row in answered], texts, version_2=False).sum(0)
        return dict(zip(("exact_match", "f1"), (totals / len(references)).tolist(), strict=True))


class SquadV2(evaluate.Metric):
    """Version 2.0. A prediction whose `no_answer_probability` is above `no_answer_threshold` counts as no answer."""

    def _info(self) -> evaluate.MetricInfo:
        return evaluate.MetricInfo(
            description="Exact match and F1 of answers, from 0 to 100, where a question may have none.",
            citation="Rajpurkar et al. 2018, Know What You Don't Know: Unanswerable Questions for SQuAD",
            features=Features(
                predictions=_PREDICTION | {"no_answer_probability": Value("float32")}, references=_REFERENCE
            ),
        )

    def _compute(self, predictions: Rows, references: Rows, no_answer_threshold: float = 1.0) -> dict[str, float]:
        wanted = {row["id"]: row["answers"]["text"] for row in references}
        if odd := wanted.keys() ^ {row["id"] for row in predictions}:
            raise UserError(f"The id {min(odd)!r} is not among both the predictions and the references.")
        rows = sorted(predictions, key=lambda row: row["no_answer_probability"])
        doubts = np.array([row["no_answer_probability"] for row in rows])
        has_answer = np.array([bool(wanted[row["id"]]) for row in rows])
        raw = 100 * np.array([score_answer(row["prediction_text"], wanted[row["id"]], True) for row in rows])
        silent = 100.0 * ~has_answer[:, None]
        scores, result = np.where(doubts[:, None] > no_answer_threshold, silent, raw), dict[str, float]()
        for prefix, chosen in groups_of(has_answer):
            exact, f1 = scores[chosen].mean(0).tolist()
            result |= {f"{prefix}exact": exact, f"{prefix}f1": f1, f"{prefix}total": int(chosen.sum())}

        # The official search answers one more question at a time, and there any text for an unanswerable one is wrong.
        speaks = np.array([bool(row["prediction_text"]) for row in rows])
        gains = np.where(has_answer[:, None], raw, -100.0 * speaks[:, None])
        totals = silent.sum() + np.concatenate([[[0, 0]], gains.cumsum(0)])
        for name, column in zip(("best_exact", "best_f1"), totals.T, strict=True):
            best = int(column.argmax())
            result |= {
                name: float(column[best] / len(rows)),
                f"{name}_thresh": float(doubts[best - 1]) if best else 0.0,
            }
        return result
