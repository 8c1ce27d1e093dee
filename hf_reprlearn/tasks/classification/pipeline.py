"""The pipelines of whole texts, pairs and multiple choice."""

from collections.abc import Iterator, Mapping
from typing import Any

import torch
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.base import label_names
from hf_reprlearn.modeling.sequence_classification import problem_type_of
from hf_reprlearn.runtime.calibration import Calibration
from hf_reprlearn.runtime.classes import ClassParameters, ExamplePredictor, TextLabelParameters, marked
from hf_reprlearn.runtime.texts import check_text
from hf_reprlearn.tasks.classification.annotation import LabelAnnotator
from hf_reprlearn.tasks.classification.export_plan import classification_plan
from hf_reprlearn.tasks.classification.predictor import columns_of
from hf_reprlearn.tasks.pipeline import TaskPipeline
from hf_reprlearn.tasks.text_runner import TextRunner
from hf_reprlearn.tasks.writers import ANNOTATION_WRITERS
from hf_reprlearn.tokenization.texts import Example

_STOCK_STRATEGIES = {"longest_first": True, "only_first": True, "only_second": True, "do_not_truncate": False}


class ExamplePipeline(TaskPipeline, ExamplePredictor):
    """A pipeline of texts or pairs. As in the stock `text-classification`, one string gives a list of one result."""

    def __init__(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, **options: Any) -> None:
        self.runner, self.columns = TextRunner(model, tokenizer), columns_of(model.config)
        super().__init__(model, tokenizer, **options)

    def __call__(self, inputs: Any, **parameters: Any) -> Any:
        result = super().__call__(inputs, **parameters)
        return [result] if isinstance(inputs, str) and isinstance(result, dict) else result

    def normalize_parameters(self, given: dict[str, Any]) -> dict[str, Any]:
        """Also take the stock tokenizers' names for `truncation`. Of a pair, the longer text is always cut first."""
        if isinstance(strategy := given.get("truncation"), str):
            given = given | {"truncation": _STOCK_STRATEGIES.get(strategy, strategy)}
        return super().normalize_parameters(given)


class ClassificationParameters(ClassParameters):
    """Choosing among labels. For GLUE's leaderboard, see `reprlearn predict --submission_dir --help`."""


class ClassificationPipeline(ExamplePipeline, LabelAnnotator):
    """Gives a text, or a pair as `{"text", "text_pair"}`, its best `{"label", "score"}`, as the stock pipeline does.

    In regression the score is the predicted number. A multi-label model gives the list of its labels whose score is
    over their threshold, which is one half unless validation data has chosen it.

    Args:
        top_k: Give a list of so many labels, best first, or with None of all.
        threshold: Give only labels whose score is over this, whatever thresholds the model has. If a text's best class
            falls short, its `label` is None.
        truncation: Cut a long text to the model's window, instead of reading all of it. Its result is then `truncated`.
    """

    parameters_class = ClassificationParameters
    writers = ANNOTATION_WRITERS
    export_plan = staticmethod(classification_plan)

    def __init__(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, **options: Any) -> None:
        self.labels, self.problem_type = label_names(model.config), problem_type_of(model.config)
        self.is_pair, self.calibration = getattr(model.config, "is_pair", None), Calibration.of(model.config)
        super().__init__(model, tokenizer, **options)

    @staticmethod
    def scorer(task: Any, model: PreTrainedModel, dataset: Any) -> Any:
        from hf_reprlearn.tasks.classification.scoring import classification_scorer  # which imports `datasets`

        return classification_scorer(task, model, dataset)


class MultipleChoicePipeline(ExamplePipeline):
    """Gives `{"text", "choices"}`, or those with tabs between them, the best `{"label", "choice", "score"}`.

    `label` is the index of the choice.

    Args:
        top_k: Give a list of so many choices, best first, or with None of all.
        truncation: Cut a long text to the model's window, instead of reading all of it. Its result is then `truncated`.
    """

    parameters_class = TextLabelParameters

    def check_input(self, item: Any, parameters: Any) -> Example:
        text, *choices = item.split("\t") if isinstance(item, str) else [None]
        if isinstance(item, Mapping) and isinstance(item.get("choices"), list | tuple):
            text, choices = item.get("text"), item["choices"]
        if len(choices) < 2:
            raise UserError(
                f"This model reads a dict of text and choices, or those with tabs between them. It got {item!r:.60}."
            )
        return {"text": check_text(text), "choices": list(map(check_text, choices))}

    def run(self, items: Iterator[Example], parameters: TextLabelParameters) -> Iterator[Any]:
        for batch in self.batches(items):
            rows, are_cut = self.runner.read(batch, parameters.truncation)
            for logits, example, is_cut in zip(torch.from_numpy(rows), batch, are_cut, strict=True):
                scores, order = logits.softmax(0).tolist(), logits.argsort(descending=True, stable=True).tolist()
                ranked = [{"label": at, "choice": example["choices"][at], "score": scores[at]} for at in order]
                yield marked(parameters.pick(ranked), is_cut)
