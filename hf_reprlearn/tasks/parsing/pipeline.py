"""The pipeline of dependency parsing."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from hf_reprlearn.runtime.parsing.predictor import (
    ExportedParsingPredictor,
    ParsingParameters,
    ParsingPredictor,
    Result,
    Text,
)
from hf_reprlearn.tasks.parsing.drawing import TextTrees
from hf_reprlearn.tasks.parsing.predictor import parser_of
from hf_reprlearn.tasks.parsing.writing import WRITERS
from hf_reprlearn.tasks.pipeline import TaskPipeline
from hf_reprlearn.tasks.word_features import features_plan


class ParsingPipeline(TaskPipeline, ParsingPredictor):
    """Splits raw text into sentences and words, and parses each sentence into a dependency tree.

    A text gives a list of its sentences, each `{"text", "start", "end", "words", "multiword_tokens"}`.

    A word is `{"id", "word", "start", "end", "upos", "head", "relation", "score"}`. Ids count from 1 in each sentence,
    and `head` is an id, or 0 for the root. `score` is the marginal probability of that arc. Offsets count from the
    start of the text. A multiword token is `{"first", "last", "start", "end"}`, with the ids of its words.

    Keyword Args:
        decoding (str): "mst", or "eisner" for trees without crossing arcs. By default as the model was trained.
        split_into (str | Callable): "lines", "none" or another of a tagger's rules, or a function, in place of the
            model's own sentence splitting.
        is_split_into_words (bool): Take the words as given: a list is a sentence, and so is each line of a string.
    """

    writers = WRITERS
    export_plan = staticmethod(partial(features_plan, ExportedParsingPredictor))

    def __init__(self, model: Any, tokenizer: Any, **options: Any) -> None:
        self.parser = parser_of(model, tokenizer)
        super().__init__(model, tokenizer, **options)

    def run(self, items: Iterator[Text], parameters: ParsingParameters) -> Iterator[Result]:
        return map(TextTrees, ParsingPredictor.run(self, items, parameters))
