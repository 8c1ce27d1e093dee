"""A trained `multi30k/transformer` from raw text to translations, in torch and as an export for CTranslate2.

Every side is `pipeline` with 5 beams on Multi30k's validation set, so texts end at their own lengths. CTranslate2 is
our export in float32, which gives each core a batch of its own. Without `--weights` the recipe first runs for a part
of its steps.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from sacrebleu import corpus_bleu
from transformers import AutoConfig, AutoTokenizer, LogitsProcessorList

import hf_reprlearn
from benchmarks.turns import OURS, Comparison, Done, Setting, Side, Turn, alike, timed

RECIPE, BEAMS, STEPS, TEXTS = "multi30k/transformer", 5, 1000, 1014


def flops(folder: Path, sources: list[str], translations: list[str]) -> int:
    """Count a step of every beam for each token of the best translation. A search goes on for a few more."""
    config, tokenizer = AutoConfig.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
    read, written = (sum(map(len, tokenizer(texts)["input_ids"])) for texts in (sources, translations))
    square, inner = config.hidden_size**2, 2 * config.hidden_size * config.intermediate_size
    of_source = config.num_hidden_layers * (4 * square + inner) + config.num_decoder_layers * 2 * square
    of_target = config.num_decoder_layers * (6 * square + inner) + config.vocab_size * config.hidden_size
    return 2 * (read * of_source + BEAMS * written * of_target)


def translating(folder: Path, texts: list[str], counts_flops: bool = False, **options: Any) -> Turn:
    translate = partial(hf_reprlearn.pipeline(model=folder), num_beams=BEAMS, split_into="none", **options)
    translate(texts[:64])

    def turn() -> Done:
        found: list[dict[str, str]] = []
        seconds = timed(lambda: found.extend(translate(texts)))
        answers = [each["translation_text"] for each in found]
        return Done(len(texts), seconds, answers, flops(folder, texts, answers) if counts_flops else 0)

    return turn


def scored(references: list[str], answers: list[str], ours: list[str]) -> str:
    bleu = f"BLEU {corpus_bleu(answers, [references]).score:.2f}"
    return bleu if answers is ours else f"{bleu}, {alike(answers, ours)}"


def comparisons(setting: Setting) -> Iterator[Comparison]:
    data, model = setting.data / "multi30k", setting.folder / RECIPE
    if setting.weights is not None and (setting.weights / RECIPE).is_dir():
        model = setting.weights / RECIPE
    else:
        few = {"max_steps": setting.size(STEPS), "eval_strategy": "no", "average_checkpoints": None}
        hf_reprlearn.train(RECIPE, data_dir=data, output_dir=model, **few)
    pairs = hf_reprlearn.load_corpus(data / "val", "translation", source_lang="en", target_lang="de")
    texts, references = (pairs[name][: setting.size(TEXTS)] for name in ("source", "target"))
    exports = {}
    for name in ("float32", "int8"):
        hf_reprlearn.export(model, setting.folder / name, format="ctranslate2", int8=name == "int8")
        exports[name] = Side(partial(translating, setting.folder / name, texts))
    check, peer = partial(scored, references), {"CTranslate2": exports["float32"]}
    stock = {"logits_processor": LogitsProcessorList()}  # an argument that only the stock loop takes
    sides = {
        OURS: Side(partial(translating, model, texts, counts_flops=True)),
        "The stock loop": Side(partial(translating, model, texts, **stock)),
    }
    yield Comparison("Trained Transformer, beam search", "sentences", sides | peer, check=check)
    yield Comparison("Trained Transformer, int8 export", "sentences", {OURS: exports["int8"]} | peer, check=check)
