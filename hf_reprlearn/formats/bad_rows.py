"""Leaving out the few rows of a file that cannot be read, when the user asks for it with `--skip_bad_rows`."""

import logging
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import islice

from hf_reprlearn.errors import MissingPackageError, UserError
from hf_reprlearn.text.messages import counted

logger = logging.getLogger(__name__)

MAX_SHARE, ALWAYS_ALLOWED, MAX_SKIPPED = 0.05, 3, 100_000
"""Bad rows may be this share of a file, or this many of a small one, but never more than the last."""

_EXPLAINED, _LISTED = 10, 1000
_PLACE = re.compile(r"\b(line|row|item) \d+")

# The messages are keys, so that a row counts once even if its file is read twice.
_skipped: ContextVar[dict[str, None] | None] = ContextVar("skipped", default=None)


class BadRowError(UserError):
    """A fault of one row, which `--skip_bad_rows` would leave out."""


class _TooManyBadRows(UserError):
    def __init__(self, skipped: Collection[str], of: str = "") -> None:
        super().__init__(
            f"{len(skipped):,} rows{of} cannot be read. That is too many for --skip_bad_rows: the file may be misread, "
            f"and not merely damaged. The first: {next(iter(skipped))}"
        )


def is_skipping() -> bool:
    """Say whether bad rows are being left out."""
    return _skipped.get() is not None


@contextmanager
def skipping_bad_rows(is_wanted: bool) -> Iterator[Collection[str]]:
    """Have `one_row` leave out bad rows, or not, while a file is read. Yield their messages, for `report_skipped`."""
    skipped: dict[str, None] = {}
    token = _skipped.set(skipped if is_wanted else None)
    try:
        yield skipped.keys()
    except BadRowError as error:
        raise UserError(f"{error} --skip_bad_rows leaves out such rows.") from error
    except UserError as error:
        if not skipped or isinstance(error, _TooManyBadRows):
            raise
        first = next(iter(skipped))  # it may be the cause, as when no row is left
        raise UserError(
            f"{error} Before that, --skip_bad_rows left out {len(skipped):,}. The first: {first}"
        ) from error
    finally:
        _skipped.reset(token)


def report_skipped(skipped: Collection[str], kept: int | None, source: str) -> None:
    """List the rows that were left out of a file that gave `kept` examples, if known. Refuse it if they are many."""
    total = len(skipped) + (kept or 0)
    if kept is not None and len(skipped) > min(kept, max(ALWAYS_ALLOWED, MAX_SHARE * total)):
        raise _TooManyBadRows(skipped, f" of {total:,}")
    for message in islice(skipped, _EXPLAINED):
        logger.warning("Skipped: %s", message)
    places = [found[0] for message in islice(skipped, _EXPLAINED, _LISTED) if (found := _PLACE.search(message))]
    others = f" The others: {', '.join(places)}{', ...' if len(skipped) > _LISTED else '.'}" if places else ""
    logger.warning("%s: skipped %s.%s", source, counted(len(skipped), "bad row"), others)


class _OneRow:
    """Marks the code that reads one row, or one sentence: `with one_row: yield parse(line)`.

    A `UserError` inside it is the fault of that row alone, so it can be skipped. Its message has to name the row. A
    fault of the whole file, such as a missing column, must be raised outside it.
    """

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if not isinstance(error, UserError) or isinstance(error, _TooManyBadRows | MissingPackageError):
            return False
        if (skipped := _skipped.get()) is None:
            raise BadRowError(str(error)) from error
        skipped[str(error)] = None
        if len(skipped) > MAX_SKIPPED:
            raise _TooManyBadRows(skipped) from error
        return True


one_row = _OneRow()
