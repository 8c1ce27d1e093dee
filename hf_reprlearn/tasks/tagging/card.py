"""What a model card says of a tagger."""

from hf_reprlearn.metrics.records import SCORES
from hf_reprlearn.tasks.calibration import calibration_note
from hf_reprlearn.tasks.card import TaskCard
from hf_reprlearn.text.markdown import code, table
from hf_reprlearn.text.templates import with_columns


class TaggingCard(TaskCard):
    pipeline_tag = "token-classification"

    def usage(self) -> str:
        if not (columns := getattr(self.config, "feature_column_names", None)):
            return super().usage()
        text = " ".join(with_columns(word, ["?"] * len(columns)) for word in ("It", "rained"))
        return self.pipeline_usage(
            f'print(model("{text}"))'
            "  # in place of each ?, write the word's value in one of the data's extra columns\n"
            "print(model.model.heaviest_features(5), model.model.heaviest_transitions(5))"
        )

    def summary(self) -> list[str]:
        summary = [
            f"{self.opening(f'with a {code(self.config.head)} head for {code(self.task)}')} {self.size}",
            f"Labels: {', '.join(map(code, self.config.labels))}.",
        ]
        if marks := self.results["data"].get("segmentation"):
            summary.append(f"It tags characters with the words of its data, which came from {marks}.")
        return summary

    def scores(self) -> list[str]:
        split, last = list(self.results["metrics"].items())[-1]
        names = [name for name in SCORES if name in last]
        rows = [
            [name, *(f"{scores[score]:.4f}" for score in names)] for name, scores in self.results["metrics"].items()
        ]
        notes = [self.one_run]
        if last.get("mode") == "raw text":
            notes.append("Spans are predicted from the raw text, and must have the gold spans' characters.")
        elif "mode" in last:
            notes.append(f"Spans are counted in {last['mode']} mode.")
        if "document_context" in last:
            notes.append(
                f"Sentences are read {'with their document' if last['document_context'] else 'one at a time'}."
            )
        if "listed_names" in last:
            notes.append(f"Decoding obeys the model's list of {last['listed_names']:,} names or patterns.")
        sections = [table(["Split", *names], rows), " ".join(notes), *calibration_note(self.results["metrics"])]
        if "per_type" in last:
            rows = [
                [code(name), *(f"{scores[score]:.4f}" for score in SCORES[:3]), str(scores["number"])]
                for name, scores in last["per_type"].items()
            ]
            sections.append(table([f"Type ({split})", *SCORES[:3], "spans"], rows))
        return sections

    def limits(self) -> list[str]:
        advice = "Expect lower scores on text of another kind, period or language, and on names that are new to it."
        alone = "It was trained on single sentences or texts, and does not use the rest of a document."
        return [advice, *self.untested] if self.config.document_context else [advice, *self.untested, alone]
