"""Registering architectures with the Auto classes, and listing those that are registered."""

import sys
from typing import Any, NamedTuple, TypeVar

from transformers import AutoConfig, AutoModel, AutoTokenizer

from hf_reprlearn.modeling.auto import OwnAutoModel
from hf_reprlearn.modeling.base import HeadMixin, ReprlearnPreTrainedModel
from hf_reprlearn.modeling.configuration import ReprlearnConfig


class Architecture(NamedTuple):
    """A config class, and the model that each Auto class builds from it."""

    config_class: type[ReprlearnConfig]
    models: dict[type, type[ReprlearnPreTrainedModel]]


PREFIX = "reprlearn-"
COMPOSITE = f"{PREFIX}composite"
ARCHITECTURES: dict[str, Architecture] = {}

ModelClass = TypeVar("ModelClass", bound=type[ReprlearnPreTrainedModel])


def register(encoder: type[ReprlearnPreTrainedModel], *with_heads: type[ReprlearnPreTrainedModel]) -> None:
    """Make an encoder, its config and its models with heads known to the Auto classes and to recipes.

    Args:
        encoder: The model class without a head. The `model_type` of its `config_class` starts with "reprlearn-", and
            recipes name it without that prefix.
        *with_heads: Its `<Encoder>For<Task>` classes. Each will build its encoder from the class `encoder`.

    Raises:
        ValueError: If the `model_type` is taken.
    """
    config_class = encoder.config_class
    if config_class.model_type in ARCHITECTURES:
        raise ValueError(f"model_type {config_class.model_type!r} is taken; give {config_class.__name__} its own.")
    models = {AutoModel: encoder} | {model.auto_class: model for model in with_heads}
    AutoConfig.register(config_class.model_type, config_class)
    for auto_class, model in models.items():
        auto_class.register(config_class, model)
    stock = {auto: model for auto, model in models.items() if not issubclass(auto, OwnAutoModel)}
    config_class.auto_classes = {auto.__name__: cls for auto, cls in ({AutoConfig: config_class} | stock).items()}
    config_class.models = models
    ARCHITECTURES[config_class.model_type] = Architecture(config_class, models)


def register_package(name: str) -> None:
    """Call `register` with the model classes in a package's `__all__`: one encoder, and its models with heads."""
    package = sys.modules[name]
    exported = [getattr(package, each) for each in package.__all__]
    models = [cls for cls in exported if issubclass(cls, ReprlearnPreTrainedModel)]
    (encoder,) = (model for model in models if not issubclass(model, HeadMixin))
    register(encoder, *(model for model in models if model is not encoder))


def register_head(model: ModelClass) -> ModelClass:
    """Add an `<Encoder>For<Task>` class to an architecture that is registered already. Use it as a class decorator.

    Args:
        model: The class, with a `config_class`, a `task` and an `auto_class`. A new task needs its own subclass of
            `OwnAutoModel`, because an Auto class holds only one model class for each config class.

    Returns:
        The class, unchanged.

    Raises:
        ValueError: If the Auto class already has another model class for that config class.
    """
    config_class, auto_class = model.config_class, model.auto_class
    models = ARCHITECTURES[config_class.model_type].models
    taken = models.get(auto_class, model)
    if (taken.__module__, taken.__qualname__) != (model.__module__, model.__qualname__):
        raise ValueError(
            f"{auto_class.__name__} already builds {taken.__name__}; give {model.__name__} an Auto class of its own."
        )
    auto_class.register(config_class, model)
    for earlier in [auto for auto, each in models.items() if each.__qualname__ == model.__qualname__]:
        del models[earlier]  # a notebook's cell was run again
    models[auto_class] = model
    return model


def composite_models() -> dict[type, Any]:
    """Return the classes that hold a stock encoder, by Auto class. Each has `from_encoder_pretrained`."""
    return ARCHITECTURES[COMPOSITE].models


def register_tokenizer(tokenizer_class: type) -> None:
    """Let `AutoTokenizer` find a class by the name in a saved tokenizer's config."""
    AutoTokenizer.register(ReprlearnConfig, tokenizer_class=tokenizer_class)
