"""Splitting raw text into sentences of words, for the pipelines that find spans of words in it."""

from itertools import pairwise
from typing import Any, ClassVar, NamedTuple

from hf_reprlearn.runtime.entities import WordParameters, words_of
from hf_reprlearn.runtime.inputs import Groups, Inputs
from hf_reprlearn.tasks.pipeline import TaskPipeline
from hf_reprlearn.text.sentences import sentence_starts


class SplitText(NamedTuple):
    """A text, its `sentences` as lists of words, and the character offsets of all those words."""

    text: str
    sentences: list[list[str]]
    offsets: list[tuple[int, int]]

    def span(self, first: int, last: int) -> dict[str, Any]:
        """Return `{"word", "start", "end"}` for the words from `first` to `last`, counted through the whole text."""
        start, end = self.offsets[first][0], self.offsets[last][1]
        return {"word": self.text[start:end], "start": start, "end": end}


class SentencePipeline(TaskPipeline):
    """Gives `run` each text as a `SplitText`.

    An empty line ends a sentence too. With `is_split_into_words`, words are split only at spaces, every line break ends
    a sentence, and a list of strings is one text.
    """

    parameters_class: ClassVar[type] = WordParameters

    def read(self, inputs: Inputs) -> Groups:
        return inputs.read(keep_spaces=True)

    def check_input(self, item: Any, parameters: WordParameters) -> SplitText:
        text, found = words_of(item, self.tokenizer, parameters.is_split_into_words)
        words, offsets = found
        gaps = (text.count("\n", before[1], after[0]) for before, after in pairwise(offsets))
        starts = {at for at, ends in enumerate(gaps, 1) if ends >= (1 if parameters.is_split_into_words else 2)}
        edges = sorted({0, *starts, *sentence_starts(found), len(words)})
        return SplitText(text, [words[start:end] for start, end in pairwise(edges)], offsets)
