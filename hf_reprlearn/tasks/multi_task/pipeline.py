"""The pipelines of semantic roles, of coreference, and of several tasks at once."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from typing import Any, ClassVar, NamedTuple

from transformers import Pipeline, PreTrainedModel

from hf_reprlearn.errors import UserError
from hf_reprlearn.runtime.texts import check_names, check_text, in_buffers, is_words, join_words
from hf_reprlearn.sharing.private_repos import PrivateByDefault
from hf_reprlearn.tasks.classification.pipeline import ClassificationPipeline
from hf_reprlearn.tasks.coreference.predictor import Clusters, find_clusters
from hf_reprlearn.tasks.pipeline import is_many
from hf_reprlearn.tasks.semantic_roles.predictor import Frame, find_frames
from hf_reprlearn.tasks.tagging.pipeline import TaggingPipeline
from hf_reprlearn.text.heads import TAGGING
from hf_reprlearn.text.sentences import sentence_starts
from hf_reprlearn.text.words import SPACE_PATTERN, split_words
from hf_reprlearn.tokenization import WordTokenizer


class TextsPipeline(PrivateByDefault, Pipeline):
    """Takes a text, a list of texts, or any other iterable, which is streamed. It has the parameters in `known`.

    With `is_split_into_words` a list of strings is one text, as it is for a tagger.
    """

    _load_tokenizer = True
    known: ClassVar[tuple[str, ...]]

    def __call__(self, inputs: Any, **parameters: Any) -> Any:
        options = self._forward_params | self._sanitize_parameters(**parameters)[1]
        if not is_many(inputs) or (options.get("is_split_into_words") and is_words(inputs) and inputs):
            return next(self._stream([inputs], options))
        results = self._stream(inputs, options)
        return list(results) if isinstance(inputs, list | tuple) else results

    def _sanitize_parameters(self, batch_size: int | None = None, **parameters: Any) -> tuple[dict[str, Any], ...]:
        check_names(parameters, self.known)
        return {}, parameters, {}

    def _stream(self, items: Iterable[Any], options: dict[str, Any]) -> Iterator[Any]:
        is_split = options.get("is_split_into_words")
        checked = (item if is_split and is_words(item) else self.preprocess(item) for item in items)
        for held in in_buffers(checked, lambda item: len(str(item))):
            yield from self._forward(held, **options)

    def preprocess(self, item: Any) -> Any:
        return check_text(item)

    def postprocess(self, result: Any) -> Any:
        return result


class _Text(NamedTuple):
    """A text's `sentences` of words, and the offsets of all those words."""

    text: str
    sentences: list[list[str]]
    offsets: list[tuple[int, int]]

    def span(self, first: int, last: int) -> dict[str, Any]:
        start, end = self.offsets[first][0], self.offsets[last][1]
        return {"word": self.text[start:end], "start": start, "end": end}


def _split(text: str | list[str], tokenizer: WordTokenizer, is_split_into_words: bool) -> _Text:
    """An empty line ends a sentence too. So does every line's end, in text that is already split."""
    if isinstance(text, str):
        found = split_words(text, SPACE_PATTERN) if is_split_into_words else tokenizer.split(text)
    else:
        text, found = join_words(text)
    words, offsets = found
    gaps = (text.count("\n", before[1], after[0]) for before, after in pairwise(offsets))
    starts = {at for at, ends in enumerate(gaps, 1) if ends >= (1 if is_split_into_words else 2)}
    edges = sorted({0, *starts, *sentence_starts(found), len(words)})
    return _Text(text, [words[start:end] for start, end in pairwise(edges)], offsets)


class SemanticRolesPipeline(TextsPipeline):
    """Gives a text a list of its predicates, each `{"word", "start", "end", "score", "arguments"}`.

    `score` is the probability that the word is a predicate. An argument is `{"role", "word", "start", "end"}`.

    Args:
        is_split_into_words: Split words only at spaces, and end a sentence at each line's end too.
    """

    known = ("is_split_into_words",)

    def _forward(self, items: list[str], is_split_into_words: bool = False) -> Iterator[list[dict[str, Any]]]:
        texts = [_split(item, self.tokenizer, is_split_into_words) for item in items]
        rows = [{"tokens": words} for text in texts for words in text.sentences]
        frames = iter(find_frames(self.model, self.tokenizer, rows))
        for text in texts:
            found, first = [], 0
            for words in text.sentences:
                found += [_written(frame, text, first) for frame in next(frames)]
                first += len(words)
            yield found


def _written(frame: Frame, text: _Text, first: int) -> dict[str, Any]:
    arguments = [{"role": role} | text.span(first + start, first + end - 1) for start, end, role in frame.arguments]
    return text.span(first + frame.predicate, first + frame.predicate) | {"score": frame.score, "arguments": arguments}


class CoreferencePipeline(TextsPipeline):
    """Gives a text a list of clusters, each a list of `{"word", "start", "end"}`, in the order of the text.

    Args:
        singletons: False leaves out the clusters of one mention, if the model learnt to give any.
        is_split_into_words: Split words only at spaces, and end a sentence at each line's end too.
    """

    known = ("singletons", "is_split_into_words")

    def _forward(self, items: list[str], singletons: bool = True, is_split_into_words: bool = False) -> Iterator[Any]:
        for text in (_split(item, self.tokenizer, is_split_into_words) for item in items):
            clusters: Clusters = find_clusters(self.model, self.tokenizer, text.sentences)
            yield [[text.span(*each) for each in cluster] for cluster in clusters if singletons or len(cluster) > 1]


class MultiTaskPipeline(TextsPipeline):
    """Gives a text a dictionary that has, under each head's name, what that head's own pipeline gives.

    A pair, `{"text", "text_pair"}`, goes to the heads that read pairs, and a single text to the others. Each head has
    the encoder read the text again. A parameter goes to the heads that take it.
    """

    known = ("aggregation_strategy", "ignore_labels", "is_split_into_words", "top_k")

    def __init__(self, model: PreTrainedModel, tokenizer: WordTokenizer, **kwargs: Any) -> None:
        super().__init__(model, tokenizer, **kwargs)
        self.heads = {
            head["name"]: (TaggingPipeline if head["task"] == TAGGING else ClassificationPipeline)(
                model.single_task(head["name"]), tokenizer, task=head["task"], device=kwargs.get("device", model.device)
            )
            for head in model.config.task_heads
        }

    def preprocess(self, item: Any) -> Any:
        if isinstance(item, tuple) and len(item) == 2:
            item = {"text": item[0], "text_pair": item[1]}
        is_pair = isinstance(item, Mapping)
        if not any(head.model.config.is_pair == is_pair for head in self.heads.values()):
            wanted = "single texts" if is_pair else "pairs, each a dict of text and text_pair"
            raise UserError(f"This model's heads read {wanted}. It got {item!r:.60}.")
        return item if is_pair else check_text(item)

    def _forward(self, items: list[Any], **options: Any) -> list[dict[str, Any]]:
        results: list[dict[str, Any]] = [{} for _ in items]
        for name, head in self.heads.items():
            places = [at for at, item in enumerate(items) if isinstance(item, Mapping) == head.model.config.is_pair]
            texts, tags = (items[at] for at in places), isinstance(head, TaggingPipeline)
            own = {key: value for key, value in options.items() if (key == "top_k") != tags}
            if not tags:
                texts = (" ".join(text) if is_words(text) else text for text in texts)
            elif "ignore_labels" in own:
                own["ignore_labels"] = self._ignored(own["ignore_labels"], head)
            for at, found in zip(places, head(texts, **own), strict=True):
                results[at][name] = found
        return results

    def _ignored(self, labels: str | Iterable[str], head: TaggingPipeline) -> list[str]:
        """Leave out the labels that only other heads have. One that none has stays, to be refused."""
        taggers = [each for each in self.heads.values() if isinstance(each, TaggingPipeline)]
        foreign = {label for each in taggers for label in each.label_names} - head.label_names
        return [label for label in ([labels] if isinstance(labels, str) else labels) if label not in foreign]
