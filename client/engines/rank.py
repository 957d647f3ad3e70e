"""One GPU process of a server: its book, its line in the log, and its cap on SMs."""

import contextlib
import logging
from collections.abc import Iterator

import torch

from tilebook.client.engines.report import Report
from tilebook.client.runtime import picker, session


def device() -> torch.device:
    return torch.device("cuda", torch.cuda.current_device()) if torch.cuda.is_available() else torch.device("cpu")


def start(log: logging.Logger, report: Report) -> None:
    """For when a model is loaded and nothing is captured yet. A pinned book that cannot be had fails the start."""
    session.current().kernel_set(device())  # unlike `use`, this keeps the book when a draft model follows
    status = session.status()
    log.info(
        "Tilebook: book %s (%s), target %s with %d SMs; %s",
        *(status.book_id or "none", status.origin, status.gpu, status.num_sms, report),
    )


@contextlib.contextmanager
def capped(num_sms: int) -> Iterator[None]:
    """Keeps the GEMMs within the SMs that the engine leaves them, and within any lower cap of the operator's."""
    before = picker.num_sms(device())
    picker.set_cap(min(num_sms, before))
    try:
        yield
    finally:
        picker.set_cap(before)
