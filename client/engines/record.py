"""Tells what a served model asks for: to a shapes file, and to the service."""

import csv
import fcntl
import logging
import os
import time
from pathlib import Path

from tilebook.client.runtime.kernel_set import Scope

_COLUMNS = "op", "m", "n", "k", "groups", "dtype", "variant"
_STARTED = time.time()


def write(log: logging.Logger, scope: Scope) -> None:
    """To the file that `TILEBOOK_RECORD` names. A row has no m, and so stands for the default token counts."""
    if not (name := os.environ.get("TILEBOOK_RECORD")):
        return
    rows = {(f.op, "", str(f.n), str(f.k or ""), str(f.groups), f.dtype, f.variant) for f in scope.families}
    try:
        path = Path(name).expanduser()
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a+", newline="", errors="replace") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            file.seek(0)
            # What is newer than this process is from the server's other ranks and models. The rest is an earlier run's.
            if path.stat().st_mtime >= _STARTED and file.readline().rstrip() == ",".join(_COLUMNS):
                rows.update(map(tuple, csv.reader(file)))  # type: ignore[arg-type]
            file.truncate(0)
            csv.writer(file, lineterminator="\n").writerows([_COLUMNS, *sorted(rows)])
    except (OSError, RuntimeError) as error:
        log.warning("Tilebook cannot write the file of TILEBOOK_RECORD: %s", error)
    else:
        log.info("Tilebook has recorded %d weight shapes in %s", len(rows), path)
