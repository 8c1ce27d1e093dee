"""What a model card says of a model of coreference."""

from hf_reprlearn.tasks.card import OTHER_TEXT, TaskCard
from hf_reprlearn.text.markdown import table


class CoreferenceCard(TaskCard):
    pipeline_tag = "token-classification"
    example = '"Alice met her sister by the river. She had brought a book."'

    def scores(self) -> list[str]:
        kinds = {"The model": "", "Without singletons": "without_singletons", "Joining equal strings": "same_string"}
        rows = []
        for title, key in kinds.items():
            for split, own in self.results["metrics"].items():
                found = own.get(key, own)
                parts = [f"{found[name]['f1']:.4f}" for name in ("mentions", "muc", "b_cubed", "ceaf_e")]
                rows.append([title, split, *parts, f"{found['f1']:.4f}"])
        note = (
            f"{self.one_run} All are F1. Singletons count wherever the data or the model has them, but for the "
            "rows that leave them out of both. The baseline of equal strings takes the model's mentions."
        )
        return [table(["Clusters", "Split", "Mentions", "MUC", "B-cubed", "CEAF-e", "Mean"], rows), note]

    def limits(self) -> list[str]:
        settings = self.config.coreference_settings
        reach = (
            f"A mention has at most {settings['max_span_width']} words, and is linked over at most about "
            f"{settings['max_antecedents'] / settings['mentions_per_word']:,.0f} words at a time."
        )
        return [OTHER_TEXT, reach, *self.untested]
