"""The ops of other packages, as the workers that have them last described them."""

import sqlalchemy as sa

from tilebook.service.db.database import upsert
from tilebook.service.db.tables import ops
from tilebook.tuner.ops import OUTLINED
from tilebook.tuner.ops.outlines import outline_of, outlined
from tilebook.tuner.ops.packages import PACKAGED


def record_ops(connection: sa.Connection) -> None:
    for name, op in PACKAGED.items():
        upsert(connection, ops, {"name": name, "outline": outline_of(op)})


def register_ops(connection: sa.Connection) -> None:
    """Makes them known to this process."""
    OUTLINED.update({name: outlined(name, outline) for name, outline in connection.execute(ops.select())})
