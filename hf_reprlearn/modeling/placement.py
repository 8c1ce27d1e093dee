"""Where `device_map` and FSDP may divide a model that is not a deep stack of like layers."""

from typing import Any


class OneDeviceMixin:
    """For a model that is small beside a GPU's memory. It comes before the base."""

    _no_split_modules = ["RecurrentStack", "TwoTowers", "CharCNN", "CharacterEncoder", "FrozenEncoder"]

    @classmethod
    def from_pretrained(cls, *args: Any, **kwargs: Any) -> Any:
        """With `device_map="auto"`, fill the first GPU. transformers would give each GPU a part of any model."""
        if kwargs.get("device_map") == "auto":
            kwargs["device_map"] = "sequential"
        return super().from_pretrained(*args, **kwargs)  # type: ignore[misc]
