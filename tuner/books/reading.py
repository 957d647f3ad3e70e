"""Reads bytes that may be gzipped, and may be far too many."""

import gzip
import io
import zlib
from pathlib import Path

from tilebook.kernels.errors import InputError

MAX_BYTES = 64 << 20
"""Of a book or a reply, packed or not. A book of that size has a million entries."""


def read_book_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        return unpacked(file.read(MAX_BYTES + 1))


def is_gzip(data: bytes) -> bool:
    return data.startswith(b"\x1f\x8b")


def unpacked(data: bytes) -> bytes:
    if is_gzip(data) and len(data) <= MAX_BYTES:
        try:
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_BYTES + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise InputError("book", f"is damaged gzip: {error}") from error
    if len(data) > MAX_BYTES:
        raise InputError("book", f"is over the limit of {MAX_BYTES >> 20} MiB")
    return data
