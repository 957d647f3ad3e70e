"""What the web process and the workers must agree on to share DBOS's queues: one for each GPU type."""

import logging

import sqlalchemy as sa
from dbos import DBOS, DBOSClient, DBOSConfig, DBOSPortableJSONSerializer, EnqueueOptions

WORKFLOW = "run_task"

_APPLICATION = "tilebook"
# DBOS would derive a version from the source, and strand the tasks that were queued before an upgrade.
_VERSION = "1"
# Lower runs first, and none at all would beat every other. This leaves room on both sides.
_PRIORITY = 100
# A GPU idles for up to this long between tasks.
_POLL_SECONDS = 0.1


def _queue_name(gpu: str) -> str:
    return f"gpu:{gpu}"


def _url(engine: sa.Engine) -> str:
    return engine.url.render_as_string(hide_password=False)


class Queues:
    """The web process's end."""

    def __init__(self, engine: sa.Engine) -> None:
        logging.getLogger("dbos").setLevel(logging.WARNING)
        DBOS.migrate(_url(engine))
        self._client = DBOSClient(
            system_database_engine=engine,
            application_name=_APPLICATION,
            serializer=DBOSPortableJSONSerializer(),
            retry_connection_errors=False,
        )

    def enqueue(self, connection: sa.Connection, task_id: str, gpu: str) -> None:
        """Takes effect when the caller commits, so a job and its tasks exist together or not at all."""
        options = EnqueueOptions(
            workflow_name=WORKFLOW, queue_name=_queue_name(gpu), workflow_id=task_id, priority=_PRIORITY
        )
        self._client.enqueue_in_transaction(connection, options, task_id)

    def withdraw(self, task_ids: list[str]) -> None:
        self._client.cancel_workflows(task_ids)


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
