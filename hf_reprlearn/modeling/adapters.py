"""Making PEFT train and save a whole head.

For each `task_type`, PEFT copies the modules whose names end as a stock head's do, such as "classifier" or
"qa_outputs". It has no hook for other names, and ours are fixed by the saved weights. Left alone, it would miss a CRF
and a reader's pointers, and would wrap a part of a head that it has wrapped already, which then cannot be reloaded.
"""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, Self

from torch import nn

from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.base import HeadMixin

_ENCODER_TARGETS = (".query",)  # LoRA's usual targets in an encoder that also name a part of a head


class _ModuleName(str):
    """A module's name, unchanged but for `endswith`, by which PEFT selects. That answers for the `aliases`."""

    aliases: Sequence[str] = ()

    def answering_to(self, *aliases: str) -> Self:
        self.aliases = aliases
        return self

    def endswith(self, suffix: Any, *bounds: Any) -> bool:
        return any(alias.endswith(suffix, *bounds) for alias in self.aliases)


class AdaptableHeadMixin(HeadMixin):
    """A head that PEFT takes as one module, whether it is asked for by its name, a part's or the stock one.

    Attributes:
        head_name: The submodule that holds all the head's weights.
        stock_head_name: What PEFT calls the head for this task.
    """

    head_name: ClassVar[str]
    stock_head_name: ClassVar[str] = "classifier"

    def __setattr__(self, name: str, value: Any) -> None:
        """Refuse PEFT's copy of a head that has LoRA's layers in it, which would train but not reload."""
        if name == self.head_name and any(hasattr(module, "base_layer") for module in value.modules()):
            raise UserError(
                f"The `target_modules` take in a part of the head, which is trained whole. Pass "
                f"modules_to_save=[{name!r}], and they leave it out."
            )
        super().__setattr__(name, value)

    def named_modules(
        self, memo: set[nn.Module] | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, nn.Module]]:
        """List the modules under their own names. PEFT looks for `modules_to_save` with `remove_duplicate=False`."""
        head = f"{prefix}.{self.head_name}" if prefix else self.head_name
        for name, module in super().named_modules(memo, prefix, remove_duplicate):
            if name == head and not remove_duplicate:
                own = (part for part, _ in module.named_modules(prefix=head))
                yield _ModuleName(name).answering_to(f".{self.stock_head_name}", *own), module
            elif name.startswith(f"{head}.") and (not remove_duplicate or name.endswith(_ENCODER_TARGETS)):
                yield _ModuleName(name), module
            else:
                yield name, module
