"""The sub-commands of `reprlearn`. Each parses its arguments, calls the library, and prints.

A command's module is imported before the library is. What needs torch is imported under `heavy_imports`, once the
command line has been checked.
"""

import importlib
import logging
import os
import re
import sys
from collections.abc import Sequence

from hf_reprlearn.errors import UserError, explaining_missing_package
from hf_reprlearn.runtime.output import explaining_full_disk


def run(command: str, module: str, argv: Sequence[str]) -> int:
    """Run the `main` of a sub-command's module with our log on stderr, and return its exit status."""
    logger, handler = logging.getLogger("hf_reprlearn"), logging.StreamHandler()
    logger.addHandler(handler)
    logger.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.ERROR)
    # argparse would take a vector such as -1,2 for a flag, unless it has a space
    argv = [f"{each} " if re.fullmatch(r"-[0-9.]+(,[-+0-9.eE]+)+", each) else each for each in argv]
    try:
        with explaining_full_disk(), explaining_missing_package("This command"):
            importlib.import_module(module).main(argv)
    except UserError as error:
        print(f"reprlearn {command}: {error}", file=sys.stderr)
        return 2
    finally:
        logger.removeHandler(handler)
    return 0
