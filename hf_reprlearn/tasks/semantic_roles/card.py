"""What a model card says of a labeller of semantic roles."""

from hf_reprlearn.tasks.card import OTHER_TEXT, TaskCard
from hf_reprlearn.text.markdown import code, table

_PARTS = ("precision", "recall", "f1")


class SemanticRolesCard(TaskCard):
    pipeline_tag = "token-classification"
    example = '"The board nominated two judges on Tuesday."'

    def summary(self) -> list[str]:
        roles = (code(label[2:]) for label in self.config.labels if label.startswith("B-"))
        return [*super().summary(), f"Roles: {', '.join(roles)}."]

    def scores(self) -> list[str]:
        kinds = {"Arguments of given predicates": "", "Predicates": "predicates", "Both, end to end": "end_to_end"}
        rows = [
            [title, split, *(f"{own.get(key, own)[part]:.4f}" for part in _PARTS)]
            for title, key in kinds.items()
            for split, own in self.results["metrics"].items()
        ]
        return [table(["What", "Split", *_PARTS], rows), f"{self.one_run} Neither V nor a predicate's sense is scored."]

    def limits(self) -> list[str]:
        limits = [OTHER_TEXT]
        if not any(label.startswith("I-") for label in self.config.labels):
            limits.append("Its data marks each argument's head word, so it gives that word and not the whole phrase.")
        return limits + self.untested
