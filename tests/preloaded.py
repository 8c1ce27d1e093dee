"""What the server of `in_processes` does once, so that none of its children has to."""

import gc
import importlib

from hf_reprlearn.tasks.registry import all_tasks
from tests import overheads

overheads.cut()
for module in (
    "hf_reprlearn.training.run",
    "hf_reprlearn.ops.chain.cpu",
    "numba.np.arraymath",  # which numba imports before it loads its first kernel
    "pytest",
    "sentence_transformers",
    "tests.support",
):
    importlib.import_module(module)
all_tasks()
gc.collect()
