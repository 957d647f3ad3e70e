"""How the web process and the workers share DBOS's queues: one for each GPU type and set of kernels."""

import hashlib
import json
import logging
import secrets
import time

import sqlalchemy as sa
from dbos import DBOS, DBOSClient, DBOSConfig, DBOSPortableJSONSerializer, EnqueueOptions

from tilebook.service.db.database import chunks
from tilebook.service.jobs.fleet import Kernels, own_kernels

WORKFLOW = "run_task"
RANKS = {"high": 10, "normal": 100, "low": 1000, "idle": 10_000}
"""DBOS's number for each priority. The lowest runs first."""

_APPLICATION = "tilebook"
# DBOS would derive a version from the source, and strand the tasks that were queued before an upgrade.
_VERSION = "1"
# A GPU idles for up to this long between tasks.
_POLL_SECONDS = 0.1
_TRY_LOCK = f"SELECT pg_try_advisory_xact_lock({int.from_bytes(b'tilequeu')})"


def queue_name(gpu: str, kernels: Kernels) -> str:
    return f"gpu:{gpu}:{hashlib.sha256(json.dumps(kernels, sort_keys=True).encode()).hexdigest()[:12]}"


def _url(engine: sa.Engine) -> str:
    return engine.url.render_as_string(hide_password=False)


def _migrate(engine: sa.Engine) -> None:
    """One process at a time. DBOS's own lock belongs to a session, so it does not hold behind a pooler."""
    # DBOS builds indexes concurrently, which waits for the end of each transaction that it sees with a snapshot. So
    # each try has a transaction of its own, and no parameters, with which the holder would keep its snapshot.
    while True:
        with engine.begin() as connection:
            if engine.dialect.name != "postgresql" or connection.exec_driver_sql(_TRY_LOCK).scalar():
                DBOS.migrate(_url(engine))
                return
        time.sleep(_POLL_SECONDS)


class Queues:
    """The end where tasks go in."""

    def __init__(self, engine: sa.Engine) -> None:
        logging.getLogger("dbos").setLevel(logging.WARNING)
        _migrate(engine)
        self._kernels = own_kernels()
        self._client = DBOSClient(
            system_database_engine=engine,
            application_name=_APPLICATION,
            serializer=DBOSPortableJSONSerializer(),
            retry_connection_errors=False,
        )

    def enqueue(self, connection: sa.Connection, task_id: str, gpu: str, priority: str) -> str:
        """Returns the workflow's id. It takes effect when the caller commits, so a job never lacks its tasks."""
        workflow_id = f"{task_id}-{secrets.token_hex(4)}"
        options = EnqueueOptions(
            workflow_name=WORKFLOW,
            queue_name=queue_name(gpu, self._kernels),
            workflow_id=workflow_id,
            priority=RANKS[priority],
        )
        self._client.enqueue_in_transaction(connection, options, task_id, workflow_id)
        return workflow_id

    def waiting(self, workflow_ids: list[str]) -> dict[str, str | None]:
        """The queue of each of these workflows that no worker has begun."""
        return {
            workflow.workflow_id: workflow.queue_name
            for some in chunks(workflow_ids)
            for workflow in self._client.list_workflows(
                workflow_ids=list(some), status="ENQUEUED", load_input=False, load_output=False
            )
        }

    def withdraw(self, workflow_ids: list[str]) -> None:
        if workflow_ids:
            self._client.cancel_workflows(workflow_ids)


def listen(engine: sa.Engine, worker_id: str, gpu: str) -> None:
    """The worker's end. Runs `WORKFLOW` for one task at a time, first for any that this id left unfinished."""
    DBOS(
        config=DBOSConfig(
            name=_APPLICATION,
            system_database_url=_url(engine),
            # On PostgreSQL it shares our pool. No workflow waits for a message, so nothing has to listen.
            system_database_engine=engine if engine.dialect.name == "postgresql" else None,
            use_listen_notify=False,
            executor_id=worker_id,
            application_version=_VERSION,
            serializer=DBOSPortableJSONSerializer(),
            log_level="WARNING",
        )
    )
    queue = queue_name(gpu, own_kernels())
    DBOS.listen_queues([queue])
    DBOS.launch()
    DBOS.register_queue(queue, worker_concurrency=1, polling_interval_sec=_POLL_SECONDS)


def recover(worker_ids: list[str]) -> bool:
    """Queues the tasks of dead workers again. Returns whether all are, since DBOS only logs a failure."""
    DBOS.recover_workflows(worker_ids)
    return not DBOS.list_workflows(executor_id=worker_ids, status="PENDING", load_input=False, load_output=False)
