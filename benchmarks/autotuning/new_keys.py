"""What a new key costs under TILEBOOK_AUTOTUNE=never, with many keys stored in a book or on the host.

    TRITON_INTERPRET=1 python benchmarks/autotuning/new_keys.py [STORED]

It launches nothing, so it needs no GPU. The stored keys' times are placeholders, in a folder that it removes.
"""

import os
import statistics
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import torch
import triton
import triton.language as tl

import tilebook
from tilebook.client.autotune import library, local
from tilebook.client.autotune.naming import fields_of, problem_of
from tilebook.client.autotune.revision import revision_of
from tilebook.tuner.books.book import Book, Entry
from tilebook.tuner.books.bookfile import dump_book
from tilebook.tuner.books.keys import default_gpu
from tilebook.tuner.books.results import Result

CONFIGS = [triton.Config({"BLOCK": 16 << shift}) for shift in range(8)]


@triton.autotune(CONFIGS, key=["n"])
@triton.jit
def fill(x, n, BLOCK: tl.constexpr):
    tl.store(x + tl.arange(0, BLOCK), n)


def main(stored: int, folder: Path) -> None:
    x, gpu, book = torch.zeros(1), default_gpu(), Book()
    os.environ.update(TILEBOOK_CACHE=str(folder), TILEBOOK_AUTOTUNE="never", TILEBOOK_URL="")
    first = Result(problem_of(fill, {"x": x, "n": 1}, gpu), revision_of(fill, {}), {}, 1.0, 0.0, None, (), "", "")
    for at in range(stored):
        problem = problem_of(fill, {"x": x, "n": 2 * at}, gpu)
        result = replace(first, problem=problem, config=fields_of(CONFIGS[at % len(CONFIGS)]))
        local.keep(result, "unsent")
        book.add(problem, Entry.of(result))
    (folder / "book.json").write_bytes(dump_book(book, gpu))
    for place, pinned in ("on the host", ""), ("in a book", str(folder / "book.json")):
        os.environ["TILEBOOK_BOOK"], library._current = pinned, None
        tilebook.share_autotune()
        fill.cache.clear()
        times_ms = []
        for n in range(1, 400, 2):
            began = time.perf_counter()
            fill.run(x, n, grid=(1,), warmup=True)
            times_ms.append(1000 * (time.perf_counter() - began))
        print(f"{stored:,} keys {place}: first new key {times_ms[0]:.0f} ms, then {statistics.median(times_ms):.2f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(int(sys.argv[1]) if sys.argv[1:] else 3000, Path(name))
