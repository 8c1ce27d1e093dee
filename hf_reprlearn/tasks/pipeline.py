"""The base class of every task's pipeline. Only this module touches the private methods of `transformers.Pipeline`."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from dataclasses import fields
from typing import Any, ClassVar

from torch.utils.data import Dataset
from transformers import Pipeline, PreTrainedModel, PreTrainedTokenizerBase

from hf_reprlearn.modeling.positions import fit_window
from hf_reprlearn.options import convert_all, field_types
from hf_reprlearn.runtime.parameters import takes_none
from hf_reprlearn.runtime.predictor import Predictor
from hf_reprlearn.runtime.texts import each_input, is_words
from hf_reprlearn.sharing.private_repos import PrivateByDefault
from hf_reprlearn.tasks.display import Results
from hf_reprlearn.tasks.writers import JSON, Writer, write_json


def is_streamed(inputs: Any) -> bool:
    """Whether inputs are read lazily: an iterator, a streaming data set, or a torch `Dataset` such as `KeyDataset`."""
    return isinstance(inputs, Iterator | Dataset) or not isinstance(inputs, Sized)


class TaskPipeline(Predictor, PrivateByDefault, Pipeline):
    """A `transformers.Pipeline` that `reprlearn predict`, `hf_reprlearn.predict` and `write_predictions` can run.

    One input gives its result. A collection, such as a list, an array, a pandas Series or a data set's column, gives a
    list. An iterator or a streaming data set is streamed. Parameters can be given when the pipeline is built, and again
    in each call. A subclass implements `run`:

        class LengthPipeline(TaskPipeline):
            def run(self, texts, parameters):
                for held in in_buffers(texts):
                    yield from ({"tokens": len(ids)} for ids in self.tokenizer(held)["input_ids"])

    `Predictor` describes `parameters_class`, `read`, `check_input` and `stream`. The attributes below are optional.

    Attributes:
        writers: The `Writer` of each `--output_format`.
        ignored_parameters: Keywords of the stock pipelines that are accepted and have no effect.
        default_model: The Hub id to load if `hf_reprlearn.pipeline` is given only the task.
        task_pattern: A regular expression for task names that carry parameters, as its named groups. If it is set,
            only such a name gets the `default_model`.
        refusal: Why the task's models predict nothing, if so. The class then serves only for the hooks below.
        takes_any_encoder: Whether this task runs a model without a head. It stands in for other tasks' `load_embedder`.
        task_to_load: For a task that runs the models of others, `(source, hub_options)` names the task as whose model
            `source` is loaded, or returns None for that of its head.
        load_embedder: `(source, tokenizer, pooling, **options)` loads the `Embedder` for `embed`.
        is_model_file: `(source)` tells whether `source` is a single file that `load_embedder` opens as a model.
        conversion_class: A dataclass of the flags with which `convert` turns any source into this task's model.
        scorer: `(task, model, dataset)` returns the `Scorer` for `evaluate --errors_file`.
        export_plan: `(model, tokenizer, texts, pooling)` returns the `ExportPlan` for `export`.
        ctranslate2_plan: `(model, tokenizer, texts)` returns the `CTranslate2Plan` for `export --format ctranslate2`.
    """

    writers: ClassVar[Mapping[str, Writer]] = {JSON: write_json}
    ignored_parameters: ClassVar[tuple[str, ...]] = ("batch_size",)
    default_model: ClassVar[str | None] = None
    task_pattern: ClassVar[str | None] = None
    refusal: ClassVar[str | None] = None
    takes_any_encoder: ClassVar[bool] = False
    task_to_load: ClassVar[Callable[..., str | None] | None] = None
    load_embedder: ClassVar[Callable[..., Any] | None] = None
    is_model_file: ClassVar[Callable[..., bool] | None] = None
    conversion_class: ClassVar[type | None] = None
    scorer: ClassVar[Callable[..., Any] | None] = None
    export_plan: ClassVar[Callable[..., Any] | None] = None
    ctranslate2_plan: ClassVar[Callable[..., Any] | None] = None

    _load_tokenizer = True

    def __init__(self, model: PreTrainedModel, tokenizer: Any = None, *args: Any, **options: Any) -> None:
        if tokenizer is not None:
            fit_window(tokenizer, model)
        super().__init__(model, tokenizer, *args, **options)

    def __call__(self, inputs: Any, **parameters: Any) -> Any:
        """Run the model on one input or on many.

        Args:
            inputs: One input, a collection such as a list, an array, a Series or a data set's column, or an iterator.
            **parameters: The keyword arguments that the pipeline's class lists. They override those that it was built
                with.

        Returns:
            For one input its result, for a collection a list of results, and for an iterator or a streaming data set an
                iterator of them.
        """
        is_split = {**self.defaults, **parameters}.get("is_split_into_words")
        if self.is_one(inputs) or (is_split and is_words(inputs) and inputs):
            (result,) = self.stream([inputs], **parameters)
            return result
        results = self.stream(inputs, **parameters)
        return results if is_streamed(inputs) else Results(results)

    def is_one(self, inputs: Any) -> bool:
        """Whether this is a single input. A torch `Dataset` is a collection, although it has no `__iter__`."""
        return isinstance(inputs, str | bytes | Mapping) or not isinstance(inputs, Iterable | Dataset)

    def parameters(self, **given: Any) -> Any:
        return super().parameters(**self.normalize_parameters(given))

    def normalize_parameters(self, given: dict[str, Any]) -> dict[str, Any]:
        """Drop the keywords that have no effect: the ignored ones, and None where it only stands for the default."""
        meaningful = {field.name for field in fields(self.parameters_class) if takes_none(field)}
        kept = (name for name, value in given.items() if value is not None or name in meaningful)
        return {name: given[name] for name in kept if name not in self.ignored_parameters}

    def preprocess(self, item: Any, **parameters: Any) -> Any:
        """Check one input. This is the first of the three steps that transformers asks of a pipeline."""
        return self.check_input(item, self.parameters(**parameters))

    def _forward(self, item: Any, **parameters: Any) -> Any:
        return next(iter(self.run(iter([item]), self.parameters(**parameters))))

    def postprocess(self, result: Any, **parameters: Any) -> Any:
        """Return the result, which `run` has already finished."""
        return result

    def _sanitize_parameters(self, **given: Any) -> Any:
        """`Pipeline.__init__` calls this with the keywords that it does not know."""
        self.defaults = self.normalize_parameters(given)
        self.parameters()
        return {}, {}, {}


class StockPipeline(TaskPipeline):
    """Makes a pipeline of transformers a `TaskPipeline`: `class Ours(StockPipeline, Theirs)`.

    Calls behave as the stock class has them, with all of its parameters, but any collection gives a list and an
    iterator is streamed. The fields of `parameters_class` are only those that have flags.
    """

    def __init__(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, **options: Any) -> None:
        types = field_types(self.parameters_class)
        options |= convert_all({name: options[name] for name in types if isinstance(options.get(name), str)}, types)
        self.defaults = options
        super().__init__(model, tokenizer, **options)

    @property
    def stock(self) -> Any:
        """This pipeline with the methods of its stock class."""
        return super(TaskPipeline, self)

    def __call__(self, inputs: Any, **parameters: Any) -> Any:
        """Run the model on one input or on many, as the stock pipeline does.

        Args:
            inputs: One input, a collection such as a list or a Series, or an iterator.
            **parameters: The keyword arguments of the stock pipeline.

        Returns:
            The stock pipeline's result for one input, a list of results for a collection, and an iterator of them for
                an iterator.
        """
        if self.is_one(inputs) or isinstance(inputs, Dataset):
            return self.stock.__call__(inputs, **parameters)
        if is_streamed(inputs):
            return self.stream(inputs, **parameters)
        items = list(each_input(inputs))
        if len(items) < 2 and not isinstance(inputs, list):  # a stock class may unwrap the result of a list of one
            return list(self.stream(items, **parameters))
        return self.stock.__call__(items, **parameters)

    def parameters(self, **given: Any) -> dict[str, Any]:
        return given

    def check_input(self, item: Any, parameters: Any) -> Any:
        return item  # `preprocess` checks it

    def run(self, items: Iterator[Any], parameters: dict[str, Any]) -> Iterator[Any]:
        return (self(item, **parameters) for item in items)

    def check_parameters(self, given: dict[str, Any]) -> None:
        """Refuse wrong keywords of a call, before the stock class sees them."""

    def check_model_arguments(self, arguments: dict[str, Any]) -> None:
        """Refuse wrong keywords among those that the stock class passes on to the model."""

    def run_model(self, inputs: Any, **parameters: Any) -> Any:
        """Run the model on one encoded input."""
        return self.stock._forward(inputs, **parameters)

    def preprocess(self, item: Any, **parameters: Any) -> Any:
        return self.stock.preprocess(item, **parameters)

    def _forward(self, item: Any, **parameters: Any) -> Any:
        return self.run_model(item, **parameters)

    def postprocess(self, result: Any, **parameters: Any) -> Any:
        return self.stock.postprocess(result, **parameters)

    def _sanitize_parameters(self, **given: Any) -> Any:
        self.check_parameters(given)
        steps = self.stock._sanitize_parameters(**given)
        self.check_model_arguments(steps[1])
        return steps
