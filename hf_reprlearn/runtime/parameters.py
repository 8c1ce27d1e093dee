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


def add_parameter_flags(parser: argparse.ArgumentParser, parameters_class: type, title: str = "parameters") -> None:
    """Add a group with a flag for each field. Values stay strings, which `build_parameters` converts.

    A flag that the parser already has is only mentioned in the group's description.
    """
    group, shared = parser.add_argument_group(title), []
    for field in dataclasses.fields(parameters_class):
        kinds = {get_origin(kind) or kind for kind in (field.type, *get_args(field.type))}
        form: dict[str, Any] = {"nargs": "*"} if list in kinds else {}
        if bool in kinds:
            form = {"action": argparse.BooleanOptionalAction}
        try:
            if field.metadata.get("is_flag", True):
                group.add_argument(f"--{field.name}", help=field.metadata.get("help", "").replace("%", "%%"), **form)
        except argparse.ArgumentError:
            shared.append(f"--{field.name}")
    summary = str(parameters_class.__doc__).partition("\n")[0].replace("%", "%%")
    group.description = f"{summary} As above: {', '.join(shared)}." if shared else summary
