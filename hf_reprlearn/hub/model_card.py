"""The model card of a finished run, generated from its config and its results."""

import json
import math
import shlex
from pathlib import Path
from typing import Any

import yaml
from huggingface_hub import ModelCard, ModelCardData
from transformers import PreTrainedConfig

from hf_reprlearn import errors
from hf_reprlearn.data.splits import HOW_TO_VALIDATE, NO_VALIDATION
from hf_reprlearn.hub import distillation_card
from hf_reprlearn.hub.metadata import is_hub_id, languages_among, require_language, require_license
from hf_reprlearn.hub.model_index import benchmark_of, eval_results, hub_dataset, split_notes
from hf_reprlearn.modeling.configuration import ReprlearnConfig
from hf_reprlearn.resources import RECIPES_DIR
from hf_reprlearn.tasks.card import TaskCard
from hf_reprlearn.tasks.registry import all_tasks, task_name, task_named
from hf_reprlearn.text.markdown import block, code, literal, table

INSTALL = f"First install `hf_reprlearn`, which is not on PyPI: {errors.INSTALL}."
NOT_RECORDED = "Its training was not recorded."
LOCATION = 'MODEL = "."  # this folder, or its id on the Hub'
_ENCODER_USAGE = """import hf_reprlearn
from transformers import AutoModel, AutoTokenizer

{location}
model, tokenizer = AutoModel.from_pretrained(MODEL), AutoTokenizer.from_pretrained(MODEL)
print(model(**tokenizer("Angela Merkel visited Lisbon.", return_tensors="pt")).last_hidden_state.shape)"""
_SENTENCE_USAGE = """import hf_reprlearn

{location}
print(hf_reprlearn.embed(MODEL, ["A man is playing a guitar."]).shape)"""
_NOT_PART_OF_THE_RUN = ("overwrite", "resume_from_checkpoint", "push_to_hub", "public", "hub_")


def build_card(
    config: ReprlearnConfig, results: dict[str, Any], license: str | None = None, language: str | None = None
) -> ModelCard:
    """Describe a model: what it is, how to use it, its scores, how it was made, and its limits."""
    name, parts, data = results["recipe"].removesuffix(".yaml"), _task_card(config, results), results["data"]
    sections = [
        f"# {code(name)}",
        *parts.summary(),
        *_distilled_from(config),
        *_use(parts),
        "## Scores",
        *_scores(parts, results),
        *split_notes(results),
        *distillation_card.section(results),
        "## Data",
        *_data(data),
        "## Training",
        *_training(results),
        "## Limits",
        _limits(parts.limits(), results),
    ]
    return _card(card_metadata(config, results, license, language), sections)


def card_metadata(
    config: ReprlearnConfig, results: dict[str, Any], license: str | None = None, language: str | None = None
) -> dict[str, Any]:
    """Return the YAML header of a run's card, in values that the Hub accepts."""
    data, parts = results["data"], _task_card(config, results)
    benchmark, tag = benchmark_of(data), parts.pipeline_tag
    datasets = map(hub_dataset, data.get("tasks", {"": data}).values())
    of_data = languages_among(data.get("language")) or (benchmark.language if benchmark else None)
    scores = eval_results(results, tag)
    return ModelCardData(
        model_name=results["recipe"].removesuffix(".yaml") if scores else None,
        library_name="transformers",
        pipeline_tag=tag,
        base_model=_base_model(config, results),
        datasets=list(dict.fromkeys(filter(None, datasets))) or None,
        language=require_language(language) if language else of_data,
        license=require_license(license) if license else None,
        tags=["hf_reprlearn", config.model_type, getattr(config, "head", None) or parts.task],
        eval_results=scores or None,
    ).to_dict()


def _task_card(config: PreTrainedConfig, results: dict[str, Any]) -> TaskCard:
    task = results.get("task") or task_name(config)
    return task_named(task).card_class(task, config, results)


def _base_model(config: PreTrainedConfig, results: dict[str, Any]) -> str | None:
    """The model that the run started from, if that is on the Hub. A folder's path may look like an id."""
    if not is_hub_id(name := results["base_model"]):
        return None
    if "provenance" in results:
        return name if name in results["provenance"]["hub_models"] else None
    is_stock = config.get_text_config() is not config or not isinstance(config, ReprlearnConfig)
    return name if is_stock and "/" in name and not Path(name).exists() else None


def short_card(config: PreTrainedConfig) -> ModelCard:
    """Describe a model that has no record of its training."""
    parts = _task_card(config, {}) if task_name(config) in all_tasks() else None
    metadata = {"library_name": "transformers", "pipeline_tag": parts and parts.pipeline_tag, "tags": ["hf_reprlearn"]}
    opening = " ".join([f"A {code(config.model_type)} model.", *_distilled_from(config), NOT_RECORDED])
    if source := getattr(config, "distilled_from", None):  # a folder's name has no slash
        metadata["base_model"] = source if "/" in source and is_hub_id(source) else None
    return _card(metadata, [opening, *_use(parts, _SENTENCE_USAGE if source else _ENCODER_USAGE)])


def _distilled_from(config: PreTrainedConfig) -> list[str]:
    """Credit the encoder from which a table of token vectors was made, if there was one."""
    source = getattr(config, "distilled_from", None)
    return [f"Its token vectors were distilled from {code(source)}. See that model's licence."] if source else []


def with_header(metadata: dict[str, Any], text: str) -> str:
    """Return the content of a card's file: its metadata as a YAML header, and then its Markdown."""
    return f"---\n{yaml.safe_dump(metadata, sort_keys=False, allow_unicode=True, width=math.inf)}---\n{text}"


def _card(metadata: dict[str, Any], sections: list[str]) -> ModelCard:
    return ModelCard(with_header(_on_one_line(metadata), "\n" + "\n\n".join(sections) + "\n"))


def _on_one_line(value: Any) -> Any:
    """Put each value on one line, so that none can hold the "---" that ends the metadata."""
    if isinstance(value, dict):
        return {key: _on_one_line(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_on_one_line(item) for item in value]
    return " ".join(value.split()) if isinstance(value, str) else value


def _use(parts: TaskCard | None, of_encoder: str = _ENCODER_USAGE) -> list[str]:
    """A model without a head has no task, and gets the example of an encoder."""
    if parts is None:
        return ["## Use", INSTALL, block(of_encoder.format(location=LOCATION), "python")]
    module, imports, notes = task_named(parts.task).__module__, "import hf_reprlearn\n", []
    if not module.startswith("hf_reprlearn."):
        imports += "" if module == "__main__" else f"import {module}\n"
        notes = [
            f"Its task, {code(parts.task)}, is defined by its author's own code, which must be imported first. So "
            "train it with `hf_reprlearn.train`, and not with the command."
        ]
    return ["## Use", INSTALL, *notes, block(f"{imports}\n{LOCATION}\n{parts.usage()}", "python")]


def _scores(parts: TaskCard, results: dict[str, Any]) -> list[str]:
    data, folds = results["data"], results.get("cross_validation")
    paragraphs = parts.scores() if results["metrics"] or NO_VALIDATION not in data else []
    if data.get("validation", {}).get("too_few"):
        paragraphs.append("The validation examples are so few that their scores are rough.")
    if folds:
        return paragraphs + _cross_validation(folds)
    return paragraphs + ([f"{data[NO_VALIDATION]} {HOW_TO_VALIDATE}"] if NO_VALIDATION in data else [])


def _cross_validation(folds: dict[str, Any]) -> list[str]:
    rows = [[name, f"{score['mean']:.4f}", f"{score['std']:.4f}"] for name, score in folds["scores"].items()]
    note = (
        f"Cross-validation divided {sum(folds['examples']):,} training examples into {len(folds['examples'])} folds, "
        "and scored each by a model that was trained without it. This model left no fold out."
    )
    if folds.get("may_be_learnt"):
        note += " The model that they all started from may have learnt some, and then the scores are too high."
    return [note, table(["Score over the folds", "Mean", "Standard deviation"], rows)]


def _limits(limits: list[str], results: dict[str, Any]) -> str:
    data = results["data"]
    if caveat := results.get("caveat"):
        limits.insert(0, literal(caveat))
    if (results["base_model"] is None and "words" in data["train"]) or "new_words" in data:
        limits.append("A vocabulary that was learnt in training lists words of the training text.")
    return "\n".join(f"- {limit}" for limit in limits)


def _data(data: dict[str, Any]) -> list[str]:
    credit = f" ({data['credit']}; {data['licence']})" if "credit" in data else ""
    sizes = ("sentences", "words") if "sentences" in data["train"] else ("examples", "features")
    rows = [
        [split, _source(data[split]) + _overlap(data[split]), *(f"{data[split][size]:,}" for size in sizes)]
        for split in data
        if isinstance(data[split], dict) and sizes[0] in data[split]
    ]
    return [
        f"{code(data['name'])}{credit}.",
        table(["Split", "Source", "Examples", sizes[1].title()], rows),
    ]


def _source(split: dict[str, Any]) -> str:
    if split.get("may_be_learnt"):
        return f"{code(split['source'])}, held out from this run; an earlier model may have learnt it"
    if split.get("held_out"):
        return f"{code(split['source'])}, held out from training"
    sample = f", a sample of the {split['sample_of']:,} published" if "sample_of" in split else ""
    return code(split["source"]) + sample


def _overlap(split: dict[str, Any]) -> str:
    return f"; {split['learnt']:,} of its examples also occur in the training data" if "learnt" in split else ""


def _training(results: dict[str, Any]) -> list[str]:
    epochs, seconds = results["epochs"], results["train_seconds"]
    time = f"{seconds:.1f} seconds" if seconds < 6 else f"{seconds / 60:.1f} minutes"
    work = f"{epochs:g} {'epoch' if epochs == 1 else 'epochs'}"
    if "head_fit" in results:
        work = f"{work} and a fit of the head" if epochs else "A fit of the head to convergence"
    paragraphs = [
        block(_command(results), "sh"),
        f"{work} took {time} on {_machine(results['hardware'])}, with seed "
        f"{results['seed']}. `results.json` has the full record.",
    ]
    if (averaging := results.get("averaging")) and averaging["used"]:
        paragraphs.append(f"The weights are the mean of the last {len(averaging['steps'])} checkpoints.")
    return paragraphs


def _command(results: dict[str, Any]) -> str:
    processes = results["hardware"]["processes"]
    words = ["torchrun", "--nproc_per_node", str(processes), "-m", "hf_reprlearn"] if processes > 1 else ["reprlearn"]
    bundled = RECIPES_DIR / f"{results['recipe']}.yaml" in RECIPES_DIR.rglob("*.yaml")
    verb = "distill" if "distillation" in results else "train"
    words += [verb, results["recipe"] if bundled else "recipe.yaml"]  # the one beside the model
    for key, value in results["overrides"].items():
        if not key.startswith(_NOT_PART_OF_THE_RUN):
            words += [f"--{key}", value if isinstance(value, str) else json.dumps(value)]
    return shlex.join(words)


def _machine(hardware: dict[str, Any]) -> str:
    machine, threads, processes = hardware["device"], hardware["threads"], hardware["processes"]
    if machine == "cpu":
        machine = f"{threads} CPU {'threads' if threads > 1 else 'thread'} ({hardware['cpu']})"
    return f"{processes} processes, each with {machine}" if processes > 1 else machine
