"""Putting off the import of torch and transformers until a command needs them, and then making it quick."""

import gc
import importlib
import importlib.abc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast


@contextmanager
def paused_collection() -> Iterator[None]:
    """Collect no garbage meanwhile. Importing torch makes a million objects that stay, and the collector would walk
    them again and again.
    """
    if not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():  # this moves them to the oldest generation, without a walk
            gc.freeze()
            gc.unfreeze()
        gc.enable()


def imported(module: str, name: str) -> Any:
    """Return a name of a module that may be slow to import."""
    if module in sys.modules:
        return getattr(importlib.import_module(module), name)
    with paused_collection():
        return getattr(importlib.import_module(module), name)


def _deferred_packages() -> list[Any]:
    """Return the packages whose `__init__.py` the `reprlearn` command has not run yet."""
    return vars(sys.modules["hf_reprlearn"]).get("_deferred", [])


def is_deferred() -> bool:
    """Whether the library is still to be imported. Nobody can then have registered a task or a model of their own."""
    return bool(_deferred_packages())


@contextmanager
def heavy_imports() -> Iterator[None]:
    """Finish importing the library, which registers its models. A command's slow imports go in this block."""
    packages = _deferred_packages()
    owns_process = bool(packages)
    with paused_collection():
        while packages:
            package = packages.pop()
            cast(importlib.abc.Loader, package.__spec__.loader).exec_module(package)
        import transformers

        if not sys.stderr.isatty():
            transformers.logging.disable_progress_bar()
        yield
        if owns_process:
            gc.freeze()  # or Python would walk them all again as it exits
