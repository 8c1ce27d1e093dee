"""Time our BERT beside the stock one, with the same weights and batches, and print a Markdown table.

    python benchmarks/bert.py CONLL_FILE [--model google-bert/bert-base-cased] [--batches 4] [--rounds 3]

Tagging takes random batches of 32 sentences, each padded to its longest. Masked language modelling takes 16 full blocks
of 128 random tokens, 15% of them masked, with 4 layers of 256 and 30,000 words. A step is forward, backward and
AdamW. Both sides have the same dense kernels. They take turns, and the figures are medians.
"""

import argparse
import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from transformers import AutoModelForTokenClassification, BertConfig, BertForMaskedLM, PreTrainedModel

import hf_reprlearn
from hf_reprlearn import PackedBertForTokenClassification, TaggingCollator, WordTokenizer
from hf_reprlearn.models.bert.convert_bert import from_stock

Batches = Sequence[dict[str, torch.Tensor]]


def training(model: PreTrainedModel, batches: Batches) -> Callable[[], None]:
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5, fused=True)

    def run() -> None:
        for batch in batches:
            model.train()(**batch).loss.backward()
            optimizer.step()
            optimizer.zero_grad()

    return run


def inference(model: PreTrainedModel, batches: Batches) -> Callable[[], None]:
    @torch.inference_mode()
    def run() -> None:
        for batch in batches:
            model.eval()(batch["input_ids"], attention_mask=batch["attention_mask"])

    return run


def compare(job: str, kind: Callable, models: Sequence[PreTrainedModel], batches: Batches, rounds: int) -> None:
    runs, seconds = [kind(model, batches) for model in models], [[], []]
    for model in models:
        kind(model, batches[:1])()
    for _ in range(rounds):
        for run, times in zip(runs, seconds, strict=True):
            start = time.perf_counter()
            run()
            times.append((time.perf_counter() - start) / len(batches))
    stock, ours = map(statistics.median, seconds)
    print(f"| {job} | {1000 * stock:,.0f} | {1000 * ours:,.0f} | {stock / ours:.2f}x |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description="Time our BERT beside the stock one.")
    parser.add_argument("conll", type=Path, help="CoNLL-2003's eng.train")
    parser.add_argument("--model", default="google-bert/bert-base-cased")
    parser.add_argument("--batches", type=int, default=4)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    torch.manual_seed(0)
    rows = hf_reprlearn.load_corpus(arguments.conll).shuffle(seed=0).take(32 * arguments.batches).to_list()
    tags = sorted({tag for row in rows for tag in row["tags"]})
    collate = TaggingCollator(WordTokenizer.from_hub(arguments.model), tags)
    batches = [collate(rows[start : start + 32]) for start in range(0, len(rows), 32)]
    batches = [{name: batch[name] for name in ("input_ids", "attention_mask", "labels")} for batch in batches]
    stock = AutoModelForTokenClassification.from_pretrained(arguments.model, id2label=dict(enumerate(tags)))
    encoder = from_stock(stock, id2label=dict(enumerate(tags)), head="softmax")
    taggers = stock, PackedBertForTokenClassification(encoder.config, encoder)
    real = torch.cat([batch["attention_mask"].flatten() for batch in batches]).float().mean()

    print(f"{1 - real:.0%} of the tagging batches is padding.\n")
    print("| Job | Stock, ms a batch | Ours | Ratio |\n|---|---:|---:|---:|")
    compare("Tagging, training", training, taggers, batches, arguments.rounds)
    compare("Tagging, inference", inference, taggers, batches, arguments.rounds)

    shape = {"hidden_size": 256, "num_hidden_layers": 4, "num_attention_heads": 4, "intermediate_size": 1024}
    stock = BertForMaskedLM(BertConfig(vocab_size=30_000, **shape))
    blocks = torch.randint(5, 30_000, (arguments.batches, 16, 128))
    batches = [{"input_ids": ids, "labels": ids.masked_fill(torch.rand(ids.shape) > 0.15, -100)} for ids in blocks]
    compare("Masked language model, training", training, (stock, from_stock(stock)), batches, arguments.rounds)


if __name__ == "__main__":
    main()
