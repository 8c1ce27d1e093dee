"""Where `device_map` and FSDP may divide a model that is not a deep stack of like layers."""

from typing import Any


class OneDeviceMixin:
    """For a model that is small beside a GPU's memory. It comes before the base."""

    _no_split_modules = ["RecurrentStack", "TwoTowers", "CharCNN", "CharacterEncoder", "FrozenEncoder"]

    @classmethod
    def from_pretrained(cls, *args: Any, **kwargs: Any) -> Any:
        """Load a model. With `device_map="auto"` it fills the first GPU, and is not spread over all of them.

        Args:
            *args: As for `ReprlearnPreTrainedModel.from_pretrained`: first the model's folder or Hub id.
            **kwargs: Loading options, such as `revision` and `dtype`, and config fields to override.

        Returns:
            The model in evaluation mode.
        """
        if kwargs.get("device_map") == "auto":
            kwargs["device_map"] = "sequential"
        return super().from_pretrained(*args, **kwargs)  # type: ignore[misc]
