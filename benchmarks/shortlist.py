"""What beam search would gain and lose if it scored only a shortlist of the vocabulary (Jean et al. 2015).

    python -m benchmarks.shortlist MODEL MULTI30K

A batch's list has the most frequent target tokens, and for each of its source tokens those that most often come with it
in training, by Dice's coefficient. The library has no such option: a translation would depend on its batch mates.
"""

import argparse
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sacrebleu import corpus_bleu
from scipy.sparse import csr_array
from torch import Tensor
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

import hf_reprlearn
from hf_reprlearn.nn.decoding import Source
from hf_reprlearn.nn.transformer_steps import TransformerSteps
from hf_reprlearn.ops.search import Rules, search
from hf_reprlearn.tasks.batches import source_inputs
from hf_reprlearn.tasks.translation.predictor import longest_output
from hf_reprlearn.text.windows import batches_by_length

BEAMS, BATCH_TOKENS, FREQUENT, PARTNERS = 5, 1600, 200, (20, 5)


def occurrences(rows: list[list[int]], size: int) -> csr_array:
    places = [(at, token) for at, row in enumerate(rows) for token in set(row)]
    return csr_array((np.ones(len(places), np.float32), np.array(places).T), (len(rows), size))


@torch.inference_mode()
def translate(model: Any, rows: list[list[int]], listed: Tensor) -> list[list[int]]:
    """`listed` is sorted and has the special tokens, which come first and so keep their ids."""
    config, inputs = model.config, source_inputs(rows, model.config.pad_token_id)
    source = Source(model.encoder(**inputs).last_hidden_state, inputs["attention_mask"].bool())
    embed, table = model.get_input_embeddings(), model.get_output_embeddings().weight[listed]
    steps = TransformerSteps(model.decoder, lambda ids: embed(listed[ids]), table, source, BEAMS)
    limits = longest_output(model, source.mask.sum(1))
    rules = Rules(BEAMS, 1.0, False, int(limits.max()), torch.tensor([config.eos_token_id]), config.pad_token_id)
    found = search(steps, torch.full_like(limits, config.decoder_start_token_id), limits, rules)
    return listed[found.tokens[:, 0]].tolist()


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.shortlist", description=__doc__)
    parser.add_argument("model", help="a trained multi30k/transformer")
    parser.add_argument("data", type=Path, help="Multi30k's folder")
    arguments = parser.parse_args()
    model, tokenizer = (kind.from_pretrained(arguments.model) for kind in (AutoModelForSeq2SeqLM, AutoTokenizer))
    train, validation = (
        hf_reprlearn.load_corpus(arguments.data / name, "translation", source_lang="en", target_lang="de")[:]
        for name in ("train", "val")
    )
    size = len(tokenizer)
    sources, targets = (occurrences(tokenizer(train[side])["input_ids"], size) for side in ("source", "target"))
    dice = torch.from_numpy((sources.T @ targets).toarray() / (sources.sum(0)[:, None] + targets.sum(0) + 1))
    partners = dice.topk(max(PARTNERS)).indices
    special = torch.arange(max(tokenizer.all_special_ids) + 1)
    always = torch.cat([special, torch.from_numpy(targets.sum(0)).topk(FREQUENT).indices])

    ids, counts = tokenizer(validation["source"])["input_ids"], (None, *PARTNERS)
    batches = list(batches_by_length(list(map(len, ids)), BATCH_TOKENS))
    runs: dict[int | None, list[tuple[float, int, list[list[int]]]]] = {count: [] for count in counts}
    for batch in batches:  # The lists take turns at each batch.
        rows = [ids[at] for at in batch]
        read = torch.tensor([token for row in rows for token in row])
        for count in counts:
            listed = torch.cat([always, read, partners[read, :count].flatten()]) if count else torch.arange(size)
            listed, start = listed.unique(), time.perf_counter()
            written = translate(model, rows, listed)
            runs[count].append((time.perf_counter() - start, len(listed), written))

    references, whole = [validation["target"][at] for batch in batches for at in batch], None
    print("| Partners | Tokens listed | Sentences a second | BLEU | Changed |\n|---|---:|---:|---:|---:|")
    for count, run in runs.items():
        seconds, sizes, outputs = zip(*run, strict=True)
        texts = [tokenizer.decode(row, skip_special_tokens=True).strip() for rows in outputs for row in rows]
        whole = whole or texts
        changed, bleu = sum(map(str.__ne__, texts, whole)), corpus_bleu(texts, [references]).score
        print(f"| {count or 'All'} | {np.mean(sizes):,.0f} | {len(ids) / sum(seconds):.0f} | {bleu:.2f} | {changed} |")


if __name__ == "__main__":
    main()
