"""Attention for one step of a search, in which the beams of a text share a table of keys and values.

Each product is so small that on a CPU torch spends most of its time calling it. The kernel also skips what is masked.
"""

import torch
from torch import Tensor

from hf_reprlearn.ops.attention import attention_kernel

_MOST_THREADS = 4  # the kernel has one, and does in that time what torch does with three or four


def beam_attention(queries: Tensor, table: Tensor, allowed: Tensor, fused: bool = True) -> Tensor:
    """Return the heads' outputs side by side, `(texts * beams, hidden)`, without a gradient.

    Args:
        queries: `(texts * beams, columns)`, of which the first `hidden` count.
        table: `(texts, 2, heads, capacity, width)`, the keys and the values.
        allowed: `(texts, beams or 1, slots)`, what each beam sees of the table's first slots.
        fused: Whether a fused kernel may be used.
    """
    is_float = queries.dtype == table.dtype == torch.float32
    if not (fused and is_float and table.is_cpu and torch.get_num_threads() <= _MOST_THREADS):
        return reference_attention(queries, table, allowed, fused)
    from hf_reprlearn.ops.beam_kernel import attend  # numba is slow to import

    outputs = queries.new_empty(len(queries), table.size(2) * table.size(4))
    attend(*(each.contiguous().numpy() for each in (queries, table, allowed, outputs)))
    return outputs


def reference_attention(queries: Tensor, table: Tensor, allowed: Tensor, fused: bool = True) -> Tensor:
    """The same in torch, for any device. A text's beams are the queries of one attention."""
    texts, _, heads, _, width = table.shape
    queries = queries[:, : heads * width].view(texts, -1, heads, width).transpose(1, 2)
    keys, values = table[:, :, :, : allowed.size(2)].unbind(1)
    outputs = attention_kernel(fused)(queries, keys, values, allowed[:, None], 0.0)  # (texts, heads, beams, width)
    return outputs.transpose(1, 2).reshape(-1, heads * width)
