"""Which GPU types and workers exist. Heartbeats go by the database's clock, as the hosts' clocks may differ."""

import math
import socket
from dataclasses import asdict

import sqlalchemy as sa

from tilebook.kernels.devices import Device
from tilebook.kernels.gpus import Gpu, register
from tilebook.service.database import upsert
from tilebook.service.tables import gpus, workers

HEARTBEAT_SECONDS = 1.0
ABSENT_SECONDS = 5.0
"""After this long a silence, jobs stop counting on a worker. A mistake only changes what they report."""
DEAD_SECONDS = 30.0
"""After this long, its task goes to another worker. A mistake would time problems twice."""


def record_gpu(connection: sa.Connection, gpu: Gpu) -> None:
    upsert(connection, gpus, asdict(gpu))


def register_gpus(connection: sa.Connection) -> None:
    """Makes the GPU types that workers have described known to this process."""
    for row in connection.execute(gpus.select()).mappings():
        register(Gpu(**row))


def beat(connection: sa.Connection, device: Device) -> None:
    values = {"id": device.uuid, "gpu": device.gpu.name, "host": socket.gethostname(), "seen_at": sa.func.now()}
    upsert(connection, workers, values)


def leave(connection: sa.Connection, device: Device) -> None:
    """Lets the others take over at once. The row stays until one of them has."""
    connection.execute(workers.update().where(workers.c.id == device.uuid).values(seen_at=None))


def forget(connection: sa.Connection, worker_ids: list[str]) -> None:
    connection.execute(workers.delete().where(workers.c.id.in_(worker_ids)))


def attended_gpus(connection: sa.Connection) -> set[str]:
    """The GPU types that have a live worker."""
    return {gpu for _, gpu, silence in _silences(connection) if silence < ABSENT_SECONDS}


def dead_workers(connection: sa.Connection) -> list[str]:
    return [worker_id for worker_id, _, silence in _silences(connection) if silence >= DEAD_SECONDS]


def _silences(connection: sa.Connection) -> list[tuple[str, str, float]]:
    rows = connection.execute(sa.select(workers.c.id, workers.c.gpu, workers.c.seen_at, sa.func.now()))
    return [
        (worker_id, gpu, (now - seen_at).total_seconds() if seen_at else math.inf)
        for worker_id, gpu, seen_at, now in rows
    ]
