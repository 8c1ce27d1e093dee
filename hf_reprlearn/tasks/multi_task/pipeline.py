"""The pipeline of a model with several heads."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from transformers import PreTrainedModel

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.columns import NO_PREFERENCE
from hf_reprlearn.runtime.classes import TextLabelParameters
from hf_reprlearn.runtime.entities import EntityParameters
from hf_reprlearn.runtime.inputs import Groups, Inputs
from hf_reprlearn.runtime.texts import check_text, in_buffers, is_words
from hf_reprlearn.tasks.classification.pipeline import ClassificationPipeline
from hf_reprlearn.tasks.pipeline import TaskPipeline
from hf_reprlearn.tasks.tagging.pipeline import TaggingPipeline
from hf_reprlearn.text.heads import TAGGING
from hf_reprlearn.text.schemes import OUTSIDE
from hf_reprlearn.tokenization import WordTokenizer


@dataclass(frozen=True, kw_only=True)
class MultiTaskParameters(EntityParameters, TextLabelParameters):
    """Each goes to the heads that take it. --head_name runs one head alone."""

    def __post_init__(self) -> None:
        EntityParameters.__post_init__(self)
        TextLabelParameters.__post_init__(self)


class MultiTaskPipeline(TaskPipeline):
    """Runs every head of a multi-task model.

    A text gives a dictionary that has, under each head's name, what that head's own pipeline gives. A pair,
    `{"text", "text_pair"}`, goes to the heads that read pairs, and a single text to the others. The encoder runs once
    for each head. A parameter goes to the heads that take it.

    Keyword Args:
        aggregation_strategy (str): For taggers, "first" or "simple" group words into spans, and "none" gives every
            word.
        ignore_labels (list[str]): Types or tags for taggers to leave out.
        threshold (float): Return only the spans and labels whose score is above this.
        split_into (str | Callable): What a text is split into: "sentences", "blocks", "lines", "paragraphs", "none", or
            a function that returns sentences. By default as the model was trained.
        is_split_into_words (bool): Take the words as given: in a list, or between the spaces of a string.
        top_k (int | None): For classifiers, return a list of this many labels, best first, or with None of all labels.
        truncation (bool): For classifiers, cut a long text to the model's window, instead of reading all of it.
    """

    parameters_class = MultiTaskParameters

    def __init__(self, model: PreTrainedModel, tokenizer: WordTokenizer, **options: Any) -> None:
        super().__init__(model, tokenizer, **options)
        self.heads: dict[str, Any] = {
            head["name"]: (TaggingPipeline if head["task"] == TAGGING else ClassificationPipeline)(
                model.single_task(head["name"]),
                tokenizer,
                task=head["task"],
                device=options.get("device", model.device),
            )
            for head in model.config.task_heads
        }

    def read(self, inputs: Inputs) -> Groups:
        classifiers = (head for head in self.heads.values() if isinstance(head, ClassificationPipeline))
        return inputs.read(next((head.columns for head in classifiers), NO_PREFERENCE))

    def check_input(self, item: Any, parameters: MultiTaskParameters) -> Any:
        if parameters.is_split_into_words and is_words(item):
            return item
        if isinstance(item, tuple) and len(item) == 2:
            item = {"text": item[0], "text_pair": item[1]}
        is_pair = isinstance(item, Mapping)
        if not any(head.model.config.is_pair == is_pair for head in self.heads.values()):
            wanted = "single texts" if is_pair else "pairs, each a dict of text and text_pair"
            raise UserError(f"This model's heads read {wanted}. It got {item!r:.60}.")
        return item if is_pair else check_text(item)

    def run(self, items: Iterator[Any], parameters: MultiTaskParameters) -> Iterator[dict[str, Any]]:
        for held in in_buffers(items, lambda item: len(str(item))):
            results: list[dict[str, Any]] = [{} for _ in held]
            for name, head in self.heads.items():
                places = [at for at, item in enumerate(held) if isinstance(item, Mapping) == head.model.config.is_pair]
                texts, own = (held[at] for at in places), parameters
                if isinstance(head, TaggingPipeline):
                    own = self._for_tagger(parameters, head)
                else:
                    texts = (" ".join(text) if is_words(text) else text for text in texts)
                checked: Any = (head.check_input(text, own) for text in texts)
                for at, found in zip(places, head.run(checked, own), strict=True):
                    results[at][name] = found
            yield from results

    def _for_tagger(self, parameters: MultiTaskParameters, head: TaggingPipeline) -> Any:
        """Leave out the `ignore_labels` that only other heads have. One that no head has stays, and is refused."""
        taggers = [each for each in self.heads.values() if isinstance(each, TaggingPipeline)]
        foreign = {label for each in taggers for label in each.label_names} - head.label_names
        return head.parameters(
            aggregation_strategy=parameters.aggregation_strategy,
            is_split_into_words=parameters.is_split_into_words,
            split_into=parameters.split_into,
            threshold=parameters.threshold,
            ignore_labels=[OUTSIDE if label in foreign else label for label in parameters.ignore_labels],
        )
