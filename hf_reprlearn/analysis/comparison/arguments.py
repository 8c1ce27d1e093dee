"""The options of `compare`, apart from those for the data and for training."""

from dataclasses import dataclass

from hf_reprlearn.errors import UserError
from hf_reprlearn.options import option, require_at_least


@dataclass(kw_only=True)
class ComparisonArguments:
    """What is compared, and how."""

    output_dir: str = option("Where the models, comparison.json and report.html go.", "out/comparison")
    task: str | None = option("text-classification or token-classification. By default the data shows which.")
    recipes: list[str] | None = option("Recipes to train in this order, in place of the ladder.")
    encoder: str | None = option("The pretrained model of every recipe that has one, as for another language.")
    metric: str | None = option("accuracy or macro_f1 for classes. Otherwise f1, or pearson for numbers.")
    time_budget: float | None = option("Minutes after which whatever is unfinished is skipped.")
    seeds: list[int] | None = option("Train each recipe with each of these. The first also splits the data.")
    train_sizes: list[int] | None = option("Also train on only so many examples, for learning curves.")
    other_test_file: str | None = option("A second test file, from another domain.")
    other_labels: list[str] | None = option("Its labels under your names: THEIRS=YOURS, as in PER=person.")
    overwrite: bool = option("Train everything again, even in a folder that holds something else.", False)

    def __post_init__(self) -> None:
        require_at_least(self, time_budget=0)
        for key, least in (("recipes", None), ("seeds", 0), ("train_sizes", 2)):
            values = getattr(self, key)
            if values is not None and (not values or len(set(values)) < len(values)):
                raise UserError(f"--{key} needs one or more values, each given once.")
            if least is not None and values and min(values) < least:
                raise UserError(f"--{key} {min(values)} is too small. Give {least} or more.")
        if self.other_labels and self.other_test_file is None:
            raise UserError("--other_labels renames the labels of an --other_test_file. Name that too.")
        for pair in self.other_labels or ():
            if not all(pair.partition("=")):
                raise UserError(f"--other_labels {pair} must be that file's label, '=' and the training data's.")

    @property
    def other_names(self) -> dict[str, str]:
        """`other_labels` as a mapping from the other file's labels to the training data's."""
        return dict(pair.split("=", 1) for pair in self.other_labels or ())
