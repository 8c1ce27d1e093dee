"""The recipe keys that say where labelled texts come from."""

from dataclasses import dataclass
from typing import Any

from hf_reprlearn.data.arguments import SourceArguments
from hf_reprlearn.data.labels.problems import MULTI_LABEL, long_name
from hf_reprlearn.data.labels.renaming import RENAME_HELP, Renaming
from hf_reprlearn.data.labels.weights import WEIGHTS_HELP
from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.class_list import read_classes
from hf_reprlearn.formats.columns import column_names
from hf_reprlearn.options import option

ONLY_FOR_CLASSIFIERS = dict.fromkeys(
    ("contrastive", "names_as_examples", "class_descriptions", "train_on_phrases"),
    "is for a classifier of texts that learns from labels alone",
)
"""The `refused_keys` of the other tasks that read labelled texts."""


@dataclass(kw_only=True)
class LabelledArguments(SourceArguments):
    """Where the data comes from and how to read it. Each field is a recipe key and a flag."""

    dataset_name: str | None = option(
        "A benchmark (glue, snli, sick, sst5, sst5-trees, sst2-trees, swag) or the id of a Hub data set."
    )
    task_name: str | None = option("The GLUE task, such as sst2; for sick, entailment or relatedness.")
    text_column_names: list[str] | None = option(
        "The column of texts, or the two of a pair: a,b. Without a header: 2,3."
    )
    label_column_name: str | None = option("The column of labels, or a column for each class: a,b,c.")
    problem_type: str | None = option(
        "single_label, multi_label, regression, multiple_choice, or pairs for unlabelled positive pairs. "
        "By default it is inferred from the labels."
    )
    label_separator: str | None = option("What separates several labels in one cell, such as '|'.")
    rename_labels: list[str] | None = option(RENAME_HELP)
    out_of_scope: bool = option(
        "Read CLINC150's texts of the class oos. A model without it should abstain on it.", False
    )
    list_repairs: bool = option("Name each text of an annotation tool's export that is left out.", False)
    class_weights: dict | list[str] | None = option(WEIGHTS_HELP)
    contrastive: bool = option("Tune the encoder to bring each class's texts together, and then fit the head.", False)
    names_as_examples: bool = option("Also train on each class's name, read as words.", False)
    class_descriptions: dict | str | None = option(
        "Also train on descriptions of the classes: JSON that maps each to a text or a list of them, or such a file."
    )
    train_on_phrases: bool = option("Also train on each labelled phrase of the training data's trees, once.", False)
    truncation: bool = option("Cut a long text to the model's window, instead of reading all of it.", False)
    max_train_samples: int | None = option("Use only so many training examples, in the labels' proportions.")
    max_eval_samples: int | None = option("Use only so many validation examples, in the labels' proportions.")
    max_predict_samples: int | None = option("Use only so many test examples, in the labels' proportions.")

    def __post_init__(self) -> None:
        self.problem_type = long_name(self.problem_type)
        self.text_column_names = column_names(self.text_column_names)
        self.label_column_name = None if self.label_column_name is None else str(self.label_column_name)
        Renaming(self.rename_labels)
        if self.label_separator == "":
            raise UserError("--label_separator is empty. Give what stands between two labels, such as '|'.")
        if self.label_separator and self.problem_type not in (None, MULTI_LABEL):
            raise UserError(
                f"--label_separator is for several labels in a cell, but the problem type is {self.problem_type}. "
                "Leave it out, or pass --problem_type multi_label."
            )
        super().__post_init__()

    def descriptions(self) -> Any:
        """Return `class_descriptions`, read from their file if they name one."""
        given = self.class_descriptions
        return read_classes(given, "--class_descriptions") if isinstance(given, str) else given or {}
