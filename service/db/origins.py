"""What added each result, and so which results are withdrawn. Every function works inside its caller's transaction."""

from collections.abc import Collection, Iterable, Mapping
from datetime import UTC, datetime
from typing import Literal

import sqlalchemy as sa

from tilebook.service.db.database import insert_into
from tilebook.service.db.tables import added_results, additions, results

Kind = Literal["import", "job", "tune", "upload", "kernel"]

_WITHDRAWN = sa.select(additions.c.id).where(additions.c.withdrawn_at.is_not(None))
_KERNELS = sa.select(additions.c.id).where(additions.c.kind == "kernel")


def record(
    connection: sa.Connection, addition_id: str, kind: Kind, result_ids: Iterable[int], *, repeated: bool = False
) -> None:
    """Lets these results be withdrawn under an id, together with any that it has already."""
    row = {"id": addition_id, "kind": kind, "created_at": datetime.now(UTC)}
    connection.execute(insert_into(connection, additions).on_conflict_do_nothing(), row)
    if links := [
        {"result_id": result_id, "addition_id": addition_id, "repeated": repeated} for result_id in result_ids
    ]:
        connection.execute(insert_into(connection, added_results).on_conflict_do_nothing(), links)


def inherit(connection: sa.Connection, source_of: Mapping[int, int]) -> None:
    """Results that were chosen from the timings of others are withdrawn with those."""
    if source_of:
        theirs = sa.select(sa.bindparam("heir", type_=sa.Integer), added_results.c.addition_id, sa.false())
        theirs = theirs.where(added_results.c.result_id == sa.bindparam("source"), ~added_results.c.repeated)
        copy = added_results.insert().from_select(["result_id", "addition_id", "repeated"], theirs)
        connection.execute(copy, [{"heir": heir, "source": source} for heir, source in source_of.items()])


def set_withdrawn(connection: sa.Connection, addition_id: str, withdrawn: bool) -> bool:
    """False if it was so already."""
    not_yet = additions.c.withdrawn_at.is_(None) if withdrawn else additions.c.withdrawn_at.is_not(None)
    update = additions.update().where(additions.c.id == addition_id, not_yet)
    return connection.execute(update.values(withdrawn_at=datetime.now(UTC) if withdrawn else None)).rowcount > 0


def withdrawn_ids(connection: sa.Connection) -> frozenset[str]:
    return frozenset(connection.scalars(_WITHDRAWN))


def counts(withdrawn: Collection[str] | None = None) -> sa.ColumnElement[bool]:
    """True of the results that are not withdrawn: now, or when `withdrawn_ids` gave these."""
    link = added_results.alias()
    is_withdrawn = link.c.addition_id.in_(_WITHDRAWN.correlate(None) if withdrawn is None else list(withdrawn))
    links = sa.exists().where(link.c.result_id == results.c.id)
    with_its_kernel = links.where(is_withdrawn, link.c.addition_id.in_(_KERNELS.correlate(None)))
    repeated = links.where(link.c.repeated, ~is_withdrawn) & ~with_its_kernel
    return ~links.where(~link.c.repeated, is_withdrawn) | repeated
