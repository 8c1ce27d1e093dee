"""A column of labels for a model that learns one class for each example, and no scores."""

from collections.abc import Sequence

from hf_reprlearn.data.labels.column import LabelColumn, LabelValues
from hf_reprlearn.data.labels.matching import how_to_rename
from hf_reprlearn.data.labels.problems import SINGLE_LABEL
from hf_reprlearn.data.labels.renaming import Renaming
from hf_reprlearn.errors import UserError
from hf_reprlearn.text.messages import listed


def one_class_each(column: LabelColumn, known: Sequence[str], rename: Renaming) -> LabelValues:
    """Interpret every cell as one class. Refuse labels that match none of the `known` classes, if there are any."""
    for cell in column.counts:
        if not cell or not isinstance(cell, str):
            raise UserError(f"{column.place(cell)} needs one label, but has {cell or 'none'}. Label or remove it.")
    if column.table.format != "folders" and column.are_numbers():
        for cell, number in column.as_scores().values.items():
            if not number.is_integer():
                raise UserError(
                    f"{column.place(cell)} has the label {cell}, but this network learns classes, and not scores. "
                    "Check --label_column_name."
                )
    meaning = column.as_classes(SINGLE_LABEL, known, (), bool(known), rename)
    for cell in column.counts:
        if cell not in meaning.values:
            raise UserError(f"{column.place(cell)} has {cell!r}, which stands for no label. Label or remove it.")
    if known and (found := set(meaning.values.values())).isdisjoint(known):
        raise UserError(
            f"{column.table.source} has the labels {listed(sorted(found))}, and the model {listed(known)}. "
            f"{how_to_rename(sorted(found))}"
        )
    return meaning
