"""What a model card says of a model that has learnt to predict words."""

import math
from typing import ClassVar

from hf_reprlearn.tasks.card import TaskCard
from hf_reprlearn.text.markdown import code, table

_FURTHER_SCORES = {
    "unknown_share": "Share of unknown words",
    "bits_per_character": "Bits a character",
    "next_sentence_accuracy": "Next-sentence accuracy",
}


class PretrainingCard(TaskCard):
    """The card of a language model. A subclass sets `predicts`, which completes "A model that predicts ..."."""

    caveats = ("It takes on the wording and the biases of its text, and may repeat parts of it.",)
    predicts: ClassVar[str]

    def summary(self) -> list[str]:
        return [
            f"{self.opening(f'that predicts {self.predicts}')} {self.size}",
            "Any recipe fine-tunes it through `--model_name_or_path`, or reads its frozen layers through "
            "`--contextual_model`.",
        ]

    def scores(self) -> list[str]:
        shown = [name for name in _FURTHER_SCORES if name in next(iter(self.results["metrics"].values()))]
        rows = []
        for split, each in self.results["metrics"].items():
            data = self.results["data"][split]
            figures = [f"{each['perplexity']:.2f}", f"{each['loss']:.3f}", f"{math.exp(data['unigram_loss']):.1f}"]
            rows.append([split, code(data["source"]), *figures, *(f"{each.get(name, math.nan):.3f}" for name in shown)])
        return [
            table(
                [
                    "Split",
                    "Source",
                    "Perplexity",
                    "Loss",
                    "Unigram perplexity",
                    *map(_FURTHER_SCORES.__getitem__, shown),
                ],
                rows,
            ),
            "The scores are those of one run, for each token of this model's vocabulary, so they compare only with "
            "models that share it. The unigram model knows how often each token came in training, and nothing else.",
        ]


class CausalCard(PretrainingCard):
    pipeline_tag = "text-generation"
    predicts = "each token from those before it"
    example = '"It was", max_new_tokens=8'


class MaskedCard(PretrainingCard):
    pipeline_tag = "fill-mask"
    predicts = "masked tokens"
    example = 'f"It was {model.tokenizer.mask_token}."'


class BidirectionalCard(PretrainingCard):
    pipeline_tag = "feature-extraction"
    predicts = "each word from its left and from its right"

    def usage(self) -> str:
        return 'print(hf_reprlearn.embed(MODEL, ["A man is playing a guitar."]).shape)'


class SkipThoughtCard(BidirectionalCard):
    predicts = "the sentences around a sentence"
