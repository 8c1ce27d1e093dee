"""When a head that predicts words leaves out its logits, and what its output then holds in their place."""

from collections import OrderedDict
from typing import Any, NoReturn

from torch import Tensor
from transformers.utils import ModelOutput

from hf_reprlearn.errors import UserError


def wants_logits(model: Any, asked: bool | None, num_items_in_batch: Tensor | int | None) -> bool:
    """Whether a call with `labels` returns logits too, which costs more than the loss alone.

    Unless `output_logits` is `asked`, they are left out only in training: if the softmax is sampled, or if the call
    has `num_items_in_batch`, as it has from a `Trainer` that reads nothing but the loss.
    """
    if asked is not None:
        return asked
    return not model.training or (num_items_in_batch is None and not getattr(model.config, "num_sampled", 0))


def _refuse(*args: Any, **kwargs: Any) -> NoReturn:
    raise UserError(
        "To save time and memory, this training step has computed its loss without the logits. For a loss of your "
        "own, add output_logits=True to the model's inputs, or take `labels` out of them."
    )


class _NoLogits:
    """Says how to get the logits as soon as it is used as a tensor."""

    __torch_function__ = classmethod(_refuse)
    __getitem__ = __len__ = __neg__ = __add__ = __sub__ = __mul__ = __truediv__ = __matmul__ = _refuse
    __radd__ = __rsub__ = __rmul__ = _refuse

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_") and hasattr(Tensor, name):
            _refuse()
        raise AttributeError(name)

    def __bool__(self) -> bool:
        return False

    def __repr__(self) -> str:
        return "<not computed: pass output_logits=True>"


class LogitsOnRequest(ModelOutput):
    """The first base of an output whose `logits` may be left out. They are then not among its keys or in its tuple."""

    def __post_init__(self) -> None:
        if isinstance(self.logits, _NoLogits):  # a copy is being made
            OrderedDict.__delitem__(self, "logits")
            self.logits: Any = None
        super().__post_init__()
        if self.logits is None and "logits" not in self:
            object.__setattr__(self, "logits", _NoLogits())

    def __getitem__(self, key: Any) -> Any:
        return self.logits if key == "logits" else super().__getitem__(key)

    def get(self, key: str, default: Any = None) -> Any:
        return self.logits if key == "logits" and default is None else super().get(key, default)
