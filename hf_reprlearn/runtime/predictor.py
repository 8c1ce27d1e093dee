"""The one way from a user's inputs to results. Every pipeline and every export's `predict.py` is a `Predictor`."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from types import MappingProxyType
from typing import Any, ClassVar

from hf_reprlearn.errors import UserError
from hf_reprlearn.runtime.inputs import Groups, Inputs, Line, example_in
from hf_reprlearn.runtime.parameters import NoParameters, build_parameters
from hf_reprlearn.runtime.texts import check_text, each_input, has_missing, place_in


class Predictor(ABC):
    """Reads inputs, checks them, and gives one result for each, in order.

    A subclass implements `run`. If its inputs are not single texts, it also overrides `read` and `check_input`.

    Attributes:
        parameters_class: A dataclass whose fields are the keywords of `stream` and the flags of `reprlearn predict`.
        defaults: The parameters that were given when the predictor was built.
    """

    parameters_class: ClassVar[type] = NoParameters
    defaults: Mapping[str, Any] = MappingProxyType({})

    def parameters(self, **given: Any) -> Any:
        """Return the checked parameters of one call, as a `parameters_class`. `given` ones override `defaults`."""
        return build_parameters(self.parameters_class, {**self.defaults, **given})

    def read(self, inputs: Inputs) -> Groups:
        """Read a command's arguments, a file or standard input as groups of items for `stream`."""
        return inputs.read()

    def check_input(self, item: Any, parameters: Any) -> Any:
        """Check one input, and raise a `UserError` if it is wrong. By default it must be a text.

        Args:
            item: The input as the user gave it.
            parameters: The call's parameters, as an instance of `parameters_class`.

        Returns:
            The input in the form that `run` takes.
        """
        return check_text(item)

    @abstractmethod
    def run(self, items: Iterator[Any], parameters: Any) -> Iterator[Any]:
        """Predict for a stream of inputs. This is the one method that a simple pipeline defines.

        Args:
            items: The inputs, each as `check_input` returned it. `in_groups` and `in_buffers` collect them in batches.
            parameters: The call's parameters, as an instance of `parameters_class`.

        Returns:
            An iterator of exactly one result for each input, in order. `reprlearn predict` writes them as JSON.
        """

    def stream(self, items: Iterable[Any], **parameters: Any) -> Iterator[Any]:
        """Stream one result for each item. If an item is refused, the results of those before it still come first."""
        return self._stream(items, self.parameters(**parameters))

    def stream_groups(self, groups: Groups) -> Iterator[Any]:
        """Stream one result for each item that `read` has returned."""
        return chain.from_iterable(map(self.stream, groups))

    def _stream(self, items: Iterable[Any], parameters: Any) -> Iterator[Any]:
        refusals: list[UserError] = []

        def until_refused() -> Iterator[Any]:
            try:
                for position, item in enumerate(each_input(items)):
                    yield self._checked(item, parameters, items, position)
            except GeneratorExit:  # A stream may be dropped as Python exits, when `UserError` has been unbound.
                raise
            except UserError as error:
                refusals.append(error)

        yield from self.run(until_refused(), parameters)
        if refusals:
            raise refusals[0]

    def _checked(self, item: Any, parameters: Any, items: Any, position: int) -> Any:
        try:
            return self.check_input(item if type(item) is str else example_in(item), parameters)
        except UserError as error:
            if isinstance(item, Line):
                raise UserError(f"Line {item.number}: {error}") from error
            if has_missing(item):
                raise UserError(f"{place_in(items, position)} has a missing value. {error}") from error
            raise
