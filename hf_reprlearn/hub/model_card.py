"""The model card of a finished run, generated from its config and its results."""

import json
import shlex
from typing import Any

from huggingface_hub import EvalResult, ModelCard, ModelCardData

from hf_reprlearn.hub.markdown import block, code, table
from hf_reprlearn.modeling.base import ReprlearnConfig

SCORES = ("f1", "precision", "recall", "accuracy")

_USAGE = """import hf_reprlearn

model = hf_reprlearn.pipeline("{task}", model=MODEL)  # this model's folder, or its id on the Hub
print(model("Angela Merkel visited Lisbon."))"""


def build_card(config: ReprlearnConfig, results: dict[str, Any]) -> ModelCard:
    """Describe a model: what it is, how to use it, its scores, and how it was made."""
    name, base = results["recipe"].removesuffix(".yaml"), results["base_model"]
    encoder = config.get_text_config()
    metadata = ModelCardData(
        model_name=name,
        library_name="transformers",
        pipeline_tag=config.task,
        base_model=base if encoder is not config and base == encoder.name_or_path else None,
        tags=["hf_reprlearn", config.model_type, str(config.head)],
        eval_results=[
            EvalResult(
                task_type=str(config.task),
                dataset_type=results["data"]["name"],
                dataset_name=results["data"]["name"],
                dataset_split=split,
                metric_type=metric,
                metric_value=round(scores[metric], 4),
            )
            for split, scores in results["metrics"].items()
            for metric in SCORES
            if metric in scores
        ],
    )
    origin = f"starting from {code(base)}" if base else "from scratch"
    sections = [
        f"# {code(name)}",
        f"A {code(config.model_type)} model with a {code(config.head)} head for {code(config.task)}, trained {origin} "
        f"with hf_reprlearn. It has {results['parameters']:,} parameters.",
        f"Labels: {', '.join(map(code, config.labels))}.",
        "## Use",
        block(_USAGE.format(task=config.task), "python"),
        "## Scores",
        *_scores(results["metrics"]),
        "## Data",
        *_data(results["data"]),
        "## Training",
        *_training(results),
    ]
    # One line for each value, so that no value can hold the "---" that ends the metadata.
    header = json.loads(json.dumps(metadata.to_dict()).replace("\\n", " ").replace("\\r", " "))
    return ModelCard(f"---\n{ModelCardData(**header).to_yaml()}\n---\n\n" + "\n\n".join(sections) + "\n")


def _scores(metrics: dict[str, dict[str, Any]]) -> list[str]:
    split, last = list(metrics.items())[-1]
    names = [name for name in SCORES if name in last]
    rows = [[name, *(f"{scores[score]:.4f}" for score in names)] for name, scores in metrics.items()]
    notes = ["The scores are those of one run. The checkpoint was chosen without the test data."]
    if "mode" in last:
        notes.append(f"Spans are counted in {last['mode']} mode.")
    if "document_context" in last:
        notes.append(f"Sentences are read {'with their document' if last['document_context'] else 'one at a time'}.")
    sections = [table(["Split", *names], rows), " ".join(notes)]
    if "per_type" in last:
        rows = [
            [code(name), *(f"{scores[score]:.4f}" for score in SCORES[:3]), str(scores["number"])]
            for name, scores in last["per_type"].items()
        ]
        sections.append(table([f"Type ({split})", *SCORES[:3], "spans"], rows))
    return sections


def _data(data: dict[str, Any]) -> list[str]:
    credit = f" ({data['credit']}; {data['licence']})" if "credit" in data else ""
    rows = [
        [
            split,
            code(data[split]["source"]) + (", held out from training" if data[split].get("held_out") else ""),
            f"{data[split]['sentences']:,}",
            f"{data[split]['words']:,}",
        ]
        for split in ("train", "validation", "test")
        if split in data
    ]
    return [
        f"{code(data['name'])}{credit}. Expect lower scores on text of another kind, period or language.",
        table(["Split", "Source", "Sentences", "Words"], rows),
    ]


def _training(results: dict[str, Any]) -> list[str]:
    command = ["reprlearn", "train", results["recipe"]]
    for key, value in results["overrides"].items():
        command += [f"--{key}", value if isinstance(value, str) else json.dumps(value)]
    hardware = results["hardware"]
    machine = (
        f"{hardware['threads']} CPU threads ({hardware['cpu']})" if hardware["device"] == "cpu" else hardware["device"]
    )
    return [
        block(shlex.join(command), "sh"),
        f"{results['epochs']:g} epochs took {results['train_seconds'] / 60:.1f} minutes on {machine}, with seed "
        f"{results['seed']}. `results.json` has the full record.",
    ]
