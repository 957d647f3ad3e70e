"""What the web process and the workers must agree on to share DBOS's queues: one for each GPU type and revision."""

import logging
import secrets

import sqlalchemy as sa
from dbos import DBOS, DBOSClient, DBOSConfig, DBOSPortableJSONSerializer, EnqueueOptions

from tilebook.service.jobs.revision import kernels_revision

WORKFLOW = "run_task"
RANKS = {"high": 10, "normal": 100, "low": 1000, "idle": 10_000}
"""DBOS's number for each priority. The lowest runs first."""

_APPLICATION = "tilebook"
# DBOS would derive a version from the source, and strand the tasks that were queued before an upgrade.
_VERSION = "1"
# A GPU idles for up to this long between tasks.
_POLL_SECONDS = 0.1


def _queue_name(gpu: str) -> str:
    return f"gpu:{gpu}:{kernels_revision()}"


def _url(engine: sa.Engine) -> str:
    return engine.url.render_as_string(hide_password=False)


class Queues:
    """The end where tasks go in."""

    def __init__(self, engine: sa.Engine) -> None:
        logging.getLogger("dbos").setLevel(logging.WARNING)
        DBOS.migrate(_url(engine))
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
            workflow_name=WORKFLOW, queue_name=_queue_name(gpu), workflow_id=workflow_id, priority=RANKS[priority]
        )
        self._client.enqueue_in_transaction(connection, options, task_id, workflow_id)
        return workflow_id

    def withdraw(self, workflow_ids: list[str]) -> None:
        if workflow_ids:
            self._client.cancel_workflows(workflow_ids)


def listen(engine: sa.Engine, worker_id: str, gpu: str) -> None:
    """The worker's end. Runs `WORKFLOW` for one task at a time, first for any that this id left unfinished."""
    DBOS(
        config=DBOSConfig(
            name=_APPLICATION,
            system_database_url=_url(engine),
            executor_id=worker_id,
            application_version=_VERSION,
            serializer=DBOSPortableJSONSerializer(),
            log_level="WARNING",
        )
    )
    DBOS.listen_queues([_queue_name(gpu)])
    DBOS.launch()
    DBOS.register_queue(_queue_name(gpu), worker_concurrency=1, polling_interval_sec=_POLL_SECONDS)


def recover(worker_ids: list[str]) -> bool:
    """Queues the tasks of dead workers again. Returns whether all are, since DBOS only logs a failure."""
    DBOS.recover_workflows(worker_ids)
    return not DBOS.list_workflows(executor_id=worker_ids, status="PENDING", load_input=False, load_output=False)
