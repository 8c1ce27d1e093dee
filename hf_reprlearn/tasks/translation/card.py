"""What a model card says of a translator."""

from hf_reprlearn.runtime.translation.language_pair import Direction, saved_direction
from hf_reprlearn.tasks.card import TaskCard
from hf_reprlearn.text.markdown import code, table


class TranslationCard(TaskCard):
    pipeline_tag = "translation"
    example = '"A man is playing a guitar."'
    caveats = (
        "The pipeline translates a text part by part, by default in sentences, and no part sees the others.",
        "Expect lower scores on text of another kind. A fluent translation may still leave out or invent words.",
    )

    def summary(self) -> list[str]:
        source, target, prefix = saved_direction(self.config) or Direction()
        languages = f" from {code(source)} into {code(target)}" if source and target else ""
        paragraphs = [f"{self.opening(f'for translation{languages}')} {self.size}"]
        if prefix:
            paragraphs.append(f"Each source follows the text {code(prefix)}, which the pipeline adds.")
        train = self.results["data"]["train"]
        if published := train.get("sample_of"):
            paragraphs.append(
                f"The run had {train['sentences']:,} pairs, which is **{train['sentences'] / published:.2%} of the "
                "training set**. Published scores come from all of it."
            )
        paragraphs.append(
            f"Training dropped {train['empty']:,} pairs with an empty side, and {train['too_long']:,} that were too "
            "long."
        )
        return paragraphs

    def scores(self) -> list[str]:
        split, last = list(self.results["metrics"].items())[-1]
        rows = [
            [name, code(self.results["data"][name]["source"]), f"{each['bleu']:.2f}", f"{each['chrf']:.2f}"]
            for name, each in self.results["metrics"].items()
        ]
        note = (
            f"The scores are those of one run, with {last['num_beams']} beams and a length penalty of "
            f"{last['length_penalty']:g}. {self.checkpoint} sacreBLEU's signatures "
            f"are {code(last['bleu_signature'])} and {code(last['chrf_signature'])}."
        )
        lengths = [
            [words, f"{each['examples']:,}", f"{each['bleu']:.2f}"] for words, each in last["bleu_by_length"].items()
        ]
        return [
            table(["Split", "Source", "BLEU", "chrF"], rows),
            note,
            table([f"Source words ({split})", "Sentences", "BLEU"], lengths),
        ]
