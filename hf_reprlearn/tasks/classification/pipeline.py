"""The pipelines of whole texts, pairs and multiple choice."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import torch
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.annotations.writing import Prediction
from hf_reprlearn.formats.texts import TextRow
from hf_reprlearn.modeling.configuration import label_names
from hf_reprlearn.modeling.sequence_classification import problem_type_of
from hf_reprlearn.runtime.calibration import Calibration
from hf_reprlearn.runtime.classes import ExamplePredictor, TextLabelParameters, marked
from hf_reprlearn.runtime.inputs import Groups, Inputs
from hf_reprlearn.runtime.texts import check_text
from hf_reprlearn.tasks.classification.annotation import LabelAnnotator
from hf_reprlearn.tasks.classification.export_plan import classification_plan
from hf_reprlearn.tasks.classification.parameters import ClassificationParameters
from hf_reprlearn.tasks.classification.predictor import columns_of
from hf_reprlearn.tasks.classification.trees.display import LabelledPhrases
from hf_reprlearn.tasks.classification.trees.inputs import as_table_if_trees
from hf_reprlearn.tasks.classification.trees.predictor import given_phrases, listed_phrases, own_phrases, reads_trees
from hf_reprlearn.tasks.display import Results
from hf_reprlearn.tasks.pipeline import TaskPipeline
from hf_reprlearn.tasks.text_runner import TextRunner
from hf_reprlearn.tasks.writers import ANNOTATION_WRITERS
from hf_reprlearn.text.heads import SINGLE_LABEL
from hf_reprlearn.text.phrase_trees import parse_tree
from hf_reprlearn.tokenization.encoded_texts import Example

_STOCK_STRATEGIES = {"longest_first": True, "only_first": True, "only_second": True, "do_not_truncate": False}


class ExamplePipeline(TaskPipeline, ExamplePredictor):
    """A pipeline of texts or pairs. As in the stock `text-classification`, one string gives a list of one result."""

    runner: TextRunner

    def __init__(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, **options: Any) -> None:
        self.runner, self.columns = TextRunner(model, tokenizer), columns_of(model.config)
        super().__init__(model, tokenizer, **options)

    def __call__(self, inputs: Any, **parameters: Any) -> Any:
        """Run the model on one text or pair, or on many.

        Args:
            inputs: One text, one dictionary such as `{"text", "text_pair"}`, or a collection or an iterator of them.
            **parameters: The keyword arguments that the pipeline's class lists. They override those that it was built
                with.

        Returns:
            For one input its result, for a collection a list of results, and for an iterator an iterator of them. As in
                the stock pipeline, one string always gives a list.
        """
        result = super().__call__(inputs, **parameters)
        if not (isinstance(inputs, str) and isinstance(result, dict)):
            return result
        return Results([result]) if isinstance(result, LabelledPhrases) else [result]

    def normalize_parameters(self, given: dict[str, Any]) -> dict[str, Any]:
        """Also take the stock tokenizers' names for `truncation`. Of a pair, the longer text is always cut first."""
        if isinstance(strategy := given.get("truncation"), str):
            given = given | {"truncation": _STOCK_STRATEGIES.get(strategy, strategy)}
        return super().normalize_parameters(given)


class ClassificationPipeline(ExamplePipeline, LabelAnnotator):
    """Classifies texts or pairs of texts, or predicts a number for each.

    A text, or a pair as `{"text", "text_pair"}`, gives its best `{"label", "score"}`, as in the stock pipeline. In
    regression the score is the predicted number. A multi-label model gives the list of the labels whose score is above
    their threshold, which is 0.5 unless it was chosen on validation data.

    Keyword Args:
        top_k (int | None): Return a list of this many labels, best first, or with None of all labels.
        threshold (float): Return only labels whose score is above this, whatever thresholds the model has. If a text's
            best class falls short, its `label` is None.
        truncation (bool): Cut a long text to the model's window, instead of reading all of it. Its result then has
            `"truncated": True`.
        phrases (bool): For a recursive network, add the `text` and its `phrases`. Each is
            `{"start", "end", "depth", "label", "score"}`, and comes before its parts. A notebook draws such a result.
        given_trees (bool): For a recursive network, read each input as a bracketed tree, instead of finding its
            brackets.
    """

    parameters_class = ClassificationParameters
    writers = ANNOTATION_WRITERS
    export_plan = staticmethod(classification_plan)

    def __init__(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, **options: Any) -> None:
        self.labels, self.problem_type = label_names(model.config), problem_type_of(model.config)
        self.is_pair, self.calibration = getattr(model.config, "is_pair", None), Calibration.of(model.config)
        super().__init__(model, tokenizer, **options)

    def parameters(self, **given: Any) -> ClassificationParameters:
        parameters: Any = super().parameters(**given)
        if not reads_trees(self.model.config):
            parameters.refuse_trees()
        if parameters.phrases and self.problem_type != SINGLE_LABEL:
            raise UserError(f"`phrases` gives each phrase one class, and this model is for {self.problem_type}.")
        return parameters

    def read(self, inputs: Inputs) -> Groups:
        return super().read(as_table_if_trees(inputs, self.parameters().given_trees))

    def check_input(self, item: Any, parameters: Any) -> Example:
        example = super().check_input(item, parameters)
        return {"tree": parse_tree(example["text"])} if getattr(parameters, "given_trees", False) else example

    def run(self, items: Iterator[Example], parameters: Any) -> Iterator[Any]:
        if isinstance(parameters, ClassificationParameters) and (parameters.phrases or parameters.given_trees):
            return self._run_on_trees(items, parameters)
        return super().run(items, parameters)

    def _run_on_trees(self, items: Iterator[Example], parameters: ClassificationParameters) -> Iterator[Any]:
        for batch in self.batches(items):
            if parameters.given_trees:
                texts = [example["tree"].text for example in batch]
                found = list(given_phrases(self.runner, [example["tree"] for example in batch]))
            else:
                found = list(own_phrases(self.runner, texts := [example["text"] for example in batch]))
            results = self._best_labels(np.stack([nodes.root for nodes in found]), parameters)
            for result, text, nodes in zip(results, texts, found, strict=True):
                if parameters.phrases:
                    phrases = listed_phrases(nodes, self.labels, self.calibration)
                    result = LabelledPhrases(result | {"text": text, "phrases": phrases}, self.labels)
                yield result

    def annotate(self, rows: Iterable[tuple[int, TextRow]]) -> Iterator[Prediction]:
        if self.parameters().phrases:
            raise UserError("This output has one label for each text. `predict` gives `phrases`, as plain JSON lines.")
        return super().annotate(rows)

    @staticmethod
    def scorer(task: Any, model: PreTrainedModel, dataset: Any) -> Any:
        from hf_reprlearn.tasks.classification.scoring import classification_scorer  # which imports `datasets`

        return classification_scorer(task, model, dataset)


class MultipleChoicePipeline(ExamplePipeline):
    """Picks the best choice for a question.

    An input is `{"text", "choices"}`, or one string with tabs between the text and the choices. It gives
    `{"label", "choice", "score"}`, where `label` is the index of the choice.

    Keyword Args:
        top_k (int | None): Return a list of this many choices, best first, or with None of all.
        truncation (bool): Cut a long text to the model's window, instead of reading all of it. Its result then has
            `"truncated": True`.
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
