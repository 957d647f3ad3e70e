"""Times `tilebook.use` in fresh processes: once with empty caches, and once with what that left in them.

python benchmarks/startup.py [BOOK_FILE]

Without a file, it loads the shipped book alone. torch is imported and CUDA started before the clock, as in a server.
"""

import argparse
import multiprocessing
import os
import sys
import tempfile
import time
from pathlib import Path

import tilebook
from tilebook.kernels.runtime.devices import visible_devices


def time_use(label: str, book: Path | None) -> None:
    import torch

    torch.zeros(1, device="cuda")
    torch.cuda.synchronize()
    start, before = time.perf_counter(), os.times()
    status = tilebook.use(book)
    seconds, cpu_seconds = time.perf_counter() - start, sum(os.times()[:4]) - sum(before[:4])
    print(f"{label}: {seconds:.2f} s, {cpu_seconds:.1f} CPU-seconds; {status.origin} book {status.book_id}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("book", nargs="?", type=Path, metavar="BOOK_FILE")
    book = parser.parse_args().book
    if not (devices := visible_devices()):
        sys.exit("loading kernels needs a GPU")
    for name in "TILEBOOK_URL", "TILEBOOK_BOOK":
        os.environ.pop(name, None)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TILEBOOK_CACHE"] = folder
        for label in "cold", "warm":
            process = multiprocessing.get_context("spawn").Process(target=time_use, args=(label, book))
            process.start()
            process.join()
            if process.exitcode:
                sys.exit(f"the {label} start failed")
        kernels = len(list(Path(folder, "cubins").iterdir()))
    print(f"{kernels} kernels, {len(os.sched_getaffinity(0))} cores, {devices[0].gpu.name}")


if __name__ == "__main__":
    main()
