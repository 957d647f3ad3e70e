"""`tilebook serve` and `tilebook worker`."""

import logging
import signal
from typing import Annotated

import typer

from tilebook.cli.backend import database_url
from tilebook.kernels.errors import InputError, TilebookError
from tilebook.kernels.runtime.devices import visible_devices

logger = logging.getLogger(__name__)


def serve(
    host: Annotated[
        str, typer.Option(help="The address to listen on. Beyond loopback, set TILEBOOK_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port. 0 picks a free one.")] = 8000,
    no_worker: Annotated[bool, typer.Option("--no-worker", help="Start no workers on this machine.")] = False,
) -> None:
    """Run the tuning service and its dashboard.

    It starts a worker for each visible GPU, and restarts any that dies. It needs tilebook[server].
    """
    database_url("serve")
    from tilebook.service.settings import Settings
    from tilebook.service.web.server import run_server
    from tilebook.service.worker.supervisor import worker_command

    _log_to_stderr()
    devices = () if no_worker else visible_devices()
    if not devices and not no_worker:
        logger.warning("This machine has no GPU. Lookups are answered, and jobs wait for a worker elsewhere")
    run_server(Settings.read(), host, port, [worker_command(device) for device in devices])


def worker(
    device: Annotated[
        int | None, typer.Option(min=0, help="Work on this GPU only, in this process. Default: all visible ones.")
    ] = None,
    supervised: Annotated[bool, typer.Option("--supervised", hidden=True)] = False,
) -> None:
    """Run only the service's workers, on this machine's GPUs.

    They take their jobs from the database in TILEBOOK_DB. It needs tilebook[server].
    """
    url = database_url("worker")
    _log_to_stderr()
    devices = visible_devices()
    if not devices:
        raise TilebookError("a worker needs a GPU, and this machine has none")
    if device is None:
        from tilebook.service.db.database import open_database
        from tilebook.service.worker.supervisor import supervising, worker_command

        signal.signal(signal.SIGTERM, signal.default_int_handler)
        # A wrong database should end this command, rather than every worker over and over.
        with open_database(url), supervising([worker_command(each) for each in devices]):
            signal.pause()
    elif device < len(devices):
        from tilebook.service.worker.worker import run_worker
        from tilebook.tuner.search.tuner import Tuner

        run_worker(Tuner(devices[device]), url, supervised=supervised)
    else:
        raise InputError("device", f"must be below {len(devices)}, the number of visible GPUs")


def _log_to_stderr() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    logging.getLogger("tilebook").setLevel(logging.INFO)
