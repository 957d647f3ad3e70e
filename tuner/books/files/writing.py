"""Replaces a user's file so that a reader sees the old one or the new one, and a failure or a crash leaves the old."""

import glob
import gzip
import os
import secrets
import shutil
from pathlib import Path

from tilebook.kernels.errors import InputError, TilebookError


def write_whole(file: Path, data: bytes) -> None:
    """A name that ends in .gz gets gzip."""
    target = file.resolve()
    if target.exists() and not target.is_file():
        raise InputError(str(file), "is not a regular file")
    partial = target.with_name(f".{target.name}.{secrets.token_hex(4)}.partial")
    try:
        with partial.open("wb") as stream:
            try:
                stream.write(gzip.compress(data, mtime=0) if file.suffix == ".gz" else data)
                stream.flush()
                os.fsync(stream.fileno())
                if target.exists():
                    shutil.copymode(target, partial)
                partial.replace(target)
            finally:
                partial.unlink(missing_ok=True)
    except OSError as error:
        raise TilebookError(f"cannot write {file}: {error.strerror}") from error


def remove_partials(file: Path) -> None:
    """Those of a writer that was killed. No other may be at work."""
    target = file.resolve()
    for partial in target.parent.glob(f".{glob.escape(target.name)}.*.partial"):
        partial.unlink(missing_ok=True)
