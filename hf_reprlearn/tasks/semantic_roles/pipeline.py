"""The pipeline of semantic role labelling."""

from collections.abc import Iterator, Mapping
from itertools import accumulate
from typing import Any

from hf_reprlearn.errors import UserError
from hf_reprlearn.runtime.texts import in_buffers
from hf_reprlearn.runtime.words import WordParameters
from hf_reprlearn.tasks.semantic_roles.predictor import Frame, find_frames
from hf_reprlearn.tasks.sentence_pipeline import Document, SentencePipeline
from hf_reprlearn.text.quoting import shortened

_ADVICE = "Write each as [start, end], the offsets of a word in characters."


class SemanticRolesPipeline(SentencePipeline):
    """Finds the predicates of a text, and the arguments of each with their roles.

    A text gives a list of `{"word", "start", "end", "score", "arguments"}`, where `score` is the probability that the
    word is a predicate. An argument is `{"role", "word", "start", "end"}`.

    An input may also be `{"text": ..., "predicates": [[start, end], ...]}`, with the offsets of one word each. The
    result then has exactly those predicates, in the order of the text.

    Keyword Args:
        split_into (str | Callable): What a text is split into: "sentences", "blocks", "lines", "paragraphs", "none", or
            a function that returns sentences. By default as the model was trained.
        is_split_into_words (bool): Split words only at spaces, and also end a sentence at the end of each line.
    """

    def check_input(self, item: Any, parameters: WordParameters) -> Any:
        """Return the `Document`, and the indices of its given predicates among all its words, or None."""
        if not (isinstance(item, Mapping) and "predicates" in item):
            return super().check_input(item, parameters), None
        text = super().check_input(item.get("text"), parameters)
        if not isinstance(given := item["predicates"], list | tuple):
            raise UserError(f"The predicates {given!r:.60} are not a list. {_ADVICE}")
        words = {offsets: at for at, offsets in enumerate(text.offsets)}
        return text, {_word_at(predicate, words, text.text) for predicate in given}

    def run(self, items: Iterator[tuple[Document, set[int] | None]], parameters: Any) -> Iterator[list[dict[str, Any]]]:
        for texts in in_buffers(items, lambda item: len(item[0].text)):
            rows = [list(_rows(text, given)) for text, given in texts]
            frames = {}
            for are_given in (False, True):
                alike = [row for own in rows for row in own if ("predicates" in row) == are_given]
                frames[are_given] = iter(find_frames(self.model, self.tokenizer, alike) if alike else ())
            for (text, given), own in zip(texts, rows, strict=True):
                found = ((frame, row["first"]) for row in own for frame in next(frames[given is not None]))
                yield [_with_offsets(frame, text, first) for frame, first in found]


def _word_at(predicate: Any, words: Mapping[Any, int], text: str) -> int:
    edges = (predicate.get("start"), predicate.get("end")) if isinstance(predicate, Mapping) else predicate
    try:
        return words[tuple(edges)]
    except (KeyError, TypeError):
        raise UserError(
            f"The predicate {predicate!r:.60} is not one word of {shortened(text, 40)!r}. {_ADVICE}"
        ) from None


def _rows(text: Document, given: set[int] | None) -> Iterator[dict[str, Any]]:
    """Yield each sentence with the index of its `first` word. If predicates are given, only those that have one."""
    for first, words in zip(accumulate(map(len, text.sentences), initial=0), text.sentences, strict=False):
        if given is None:
            yield {"tokens": words, "first": first}
        elif predicates := [at for at in range(len(words)) if first + at in given]:
            yield {"tokens": words, "first": first, "predicates": predicates}


def _with_offsets(frame: Frame, text: Document, first: int) -> dict[str, Any]:
    """Describe a frame of the sentence that starts at word `first` of the text."""
    arguments = [{"role": role} | text.span(first + start, first + end - 1) for start, end, role in frame.arguments]
    return text.span(first + frame.predicate, first + frame.predicate) | {"score": frame.score, "arguments": arguments}
