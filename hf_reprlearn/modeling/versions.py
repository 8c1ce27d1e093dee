"""What differs between the releases of transformers that the models run on.

The state that `generate` carries is `past_key_values` before 5.24, and `cache` since. Our models say `cache` on every
release, and answer to the other name too.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from transformers import CONFIG_MAPPING, AutoConfig, PreTrainedConfig, configuration_utils, modeling_outputs
from transformers.utils import ModelOutput

from hf_reprlearn.errors import UserError

_OLD_NAME = "past_key_values"

Forward = TypeVar("Forward", bound=Callable[..., Any])


class OutputWithCache(ModelOutput):
    """The base of an output with the field `cache`, in which any release's `generate` finds it."""

    @property
    def past_key_values(self) -> Any:
        return self.cache

    def __contains__(self, key: object) -> bool:
        return super().__contains__("cache" if key == _OLD_NAME else key)

    def __getitem__(self, key: Any) -> Any:
        return super().__getitem__("cache" if key == _OLD_NAME else key)


def _with_cache(stock: type) -> Any:
    """Return a stock output class, or where it has `past_key_values`, its like with `cache` in that place."""
    names = [field.name for field in dataclasses.fields(stock)]
    if "cache" in names:
        return stock
    fields = [("cache" if name == _OLD_NAME else name, Any, None) for name in names]
    renamed = dataclasses.make_dataclass(stock.__name__, fields, bases=(OutputWithCache,))
    renamed.__module__ = __name__  # for pickle
    return renamed


CausalLMOutputWithPast = _with_cache(modeling_outputs.CausalLMOutputWithPast)
Seq2SeqLMOutput = _with_cache(modeling_outputs.Seq2SeqLMOutput)


def accepts_past_key_values(forward: Forward) -> Forward:
    """Let a `forward` be given its `cache` as `past_key_values`."""

    @functools.wraps(forward)
    def renaming(*args: Any, **kwargs: Any) -> Any:
        if (cache := kwargs.pop(_OLD_NAME, None)) is not None:
            if kwargs.get("cache") is not None:
                raise UserError(f"`cache` and `{_OLD_NAME}` are one argument. Pass it only as `{_OLD_NAME}`.")
            kwargs["cache"] = cache
        return forward(*args, **kwargs)

    return cast(Forward, renaming)


def sub_config_specs(**model_types: str) -> dict[str, Any]:
    """Return `sub_configs_defaults` for fields that hold any config, by default one of the given type.

    Earlier releases read only `sub_configs`, and leave it to the class to call `as_config`.
    """
    spec = getattr(configuration_utils, "SubConfigSpec", None)
    return {name: spec(AutoConfig, model_type=kind) for name, kind in model_types.items()} if spec else {}


def as_config(given: Any, model_type: str) -> PreTrainedConfig:
    """Build a sub-config from its dictionary, or from None. `model_type` is the default one."""
    if isinstance(given, PreTrainedConfig):
        return given
    settings = given or {}
    if (kind := settings.get("model_type", model_type)) not in CONFIG_MAPPING:
        raise ValueError(f"This release of transformers has no model_type {kind!r:.60}.")
    return CONFIG_MAPPING[kind](**settings)
