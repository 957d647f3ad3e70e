"""Runs the web application under uvicorn."""

import ctypes
import logging
import os
import platform
import socket
from collections.abc import Sequence

import uvicorn

from tilebook.kernels.errors import InputError, TilebookError
from tilebook.service.db.database import WEB_CONNECTIONS, address_of, open_database, warn_unless_durable
from tilebook.service.settings import Settings
from tilebook.service.web.access import Access
from tilebook.service.web.app import create_app
from tilebook.service.worker.supervisor import Command
from tilebook.tuner.books.keys import default_gpu

_DRAIN_SECONDS = 5
_M_ARENA_MAX = -8  # from malloc.h

logger = logging.getLogger(__name__)


def run_server(settings: Settings, host: str, port: int, workers: Sequence[Command] = ()) -> None:
    """Serves until SIGINT or SIGTERM. Port 0 takes any free one."""
    Access(settings).check_host(host)
    if platform.libc_ver()[0] == "glibc":
        # Each thread would reserve an arena of 64 MiB, which counts against `ulimit -v` and is no use under the GIL.
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
    with open_database(settings.db, WEB_CONNECTIONS) as engine:
        warn_unless_durable(engine)
        app = create_app(engine, settings, workers)
        try:
            default_gpu()
        except InputError as error:
            # Not fatal: in a fleet, the first worker with this GPU may be yet to start.
            logger.warning("TILEBOOK_GPU: %s", error.reason)
        with _listen(host, port) as listener:
            address = f"[{host}]" if listener.family == socket.AF_INET6 else host
            logger.info("Serving %s at http://%s:%d", address_of(engine), address, listener.getsockname()[1])
            config = uvicorn.Config(
                app, log_level="warning", access_log=False, lifespan="on", timeout_graceful_shutdown=_DRAIN_SECONDS
            )
            uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    """Binds before any worker starts, so that a taken port is one line and leaves nothing behind."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise TilebookError(f"cannot listen on {host} port {port}: {reason}") from error
    # Connections inherit this. Without uvloop nothing else sets it, and each reply would wait 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
