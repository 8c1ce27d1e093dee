"""A pipeline's parameters are the fields of a dataclass. This module builds one from keywords, and makes its flags."""

import argparse
import dataclasses
from collections.abc import Collection, Mapping, Set
from typing import Any, get_args, get_origin

from hf_reprlearn.errors import UserError, suggestion
from hf_reprlearn.options import convert, field_types


@dataclasses.dataclass(frozen=True)
class NoParameters:
    """The parameters of a pipeline that has none."""


def python_only(default: Any = None) -> Any:
    """Declare a parameter that has no flag, because the command could not print its result."""
    return dataclasses.field(default=default, metadata={"is_flag": False})


def check_names(given: Collection[str], known: Collection[str], also_known: Collection[str] = ()) -> None:
    """Refuse a name that is in neither collection. The message lists only the `known` ones."""
    if unknown := set(given).difference(known, also_known):
        name, listed = min(unknown), ", ".join(sorted(known)) or "no parameters"
        hint = suggestion(name, [*known, *also_known])
        raise UserError(f"This model's pipeline takes {listed}, and has no {name!r}.{hint}")


def build_parameters(parameters_class: type, given: Mapping[str, Any]) -> Any:
    """Build the dataclass from Python values or from the strings of flags."""
    types = field_types(parameters_class)
    check_names(given, types)
    values = {name: list(value) if isinstance(value, Set) else value for name, value in given.items()}
    return parameters_class(**{name: convert(value, types[name], name) for name, value in values.items()})


def takes_none(field: dataclasses.Field[Any]) -> bool:
    """Whether None is a value of its own for this parameter, as in `top_k=None`, and not its default."""
    return field.default is not None and type(None) in get_args(field.type)


def describe_parameters(parameters_class: type) -> dict[str, Any]:
    """Return the class's `summary`, the `help` of each of its flags, and those flags by the kind of their values."""
    fields = [field for field in dataclasses.fields(parameters_class) if field.metadata.get("is_flag", True)]
    kinds = {field.name: {get_origin(kind) or kind for kind in (field.type, *get_args(field.type))} for field in fields}
    return {
        "summary": str(parameters_class.__doc__).partition("\n")[0],
        "help": {field.name: field.metadata.get("help", "") for field in fields},
        "switches": [name for name, own in kinds.items() if bool in own],
        "lists": [name for name, own in kinds.items() if list in own],
        "texts_or_lists": [name for name, own in kinds.items() if {list, str} <= own],
    }


class _TextOrList(argparse.Action):
    """Stores a single value as it is, for a parameter that reads "a,b" as two items but ["a,b"] as one."""

    def __call__(self, parser: Any, namespace: argparse.Namespace, values: Any, option_string: Any = None) -> None:
        setattr(namespace, self.dest, values[0] if len(values) == 1 else values)


def add_parameter_flags(
    parser: argparse.ArgumentParser, parameters: type | Mapping[str, Any], title: str = "parameters"
) -> None:
    """Add a group with a flag for each field of a dataclass, or of its description by `describe_parameters`.

    Values stay strings, which `build_parameters` converts. A flag that the parser already has is only mentioned in the
    group's description.
    """
    described = describe_parameters(parameters) if isinstance(parameters, type) else parameters
    group, shared = parser.add_argument_group(title), []
    for name, text in described["help"].items():
        form: dict[str, Any] = {"nargs": "*"} if name in described["lists"] else {}
        if name in described["texts_or_lists"]:
            form["action"] = _TextOrList
        if name in described["switches"]:
            form = {"action": argparse.BooleanOptionalAction}
        try:
            group.add_argument(f"--{name}", help=text.replace("%", "%%"), **form)
        except argparse.ArgumentError:
            shared.append(f"--{name}")
    summary = described["summary"].replace("%", "%%")
    group.description = f"{summary} As above: {', '.join(shared)}." if shared else summary
