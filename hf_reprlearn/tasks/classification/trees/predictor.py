"""Running a recursive network for the labels of all its phrases."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from transformers import PreTrainedConfig, PreTrainedModel

from hf_reprlearn.runtime.calibration import Calibration
from hf_reprlearn.runtime.texts import BATCH_TOKENS
from hf_reprlearn.runtime.whole_texts import MEAN, Rows, pool_windows
from hf_reprlearn.tasks.classification.trees.collator import TokenTree, encode_tree, padded, token_trees
from hf_reprlearn.tasks.text_runner import TextRunner, evaluating, refuse_nan
from hf_reprlearn.text.heads import SINGLE_LABEL
from hf_reprlearn.text.phrase_trees import PhraseTree
from hf_reprlearn.text.windows import batches_by_length
from hf_reprlearn.tokenization.encoded_texts import Example
from hf_reprlearn.tokenization.text_windows import TextWindow, text_windows


class Nodes(NamedTuple):
    """The logits of a `root`, `(labels,)`, and the `logits` of each of its nodes by its (start, end)."""

    root: Rows
    logits: Mapping[tuple[int, int], Rows]


def reads_trees(config: PreTrainedConfig) -> bool:
    """Return whether a model takes the trees of single texts, and can label their phrases."""
    return getattr(config, "reads_trees", False) and not config.is_pair


def run_trees(model: PreTrainedModel, trees: Sequence[TokenTree], are_given: bool) -> list[Nodes]:
    """Return each text's nodes, counted in tokens. Unless the trees `are_given`, the model brackets their tokens."""
    found: dict[int, Nodes] = {}
    with evaluating(model):
        for batch in batches_by_length([max(len(tree.input_ids), 1) for tree in trees], BATCH_TOKENS):
            inputs = padded([encode_tree(trees[at], ()) for at in batch], 0)
            names = ["input_ids", "attention_mask", *["tree_depths"] * are_given]
            output = model(**{name: inputs[name].to(model.device) for name in names}, output_phrases=True)
            refuse_nan(output.phrase_logits)
            roots, logits = (each.float().cpu().numpy() for each in (output.logits, output.phrase_logits))
            for at, root, own, spans in zip(batch, roots, logits, output.phrase_spans.cpu().numpy(), strict=True):
                is_used = spans[..., 1] > 0
                found[at] = Nodes(root, dict(zip(map(tuple, spans[is_used].tolist()), own[is_used], strict=True)))
    return [found[at] for at in range(len(trees))]


def given_phrases(runner: TextRunner, trees: Sequence[PhraseTree]) -> Iterator[Nodes]:
    """Yield the nodes of given trees, by their characters. Those that only the model has added are left out."""
    tokens = token_trees(runner.tokenizer, trees)
    for tree, own, (root, logits) in zip(trees, tokens, run_trees(runner.model, tokens, True), strict=True):
        given = {(start, end): logits[start, end] for start, end, _ in own.phrases}
        yield Nodes(root, _by_characters(given, own, 0) | {(0, len(tree.text)): root})


def own_phrases(runner: TextRunner, texts: Sequence[str]) -> Iterator[Nodes]:
    """Yield the nodes that a model finds, by their characters. A long text's root pools windows as `runner` does."""
    window, examples = runner.tokenizer.model_max_length, list[Example]({"text": text} for text in texts)
    windows = [
        text_windows(example, runner.count, window) if size > window else [TextWindow(example, 1)]
        for example, size in zip(examples, runner.count(examples), strict=True)
    ]
    parts = [each.example["text"] for own in windows for each in own]
    encoded = runner.tokenizer(parts, return_offsets_mapping=True, verbose=False)
    tokens = [TokenTree(*each, []) for each in zip(encoded["input_ids"], encoded["offset_mapping"], strict=True)]
    found = zip(parts, tokens, run_trees(runner.model, tokens, False), strict=True)
    for text, own in zip(texts, windows, strict=True):
        logits, roots, end = dict[tuple[int, int], Rows](), [], 0
        for part, tree, nodes in islice(found, len(own)):
            start = text.index(part, end)
            logits |= _by_characters(nodes.logits, tree, start)
            roots.append(nodes.root)
            end = start + len(part)
        root = pool_windows(np.stack(roots), [0] * len(own), [each.tokens for each in own], MEAN)[0]
        whole = {(min(logits)[0], max(end for _, end in logits)): root} if logits else {}
        yield Nodes(root, logits | whole)


def listed_phrases(nodes: Nodes, labels: Sequence[str], calibration: Calibration) -> list[dict[str, Any]]:
    """Give each node its best label. The list is flat, with each phrase before its parts, so any depth fits in JSON."""
    if not (spans := sorted(nodes.logits, key=lambda span: (span[0], -span[1]))):
        return []
    scores = calibration.scores(np.stack([nodes.logits[span] for span in spans]), SINGLE_LABEL)
    phrases, ends = [], list[int]()
    for (start, end), best, score in zip(spans, scores.argmax(1).tolist(), scores.max(1).tolist(), strict=True):
        while ends and ends[-1] < end:
            ends.pop()
        phrases.append({"start": start, "end": end, "depth": len(ends), "label": labels[best], "score": score})
        ends.append(end)
    return phrases


def _by_characters(logits: Mapping[tuple[int, int], Any], tree: TokenTree, shift: int) -> dict[tuple[int, int], Any]:
    """Of nodes that differ only in special tokens, the largest is kept."""
    offsets: NDArray[np.int64] = np.array(tree.offsets, np.int64).reshape(-1, 2)
    is_special = offsets[:, 0] == offsets[:, 1]
    starts = np.minimum.accumulate(np.where(is_special, offsets.max(initial=0), offsets[:, 0])[::-1])[::-1].tolist()
    ends = np.maximum.accumulate(np.where(is_special, 0, offsets[:, 1])).tolist()
    return {
        (shift + starts[start], shift + ends[end - 1]): logits[start, end]
        for start, end in sorted(logits, key=lambda span: span[1] - span[0])
        if starts[start] < ends[end - 1]
    }
