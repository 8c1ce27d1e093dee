"""Time our Transformer beside a stock `MarianMTModel` of the same shape, and print Markdown tables.

    python benchmarks/translation.py MULTI30K_FOLDER [--rounds 3]

Both have 3 + 3 layers of width 256 and 8,000 subwords. Training takes 50 steps from all of Multi30k en-de, which is one
whole group of the stock length sampler, and only real target tokens count. Decoding has random weights, so every side
gets the same batches of similar length, and must write as many tokens as a batch's longest source has. CTranslate2 is
timed if it is installed. The sides take turns, and the figures are medians.
"""

import argparse
import importlib.util
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from transformers import (
    DataCollatorForSeq2Seq,
    MarianConfig,
    MarianMTModel,
    PrinterCallback,
    Seq2SeqTrainer,
    Seq2SeqTrainingArguments,
)

import hf_reprlearn
from hf_reprlearn.tasks.classifier import evaluating

WIDTH, LAYERS, HEADS, INNER, VOCABULARY, BEAMS = 256, 3, 4, 1024, 8000, 5
QUIET = {"max_steps": 50, "eval_strategy": "no", "save_strategy": "no", "disable_tqdm": True, "logging_strategy": "no"}


def ours(pairs: Dataset, folder: str, tokens: int) -> Seq2SeqTrainer:
    shape = {"hidden_size": WIDTH, "num_hidden_layers": LAYERS, "num_decoder_layers": LAYERS, "norm_first": False}
    shape |= {"num_attention_heads": HEADS, "intermediate_size": INNER, "max_vocab_size": VOCABULARY}
    run = {"train_dataset": pairs, "eval_dataset": pairs.take(8), "output_dir": folder, "average_checkpoints": None}
    return hf_reprlearn.build_trainer("multi30k/transformer", max_tokens_per_batch=tokens, **shape, **run, **QUIET)


def marian(tokenizer: Any) -> MarianMTModel:
    sides = {"layers": LAYERS, "attention_heads": HEADS, "ffn_dim": INNER}
    shape = {f"{side}_{key}": value for side in ("encoder", "decoder") for key, value in sides.items()}
    ids = {f"{name}_token_id": getattr(tokenizer, f"{name}_token_id") for name in ("pad", "bos", "eos")}
    ids |= {"decoder_start_token_id": tokenizer.bos_token_id, "forced_eos_token_id": None, "vocab_size": len(tokenizer)}
    return MarianMTModel(MarianConfig(d_model=WIDTH, activation_function="relu", scale_embedding=True, **shape, **ids))


def stock(rows: Dataset, tokenizer: Any, folder: str, **settings: Any) -> Seq2SeqTrainer:
    model, arguments = (
        marian(tokenizer),
        Seq2SeqTrainingArguments(folder, dataloader_pin_memory=False, **QUIET, **settings),
    )
    return Seq2SeqTrainer(model, arguments, DataCollatorForSeq2Seq(tokenizer, model), rows)


def training_speed(build: Callable[[], Seq2SeqTrainer]) -> float:
    """The clock starts with the first batch, so that no side pays for sorting the corpus."""
    trainer, steps = build(), []
    trainer.remove_callback(PrinterCallback)
    trainer.model.register_forward_pre_hook(
        lambda _, __, inputs: steps.append((time.perf_counter(), int((inputs["labels"] >= 0).sum()))), with_kwargs=True
    )
    trainer.train()
    return sum(tokens for _, tokens in steps) / (time.perf_counter() - steps[0][0])


def generate(model: Any, batch: Any) -> None:
    length = batch["input_ids"].size(1)
    with torch.inference_mode() if isinstance(model, MarianMTModel) else evaluating(model):  # as our pipeline runs it
        found = model.generate(**batch, num_beams=BEAMS, eos_token_id=None, max_length=length + 1)
    assert found.size(1) == length + 1


def ctranslate2_search(model: MarianMTModel, tokenizer: Any, folder: str) -> Callable[[Any], None]:
    import ctranslate2
    from ctranslate2.converters.transformers import BartLoader

    model.config.update({"normalize_before": False, "normalize_embedding": False})
    tokenizer.unk_token = tokenizer.pad_token
    spec = BartLoader()(model, tokenizer)
    spec.validate()
    spec.optimize()
    spec.save(folder)
    translator = ctranslate2.Translator(folder, compute_type="float32", intra_threads=torch.get_num_threads())

    def search(batch: Any) -> None:
        length = batch["input_ids"].size(1)
        rows = [ids[mask > 0].tolist() for ids, mask in zip(batch["input_ids"], batch["attention_mask"], strict=True)]
        limits = {"min_decoding_length": length, "max_decoding_length": length}
        found = translator.translate_batch(list(map(tokenizer.convert_ids_to_tokens, rows)), beam_size=BEAMS, **limits)
        assert len(found[0].hypotheses[0]) == length

    return search


def decoding_speed(search: Callable[[Any], None], batches: list[Any]) -> float:
    search(batches[0])
    started = time.perf_counter()
    for batch in batches:
        search(batch)
    return sum(batch["input_ids"].numel() for batch in batches) / (time.perf_counter() - started)


def compare(title: str, sides: dict[str, Callable[[], float]], rounds: int) -> None:
    turns = [[measure() for measure in sides.values()] for _ in range(rounds)]
    speeds = [statistics.median(each) for each in zip(*turns, strict=True)]
    print(f"\n| {title} | Target tokens a second | Ours, as a ratio |\n|---|---:|---:|")
    for side, speed in zip(sides, speeds, strict=True):
        print(f"| {side} | {speed:,.0f} | {speeds[0] / speed:.2f}x |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("multi30k", type=Path, help="the folder that holds train.en and train.de")
    parser.add_argument("--batch_size", type=int, default=64, help="the stock side's; ours has as many tokens")
    parser.add_argument("--sentences", type=int, default=320, help="how many are decoded")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", choices=["training", "decoding"])
    arguments = parser.parse_args()
    pairs = hf_reprlearn.load_corpus(arguments.multi30k / "train", "translation", source_lang="en", target_lang="de")
    with tempfile.TemporaryDirectory() as folder:
        first = ours(pairs, folder, 1)
        model, tokenizer, rows = first.model.eval(), first.processing_class, first.train_dataset
        if arguments.only != "decoding":
            tokens = round(arguments.batch_size * statistics.mean(rows["length"]))
            plain = Dataset.from_dict({name: rows[name][:] for name in ("input_ids", "labels")})
            peer = partial(stock, plain, tokenizer, folder, per_device_train_batch_size=arguments.batch_size)
            builders = {
                "Ours": partial(ours, pairs, folder, tokens),
                "Marian under a default `Seq2SeqTrainer`": peer,
                "The same with length grouping": partial(peer, train_sampling_strategy="group_by_length"),
            }
            compare(
                "Training", {side: partial(training_speed, each) for side, each in builders.items()}, arguments.rounds
            )
        if arguments.only != "training":
            texts = sorted(pairs["source"][: arguments.sentences], key=lambda text: len(tokenizer.tokenize(text)))
            batches = [
                tokenizer(texts[at : at + 32], padding=True, return_tensors="pt") for at in range(0, len(texts), 32)
            ]
            searches = {"Ours": partial(generate, model), "Marian": partial(generate, marian(tokenizer).eval())}
            if importlib.util.find_spec("ctranslate2"):
                searches["CTranslate2, float32"] = ctranslate2_search(marian(tokenizer), tokenizer, folder)
            sides = {side: partial(decoding_speed, search, batches) for side, search in searches.items()}
            compare(f"Decoding with {BEAMS} beams", sides, arguments.rounds)


if __name__ == "__main__":
    main()
