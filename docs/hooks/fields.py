"""Griffe extension: give configs and named tuples the constructors that they get only when they are imported."""

import griffe


class FieldsAsArguments(griffe.Extension):
    """Marks them as dataclasses, so that their docstrings' `Args:` get types and defaults, and are checked."""

    def on_class_instance(self, *, cls: griffe.Class, **_: object) -> None:
        is_config = any(each.callable_path == "huggingface_hub.dataclasses.strict" for each in cls.decorators)
        if is_config or "NamedTuple" in map(str, cls.bases):
            arguments = [griffe.ExprKeyword("kw_only", str(is_config))]
            call = griffe.ExprCall(griffe.ExprName("dataclasses.dataclass"), arguments)
            cls.decorators.append(griffe.Decorator(call, lineno=None, endlineno=None))
