"""Fields of a binary file, read in bounded pieces whatever lengths the file claims."""

import struct
from typing import Any, BinaryIO

from hf_reprlearn.errors import UserError

_CHUNK = 1 << 20
_MAX_WORD_BYTES = 1 << 16


class ByteCursor:
    """A position in a stream. `part` says what is being read, for the messages."""

    def __init__(self, stream: BinaryIO, source: str) -> None:
        self.source = source
        self.part = "its header"
        self._stream = stream
        self._buffer = b""
        self._start = 0

    def take(self, length: int) -> bytes:
        """Return the next `length` bytes, or raise `UserError` if the file ends first."""
        while len(self._buffer) - self._start < length:
            self._refill()
        self._start += length
        return self._buffer[self._start - length : self._start]

    def unpack(self, layout: str) -> tuple[Any, ...]:
        """Return the fields of a `struct` layout."""
        return struct.unpack(layout, self.take(struct.calcsize(layout)))

    def word(self, terminator: bytes) -> bytes:
        """Return the bytes before the next `terminator`, and move past it."""
        while (end := self._buffer.find(terminator, self._start, self._start + _MAX_WORD_BYTES)) < 0:
            if len(self._buffer) - self._start >= _MAX_WORD_BYTES:
                raise self.damaged(f"a word runs on for more than {_MAX_WORD_BYTES:,} bytes")
            self._refill()
        word, self._start = self._buffer[self._start : end], end + 1
        return word

    def skip(self, length: int) -> None:
        """Move past `length` bytes, or raise `UserError` if the file ends first."""
        for done in range(0, length, _CHUNK):
            self.take(min(_CHUNK, length - done))

    def rest(self) -> bytes:
        """Return what is left, or its beginning if there is much."""
        return self._buffer[self._start :] + self._stream.read(_CHUNK)

    def damaged(self, cause: str) -> UserError:
        return UserError(f"{self.source} is damaged in {self.part}: {cause}. Fetch or export it again.")

    def _refill(self) -> None:
        chunk = self._stream.read(_CHUNK)
        if not chunk:
            raise UserError(
                f"{self.source} ends in {self.part}, so it is cut short or its header is wrong. "
                "Fetch or export it again."
            )
        self._buffer, self._start = self._buffer[self._start :] + chunk, 0
