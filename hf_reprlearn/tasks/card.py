"""The parts of a model card that depend on the model's task."""

from dataclasses import dataclass
from typing import Any, ClassVar

from transformers import PreTrainedConfig

from hf_reprlearn.metrics.records import SCORES
from hf_reprlearn.text.markdown import code, table

OTHER_TEXT = "Expect lower scores on text of another kind, period or language."

_MOST_CLASSES_IN_A_MATRIX = 12


@dataclass(frozen=True)
class TaskCard:
    """What a card says about one task's model. The defaults suit any task that reads a text and has plain scores.

    Args:
        task: The task's name.
        config: The model's config.
        results: The record of its run. It is empty for a model that has none, and then only `usage` is called.
    """

    pipeline_tag: ClassVar[str] = "other"
    """The Hub's name for the task, which must be on its list."""
    example: ClassVar[str] = '"Angela Merkel visited Lisbon."'
    """An input of the pipeline, as Python source."""
    caveats: ClassVar[tuple[str, ...]] = (OTHER_TEXT,)
    """The items under "Limits" that hold for every model of the task."""

    task: str
    config: PreTrainedConfig
    results: dict[str, Any]

    def usage(self) -> str:
        """Return Python that runs the model. It may use `hf_reprlearn`, and `MODEL` for the model's name."""
        return self.pipeline_usage(f"print(model({self.example}))")

    def summary(self) -> list[str]:
        """Return the opening paragraphs."""
        return [f"{self.opening(f'for {code(self.task)}')} {self.size}"]

    def scores(self) -> list[str]:
        """Return the paragraphs and tables under "Scores"."""
        metrics, data = self.results["metrics"], self.results["data"]
        known = (*SCORES, "mse", "majority_baseline")
        names = [name for name in known if any(name in scores for scores in metrics.values())]
        names = names or [name for name, value in next(iter(metrics.values())).items() if isinstance(value, float)]
        rows = [
            [split, code(data.get(split, {}).get("source", "")), *(f"{own[n]:.4f}" if n in own else "" for n in names)]
            for split, own in metrics.items()
        ]
        return [table(["Split", "Source", *names], rows), self.one_run, *self._confusion_matrix()]

    def limits(self) -> list[str]:
        """Return the items under "Limits"."""
        return [*self.caveats, *self.untested]

    def pipeline_usage(self, calls: str) -> str:
        """Return the line that builds the pipeline as `model`, followed by `calls`."""
        return f'model = hf_reprlearn.pipeline("{self.task}", model=MODEL)\n{calls}'

    def opening(self, purpose: str) -> str:
        """Return the first sentence: the architecture, its `purpose`, and what training started from."""
        frozen = self.results["data"].get("contextual_model")
        origin = self._start() + (f" on a frozen copy of {code(frozen['source'])}" if frozen else "")
        return f"A {code(self.config.model_type)} model {purpose}, trained {origin} with hf_reprlearn."

    @property
    def size(self) -> str:
        return f"It has {self.results['parameters']:,} parameters."

    @property
    def checkpoint(self) -> str:
        """The sentence that says which weights were kept."""
        if self._was_chosen:
            return "The checkpoint was chosen on the validation data alone."
        if self.results.get("averaging") or self.results.get("steps") == 0:
            return "No checkpoint was chosen."
        return "The weights are those of the last step."

    @property
    def one_run(self) -> str:
        return f"The scores are those of one run. {self.checkpoint}"

    @property
    def untested(self) -> list[str]:
        """The limit of a run without test data, or nothing."""
        optimistic = " The validation scores chose the checkpoint, so they are optimistic." if self._was_chosen else ""
        return [] if "test" in self.results["metrics"] else [f"There was no test data.{optimistic}"]

    @property
    def _was_chosen(self) -> bool:
        return self.results.get("best_step") is not None or "validation" in (self.results.get("averaging") or ())

    def _start(self) -> str:
        if vectors := self.results["data"].get("word_vectors"):
            kind = "frozen word vectors" if vectors["frozen"] else "word vectors"
            return (
                f"starting from the {kind} of {code(vectors['source'])}, which cover {vectors['coverage']:.1%} of the "
                "training text,"
            )
        return f"starting from {code(self.results['base_model'])}" if self.results["base_model"] else "from scratch"

    def _confusion_matrix(self) -> list[str]:
        scores = self.results["metrics"][split := "test" if "test" in self.results["metrics"] else "validation"]
        if not 0 < len(labels := scores.get("labels", ())) <= _MOST_CLASSES_IN_A_MATRIX:
            return []
        rows = [[code(name), *map(str, row)] for name, row in zip(labels, scores["confusion_matrix"], strict=True)]
        return [table([f"True label ({split}), and predicted:", *map(code, labels)], rows)]
