"""Loads the web process beside an empty FastAPI route. It needs Linux and wrk.

python benchmarks/load.py [--results 100000] [--rounds 5] [--seconds 2]

Everything runs on loopback, on SQLite files in a temporary folder. The stored results are synthetic.
"""

import argparse
import itertools
import json
import multiprocessing
import os
import shutil
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from pathlib import Path
from statistics import median
from typing import NamedTuple

from loading import empty, synthetic
from loading.servers import CLIENT_CORE, Sample, Server, serving
from loading.synthetic import Sizes

SCALE = 10
BATCH = 1000
WRITES_PER_SECOND = 160  # eight GPUs, each at the 20 results a second that an H100 reaches
POLL_SECONDS = 0.25  # as `tilebook tune` follows its job
# More fresh shapes than one process can answer in a second. A case that runs out of them is an error.
FRESH_SINGLY, FRESH_IN_BATCHES = 20_000, 150_000


class Case(NamedTuple):
    name: str
    server: Server
    lines: Callable[[], list[str]]
    source: str | None = None
    """What every answer must be."""
    shapes_per_request: int = 1
    meanwhile: Callable[[], AbstractContextManager[None]] = nullcontext


def singly(sizes: list[Sizes]) -> list[str]:
    return [f"/v1/config?m={m}&n={n}&k={k}" for m, n, k in sizes]


def in_batches(sizes: list[Sizes]) -> list[str]:
    queries = [{"m": m, "n": n, "k": k} for m, n, k in sizes]
    bodies = (json.dumps({"queries": queries[at : at + BATCH]}) for at in range(0, len(queries), BATCH))
    return [f"/v1/config/batch\t{body}" for body in bodies]


def start_service(stack: ExitStack, folder: Path, count: int, copies: int) -> tuple[Server, str]:
    url = f"sqlite:///{folder / f'synthetic-{copies}.db'}"
    synthetic.fill(url, count, copies)
    arguments = ["-m", "tilebook", "serve", "--no-worker", "--port", "0"]
    log = folder / f"service-{copies}.log"
    return stack.enter_context(serving(arguments, log, TILEBOOK_DB=url, TILEBOOK_GPU=synthetic.GPU)), url


def start_writer(stack: ExitStack, server: Server, url: str) -> Callable[[], AbstractContextManager[None]]:
    """Returns a context in which another process stores results, and a client follows an open job."""
    context = multiprocessing.get_context("spawn")
    ready, writing = context.Event(), context.Event()
    writer = context.Process(target=synthetic.write, args=(url, WRITES_PER_SECOND, ready, writing, 3600), daemon=True)
    writer.start()
    stack.callback(writer.kill)
    shapes = [{"m": m, "n": 1048, "k": 1024} for m in range(1, 2001)]
    job = server.http.post("/v1/jobs", json={"shapes": shapes, "name": synthetic.LABEL}).raise_for_status().json()
    if not ready.wait(120):
        raise SystemExit("The writer did not start")

    def follow() -> None:
        while writing.is_set():
            server.http.get(f"/v1/jobs/{job['id']}").raise_for_status()
            time.sleep(POLL_SECONDS)

    @contextmanager
    def job_writing() -> Iterator[None]:
        writing.set()
        follower = threading.Thread(target=follow)
        follower.start()
        try:
            yield
        finally:
            writing.clear()
            follower.join()

    return job_writing


def measure(case: Case, seconds: int) -> Sample:
    lines = case.lines()
    before = case.server.lookups() if case.source else {}
    with case.meanwhile():
        sample = case.server.load(lines, 16 if case.shapes_per_request == 1 else 2, seconds)
    if case.source:
        sources = {source for source, count in case.server.lookups().items() if count > before[source]}
        if sources != {case.source}:
            raise SystemExit(f"{case.name}: the answers should all be {case.source}, and were {sorted(sources)}")
    if case.source == "predicted" and sample.requests > len(lines):
        raise SystemExit(f"{case.name}: it ran out of fresh shapes")
    return sample._replace(requests=sample.requests * case.shapes_per_request)


def print_rates(samples: dict[str, list[Sample]]) -> None:
    print("\n| Case | Shapes/s (range) | Per CPU second | p50 ms | p99 ms | Errors |\n|---|---|---|---|---|---|")
    for name, rounds in samples.items():
        rates = [each.requests / each.seconds for each in rounds]
        print(
            f"| {name} | {median(rates):,.0f} ({min(rates):,.0f} to {max(rates):,.0f}) "
            f"| {median(each.requests / each.cpu_seconds for each in rounds):,.0f} "
            f"| {median(each.p50_ms for each in rounds):.1f} | {median(each.p99_ms for each in rounds):.1f} "
            f"| {sum(each.errors for each in rounds)} |"
        )


def print_ratios(samples: dict[str, list[Sample]], small: Server, large: Server) -> None:
    def compare(case: str, other: str) -> None:
        """Each round is compared with itself, so that a slow spell of the machine hits both sides."""
        pairs = list(zip(samples[case], samples[other], strict=True))
        ratio = median(a.requests / a.seconds * b.seconds / b.requests for a, b in pairs)
        by_cpu = median(a.requests / a.cpu_seconds * b.cpu_seconds / b.requests for a, b in pairs)
        print(f"| {case} / {other} | {ratio:.2f}x ({by_cpu:.2f}x by CPU time) |")

    print("\n| What | Ratio |\n|---|---|")
    for case in ("Measured", "Never repeating"):
        compare(case, "Empty route")
        compare(f"{case}, batches", case)
        compare(f"{case}, {SCALE}x results", case)
    pairs = zip(samples["Measured, while writing"], samples["Measured"], strict=True)
    print(f"| p99 while writing / idle | {median(busy.p99_ms / idle.p99_ms for busy, idle in pairs):.2f}x |")
    for what, unit, first, second in (
        ("Peak memory", "MB", small.peak_megabytes(), large.peak_megabytes()),
        ("Start-up", "s", small.start_seconds, large.start_seconds),
    ):
        print(f"| {what}, {SCALE}x results | {second / first:.1f}x ({first:.1f} to {second:.1f} {unit}) |")


def run(folder: Path, count: int, rounds: int, seconds: int) -> None:
    unseen = synthetic.unseen_sizes()

    def fresh(per_second: int) -> list[Sizes]:
        return list(itertools.islice(unseen, per_second * seconds))

    stored, stored_large = (synthetic.stored_sizes(count, copies, 50 * BATCH) for copies in (1, SCALE))
    with ExitStack() as stack:
        yardstick = stack.enter_context(serving([empty.__file__], folder / "empty.log"))
        small, url = start_service(stack, folder, count, 1)
        large, _ = start_service(stack, folder, count, SCALE)
        writing = start_writer(stack, small, url)
        cases = [
            Case("Empty route", yardstick, lambda: ["/healthz"]),
            Case("Measured", small, lambda: singly(stored), "measured"),
            Case(f"Measured, {SCALE}x results", large, lambda: singly(stored_large), "measured"),
            Case("Measured, while writing", small, lambda: singly(stored), "measured", meanwhile=writing),
            Case("Measured, batches", small, lambda: in_batches(stored), "measured", BATCH),
            Case("Never repeating", small, lambda: singly(fresh(FRESH_SINGLY)), "predicted"),
            Case(f"Never repeating, {SCALE}x results", large, lambda: singly(fresh(FRESH_SINGLY)), "predicted"),
            Case("Never repeating, batches", small, lambda: in_batches(fresh(FRESH_IN_BATCHES)), "predicted", BATCH),
        ]
        for server in (small, large):  # the first prediction of each size builds a table
            for m in (1 << shift for shift in range(10)):
                server.http.get(f"/v1/config?m={m}&n=8&k=128").raise_for_status()
        samples: dict[str, list[Sample]] = defaultdict(list)
        for at in range(rounds):
            for case in cases[:: -1 if at % 2 else 1]:
                samples[case.name].append(measure(case, seconds))
        written = small.http.get("/healthz").json()["results"] - count
        if not written:
            raise SystemExit("The writer's results never reached the server")
        print(f"{count:,} synthetic results, and {written:,} more written under load.")
        print(f"Medians of {rounds} interleaved rounds of {seconds} s. Load average {os.getloadavg()[0]:.1f}.")
        print_rates(samples)
        print_ratios(samples, small, large)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    limits = {"results": (100_000, synthetic.MOST_RESULTS), "rounds": (5, 15), "seconds": (2, 10)}
    for name, (default, most) in limits.items():
        parser.add_argument(f"--{name}", type=int, default=default, help=f"default {default}, at most {most}")
    options = parser.parse_args()
    for name, (_, most) in limits.items():
        if not 1 <= getattr(options, name) <= most:
            parser.error(f"--{name} must be from 1 to {most}")
    if not shutil.which("wrk"):
        parser.error("wrk is not installed")
    os.sched_setaffinity(0, {CLIENT_CORE})  # wrk and the writer inherit it
    with tempfile.TemporaryDirectory(prefix="tilebook-load-") as folder:
        run(Path(folder), options.results, options.rounds, options.seconds)


if __name__ == "__main__":
    main()
