"""How many compilers may run on this host, and the slots through which its processes share that number."""

import math
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from tilebook.kernels.errors import InputError

_DEFAULT_MOST = 32  # each takes memory, and seconds to start
_MOST = 1024
_CGROUPS, _OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
_VERSION_1, _VERSION_2 = ("cpu.cfs_quota_us", "cpu.cfs_period_us"), ("cpu.max",)


def compiler_count() -> int:
    if text := os.environ.get("TILEBOOK_COMPILERS", "").strip():
        if not (text.isdecimal() and len(text) < 10 and 1 <= int(text) <= _MOST):
            raise InputError("TILEBOOK_COMPILERS", f"must be a number of processes from 1 to {_MOST:,}, not {text!r}")
        return int(text)
    return min(len(os.sched_getaffinity(0)), _DEFAULT_MOST, *_quotas())


def _quotas() -> Iterator[int]:
    """In CPUs, of this process's control groups and those above them. A container's mask shows all the host's cores.

    loky's `cpu_count` reads only the root group, and so misses the quota of a systemd unit or of a batch job.
    """
    with suppress(OSError):
        for line in _OWN_CGROUPS.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controllers and "cpu" not in controllers.split(","):
                continue
            own = Path(path.lstrip("/"))
            root, files = (_CGROUPS / "cpu", _VERSION_1) if controllers else (_CGROUPS, _VERSION_2)
            for group in (own, *own.parents):
                with suppress(OSError, ValueError):  # no quota is `max`, -1 or no file
                    quota, period = map(int, " ".join((root / group / file).read_text() for file in files).split())
                    if quota > 0:
                        yield math.ceil(quota / period)


@contextmanager
def free_slot(count: int) -> Iterator[bool]:
    """Holds one of the first `count` slots, and says whether there was one. A process that dies lets go of its own."""
    with ExitStack() as stack:
        try:
            folder = Path(tempfile.gettempdir(), f"tilebook-compilers-{os.getuid()}")
            folder.mkdir(0o700, exist_ok=True)
            taken = any(_take(folder / str(slot), stack) for slot in range(count))
        except OSError:
            taken = True  # with nowhere to keep count, each process goes by its own
        yield taken


def _take(path: Path, stack: ExitStack) -> bool:
    import fcntl  # Windows lacks it, and its lookups import this module too

    descriptor = os.open(path, os.O_CREAT | os.O_RDWR | os.O_NOFOLLOW, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        os.close(descriptor)
        if isinstance(error, BlockingIOError):
            return False
        raise
    stack.callback(os.close, descriptor)
    stack.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)  # closing would leave it with any fork of this process
    return True
