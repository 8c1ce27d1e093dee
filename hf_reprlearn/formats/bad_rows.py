"""Leaving out the few rows of a file that cannot be read, when the user asks for it with `--skip_bad_rows`."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from hf_reprlearn.errors import UserError

logger = logging.getLogger(__name__)

_skipped: ContextVar[list[str] | None] = ContextVar("skipped", default=None)


class BadRowError(UserError):
    """A fault of one row, which `--skip_bad_rows` would leave out."""


@contextmanager
def skipping_bad_rows(is_wanted: bool) -> Iterator[list[str]]:
    """Have `one_row` leave out bad rows, or not, while a file is read. Yield the list of their messages."""
    skipped: list[str] = []
    token = _skipped.set(skipped if is_wanted else None)
    try:
        yield skipped
    except BadRowError as error:
        raise UserError(f"{error} --skip_bad_rows leaves out such rows.") from error
    finally:
        _skipped.reset(token)


class _OneRow:
    """Marks the code that reads one row, or one sentence: `with one_row: yield parse(line)`.

    A `UserError` inside it is the fault of that row alone, so it can be skipped. A fault of the whole file, such as a
    missing column, must be raised outside it.
    """

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if not isinstance(error, UserError):
            return False
        if (skipped := _skipped.get()) is None:
            raise BadRowError(str(error)) from error
        skipped.append(str(error))
        logger.warning("Skipped: %s", error)
        return True


one_row = _OneRow()
