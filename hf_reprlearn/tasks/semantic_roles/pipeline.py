"""The pipeline of semantic role labelling."""

from collections.abc import Iterator
from typing import Any

from hf_reprlearn.runtime.texts import in_buffers
from hf_reprlearn.tasks.semantic_roles.predictor import Frame, find_frames
from hf_reprlearn.tasks.sentence_pipeline import Document, SentencePipeline


class SemanticRolesPipeline(SentencePipeline):
    """Gives a text a list of its predicates, each `{"word", "start", "end", "score", "arguments"}`.

    `score` is the probability that the word is a predicate. An argument is `{"role", "word", "start", "end"}`.

    Args:
        is_split_into_words: Split words only at spaces, and end a sentence at each line's end too.
    """

    def run(self, items: Iterator[Document], parameters: Any) -> Iterator[list[dict[str, Any]]]:
        for texts in in_buffers(items, lambda text: len(text.text)):
            rows = [{"tokens": words} for text in texts for words in text.sentences]
            frames = iter(find_frames(self.model, self.tokenizer, rows))
            for text in texts:
                found, first = [], 0
                for words in text.sentences:
                    found += [_with_offsets(frame, text, first) for frame in next(frames)]
                    first += len(words)
                yield found


def _with_offsets(frame: Frame, text: Document, first: int) -> dict[str, Any]:
    """Describe a frame of the sentence that starts at word `first` of the text."""
    arguments = [{"role": role} | text.span(first + start, first + end - 1) for start, end, role in frame.arguments]
    return text.span(first + frame.predicate, first + frame.predicate) | {"score": frame.score, "arguments": arguments}
