"""The tagging pipeline."""

from collections.abc import Iterator
from typing import Any

from transformers import PreTrainedModel, PreTrainedTokenizerBase

from hf_reprlearn.errors import UserError
from hf_reprlearn.runtime.entities import Entities, TaggerParameters
from hf_reprlearn.runtime.texts import BATCH_TOKENS
from hf_reprlearn.tasks.display import TextEntities
from hf_reprlearn.tasks.pipeline import TaskPipeline
from hf_reprlearn.tasks.tagging.annotation import EntityAnnotator
from hf_reprlearn.tasks.tagging.export_plan import tagging_plan
from hf_reprlearn.tasks.tagging.name_conversion import NameListConversion
from hf_reprlearn.tasks.tagging.predictor import Tagger
from hf_reprlearn.tasks.writers import ANNOTATION_WRITERS
from hf_reprlearn.text.splitting import SplitText


class TaggingPipeline(TaskPipeline, EntityAnnotator):
    """Finds entities, chunks or word classes in raw text of any length. A CRF is decoded with Viterbi.

    A text gives a list of `{"entity_group", "score", "word", "start", "end"}`, where `word` is `text[start:end]`.
    `score` is the probability of the span, or for a model without `score_calibration` the mean probability of its tags.
    Texts are batched by length, so `batch_size` is not needed.

    Keyword Args:
        aggregation_strategy (str): "first" or "simple" group words into spans. "none" gives every word with its
            `entity` (the tag) and `index`. Word classes, such as parts of speech, are never grouped.
        ignore_labels (list[str]): Types or tags to leave out. The words outside all spans are returned only if this is
            empty.
        threshold (float): Return only the spans or words whose score is above this.
        split_into (str | Callable): What a text is split into: "sentences", "blocks", "lines", "paragraphs", "none", or
            a function that returns sentences. By default as the model was trained.
        is_split_into_words (bool): Take the words as given: in a list, or between the spaces of a string.
        names_file (str): A list of names or patterns that are always found, in place of one that is saved with the
            model. "none" turns that off.
        batch_tokens (int): The most tokens in one batch, padding included. It is set only when the pipeline is built.
    """

    writers = ANNOTATION_WRITERS
    conversion_class = NameListConversion
    export_plan = staticmethod(tagging_plan)

    def __init__(
        self,
        model: PreTrainedModel,
        tokenizer: PreTrainedTokenizerBase,
        batch_tokens: int = BATCH_TOKENS,
        **options: Any,
    ) -> None:
        self.tagger = Tagger(model, tokenizer, batch_tokens)
        super().__init__(model, self.tagger.tokenizer, **options)

    def __call__(self, inputs: Any, **parameters: Any) -> Any:
        """Tag one text or many.

        Args:
            inputs: One text, a collection of texts, or an iterator of them.
            **parameters: The keyword arguments that the class lists. They override those that the pipeline was built
                with.

        Returns:
            For one text a list of its entities, for a collection a list of such lists, and for an iterator an iterator
                of them.
        """
        if self.is_one(inputs) and not isinstance(inputs, str):
            raise UserError(f"The pipeline got {inputs!r:.60}. Give it a text, or a list of texts.")
        return super().__call__(inputs, **parameters)

    def run(self, items: Iterator[str | SplitText], parameters: TaggerParameters) -> Iterator[Entities]:
        for found in self.tag(items, parameters):
            yield from map(TextEntities, self.entities(found, parameters), found.split.texts)

    @staticmethod
    def scorer(task: Any, model: PreTrainedModel, dataset: Any) -> Any:
        from hf_reprlearn.tasks.tagging.scoring import tagging_scorer  # which imports `datasets`

        return tagging_scorer(task, model, dataset)
