"""The question-answering pipeline, which transformers 5 no longer has."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import tee
from typing import Any

from transformers import Pipeline

from hf_reprlearn.errors import UserError, suggestion
from hf_reprlearn.options import convert_all, field_types
from hf_reprlearn.runtime.texts import check_text
from hf_reprlearn.sharing.private_repos import PrivateByDefault
from hf_reprlearn.tasks.display import Answer, Results
from hf_reprlearn.tasks.pipeline import is_many
from hf_reprlearn.tasks.question_answering.predictor import Findings, Settings, read, saved_settings

_OF_NO_EFFECT = ("batch_size", "num_workers", "padding", "truncation", "framework", "use_fast")


class QuestionAnsweringPipeline(PrivateByDefault, Pipeline):
    """Gives a `question` about a `context` its answer as `{"score", "start", "end", "answer"}`.

    It is called as in transformers 4: with the two texts, with lists of them, or with one or many dicts of them. One
    question, also in a list, gives one result, and with `top_k` above 1 a result is a list. An iterable that is no list
    is streamed.

    Args:
        top_k: Give so many answers, best first.
        handle_impossible_answer: Allow the answer "", which starts and ends at 0.
        null_threshold: By how much its log-probability must lead.
        max_answer_len: The most tokens in an answer.
        max_seq_len: The tokens in one window.
        doc_stride: The tokens that neighbouring windows share.
        max_question_len: A question is cut after so many tokens.
        align_to_words: Widen an answer to whole words.
    """

    _load_tokenizer = True

    def __call__(self, *inputs: Any, question: Any = None, context: Any = None, **parameters: Any) -> Any:
        inputs += tuple(parameters.pop(name) for name in ("X", "data") if name in parameters)
        given = self._postprocess_params, self._sanitize_parameters(**parameters)[2]
        settings = Settings().updated(saved_settings(self.model.config), *given)
        if len(inputs) == 2 and question is None and context is None and not isinstance(inputs[0], Mapping):
            (question, context), inputs = inputs, ()
        if bool(inputs) == (question is not None or context is not None):
            raise UserError("Give either `question` and `context`, or dicts of the two.")
        items: Any = list(inputs) if inputs else _paired(question, context)
        if len(inputs) == 1:
            items = inputs[0]
        if isinstance(items, Mapping) and isinstance(items.get("question"), list):  # as `Dataset.map` gives a batch
            items = _paired(items["question"], items.get("context"))
        if not is_many(items):
            items = [items]
        results = self._stream(items, settings)
        if not isinstance(items, list | tuple):
            return results
        return next(results) if len(items) == 1 else Results(results)

    def _sanitize_parameters(self, **parameters: Any) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        given = {name: value for name, value in parameters.items() if name not in _OF_NO_EFFECT and value is not None}
        known = field_types(Settings)
        if unknown := given.keys() - known.keys():
            name = min(unknown)
            raise UserError(f"This pipeline has no {name!r}.{suggestion(name, known)} It takes {', '.join(known)}.")
        return {}, {}, convert_all(given, known, "The pipeline")

    def preprocess(self, item: Any) -> dict[str, str]:
        if not isinstance(item, Mapping) or not item.keys() >= {"question", "context"}:
            raise UserError(f"This model reads a question and its context, as a dict of the two. It got {item!r:.60}.")
        for name in ("question", "context"):
            if not check_text(item[name]):
                raise UserError(f"A {name} is empty.")
        return {name: item[name] for name in ("question", "context")}

    def _forward(self, examples: Iterable[dict[str, str]], settings: Settings) -> Iterator[Findings]:
        return read(self.model, self.tokenizer, examples, settings)

    def postprocess(self, findings: Findings, settings: Settings, asked: Mapping[str, str] | None = None) -> Any:
        answers = Results(Answer(answer._asdict(), asked) for answer in findings.answers(settings))
        return answers[0] if settings.top_k == 1 else answers

    def _stream(self, items: Iterable[Any], settings: Settings) -> Iterator[Any]:
        examples, copies = tee(map(self.preprocess, items))
        for found, asked in zip(self._forward(examples, settings), copies, strict=True):
            yield self.postprocess(found, settings, asked)


def _listed(side: Any) -> list[Any]:
    return list(side) if isinstance(side, Iterable) and not isinstance(side, str) else [side]


def _paired(question: Any, context: Any) -> list[dict[str, Any]]:
    """A single text goes with each of a list."""
    questions, contexts = _listed(question), _listed(context)
    if isinstance(question, str):
        questions *= len(contexts)
    elif isinstance(context, str):
        contexts *= len(questions)
    if len(questions) != len(contexts):
        raise UserError(f"There are {len(questions)} questions, but {len(contexts)} contexts.")
    return [{"question": asked, "context": passage} for asked, passage in zip(questions, contexts, strict=True)]
