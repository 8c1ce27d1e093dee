"""The perplexity of each field, given the other fields and alone."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from transformers import PreTrainedModel

from hf_reprlearn.ops.chain import IGNORE_INDEX
from hf_reprlearn.ops.vocabulary_loss import smoothed_loss
from hf_reprlearn.runtime.texts import in_groups
from hf_reprlearn.tasks.field_generation.layout import Layout, Piece, Tokens
from hf_reprlearn.tasks.language_modeling.pretraining import LOGITS_AT_ONCE, perplexity
from hf_reprlearn.tasks.text_runner import evaluating
from hf_reprlearn.text.windows import batches_by_length

_Key = tuple[int, bool]  # a field, and whether the others are given


def _runs(layout: Layout, blocks: Iterable[Sequence[Piece]]) -> Iterator[tuple[_Key, Tokens]]:
    """Yield every piece twice: after the other fields, in their standard order, and alone."""
    for block in blocks:
        for piece in [each for each in block if not each.begins] or block:
            yield (piece.field, True), layout.join([each for each in block if each is not piece], [piece])
            yield (piece.field, False), layout.join([], [piece])


def score_fields(model: PreTrainedModel, layout: Layout, blocks: Iterable[Sequence[Piece]]) -> dict[str, Any]:
    """Score the tokens of each field, and its end.

    Returns:
        `perplexity` given the other fields, `perplexity_alone`, and the number of `tokens`, which is the same for both.
        They are given for all fields together, with the `loss` in nats, and under `fields` for each that occurs.
    """
    losses, counts = dict[_Key, float](), Counter[_Key]()
    with evaluating(model):
        for group in in_groups(_runs(layout, blocks)):
            lengths = [len(run.ids) for _, run in group]
            for indices in batches_by_length(lengths, LOGITS_AT_ONCE // len(layout.tokenizer)):
                batch = layout.batch([group[index][1] for index in indices])
                batch = {name: values.to(model.device) for name, values in batch.items()}
                labels = batch.pop("labels")
                for index, logits, own in zip(indices, model(**batch, use_cache=False).logits, labels, strict=True):
                    key, known = group[index][0], own != IGNORE_INDEX
                    losses[key] = losses.get(key, 0.0) + float(smoothed_loss(logits[known], own[known]))
                    counts[key] += int(known.sum())

    def scores(fields: Sequence[int]) -> dict[str, Any]:
        tokens = sum(counts[field, True] for field in fields)
        given, alone = (sum(losses[field, has_others] for field in fields) / tokens for has_others in (True, False))
        return {"perplexity": perplexity(given), "perplexity_alone": perplexity(alone), "loss": given, "tokens": tokens}

    present = sorted({field for field, _ in counts})
    return scores(present) | {"fields": {layout.names[field]: scores([field]) for field in present}}
