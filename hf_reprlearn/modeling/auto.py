"""Auto classes for the tasks that transformers has none for."""

import os
from typing import Any, ClassVar

from transformers import AutoConfig, PreTrainedConfig, PreTrainedModel

from hf_reprlearn.errors import UserError

_HUB_OPTIONS = ("cache_dir", "force_download", "local_files_only", "revision", "subfolder", "token")


class OwnAutoModel:
    """The base of an Auto class for a task that transformers has none for.

    Subclass it with only a docstring, and make the subclass the `auto_class` of the task and of its head. Like the
    stock Auto classes, it picks the model class by the config. It never runs code that is stored with a model.
    """

    models: ClassVar[dict[type, type[PreTrainedModel]]]

    def __init_subclass__(cls) -> None:
        cls.models = {}

    @classmethod
    def register(cls, config_class: type, model_class: type[PreTrainedModel]) -> None:
        cls.models[config_class] = model_class

    @classmethod
    def from_config(cls, config: PreTrainedConfig) -> Any:
        """Build a model with random weights.

        Args:
            config: The config of one of our encoders.

        Returns:
            The model with this Auto class's head.
        """
        return cls._class_for(config)(config)

    @classmethod
    def from_pretrained(cls, name_or_path: str | os.PathLike[str], **kwargs: Any) -> Any:
        """Load a model of this kind, or put a fresh head on any of our encoders.

        Args:
            name_or_path: The model's folder or Hub id.
            **kwargs: Loading options, such as `revision` and `token`, and config fields to override.

        Returns:
            The model in evaluation mode.
        """
        kwargs.pop("trust_remote_code", None)
        options = {name: kwargs[name] for name in _HUB_OPTIONS if name in kwargs}
        config = kwargs.get("config") or AutoConfig.from_pretrained(name_or_path, trust_remote_code=False, **options)
        return cls._class_for(config).from_pretrained(name_or_path, **kwargs)

    @classmethod
    def _class_for(cls, config: PreTrainedConfig) -> type[PreTrainedModel]:
        if type(config) not in cls.models:
            composite = cls.__name__.replace("AutoModel", "Composite")
            raise UserError(
                f"{cls.__name__} has no class for a {config.model_type} model. For an encoder from the Hub, use "
                f"`{composite}.from_encoder_pretrained`."
            )
        return cls.models[type(config)]


class AutoModelForMultiTask(OwnAutoModel):
    """Loads or builds a model that has several named heads on one encoder."""


class AutoModelForSemanticRoles(OwnAutoModel):
    """Loads or builds a semantic role labeller, which finds predicates and their arguments."""


class AutoModelForCoreference(OwnAutoModel):
    """Loads or builds a coreference model, which finds mentions and groups those that refer to the same thing."""
