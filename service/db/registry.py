"""The GPU types, and the ops of other packages, that workers and imported books have described."""

from dataclasses import asdict

import sqlalchemy as sa

from tilebook.kernels.gpus import Gpu, register
from tilebook.service.db.database import upsert
from tilebook.service.db.tables import gpus, ops
from tilebook.tuner.ops import OUTLINED
from tilebook.tuner.ops.outlines import outline_of, outlined
from tilebook.tuner.ops.packages import PACKAGED


def record_gpu(connection: sa.Connection, gpu: Gpu) -> None:
    upsert(connection, gpus, asdict(gpu))


def recorded_gpu(connection: sa.Connection, name: str) -> Gpu | None:
    row = connection.execute(gpus.select().where(gpus.c.name == name)).mappings().first()
    return Gpu(**row) if row else None


def register_gpus(connection: sa.Connection) -> None:
    """Makes them known to this process."""
    for row in connection.execute(gpus.select()).mappings():
        register(Gpu(**row))


def record_ops(connection: sa.Connection) -> None:
    for name, op in PACKAGED.items():
        upsert(connection, ops, {"name": name, "outline": outline_of(op)})


def register_ops(connection: sa.Connection) -> None:
    """Makes them known to this process."""
    OUTLINED.update({name: outlined(name, outline) for name, outline in connection.execute(ops.select())})
