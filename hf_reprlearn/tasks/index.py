"""What the built-in tasks and the commands declare, as plain data that can be read without importing them.

`index.json` is written by `python -m hf_reprlearn.commands.indexing`, and a test holds it equal to the code.
"""

import json
from functools import cache
from pathlib import Path
from typing import Any

from hf_reprlearn.options import key_help
from hf_reprlearn.runtime.parameters import describe_parameters

INDEX_FILE = Path(__file__).with_name("index.json")


@cache
def read_index() -> dict[str, Any]:
    return json.loads(INDEX_FILE.read_bytes())


def task_flags(task: Any) -> dict[str, Any]:
    """Describe the `keys` of a `Task` class, and the `parameters`, output `formats` and `pattern` of its pipeline."""
    found = task.pipeline_class
    return {
        "keys": key_help(task.arguments_class),
        "parameters": found and describe_parameters(found.parameters_class),
        "formats": list(found.writers) if found else [],
        "pattern": found and found.task_pattern,
    }
