"""Our BERT beside the stock one, with the same weights, batches and dense kernels.

Tagging takes random batches of 32 sentences, each padded to its longest. Masked language modelling takes 16 full blocks
of 128 random tokens, 15% of them masked, with 4 layers of 256 and 30,000 words. A step is forward, backward and AdamW.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import torch
from transformers import AutoModelForMaskedLM, AutoModelForTokenClassification, BertConfig, BertForMaskedLM

import hf_reprlearn
from benchmarks.turns import OURS, Comparison, Done, Setting, Side, Turn, alike
from hf_reprlearn import PackedBertForTokenClassification, TaggingCollator, WordTokenizer
from hf_reprlearn.models.bert.converter import from_stock

MODEL, PEER, BATCHES = "google-bert/bert-base-cased", "Stock BERT", 2
SMALL = {"hidden_size": 256, "num_hidden_layers": 4, "num_attention_heads": 4, "intermediate_size": 1024}

Batch = dict[str, torch.Tensor]


def real_tokens(batches: list[Batch]) -> int:
    return sum(int(batch["attention_mask"].sum()) for batch in batches)


def training(auto_class: type, folder: Path, batches: list[Batch]) -> Turn:
    model = auto_class.from_pretrained(folder).train()
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5, fused=True)

    def turn(batches: list[Batch]) -> Done:
        for batch in batches:
            model(**batch, num_items_in_batch=(batch["labels"] >= 0).sum()).loss.backward()  # as `Trainer` calls it
            optimizer.step()
            optimizer.zero_grad()
        return Done(real_tokens(batches))

    turn([{name: values[:2] for name, values in batches[0].items()}])
    return partial(turn, batches)


def inference(auto_class: type, folder: Path, batches: list[Batch]) -> Turn:
    model = auto_class.from_pretrained(folder)

    @torch.inference_mode()
    def turn(batches: list[Batch]) -> Done:
        tags = []
        for batch in batches:
            logits = model(batch["input_ids"], attention_mask=batch["attention_mask"]).logits
            tags += logits.argmax(2)[batch["labels"] >= 0].tolist()
        return Done(real_tokens(batches), answer=tags)

    turn([{name: values[:2] for name, values in batches[0].items()}])
    return partial(turn, batches)


def comparisons(setting: Setting) -> Iterator[Comparison]:
    def sides(job: Callable[..., Turn], auto_class: type, batches: list[Batch]) -> dict[str, Side]:
        return {side: Side(partial(job, auto_class, setting.folder / side, batches)) for side in (OURS, PEER)}

    torch.manual_seed(0)
    corpus = hf_reprlearn.load_corpus(setting.file("conll2003/eng.train*"))
    rows = corpus.shuffle(seed=0).take(setting.size(32 * BATCHES)).to_list()
    tags = sorted({tag for row in rows for tag in row["tags"]})
    collate = TaggingCollator(WordTokenizer.from_hub(MODEL), tags)
    batches = [collate(rows[start : start + 32]) for start in range(0, len(rows), 32)]
    batches = [{name: batch[name] for name in ("input_ids", "attention_mask", "labels")} for batch in batches]
    stock = AutoModelForTokenClassification.from_pretrained(MODEL, id2label=dict(enumerate(tags)))
    encoder = from_stock(stock, id2label=dict(enumerate(tags)), head="softmax")
    ours = PackedBertForTokenClassification(encoder.config, encoder)
    ours.tagger.classifier.load_state_dict(stock.classifier.state_dict())
    ours.save_pretrained(setting.folder / OURS)
    stock.save_pretrained(setting.folder / PEER)
    yield Comparison("BERT tagger, training", "tokens", sides(training, AutoModelForTokenClassification, batches), 2)
    yield Comparison(
        "BERT tagger, inference", "tokens", sides(inference, AutoModelForTokenClassification, batches), check=alike
    )

    stock = BertForMaskedLM(BertConfig(vocab_size=30_000, **SMALL))
    from_stock(stock).save_pretrained(setting.folder / OURS)
    stock.save_pretrained(setting.folder / PEER)
    batches = []
    for ids in torch.randint(5, 30_000, (setting.size(BATCHES), 16, 128)):
        labels = ids.masked_fill(torch.rand(ids.shape) > 0.15, -100)
        batches.append({"input_ids": ids, "attention_mask": torch.ones_like(ids), "labels": labels})
    yield Comparison("Masked language model, training", "tokens", sides(training, AutoModelForMaskedLM, batches))
