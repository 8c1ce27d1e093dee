"""What a model card says of a model that writes the fields of documents."""

import json

from hf_reprlearn.tasks.card import TaskCard
from hf_reprlearn.tasks.field_generation.layout import END_OF_FIELD, saved_settings
from hf_reprlearn.text.markdown import code, table


class FieldCard(TaskCard):
    pipeline_tag = "text-generation"
    caveats = (
        "What it writes is made up, however much it reads like a report. Say so wherever you show it.",
        "It takes on the wording and the biases of its documents, and may repeat parts of them.",
    )

    def usage(self) -> str:
        *_, given, body = (json.dumps(name, ensure_ascii=False) for name in saved_settings(self.config)["fields"])
        return self.pipeline_usage(f'print(model({{{given}: "Rain stops play"}}, field={body}, max_new_tokens=20))')

    def summary(self) -> list[str]:
        names = saved_settings(self.config)["fields"]
        prompt = f"{names[-2]}: Rain stops play{END_OF_FIELD}{names[-1]}:"
        return [
            f"{self.opening('that writes any field of a document given the others (Zellers et al. 2019)')} {self.size}",
            f"Fields: {', '.join(map(code, names))}. Plain transformers runs it too, on a prompt like {code(prompt)}.",
        ]

    def scores(self) -> list[str]:
        rows = [
            [split, code(name), f"{own['tokens']:,}", f"{own['perplexity']:.2f}", f"{own['perplexity_alone']:.2f}"]
            for split, scores in self.results["metrics"].items()
            for name, own in scores["fields"].items()
        ]
        settings = saved_settings(self.config)
        cut = f" Only the first {settings['block_size']} tokens of a document were learnt and scored."
        return [
            table(["Split", "Field", "Tokens", "Perplexity given the other fields", "Alone"], rows),
            f"Both perplexities are of the same tokens.{cut * settings['truncation']} {self.one_run}",
        ]
