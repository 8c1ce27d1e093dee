"""What the server of `in_processes` does once, so that none of its children has to."""

import gc
import importlib

from numba.core.registry import cpu_target

from hf_reprlearn.tasks.registry import all_tasks
from tests import overheads

overheads.cut()
for module in (
    "hf_reprlearn.training.run",
    "hf_reprlearn.ops.chain.cpu",
    "hf_reprlearn.ops.chain.ragged",
    "hf_reprlearn.ops.recurrence.runner",
    "pytest",
    "sentence_transformers",
    "tests.conformance.cases",
    "tests.docs.files",
):
    importlib.import_module(module)
all_tasks()
cpu_target.target_context.refresh()  # which numba does before it loads its first kernel
gc.collect()
