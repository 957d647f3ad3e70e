"""Server processes on loopback, what they use, and wrk to load them. Linux only: it reads /proc."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import httpx
from prometheus_client.parser import text_string_to_metric_families

_START_SECONDS = 300
_CORES = sorted(os.sched_getaffinity(0))
SERVER_CORE, CLIENT_CORE = _CORES[0], _CORES[-1]


class Sample(NamedTuple):
    requests: int
    seconds: float
    cpu_seconds: float
    """The server's. Unlike the time on the clock, it leaves out what other programs took of its core."""
    p50_ms: float
    p99_ms: float
    errors: int


class Server:
    def __init__(self, process: subprocess.Popen[bytes], log: Path) -> None:
        began = time.monotonic()
        self._process = process
        self._script = log.with_suffix(".requests")
        while not (match := re.search(r"at (http://127\.0\.0\.1:\d+)\n", log.read_text())):
            if process.poll() is not None or time.monotonic() - began > _START_SECONDS:
                raise SystemExit(f"A server did not start:\n{log.read_text()}")
            time.sleep(0.02)
        self.url = match[1]
        self.http = httpx.Client(base_url=self.url, timeout=60, trust_env=False)
        self.http.get("/healthz").raise_for_status()
        self.start_seconds = time.monotonic() - began

    def peak_megabytes(self) -> float:
        status = Path(f"/proc/{self._process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6

    def lookups(self) -> dict[str, float]:
        """How many answers of each source the server says that it has given."""
        families = text_string_to_metric_families(self.http.get("/metrics").raise_for_status().text)
        samples = (sample for family in families for sample in family.samples)
        return {sample.labels["source"]: sample.value for sample in samples if sample.name == "tilebook_lookups_total"}

    def load(self, lines: Sequence[str], connections: int, seconds: int) -> Sample:
        self._script.write_text("\n".join(lines))
        command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "10s"]
        command += ["-s", str(Path(__file__).with_name("replay.lua")), self.url, "--", str(self._script)]
        before = self._cpu_seconds()
        output = subprocess.run(command, capture_output=True, text=True, check=True, timeout=seconds + 60).stdout
        cpu_seconds = self._cpu_seconds() - before
        requests, micros, p50, p99, errors = map(int, output.splitlines()[-1].split())
        return Sample(requests, micros / 1e6, cpu_seconds, p50 / 1000, p99 / 1000, errors)

    def _cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self._process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@contextmanager
def serving(arguments: Sequence[str], log: Path, **variables: str) -> Iterator[Server]:
    """Runs Python on the server's core, without the caller's own Tilebook settings."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("TILEBOOK_")}
    command = ["taskset", "--cpu-list", str(SERVER_CORE), sys.executable, "-P", *arguments]
    with log.open("w") as file, subprocess.Popen(command, env=environment | variables, stderr=file) as process:
        try:
            server = Server(process, log)
            with closing(server.http):
                yield server
        finally:
            process.kill()
