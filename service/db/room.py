"""Keeps each live book within the size that clients read, so that it can always be served, exported and imported."""

from collections.abc import Iterable
from itertools import chain

import sqlalchemy as sa

from tilebook.service.db import store
from tilebook.service.db.mirror import Mirror
from tilebook.service.errors import ConflictError
from tilebook.tuner.books.book import Entry
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.books.reading import MAX_BYTES

# Uploads leave room for Tilebook's own kernels. A worker asks only before each batch, so jobs leave room for a few.
UPLOADS_SHARE = 3 / 4
JOBS_SHARE = 15 / 16


def check_room(
    connection: sa.Connection, mirror: Mirror, gpu: str, entries: Iterable[tuple[Problem, Entry]], *, share: float = 1
) -> None:
    """Refuses entries that would take the book past this share of its limit. The caller must hold `lock_writes`."""
    limit, unseen = (
        int(share * MAX_BYTES),
        store.entries_between(connection, mirror.mark, store.newest_mark(connection), ()),
    )
    if mirror.book.file_bytes(gpu, chain(unseen, entries)) > limit:
        raise too_large(mirror, gpu, f"would be over its limit of {limit >> 20} MiB")


def refusal_of_jobs(mirror: Mirror, gpu: str) -> str | None:
    limit = int(JOBS_SHARE * MAX_BYTES)
    is_full = mirror.book.file_bytes(gpu) > limit
    return too_large(mirror, gpu, f"is over its limit of {limit >> 20} MiB").reason if is_full else None


def too_large(mirror: Mirror, gpu: str, reason: str) -> ConflictError:
    ways_out = [
        f"; {op} takes the most, {size / (1 << 20):.1f} MiB, which `tilebook books withdraw --kernel {op}` frees"
        for op, size in mirror.book.tally(gpu).op_bytes.most_common(1)
    ]
    return ConflictError("book", f"the live book of {gpu} {reason}{''.join(ways_out)}")
