"""Every use that the composite model makes of a private name of transformers or torch."""

from torch import nn


def remove_capturing_hooks(model: nn.Module) -> None:
    """Remove the hooks by which a stock model collects its hidden states, since they cannot be pickled.

    transformers installs them again when they are next needed.
    """
    for module in model.modules():
        vars(module).pop("_output_capturing_hooks_installed", None)
        for key, hook in list(module._forward_hooks.items()):
            if getattr(hook, "__name__", None) == "output_capturing_hook":
                del module._forward_hooks[key]
