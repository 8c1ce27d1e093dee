"""The data keys that every task with splits has. A task's subclass adds keys, and may change their help."""

from dataclasses import dataclass

from hf_reprlearn.errors import UserError
from hf_reprlearn.options import option, require_at_least

LIMITS = {"train": "max_train_samples", "validation": "max_eval_samples", "test": "max_predict_samples"}


@dataclass(kw_only=True)
class SourceArguments:
    """Where the data comes from. Each field is a recipe key and a flag."""

    dataset_name: str | None = option("A benchmark or the id of a Hub data set.")
    dataset_config_name: str | None = option("The Hub data set's configuration.")
    dataset_revision: str | None = option("The Hub data set's branch, tag or commit.")
    data_dir: str | None = option("A folder with the benchmark's original files, or with train.*, dev.* and test.*.")
    train_file: str | None = option("Your own training file. It replaces all of the recipe's data.")
    validation_file: str | None = option("A file that replaces the validation split.")
    test_file: str | None = option("A file that replaces the test split.")
    encoding: str | None = option("The files' encoding, if it is not UTF-8.")
    skip_bad_rows: bool = option("Leave out the few rows that cannot be read, and list them.", False)
    validation_fraction: float = option("The share of training data held out when there is no validation data.", 0.1)
    min_validation_examples: int | None = option(
        "Fewer than so many (50 in most tasks) are not held out, and as a validation file choose no checkpoint."
    )
    cross_validation: int | None = option("Hold nothing out, and estimate the score from so many folds, such as 5.")
    streaming: bool = option("Keep only a pool of the training data in memory, and shuffle a pool at a time.", False)
    max_train_samples: int | None = option("Use only the first so many training examples.")
    max_eval_samples: int | None = option("Use only the first so many validation examples.")
    max_predict_samples: int | None = option("Use only the first so many test examples.")

    def __post_init__(self) -> None:
        if not 0 <= self.validation_fraction < 1:
            raise UserError(f"--validation_fraction {self.validation_fraction} must be between 0 and 1, such as 0.1.")
        require_at_least(self, min_validation_examples=0, cross_validation=0)
        if self.cross_validation == 1:
            raise UserError("--cross_validation 1 leaves nothing to train on. Give 2 or more folds, such as 5.")
        for key in LIMITS.values():
            if (limit := getattr(self, key)) is not None and limit < 1:
                raise UserError(f"--{key} {limit} must be at least 1. Leave it out to use them all.")


def limit_of(arguments: object, split: str) -> int | None:
    """Return the most examples that a split may keep. "test_mismatched" has the limit of "test"."""
    return getattr(arguments, LIMITS[split.partition("_")[0]])
