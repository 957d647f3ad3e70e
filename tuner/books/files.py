"""Reads bytes that may be gzipped or far too many, and replaces a user's file so that a crash leaves the old one."""

import errno
import glob
import gzip
import io
import os
import secrets
import shutil
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock

from tilebook.kernels.errors import InputError, TilebookError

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


@contextmanager
def locked(file: Path) -> Iterator[None]:
    """Keeps other writers out, from reading the file to replacing it. Readers need no lock.

    The lock lies beside the file, the only place that all its writers share. It stays there, since one that was removed
    could still have a waiter.
    """
    with ExitStack() as stack:
        with _writing(file) as target:
            target.parent.stat()  # FileLock would create a folder that is missing
            stack.enter_context(FileLock(target.with_name(f".{target.name}.lock"), mode=0o666))
            for partial in target.parent.glob(f".{glob.escape(target.name)}.*.partial"):  # of a writer that was killed
                partial.unlink(missing_ok=True)
        yield


def write_whole(file: Path, data: bytes) -> None:
    """Call it under `locked`. When it returns, the data is on disk. A name that ends in .gz gets gzip."""
    with _writing(file) as target:
        partial = target.with_name(f".{target.name}.{secrets.token_hex(4)}.partial")
        with partial.open("wb") as stream:
            try:
                if target.exists():
                    shutil.copymode(target, partial)
                stream.write(gzip.compress(data, mtime=0) if file.suffix == ".gz" else data)
                stream.flush()
                os.fsync(stream.fileno())
                partial.replace(target)
            finally:
                partial.unlink(missing_ok=True)
        sync_folder(target.parent)


@contextmanager
def _writing(file: Path) -> Iterator[Path]:
    """Yields the file behind any links."""
    try:
        target = Path(os.path.realpath(file))
        if os.path.lexists(target) and not target.is_file():
            raise InputError(str(file), "is not a regular file")
        yield target
    except OSError as error:
        raise TilebookError(f"cannot write {file}: {error.strerror}") from error


def sync_folder(folder: Path) -> None:
    """A rename survives a power cut only once its folder is synced."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EINVAL):  # a folder that cannot be opened, or has nothing to sync
            raise
