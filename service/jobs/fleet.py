"""Which workers exist, and which kernels they have. Heartbeats go by the database's clock, as the hosts' may differ."""

import math
import socket
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from tilebook.kernels.runtime.devices import Device
from tilebook.service.db import registry
from tilebook.service.db.database import lock_writes, upsert
from tilebook.service.db.tables import workers
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.ops import OPS, OUTLINED, space_of
from tilebook.tuner.ops.record import Op

Kernels = Mapping[str, str]
"""Revisions by the name of a kernel, which is its op and space."""

HEARTBEAT_SECONDS = 1.0
ABSENT_SECONDS = 5.0
"""After this long a silence, jobs stop counting on a worker. A mistake only changes what they report."""
DEAD_SECONDS = 30.0
"""After this long, its task goes to another worker. A mistake would time a problem twice."""


def kernel_of(problem: Problem) -> str:
    return f"{problem.op} {problem.space}"


def op_of(kernel: str) -> str:
    return kernel.partition(" ")[0]


def own_kernels() -> Kernels:
    return _kernels_of(OPS)


def known_kernels() -> Kernels:
    """Those that a new task can need: also the ones that only workers have."""
    return _kernels_of(OUTLINED | OPS)


def _kernels_of(ops: Mapping[str, Op]) -> Kernels:
    return {f"{op.name} {name}": space.revision for op in ops.values() for name, space in op.spaces.items()}


def needed_for(problems: Iterable[Problem]) -> Kernels:
    return {kernel_of(problem): space_of(problem).revision for problem in problems}


def lacking(needs: Kernels, has: Kernels) -> list[str]:
    """The needed kernels that are missing, or there at another revision."""
    return [kernel for kernel, revision in needs.items() if has.get(kernel) != revision]


@dataclass(frozen=True)
class Worker:
    id: str
    """The UUID of its GPU."""
    gpu: str
    host: str
    kernels: Kernels
    gpu_in_use: bool
    """Whether it is waiting for something else to get off its GPU."""
    fault: str | None
    """Why it takes no tasks, while it is broken."""
    silent_seconds: float
    """Infinite once it has left."""

    @property
    def is_present(self) -> bool:
        return self.silent_seconds < ABSENT_SECONDS

    @property
    def takes_tasks(self) -> bool:
        return self.is_present and not self.gpu_in_use and self.fault is None


def join(connection: sa.Connection, device: Device) -> bool:
    """False while a worker of another host name has this GPU: two containers do not see each other's lock files."""
    lock_writes(connection)
    for worker in list_workers(connection):
        if worker.id == device.uuid and worker.host != socket.gethostname() and worker.silent_seconds < DEAD_SECONDS:
            return False
    registry.record_ops(connection)
    beat(connection, device)
    return True


def beat(connection: sa.Connection, device: Device, *, gpu_in_use: bool = False, fault: str | None = None) -> None:
    identity = {"id": device.uuid, "gpu": device.gpu.name, "host": socket.gethostname(), "kernels": own_kernels()}
    upsert(connection, workers, identity | {"gpu_in_use": gpu_in_use, "fault": fault, "seen_at": sa.func.now()})


def leave(connection: sa.Connection, device: Device) -> None:
    """Lets the others take over at once. The row stays until one of them has."""
    connection.execute(workers.update().where(workers.c.id == device.uuid).values(seen_at=None))


def forget(connection: sa.Connection, worker_ids: list[str]) -> None:
    connection.execute(workers.delete().where(workers.c.id.in_(worker_ids)))


def list_workers(connection: sa.Connection) -> list[Worker]:
    query = sa.select(workers, sa.func.now().label("now")).order_by(workers.c.host, workers.c.id)
    return [
        Worker(
            row.id, row.gpu, row.host, row.kernels, row.gpu_in_use, row.fault, _seconds_between(row.seen_at, row.now)
        )
        for row in connection.execute(query)
    ]


def _seconds_between(seen_at: datetime | None, now: datetime) -> float:
    return (now - seen_at).total_seconds() if seen_at else math.inf
