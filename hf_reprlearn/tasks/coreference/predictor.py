"""Finding a document's clusters of mentions."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate

import torch
from transformers import PreTrainedModel

from hf_reprlearn.tasks.coreference.collator import CoreferenceCollator, segments_of
from hf_reprlearn.tasks.text_runner import evaluating, refuse_nan
from hf_reprlearn.tokenization import WordTokenizer

Clusters = list[list[tuple[int, int]]]


_TOKENS_AT_ONCE = 512


def find_clusters(model: PreTrainedModel, tokenizer: WordTokenizer, sentences: Sequence[Sequence[str]]) -> Clusters:
    """Return a document's clusters of (first word, last word), in order. It is read a few segments at a time."""
    segments, cache = segments_of(tokenizer, sentences), None
    collator = CoreferenceCollator(tokenizer, model.settings.max_span_width)
    firsts = [0, *accumulate(sum(map(len, segment)) for segment in segments)]
    step, singletons = max(_TOKENS_AT_ONCE // tokenizer.model_max_length, 1), model.settings.singletons
    clusters, own, likely = defaultdict[int, list[tuple[int, int]]](list), list[int](), set[int]()
    with evaluating(model):
        for start in range(0, len(segments), step):
            batch = collator.encode(segments[start : start + step])
            batch["continues"] = torch.ones(len(batch["input_ids"]), dtype=torch.bool)
            output = model(**{key: each.to(model.device) for key, each in batch.items()}, cache=cache, use_cache=True)
            refuse_nan(output.mention_scores)
            cache, found = output.cache, (output.mentions, output.mention_scores, output.antecedent_scores.argmax(1))
            for (row, first, last), score, distance in zip(*(each.tolist() for each in found), strict=True):
                own.append(own[-distance] if distance else len(own))
                clusters[own[-1]].append((firsts[start + row] + first, firsts[start + row] + last))
                if singletons and score > 0:
                    likely.add(own[-1])
    return [cluster for number, cluster in clusters.items() if len(cluster) > 1 or number in likely]
