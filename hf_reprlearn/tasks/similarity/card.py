"""What a model card says of a sentence encoder."""

from hf_reprlearn.tasks.classification.card import PAIR_EXAMPLE, TextsCard


class SimilarityCard(TextsCard):
    pipeline_tag = "sentence-similarity"
    example = PAIR_EXAMPLE

    def usage(self) -> str:
        return f'{super().usage()}\nprint(hf_reprlearn.embed(MODEL, ["A man is playing a guitar."]).shape)'
