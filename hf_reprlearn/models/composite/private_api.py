"""Every use that the composite model makes of a private name of transformers or torch, or of the words of a log."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from torch import nn

_STATUSES = {"UNEXPECTED", "MISSING", "MISMATCH", "CONVERSION"}


@contextmanager
def hiding_load_report(*expected: str) -> Iterator[None]:
    """Hide the table of weights that `from_pretrained` logs, if it has no status but the `expected` ones."""

    def is_shown(record: logging.LogRecord) -> bool:
        message = record.getMessage()
        return "LOAD REPORT" not in message or any(status in message for status in _STATUSES.difference(expected))

    logger = logging.getLogger("transformers.modeling_utils")
    logger.addFilter(is_shown)
    try:
        yield
    finally:
        logger.removeFilter(is_shown)


def remove_capturing_hooks(model: nn.Module) -> None:
    """Remove the hooks by which a stock model collects its hidden states, since they cannot be pickled.

    transformers installs them again when they are next needed.
    """
    for module in model.modules():
        vars(module).pop("_output_capturing_hooks_installed", None)
        for key, hook in list(module._forward_hooks.items()):
            if getattr(hook, "__name__", None) == "output_capturing_hook":
                del module._forward_hooks[key]
