"""The question-answering pipeline, which transformers 5 no longer has."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import tee
from typing import Any

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.files import STDIN, display_name
from hf_reprlearn.formats.json import read_jsonl
from hf_reprlearn.options import given_values, option
from hf_reprlearn.runtime.inputs import Groups, Inputs, Line
from hf_reprlearn.runtime.texts import check_text, each_input
from hf_reprlearn.tasks.display import Answer, Results
from hf_reprlearn.tasks.pipeline import TaskPipeline
from hf_reprlearn.tasks.question_answering.predictor import Settings, read, saved_settings
from hf_reprlearn.tasks.question_answering.records import questions_of, read_questions


@dataclass(frozen=True, kw_only=True)
class AnswerParameters(Settings):
    """Reading passages and choosing answers. The defaults are those that the model was trained with."""

    context: str | None = option("The passage, if each input is a question about it.")


class QuestionAnsweringPipeline(TaskPipeline):
    """Finds the answer to a question in a passage, as the pipeline of transformers 4 did.

    An answer is `{"score", "start", "end", "answer"}`. If the end of a question was cut, its answers have
    `"truncated": True`. The settings that a recipe saved with the model replace the defaults below.

    Keyword Args:
        context (str): The passage, if each input is only a question. Give it when the pipeline is built.
        max_seq_len (int): The tokens in one window. By default at most 384, or the whole window of a recipe's model.
        doc_stride (int): The tokens that neighbouring windows share. By default half a window, and at most 128.
        max_question_len (int): The most tokens of a question that are read. By default 64.
        max_answer_len (int): The most tokens in an answer. By default 15.
        top_k (int): With more than 1, each result is a list of this many answers, best first.
        align_to_words (bool): Widen an answer to whole words, as is the default.
        handle_impossible_answer (bool): Allow giving no answer.
        null_threshold (float): How far the log-probability of no answer must be above that of the best answer. Setting
            it implies `handle_impossible_answer`.
    """

    parameters_class = AnswerParameters
    ignored_parameters = ("batch_size", "num_workers", "padding", "truncation", "framework", "use_fast")
    default_model = "distilbert/distilbert-base-cased-distilled-squad"  # as in transformers 4

    def __call__(self, *inputs: Any, question: Any = None, context: Any = None, **parameters: Any) -> Any:
        """Answer one question or many.

        Args:
            *inputs: Dictionaries of `question` and `context`, or a collection or an iterator of those. Two texts are a
                question and its context.
            question: In place of `inputs`, a question or a list of them.
            context: The passage, or a list of them. A single question or passage is paired with each of the others.
            **parameters: The keyword arguments that the class lists.

        Returns:
            For one question, also in a list, its result. For any other collection a list of results, and for an
                iterator an iterator of them.
        """
        inputs += tuple(parameters.pop(name) for name in ("X", "data") if name in parameters)
        if len(inputs) == 2 and question is None and context is None and not isinstance(inputs[0], Mapping):
            (question, context), inputs = inputs, ()
        if bool(inputs) == (question is not None or context is not None):
            raise UserError("Give either `question` and `context`, or dicts of the two.")
        items: Any = inputs[0] if len(inputs) == 1 else inputs
        if isinstance(items, Mapping) and not self.is_one(items.get("question")):  # as `Dataset.map` gives a batch
            question, context, inputs = items["question"], items.get("context"), ()
        given = [items] if inputs else [question, context]
        results = super().__call__(items if inputs else _paired(question, context), **parameters)
        is_list = all(isinstance(each, list | tuple if inputs else str | list | tuple) for each in given)
        return results[0] if is_list and len(results) == 1 else results

    def parameters(self, **given: Any) -> AnswerParameters:
        checked = super().parameters(**given)
        changed = given_values(checked, [*self.defaults, *self.normalize_parameters(given)])
        return AnswerParameters().updated(saved_settings(self.model.config), changed)

    def read(self, inputs: Inputs) -> Groups:
        """With a `context`, each text is a question. Otherwise a file has both, and standard input has JSON lines."""
        if self.parameters().context is not None:
            return inputs.read()
        if inputs.texts or inputs.text_column_names:
            raise UserError("Give questions with a --context, or JSON lines with `question` and `context`.")
        if inputs.path == STDIN:
            return map(_json_questions, inputs.lines())
        return [read_questions(inputs.path, inputs.encoding)]

    def check_input(self, item: Any, parameters: AnswerParameters) -> dict[str, str]:
        if isinstance(item, str) and parameters.context is not None:
            item = {"question": item, "context": parameters.context}
        if not isinstance(item, Mapping) or not item.keys() >= {"question", "context"}:
            raise UserError(f"This model reads a question and its context, as a dict of the two. It got {item!r:.60}.")
        for name in ("question", "context"):
            if not check_text(item[name]):
                raise UserError(f"A {name} is empty.")
        return {name: item[name] for name in ("question", "context")}

    def run(self, items: Iterator[dict[str, str]], parameters: AnswerParameters) -> Iterator[Any]:
        questions, copies = tee(items)
        for found, asked in zip(read(self.model, self.tokenizer, questions, parameters), copies, strict=True):
            note = {"truncated": True} if found.is_truncated else {}
            answers = Results(Answer(answer._asdict() | note, asked) for answer in found.answers(parameters))
            yield answers[0] if parameters.top_k == 1 else answers


def _json_questions(lines: Iterable[Line]) -> Iterator[dict[str, str]]:
    name = display_name(STDIN)
    for line in lines:
        for _, record in read_jsonl([line], name):
            yield from questions_of(f"{name}, line {line.number}", record)


def _listed(side: Any) -> list[Any]:
    return list(each_input(side)) if isinstance(side, Iterable) and not isinstance(side, str) else [side]


def _paired(question: Any, context: Any) -> list[dict[str, Any]]:
    """Pair questions with contexts. If either is a single text, it is paired with each of the others."""
    questions, contexts = _listed(question), _listed(context)
    if isinstance(question, str):
        questions *= len(contexts)
    elif isinstance(context, str):
        contexts *= len(questions)
    if len(questions) != len(contexts):
        raise UserError(f"There are {len(questions)} questions, but {len(contexts)} contexts.")
    return [{"question": asked, "context": passage} for asked, passage in zip(questions, contexts, strict=True)]
