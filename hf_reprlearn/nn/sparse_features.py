"""The weights of hand-made features."""

import json
from collections.abc import Collection, Mapping
from functools import cache

import torch
from torch import Tensor, nn
from torch.nn import functional

from hf_reprlearn.ops.masking import invert, left_align, reorder
from hf_reprlearn.text.templates import AFTER, BEFORE, MAX_OFFSET, Feature, Templates, code_of, joined


class SparseFeatures(nn.Module):
    """score(t, y) = the sum of the weights of (f, y), over the features f of word t (Lafferty et al. 2001, eq. 1).

    Only some pairs have a weight. Each has its feature's key in `keys`, which is sorted, and its tag in `tags`. `names`
    lists the distinct features, as the bytes of JSON. `forward` is the fast twin of `Templates.features`.
    """

    keys: Tensor
    tags: Tensor
    names: Tensor

    def __init__(self, templates: Templates, count: int, name_bytes: int, num_tags: int, l2_penalty: float) -> None:
        super().__init__()
        self.templates = templates
        self.num_tags = num_tags
        self.l2_penalty = l2_penalty
        self.weight = nn.Parameter(torch.empty(count))
        self.register_buffer("keys", torch.empty(count, dtype=torch.int64))
        self.register_buffer("tags", torch.empty(count, dtype=torch.int32))
        self.register_buffer("names", torch.empty(name_bytes, dtype=torch.uint8))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        for tensor in (self.weight, self.keys, self.tags, self.names):
            nn.init.zeros_(tensor)

    @staticmethod
    def buffers_for(features: Mapping[Feature, Collection[int]]) -> dict[str, Tensor]:
        """Return the state in which each of these features has a weight for each of its tags."""
        code = cache(code_of)
        ordered = sorted((feature.key(code), feature) for feature in features)
        names = json.dumps([str(feature) for _, feature in ordered], ensure_ascii=False)
        return {
            "keys": torch.tensor([key for key, feature in ordered for _ in features[feature]]),
            "tags": torch.tensor([tag for _, feature in ordered for tag in sorted(features[feature])]),
            "names": torch.frombuffer(bytearray(names.encode()), dtype=torch.uint8),
        }

    def feature_names(self) -> list[str]:
        """Name the feature of each weight."""
        names = json.loads(self.names.cpu().numpy().tobytes())
        return [names[index] for index in self.keys.unique_consecutive(return_inverse=True)[1].tolist()]

    def penalty(self) -> Tensor:
        return self.l2_penalty / 2 * self.weight.float().square().sum()

    def forward(self, attribute_ids: Tensor, mask: Tensor) -> Tensor:
        """Map `(batch, length, attributes)` codes to `(batch, length, tags)`, zero where masked."""
        order = left_align(mask)
        keys, fired = self.fire(reorder(attribute_ids, order), reorder(mask, order))
        distinct, rows = keys[fired].unique(return_inverse=True)
        counts = fired.sum(2).flatten()
        scores = functional.embedding_bag(rows, self.table(distinct), counts.cumsum(0) - counts, mode="sum")
        return reorder(scores.view(*mask.shape, self.num_tags), invert(order))

    def fire(self, codes: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """Return each template's key at each word, and whether it has one: two of `(batch, length, templates)`."""
        codes = codes.masked_fill(~mask[..., None], code_of(AFTER))
        edge = (codes.size(0), MAX_OFFSET, codes.size(2))  # `pad` would round a code to a float
        codes = torch.cat([codes.new_full(edge, code_of(BEFORE)), codes, codes.new_full(edge, code_of(AFTER))], dim=1)
        keys, fired = [], []
        for template, parts in self.templates.parts.items():
            key, has_values = codes.new_full(mask.shape, code_of(template)), mask
            for attribute, offset in parts:
                code = codes[:, MAX_OFFSET + offset :, attribute][:, : mask.size(1)]
                key, has_values = joined(key, code), has_values & (code != 0)
            keys.append(key)
            fired.append(has_values)
        return torch.stack(keys, dim=2), torch.stack(fired, dim=2)

    def table(self, keys: Tensor) -> Tensor:
        """Spread the weights of some features over `(features, tags)`. An unknown feature has none."""
        first = torch.searchsorted(self.keys, keys)
        counts = torch.searchsorted(self.keys, keys, right=True) - first
        rows = torch.repeat_interleave(counts)
        places = torch.arange(len(rows), device=rows.device) + (first - counts.cumsum(0) + counts)[rows]
        table = self.weight.new_zeros(max(len(keys), 1) * self.num_tags)
        table = table.index_copy(0, rows * self.num_tags + self.tags[places], self.weight.index_select(0, places))
        return table.view(-1, self.num_tags)
