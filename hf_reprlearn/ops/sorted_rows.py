"""Packed sequences for recurrent layers."""

from torch import Tensor
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence, pad_packed_sequence


class SortedRows:
    """Packs any number of `(batch, length, ...)` tensors whose rows have the same `lengths`, longest row first.

    torch's own functions move the order of the rows between the host and the device on every call, and wait for a GPU
    each time. Here only the lengths move, once.
    """

    def __init__(self, lengths: Tensor) -> None:
        lengths, self.order = lengths.sort(descending=True)
        self.back = self.order.argsort()
        self.lengths = lengths.tolist()

    def pack(self, padded: Tensor) -> PackedSequence:
        packed = pack_padded_sequence(padded.index_select(0, self.order), self.lengths, batch_first=True)
        return PackedSequence(packed.data, packed.batch_sizes, self.order, self.back)

    def pad(self, packed: PackedSequence, length: int) -> Tensor:
        """Return `(batch, length, ...)` in the first order of the rows, with zeros after each one's end."""
        padded = pad_packed_sequence(PackedSequence(packed.data, packed.batch_sizes), total_length=length)[0]
        return padded.transpose(0, 1).index_select(0, self.back)
