"""Count the tensor operations, host synchronisations and graph breaks of our models. It needs no GPU and no data.

    python -m benchmarks.device_costs                  # writes benchmarks/records/counts/device_costs.json
    python -m benchmarks.device_costs --where bert-crf  # prints the line of each synchronisation in matching jobs

`counters.py` says what is counted. The models are those of the conformance suite, so every registered class is here.
"""

import argparse
import json
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import islice, permutations
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor, nn

from benchmarks.counters import graph_breaks, operations, synchronisations
from hf_reprlearn import CompositeConfig, CompositeForTokenClassification
from hf_reprlearn.nn import CRF
from tests.conformance.cases import CASES
from tests.support import ROWS

RECORD = Path(__file__).with_name("records") / "counts" / "device_costs.json"

BATCH_SIZE, LENGTHS, NEW_TOKENS = 32, (128, 512), 8
TAGS = ["O", *(f"{prefix}-{kind}" for kind in ("PER", "LOC", "ORG", "MISC") for prefix in "BI")]
KINDS = {
    transformers.AutoModelForTokenClassification: "Tagger",
    transformers.AutoModelForSequenceClassification: "Classifier",
    transformers.AutoModelForSeq2SeqLM: "Translator",
}
COMPILED = {"The composite CRF": "bert-crf", "The Transformer encoder": "transformer-encoder"}
_CASES = {case.name.removesuffix("-cpu"): case for case in CASES if case.device == "cpu"}


def training_step(model: nn.Module, batch: dict[str, Tensor]) -> None:
    """The forward and the backward pass. The optimizer and the batch's move to the device are left out."""
    model.zero_grad()
    model.train()(**batch).loss.backward()


@torch.no_grad()
def evaluation_step(model: nn.Module, batch: dict[str, Tensor]) -> None:
    model.eval()(**batch)


def _ragged(length: int) -> tuple[Tensor, Tensor]:
    """Return tags and a mask."""
    torch.manual_seed(0)
    mask = torch.arange(length) < torch.linspace(length / 4, length, BATCH_SIZE)[:, None]
    return torch.randint(len(TAGS), mask.shape).masked_fill(~mask, -100), mask


def layer_operations(length: int) -> dict[str, int]:
    crf, (tags, mask) = CRF(len(TAGS), TAGS), _ragged(length)
    emissions = torch.randn(BATCH_SIZE, length, len(TAGS), requires_grad=True)
    jobs = {
        "CRF loss with backward": lambda: crf(emissions, tags, mask, constrained=False).sum().backward(),
        "Viterbi": lambda: crf.decode(emissions, mask),
        "Marginals": lambda: crf.marginals(emissions, mask),
    }
    return {name: operations(job, crf, emissions, tags, mask) for name, job in jobs.items()}


def tagger_operations(length: int) -> dict[str, int]:
    """The encoder has the 12 layers of BERT-base, and is narrow, which changes no count."""
    shape = {"hidden_size": 4, "num_attention_heads": 1, "intermediate_size": 4, "attention_probs_dropout_prob": 0.0}
    (tags, mask), counts = _ragged(length), {}
    batch = {"input_ids": tags.clamp(min=0), "attention_mask": mask.long(), "labels": tags}
    for head, title in {"softmax": "a softmax", "crf": "a CRF"}.items():
        encoder = transformers.BertConfig(vocab_size=len(TAGS), **shape)
        config = CompositeConfig(encoder_config=encoder, id2label=dict(enumerate(TAGS)), head=head)
        model = CompositeForTokenClassification(config)
        for name, step in {"training step": training_step, "evaluation batch": evaluation_step}.items():
            given = batch | {"num_items_in_batch": (batch["labels"] >= 0).sum()}  # as `Trainer` passes it
            counts[f"BERT with {title}, {name}"] = operations(partial(step, model, given), model, given)
    return counts


def _waits_in_training(name: str, rows: list[Any] = ROWS) -> list[str]:
    model, tokenizer = _CASES[name].build()
    batch = _CASES[name].batch(tokenizer, rows)
    return synchronisations(partial(training_step, model, batch), model, batch)


def _waits_in_generation(name: str) -> list[str]:
    """Those of `NEW_TOKENS` further tokens, after prompts that are padded on the left."""
    model, tokenizer = _CASES[name].build()
    tokenizer.padding_side = "left"
    batch = _CASES[name].batch(tokenizer)
    inputs = {key: batch[key] for key in ("input_ids", "attention_mask")}
    generate = partial(model.eval().generate, **inputs, do_sample=False, num_beams=1, eos_token_id=None)
    short, long = (
        Counter(synchronisations(partial(generate, max_new_tokens=count), model, inputs))
        for count in (2, 2 + NEW_TOKENS)
    )
    return list((long - short).elements())


def waiting_jobs() -> Iterator[tuple[dict[str, str], partial[list[str]]]]:
    """Yield each job's description, and a function that returns its synchronisations."""
    for name, case in _CASES.items():
        if case.auto_class in KINDS:
            about = {"kind": KINDS[case.auto_class], "class": case.model_class.__name__, "case": name}
            yield about, partial(_waits_in_training, name)
    words = sorted({word for row in ROWS for word in row["tokens"]})
    distinct = [{"tokens": list(pair), "tags": ["O", "O"]} for pair in islice(permutations(words, 2), BATCH_SIZE)]
    for name in "on-bert-softmax", "bidaf-on-elmo-span":
        about = {"kind": "Contextual", "class": _CASES[name].model_class.__name__, "case": name}
        yield about, partial(_waits_in_training, name, distinct)
    about = {"kind": "Generation", "class": _CASES["gpt-causal"].model_class.__name__, "case": "gpt-causal"}
    yield about, partial(_waits_in_generation, "gpt-causal")


def compiled_breaks(name: str) -> dict[str, int]:
    model, tokenizer = _CASES[name].build()
    batch = _CASES[name].batch(tokenizer)
    training = graph_breaks(model.train(), **batch)
    with torch.no_grad():
        return {"training": training, "evaluation": graph_breaks(model.eval(), **batch)}


def record() -> dict[str, Any]:
    return {
        "versions": {"torch": torch.__version__, "transformers": transformers.__version__},
        "batch_size": BATCH_SIZE,
        "tags": len(TAGS),
        "new_tokens": NEW_TOKENS,
        "operations": {length: layer_operations(length) | tagger_operations(length) for length in LENGTHS},
        "synchronisations": [about | {"count": len(job())} for about, job in waiting_jobs()],
        "graph_breaks": {title: compiled_breaks(name) for title, name in COMPILED.items()},
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.device_costs", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--where", metavar="TEXT", help="a part of a case's name or kind; nothing is then recorded")
    parser.add_argument("--output", type=Path, default=RECORD)
    arguments = parser.parse_args()
    if arguments.where is None:
        arguments.output.parent.mkdir(parents=True, exist_ok=True)
        arguments.output.write_text(json.dumps(record(), indent=1) + "\n", encoding="utf-8")
        return
    for about, job in waiting_jobs():
        if arguments.where in (title := f"{about['kind']} {about['case']}"):
            print(f"{title}: {len(waits := job())}")
            print("".join(f"{count:6} {place}\n" for place, count in Counter(waits).items()), end="")


if __name__ == "__main__":
    main()
