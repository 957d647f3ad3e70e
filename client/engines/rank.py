"""One GPU process of a server: its book, its line in the log, and its cap on SMs."""

import contextlib
import logging
import time
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import torch

from tilebook.client.engines import record
from tilebook.client.engines.report import Report
from tilebook.client.runtime import picker, session
from tilebook.client.runtime.kernel_set import Scope
from tilebook.kernels.tensors import gpu_of
from tilebook.tuner.ops import invariance
from tilebook.version import __version__

_NOUNS = {"linear": "linear layer", "experts": "expert layer", "routing": "router", "attention": "attention layer"}


def device() -> torch.device:
    return torch.device("cuda", torch.cuda.current_device()) if torch.cuda.is_available() else torch.device("cpu")


def fetch_book() -> None:
    """Before a layer first runs. A call without a session would start one that loads the kernels of every op."""
    session.serve(Scope(), device())


class Loaded(NamedTuple):
    served: record.Served
    kernels: int
    seconds: float


def load(served: record.Served) -> Loaded:
    """For when a model is loaded and nothing is captured yet. A pinned book that cannot be had fails the start."""
    began, most = time.perf_counter(), picker.num_sms(device())
    scope = served.scope._replace(caps=frozenset(min(cap, most) for cap in (most, *served.scope.caps)))
    kernels = session.serve(scope, device())
    return Loaded(served._replace(scope=scope), kernels, time.perf_counter() - began)


def announce(log: logging.Logger, loaded: Loaded, report: Report, *, fuses_graph: bool = False) -> None:
    """Logs the start's one line, and tells the record and the service."""
    status, served, gpu = session.status(), loaded.served, gpu_of(device())
    counts = [
        f"{count} {_NOUNS.get(kind, kind)}{'s' * (count > 1)}" for kind, count in Counter(report.taken.values()).items()
    ]
    line = [
        f"Tilebook {__version__} runs {', '.join(counts) or 'no layer'} on {status.gpu} ({status.num_sms} SMs),",
        f"with book {status.book_id or 'none'} ({status.origin}).",
        *["It fuses the kernels between them when vLLM compiles the model."] * fuses_graph,
        *[f"It loaded {loaded.kernels} kernels in {loaded.seconds:.1f} s."] * bool(loaded.kernels),
        *["Its kernels are batch-invariant."] * invariance.is_on(),
        *[f"Left to the engine: {report.left_text()}."] * bool(report.left),
    ]
    log.info(" ".join(line))
    record.write(log, served, gpu)
    if served.scope.op_shapes and (url := session.current().source.url):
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
