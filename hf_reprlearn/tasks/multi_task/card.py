"""What a model card says of a model of several tasks, of semantic roles, or of coreference."""

from typing import Any

from transformers import PreTrainedConfig

from hf_reprlearn.hub.markdown import code, table
from hf_reprlearn.hub.origin import one_run, origin, untested
from hf_reprlearn.modeling import coreference, multi_task, semantic_roles

USAGES = {
    task: f'model = hf_reprlearn.pipeline("{task}", model=MODEL)\nprint(model("{text}"))'
    for task, text in {
        multi_task.TASK: "Angela Merkel visited Lisbon.",
        semantic_roles.TASK: "The board nominated two judges on Tuesday.",
        coreference.TASK: "Alice met her sister by the river. She had brought a book.",
    }.items()
}
_PARTS = ("precision", "recall", "f1")


def summary(config: PreTrainedConfig, results: dict[str, Any]) -> list[str]:
    found = [
        f"A {code(config.model_type)} model for {code(config.task)}, trained {origin(results)} with hf_reprlearn. It "
        f"has {results['parameters']:,} parameters."
    ]
    if config.task == semantic_roles.TASK:
        found.append(f"Roles: {', '.join(code(label[2:]) for label in config.labels if label.startswith('B-'))}.")
    if config.task == multi_task.TASK:
        rows = [
            [
                *(code(head["name"]), head["task"], f"{head['weight']:g}"),
                _data(results["data"]["tasks"][head["name"]]),
                ", ".join(map(code, head["labels"])),
            ]
            for head in config.task_heads
        ]
        found.append(table(["Head", "Task", "Weight", "Training data", "Labels"], rows))
    return found


def _data(data: dict[str, Any]) -> str:
    credit = f" ({data['credit']}; {data['licence']})" if "credit" in data else ""
    marks = f", with words from {data['segmentation']}" if "segmentation" in data else ""
    return f"{data['train']['sentences']:,} examples of {code(data['name'])}{credit}{marks}"


def scores(results: dict[str, Any]) -> list[str]:
    if results["task"] == multi_task.TASK:
        return _scores_of_heads(results)
    return _scores_of_roles(results) if results["task"] == semantic_roles.TASK else _scores_of_clusters(results)


def _scores_of_heads(results: dict[str, Any]) -> list[str]:
    rows = []
    for split, heads in results["metrics"].items():
        for name, own in heads.items():
            score = next(each for each in ("f1", "spearmanr", "accuracy") if each in own)
            rows.append([code(name), split, score, f"{own[score]:.4f}"])
    return [table(["Head", "Split", "Score", "Value"], sorted(rows, key=lambda row: row[0])), one_run(results)]


def _scores_of_roles(results: dict[str, Any]) -> list[str]:
    kinds = {"Arguments of given predicates": "", "Predicates": "predicates", "Both, end to end": "end_to_end"}
    rows = [
        [title, split, *(f"{own.get(key, own)[part]:.4f}" for part in _PARTS)]
        for title, key in kinds.items()
        for split, own in results["metrics"].items()
    ]
    return [table(["What", "Split", *_PARTS], rows), f"{one_run(results)} Neither V nor a predicate's sense is scored."]


def _scores_of_clusters(results: dict[str, Any]) -> list[str]:
    kinds = {"The model": "", "Without singletons": "without_singletons", "Joining equal strings": "same_string"}
    rows = []
    for title, key in kinds.items():
        for split, own in results["metrics"].items():
            found = own.get(key, own)
            parts = [f"{found[name]['f1']:.4f}" for name in ("mentions", "muc", "b_cubed", "ceaf_e")]
            rows.append([title, split, *parts, f"{found['f1']:.4f}"])
    note = (
        f"{one_run(results)} All are F1. Singletons count wherever the data or the model has them, but for the "
        "rows that leave them out of both. The baseline of equal strings takes the model's mentions."
    )
    return [table(["Clusters", "Split", "Mentions", "MUC", "B-cubed", "CEAF-e", "Mean"], rows), note]


def limits(config: PreTrainedConfig, results: dict[str, Any]) -> list[str]:
    found = ["Expect lower scores on text of another kind, period or language."]
    if config.task == semantic_roles.TASK and not any(label.startswith("I-") for label in config.labels):
        found.append("Its data marks each argument's head word, so it gives that word and not the whole phrase.")
    if config.task == coreference.TASK:
        settings = config.coreference_settings
        found.append(
            f"A mention has at most {settings['max_span_width']} words, and is linked over at most about "
            f"{settings['max_antecedents'] / settings['mentions_per_word']:,.0f} words at a time."
        )
    return found + untested(results)
