"""What a model card says of a model of several tasks."""

from typing import Any

from hf_reprlearn.tasks.calibration import calibration_note
from hf_reprlearn.tasks.card import TaskCard
from hf_reprlearn.text.markdown import code, table


class MultiTaskCard(TaskCard):
    pipeline_tag = "token-classification"

    def usage(self) -> str:
        if all(head.get("is_pair") for head in self.config.task_heads):
            return self.pipeline_usage('print(model({"text": "It rained.", "text_pair": "It is wet."}))')
        return super().usage()

    def summary(self) -> list[str]:
        rows = [
            [
                *(code(head["name"]), head["task"], f"{head['weight']:g}"),
                _training_data(self.results["data"]["tasks"][head["name"]]),
                ", ".join(map(code, head["labels"])),
            ]
            for head in self.config.task_heads
        ]
        return [*super().summary(), table(["Head", "Task", "Weight", "Training data", "Labels"], rows)]

    def scores(self) -> list[str]:
        rows = []
        for split, heads in self.results["metrics"].items():
            for name, own in heads.items():
                score = next(each for each in ("f1", "spearmanr", "accuracy") if each in own)
                rows.append([code(name), split, score, f"{own[score]:.4f}"])
        sections = [table(["Head", "Split", "Score", "Value"], sorted(rows, key=lambda row: row[0])), self.one_run]
        for name in (head["name"] for head in self.config.task_heads):
            metrics = {split: heads[name] for split, heads in self.results["metrics"].items() if name in heads}
            sections += calibration_note(metrics, f"For {code(name)}, the")
        return sections


def _training_data(data: dict[str, Any]) -> str:
    credit = f" ({data['credit']}; {data['licence']})" if "credit" in data else ""
    marks = f", with words from {data['segmentation']}" if "segmentation" in data else ""
    return f"{data['train']['sentences']:,} examples of {code(data['name'])}{credit}{marks}"
