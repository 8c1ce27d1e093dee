"""The base of the pipelines that find spans of words in the sentences of a text."""

import dataclasses
from typing import Any, ClassVar, NamedTuple

from hf_reprlearn.runtime.inputs import Groups, Inputs
from hf_reprlearn.runtime.words import WordParameters, split_text
from hf_reprlearn.tasks.pipeline import TaskPipeline
from hf_reprlearn.text.sentences import sentence_offsets
from hf_reprlearn.text.typography import Offsets


class Document(NamedTuple):
    """A text, its `sentences` as lists of words, and the character offsets of all those words."""

    text: str
    sentences: list[list[str]]
    offsets: list[Offsets]

    def span(self, first: int, last: int) -> dict[str, Any]:
        """Return `{"word", "start", "end"}` for the words from `first` to `last`, counted through the whole text."""
        start, end = self.offsets[first][0], self.offsets[last][1]
        return {"word": self.text[start:end], "start": start, "end": end}


class SentencePipeline(TaskPipeline):
    """Gives `run` each text as a `Document`.

    With `is_split_into_words`, words are split only at spaces, every line break ends a sentence too, and a list of
    strings is one text.
    """

    parameters_class: ClassVar[type] = WordParameters

    def read(self, inputs: Inputs) -> Groups:
        return inputs.read(keep_spaces=True)

    def check_input(self, item: Any, parameters: WordParameters) -> Document:
        if parameters.is_split_into_words and parameters.split_into is None:
            parameters = dataclasses.replace(parameters, split_into=_sentences_and_lines)
        split = split_text(item, self.tokenizer, parameters)
        return Document(split.text, [sentence.words for sentence in split.sentences], split.offsets)


def _sentences_and_lines(text: str) -> list[Offsets]:
    return sentence_offsets(text, "sentences") + sentence_offsets(text, "lines")
