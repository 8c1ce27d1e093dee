"""What a model card says of a model that reads vectors of numbers."""

from hf_reprlearn.tasks.autoencoding.card import OTHER_DATA, AutoencodingCard
from hf_reprlearn.tasks.card import TaskCard
from hf_reprlearn.text.markdown import code

_ZEROS = "[0.0] * model.model.config.num_features"
_MOST_FEATURE_NAMES = 100


class NumericClassificationCard(TaskCard):
    pipeline_tag = "tabular-classification"
    example = _ZEROS
    caveats = (OTHER_DATA,)

    def summary(self) -> list[str]:
        opening = self.opening(f"that tells the class of a vector of {self.config.num_features:,} numbers")
        return [f"{opening} {self.size}", f"Labels: {', '.join(map(code, self.config.labels))}.", *_features(self)]


class NumericAutoencodingCard(AutoencodingCard):
    @property
    def reads(self) -> str:
        return f"{self.config.num_features:,} numbers"

    def usage(self) -> str:
        return self.pipeline_usage(f'print(model({_ZEROS})["error"])')

    def summary(self) -> list[str]:
        return [*super().summary(), *_features(self)]


def _features(card: TaskCard) -> list[str]:
    names = card.config.feature_names or ()
    return [f"Features, in order: {', '.join(map(code, names))}."] if 1 < len(names) <= _MOST_FEATURE_NAMES else []
