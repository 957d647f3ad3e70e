"""Tells what a served model asks for: to a shapes file, and to the service. Neither can stop the server."""

import csv
import fcntl
import logging
import os
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from tilebook.client.engines.report import Report
from tilebook.client.remote.http import Client
from tilebook.client.runtime.kernel_set import Scope
from tilebook.kernels.errors import TilebookError
from tilebook.kernels.gemm.kinds import Kind
from tilebook.kernels.gpus import Gpu
from tilebook.tuner.ops import OPS, invariance
from tilebook.tuner.ops.eligibility import OpShape

_COLUMNS = "op", "m", "n", "k", "groups", "dtype", "num_sms", "timing", "variant", "space"
_HEADER = ",".join(_COLUMNS)
_STARTED = time.time()


class Served(NamedTuple):
    """One rank's share of a loaded model."""

    name: str
    engine: str
    report: Report
    op_shapes: Mapping[str, Sequence[OpShape]]
    """Of the layers that are taken, by their names."""
    scope: Scope
    """Those, and whatever runs between the layers."""


def write(log: logging.Logger, served: Served, gpu: Gpu) -> None:
    """To the file that `TILEBOOK_RECORD` names. A row has no m, and so stands for the default token counts."""
    if not (name := os.environ.get("TILEBOOK_RECORD")):
        return
    keys = (key for op_shape in served.scope.op_shapes for key in _keys(op_shape, served.scope, gpu))
    rows: set[tuple[str, ...]] = {tuple(str(key.get(column, "")) for column in _COLUMNS) for key in keys}
    try:
        path = Path(name).expanduser()
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists() and not path.is_file():
            raise OSError(f"{path} is not a file")
        with path.open("a+", newline="", errors="replace") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            earlier = _rows_of_record(file)
            # What is newer than this process is from the server's other ranks and models. The rest is an earlier run's.
            if path.stat().st_mtime >= _STARTED:
                rows.update(earlier)
            file.truncate(0)
            csv.writer(file, lineterminator="\n").writerows([_COLUMNS, *sorted(rows)])
    except (OSError, RuntimeError, csv.Error) as error:
        log.warning("Tilebook cannot write the file of TILEBOOK_RECORD: %s", error)
    else:
        log.info("Tilebook has recorded %d weight shapes in %s", len(rows), path)


def _rows_of_record(file: TextIO) -> list[tuple[str, ...]]:
    """A shapes file with the same columns is someone's own if it gives an m."""
    file.seek(0)
    header = file.readline(len(_HEADER) + 2)
    rows = [tuple(row) for row in csv.reader(file)] if header.rstrip() == _HEADER else []
    if header and (header.rstrip() != _HEADER or any(len(row) != len(_COLUMNS) or row[1] for row in rows)):
        raise OSError(f"{file.name} holds something other than an earlier record, and stays as it is")
    return rows


def send(log: logging.Logger, served: Served, gpu: Gpu, url: str) -> threading.Thread:
    """Reports the model as a deployment, in the background. If that fails, its misses still reach the service."""
    between = served.scope.op_shapes.difference(*served.op_shapes.values())
    layers: list[dict[str, Any]] = [
        key | ({"name": name} if name else {})
        for name, op_shapes in (*served.op_shapes.items(), ("", sorted(between)))
        for op_shape in op_shapes
        for key in _keys(op_shape, served.scope, gpu)
    ]
    layers += ({"name": name, "reason": reason} for name, reason in served.report.left.items())

    def report() -> None:
        try:
            with Client(url) as client:
                client.report_deployment(served.name, layers, gpu=gpu.name, engine=served.engine)
        except TilebookError as error:
            log.warning("Tilebook could not report this model's layers to the service: %s", error)

    thread = threading.Thread(target=report, name="tilebook-deployment", daemon=True)
    thread.start()
    return thread


def _keys(op_shape: OpShape, scope: Scope, gpu: Gpu) -> Iterator[dict[str, Any]]:
    """Without m, and without the fields that are at their defaults."""
    fields = {name: value for name, value in op_shape._asdict().items() if value}
    if invariance.is_on():
        fields["space"] = invariance.INVARIANT
    caps = scope.caps if OPS[op_shape.op].obeys_cap else ()
    # No kernel of ours runs in front of an engine's grouped GEMMs.
    timings = {Kind.DENSE.op: scope.timings, Kind.CONTIGUOUS.op: {"plain"}}
    for sms in sorted(caps or [gpu.num_sms]):
        for timing in sorted(timings.get(op_shape.op, {"chained"})):
            target = {"num_sms": sms} if sms < gpu.num_sms else {}
            yield fields | target | ({} if timing == "chained" else {"timing": timing})
