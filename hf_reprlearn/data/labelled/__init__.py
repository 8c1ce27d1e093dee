"""Texts and pairs of texts with labels: GLUE and other benchmarks, Hub data sets, and the user's own tables."""

from hf_reprlearn.data.labelled.arguments import LabelledArguments
from hf_reprlearn.data.labelled.benchmarks import glue_task
from hf_reprlearn.data.labelled.columns import Preferred
from hf_reprlearn.data.labelled.examples import load_labelled_file
from hf_reprlearn.data.labelled.problems import Problem
from hf_reprlearn.data.labelled.sources import LabelledSplits, load_labelled_split, load_labelled_splits
from hf_reprlearn.data.labelled.submission import write_submission
from hf_reprlearn.data.labelled.texts import read_texts

__all__ = [
    "LabelledArguments",
    "LabelledSplits",
    "Preferred",
    "Problem",
    "glue_task",
    "load_labelled_file",
    "load_labelled_split",
    "load_labelled_splits",
    "read_texts",
    "write_submission",
]
