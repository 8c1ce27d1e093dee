"""Reporting the settings that `generate` refuses."""

from collections.abc import Iterator
from contextlib import contextmanager

from hf_reprlearn.errors import UserError


@contextmanager
def reporting_bad_settings() -> Iterator[None]:
    """Turn the `ValueError` by which `generate` refuses its settings into a `UserError` of one line."""
    try:
        yield
    except ValueError as error:
        raise UserError(" ".join(str(error).split())) from error
