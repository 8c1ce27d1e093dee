"""Every use that the blocks make of a private name of torch. Check these first after an upgrade."""

from typing import Any

from torch import nn


class ReplicatedModule(nn.Module):
    """A module that can prepare itself and its children for the shallow copies that `DataParallel` makes."""

    def before_replication(self) -> None:
        """Called on the original, before each copy of it and of its children."""

    def _replicate_for_data_parallel(self) -> Any:
        self.before_replication()
        return super()._replicate_for_data_parallel()
