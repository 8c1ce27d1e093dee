"""Our Transformer beside a stock `MarianMTModel` of the same shape, and beside CTranslate2.

Training takes 50 steps from all of Multi30k en-de, which is one whole group of the stock length sampler, and only real
target tokens count. Decoding has random weights, so every side gets the same batches of similar length, and must write
as many tokens as a batch's longest source has.
"""

import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from transformers import (
    AutoModelForSeq2SeqLM,
    DataCollatorForSeq2Seq,
    MarianConfig,
    MarianMTModel,
    PrinterCallback,
    Seq2SeqTrainer,
    Seq2SeqTrainingArguments,
)

import hf_reprlearn
from benchmarks import peers
from benchmarks.turns import OURS, Comparison, Done, Setting, Side, Turn
from hf_reprlearn.tasks.generation import fastest_search
from hf_reprlearn.tasks.text_runner import evaluating

WIDTH, LAYERS, HEADS, INNER, VOCABULARY, BEAMS = 256, 3, 4, 1024, 8000, 5
STEPS, STOCK_BATCH, DECODED, DECODED_AT_ONCE = 50, 64, 320, 32
QUIET = {"eval_strategy": "no", "save_strategy": "no", "disable_tqdm": True, "logging_strategy": "no"}


def flops(source_tokens: int, target_tokens: int) -> int:
    """A source token passes the encoder and gives the decoder keys and values. A target token passes the rest."""
    of_layers = LAYERS * (6 * WIDTH**2 + 2 * WIDTH * INNER)
    return 2 * (source_tokens * of_layers + target_tokens * (of_layers + VOCABULARY * WIDTH))


def ours(pairs: Dataset, folder: Path, tokens: int, steps: int) -> Seq2SeqTrainer:
    shape = {"hidden_size": WIDTH, "num_hidden_layers": LAYERS, "num_decoder_layers": LAYERS, "norm_first": False}
    shape |= {"num_attention_heads": HEADS, "intermediate_size": INNER, "max_vocab_size": VOCABULARY}
    run = {"train_dataset": pairs, "eval_dataset": pairs.take(8), "output_dir": folder, "average_checkpoints": None}
    run |= {"max_tokens_per_batch": tokens, "max_steps": steps}
    return hf_reprlearn.build_trainer("multi30k/transformer", **shape, **run, **QUIET)


def marian(tokenizer: Any) -> MarianMTModel:
    sides = {"layers": LAYERS, "attention_heads": HEADS, "ffn_dim": INNER}
    shape = {f"{side}_{key}": value for side in ("encoder", "decoder") for key, value in sides.items()}
    ids = {f"{name}_token_id": getattr(tokenizer, f"{name}_token_id") for name in ("pad", "bos", "eos")}
    ids |= {"decoder_start_token_id": tokenizer.bos_token_id, "forced_eos_token_id": None, "vocab_size": len(tokenizer)}
    return MarianMTModel(MarianConfig(d_model=WIDTH, activation_function="relu", scale_embedding=True, **shape, **ids))


def stock(rows: Dataset, tokenizer: Any, folder: Path, steps: int, **settings: Any) -> Seq2SeqTrainer:
    settings |= {"max_steps": steps, "per_device_train_batch_size": STOCK_BATCH, "dataloader_pin_memory": False}
    model, arguments = marian(tokenizer), Seq2SeqTrainingArguments(str(folder), **QUIET, **settings)
    return Seq2SeqTrainer(model, arguments, DataCollatorForSeq2Seq(tokenizer, model), rows)


def training(build: Callable[[], Seq2SeqTrainer]) -> Turn:
    """The clock starts with the first batch, so that no side pays for sorting the corpus."""

    def turn() -> Done:
        trainer, steps = build(), []

        def count(_: object, __: object, batch: dict[str, torch.Tensor]) -> None:
            steps.append((time.perf_counter(), int(batch["attention_mask"].sum()), int((batch["labels"] >= 0).sum())))

        trainer.remove_callback(PrinterCallback)
        trainer.model.register_forward_pre_hook(count, with_kwargs=True)
        trainer.train()
        starts, sources, targets = zip(*steps, strict=True)
        return Done(sum(targets), time.perf_counter() - starts[0], flops=3 * flops(sum(sources), sum(targets)))

    return turn


def decoding(folder: Path, batches: list[dict[str, torch.Tensor]]) -> Turn:
    model, sources = (
        AutoModelForSeq2SeqLM.from_pretrained(folder),
        sum(each["attention_mask"].sum() for each in batches),
    )

    def search(batch: dict[str, torch.Tensor]) -> int:
        with torch.inference_mode() if isinstance(model, MarianMTModel) else evaluating(model):  # as our pipeline does
            limit = batch["input_ids"].size(1) + 1
            options = {"num_beams": BEAMS, "eos_token_id": None, "max_length": limit} | fastest_search(model)
            return model.generate(**batch, **options)[:, 1:].numel()

    def turn() -> Done:
        written = sum(map(search, batches))
        return Done(written, flops=flops(int(sources), BEAMS * written))

    search(batches[0])
    return turn


def save_for_ctranslate2(model: MarianMTModel, tokenizer: Any, folder: Path) -> None:
    from ctranslate2.converters.transformers import BartLoader  # here, so that the other sides' memory is without it

    model.config.update({"normalize_before": False, "normalize_embedding": False})
    tokenizer.unk_token = tokenizer.pad_token
    spec = BartLoader()(model, tokenizer)
    spec.validate()
    spec.optimize()
    spec.save(str(folder))


def comparisons(setting: Setting) -> Iterator[Comparison]:
    folder, steps = setting.folder, setting.size(STEPS)
    corpus = hf_reprlearn.load_corpus(
        setting.data / "multi30k/train", "translation", source_lang="en", target_lang="de"
    )
    pairs = Dataset.from_dict(corpus[:])
    first = ours(pairs, folder / "run", 1, 1)
    tokenizer, rows = first.processing_class, first.train_dataset
    tokens = round(STOCK_BATCH * statistics.mean(rows["length"]))
    plain = Dataset.from_dict({name: rows[name][:] for name in ("input_ids", "labels")})
    theirs = partial(stock, plain, tokenizer, folder / "run", steps)
    builders = {
        OURS: partial(ours, pairs, folder / "run", tokens, steps),
        "Marian, stock `Trainer`": theirs,
        "The same, grouped by length": partial(theirs, train_sampling_strategy="group_by_length"),
    }
    sides = {name: Side(partial(training, build)) for name, build in builders.items()}
    yield Comparison("Transformer, training", "target tokens", sides, rounds=2)

    texts = sorted(pairs["source"][: setting.size(DECODED)], key=lambda text: len(tokenizer.tokenize(text)))
    groups = [texts[at : at + DECODED_AT_ONCE] for at in range(0, len(texts), DECODED_AT_ONCE)]
    batches = [dict(tokenizer(group, padding=True, return_tensors="pt")) for group in groups]
    pieces = [list(map(tokenizer.convert_ids_to_tokens, tokenizer(group)["input_ids"])) for group in groups]
    first.model.save_pretrained(folder / OURS)
    marian(tokenizer).save_pretrained(folder / "Marian")
    save_for_ctranslate2(marian(tokenizer), tokenizer, folder)
    sides = {name: Side(partial(decoding, folder / name, batches)) for name in (OURS, "Marian")}
    sides["CTranslate2"] = Side(partial(peers.ctranslate2_search, folder, pieces, BEAMS, torch.get_num_threads()))
    yield Comparison("Transformer, beam search", "target tokens", sides)
