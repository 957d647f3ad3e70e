"""Builds that compile nothing, for tests of the processes that run them."""

import os
import signal
import time
from dataclasses import dataclass
from pathlib import Path

from tilebook.kernels.errors import CompileError
from tilebook.kernels.runtime.cubins import Cubin


@dataclass(frozen=True)
class Scripted:
    """Each try adds a line with its name and process to `folder/log`, and waits until `folder/gate` exists."""

    folder: Path
    name: str
    kills: int = 0
    """How many tries end in SIGKILL."""
    errors: int = 0

    def identity(self):
        return str(self)

    def compile(self):
        with (self.folder / "log").open("a") as log:
            print(self.name, os.getpid(), file=log)
        while not (self.folder / "gate").exists():
            time.sleep(0.01)
        attempt = tried(self.folder).count(self.name)
        if attempt <= self.kills:
            os.kill(os.getpid(), signal.SIGKILL)
        if attempt <= self.errors:
            raise CompileError("the disk is full")
        return Cubin(self.name, 32, 0, "scripted", b"")


def tried(folder, column=0):
    log = folder / "log"
    return [line.split()[column] for line in log.read_text().splitlines()] if log.exists() else []
