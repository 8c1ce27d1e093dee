"""Predicting for a file of trees, which is usually named like one of plain lines."""

from dataclasses import replace

from hf_reprlearn.formats.brackets import TREE, holds_trees
from hf_reprlearn.formats.registry import is_table
from hf_reprlearn.runtime.inputs import Inputs


def as_table_if_trees(inputs: Inputs, wants_trees: bool = False) -> Inputs:
    """Choose the column to read from a file of bracketed trees: `text`, or with `wants_trees` the column `tree`.

    With `wants_trees`, that column is also read from any table. Other inputs are returned as they are.
    """
    if inputs.texts or inputs.text_column_names:
        return inputs
    path, encoding = inputs.path, inputs.encoding
    if wants_trees if is_table(path, encoding) else holds_trees(path, encoding, wants_trees):
        return replace(inputs, text_column_names=[TREE if wants_trees else "text"])
    return inputs
