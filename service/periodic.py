"""Background work of the web process that must outlast a database outage."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_LAST_CALL_SECONDS = 2.0  # a call that waits for a stalled database must not keep the process from stopping

logger = logging.getLogger(__name__)


@contextmanager
def repeating(work: Callable[[], None], seconds: float, complaint: str) -> Iterator[None]:
    """Calls `work` from a thread for as long as the context lasts. A run of failures is logged once."""
    stop = threading.Event()

    def repeat() -> None:
        failing = False
        while not stop.wait(seconds):
            try:
                work()
            except Exception as error:
                if not failing:
                    logger.warning("%s: %s", complaint, error)
                failing = True
            else:
                failing = False

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(_LAST_CALL_SECONDS)
