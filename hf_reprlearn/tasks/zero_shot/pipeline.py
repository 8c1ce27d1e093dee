"""The pipeline of zero-shot classification."""

from collections.abc import Iterable, Iterator
from itertools import tee
from typing import Any

import numpy as np
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.annotations.writing import CHOICES, Prediction
from hf_reprlearn.formats.texts import TextRow
from hf_reprlearn.runtime.classes import example_of, marked
from hf_reprlearn.runtime.inputs import example_in
from hf_reprlearn.tasks.pipeline import TaskPipeline
from hf_reprlearn.tasks.writers import ANNOTATION_WRITERS
from hf_reprlearn.tasks.zero_shot.candidates import with_plain_labels
from hf_reprlearn.tasks.zero_shot.model_kinds import task_to_load
from hf_reprlearn.tasks.zero_shot.predictor import ZeroShotParameters, classifier_of

NO_PAIRS = "Zero-shot classification reads single texts. Name one column with --text_column_names."


class ZeroShotPipeline(TaskPipeline):
    """Classifies texts into classes that are given only by name, with an NLI model or a sentence encoder.

    A text gives `{"sequence", "labels", "scores"}`, with the best class first, as in the stock pipeline.

    Keyword Args:
        candidate_labels (list[str] | str | dict): A list of classes, a string with commas between them, or a mapping to
            their descriptions.
        labels_file (str): A file of classes, in place of `candidate_labels`.
        hypothesis_template (str): A sentence with {} in the place of the class.
        multi_label (bool): Score each class independently. Otherwise the scores sum to 1.
        truncation (bool): Cut a long text to the model's window, instead of reading all of it. Its result then has
            `"truncated": True`.
        entailment_label (str): The label of an NLI model that means entailment, if its name does not begin with
            "entail".
        similarity_scale (float): What a sentence encoder's cosines are multiplied by. By default 20.
        similarity_midpoint (float): The cosine at which an independent class scores 0.5. By default 0.2.
    """

    parameters_class = ZeroShotParameters
    writers = ANNOTATION_WRITERS
    annotation_kind = CHOICES
    default_model = "facebook/bart-large-mnli"
    task_to_load = staticmethod(task_to_load)

    def __init__(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, **options: Any) -> None:
        self.classifier = classifier_of(model, tokenizer)
        super().__init__(model, tokenizer, **options)

    def __call__(self, sequences: Any, candidate_labels: Any = None, **parameters: Any) -> Any:  # type: ignore[override]
        """Classify one text or many.

        Args:
            sequences: One text, a collection of texts, or an iterator of them.
            candidate_labels: The classes. By default those that the pipeline was built with.
            **parameters: The other keyword arguments that the class lists.

        Returns:
            For one text its result, for a collection a list of results, and for an iterator an iterator of them.
        """
        return super().__call__(sequences, candidate_labels=candidate_labels, **parameters)

    def normalize_parameters(self, given: dict[str, Any]) -> dict[str, Any]:
        return super().normalize_parameters(with_plain_labels(given))

    def check_input(self, item: Any, parameters: Any) -> str:
        if isinstance(item, dict) and item.get("text_pair") is not None:
            raise UserError(NO_PAIRS)
        return example_of(item, False)["text"]

    def run(self, items: Iterator[str], parameters: ZeroShotParameters) -> Iterator[dict[str, Any]]:
        names = np.array(list(parameters.classes), object)
        for text, scores, is_cut in self.classifier.stream(items, parameters):
            order = np.argsort(-scores, kind="stable")
            yield marked({"sequence": text, "labels": names[order].tolist(), "scores": scores[order].tolist()}, is_cut)

    def annotate(self, rows: Iterable[tuple[int, TextRow]]) -> Iterator[Prediction]:
        """Label numbered rows for `write_annotations`, in the form of a trained classifier's predictions."""
        are_independent, (rows, copies) = self.parameters().are_independent, tee(rows)
        for result, (number, row) in zip(self.stream(row for _, row in rows), copies, strict=True):
            ranked = [{"label": name, "score": p} for name, p in zip(result["labels"], result["scores"], strict=True)]
            chosen: Any = [each for each in ranked if each["score"] > 0.5] if are_independent else ranked[0]
            sure = min(max(p, 1 - p) for p in result["scores"]) if are_independent else result["scores"][0]
            row = row if row.cells else TextRow(example_in(row), {"text": result["sequence"]}, ["text"])
            yield Prediction(number, row, marked(chosen, "truncated" in result), sure)

    @staticmethod
    def scorer(task: Any, model: PreTrainedModel, dataset: Any) -> Any:
        return task.scorer(dataset)
