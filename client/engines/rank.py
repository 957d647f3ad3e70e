"""One GPU process of a server: its book, its line in the log, and its cap on SMs."""

import contextlib
import logging
import time
from collections.abc import Iterator

import torch

from tilebook.client.engines import record
from tilebook.client.runtime import picker, session
from tilebook.client.runtime.kernel_set import Scope
from tilebook.kernels.tensors import gpu_of
from tilebook.tuner.ops import invariance


def device() -> torch.device:
    return torch.device("cuda", torch.cuda.current_device()) if torch.cuda.is_available() else torch.device("cpu")


def fetch_book() -> None:
    """Before a layer first runs. A call without a session would start one that loads the kernels of every op."""
    session.serve(Scope(), device())


def start(log: logging.Logger, served: record.Served) -> None:
    """For when a model is loaded and nothing is captured yet. A pinned book that cannot be had fails the start."""
    began, most = time.perf_counter(), picker.num_sms(device())
    scope = served.scope._replace(caps=frozenset(min(cap, most) for cap in (most, *served.scope.caps)))
    if kernels := session.serve(scope, device()):
        log.info("Tilebook has loaded %d kernels in %.1f s", kernels, time.perf_counter() - began)
    status = session.status()
    log.info(
        "Tilebook: book %s (%s), target %s with %d SMs; %s",
        *(status.book_id or "none", status.origin, status.gpu, status.num_sms, served.report),
    )
    if invariance.is_on():
        log.info("Tilebook runs only configs under which a row's bits do not depend on its batch")
    served, gpu = served._replace(scope=scope), gpu_of(device())
    record.write(log, served, gpu)
    if scope.families and (url := session.current().source.url):
        record.send(log, served, gpu, url)


@contextlib.contextmanager
def capped(num_sms: int) -> Iterator[None]:
    """Keeps the GEMMs within the SMs that the engine leaves them, and within any lower cap of the operator's."""
    before = picker.num_sms(device())
    picker.set_cap(min(num_sms, before))
    try:
        yield
    finally:
        picker.set_cap(before)
