"""How soon a process has its first result from vLLM's autotuned kernels, and what a repeated call costs the host.

    python benchmarks/autotuning/race.py [CASE ...]

It needs a GPU and vLLM, and no service: the first process's results reach the second in a book file. The cases run
side by side, with two busy cores each, so name one at a time on a small host.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from tilebook.client.autotune import local
from tilebook.kernels.runtime.devices import visible_devices
from tilebook.tuner.books.book import Book, Entry
from tilebook.tuner.books.bookfile import dump_book

CASES = "mamba_states", "delta_rule_keys", "delta_rule_output"
_one_report = threading.Lock()


class Side(subprocess.Popen[str]):
    def __init__(self, case: str, side: str, tokens: int, caches: Path, **settings: str) -> None:
        environment = {name: value for name, value in os.environ.items() if not name.startswith("TILEBOOK_")} | {
            "TRITON_CACHE_DIR": str(caches / "triton"),
            "TILEBOOK_CACHE": str(caches / "tilebook"),
            "TRITON_CACHE_AUTOTUNING": "1",  # as vLLM sets it
            "OMP_NUM_THREADS": "1",
        }
        command = [sys.executable, str(Path(__file__).with_name("side.py")), case, side, str(tokens)]
        super().__init__(command, env=environment | settings, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def ask(self, step: str) -> dict[str, Any]:
        print(step, file=self.stdin, flush=True)
        for line in self.stdout:
            if line.startswith("answer "):  # vLLM logs to stdout
                return json.loads(line.removeprefix("answer "))
        raise RuntimeError(f"{self.args} ended with {self.wait()}")


def race(case: str, tokens: int) -> None:
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack, ThreadPoolExecutor() as pool:
        folder, book = Path(name), f"{name}/book.json"
        sides = {
            "stock, empty caches": Side(case, "stock", tokens, folder / "stock"),
            "Tilebook, first host": Side(case, "tilebook", tokens, folder / "first"),
            "stock, the same host again": Side(case, "stock", tokens, folder / "stock"),
            "Tilebook, the same host again": Side(case, "tilebook", tokens, folder / "first"),
            "Tilebook, a new host with the book": Side(case, "tilebook", tokens, folder / "new", TILEBOOK_BOOK=book),
        }
        for side in sides.values():
            stack.enter_context(side)
        list(pool.map(lambda side: side.ask("ready"), sides.values()))
        stock, first, *later = sides.values()
        answers = list(pool.map(lambda side: side.ask("first"), (stock, first)))
        write_book(folder / "first", Path(book))
        answers += pool.map(lambda side: side.ask("first"), later)
        with _one_report:
            print(f"{case}, {tokens} tokens, on {answers[0]['on']}")
            for label, answer in zip(sides, answers, strict=True):
                bits = "the same" if answer["bits"] == answers[1]["bits"] else "other"
                seconds, ratio = answer["seconds"], answers[0]["seconds"] / answer["seconds"]
                print(
                    f"  {label:36} {seconds:6.2f} s {ratio:5.1f}x  {answer['timed']:3} timed, {bits} bits", flush=True
                )
            host = later[-1].ask("host")
            ratio = host["tilebook"] / host["stock"]
            print(
                f"  repeated: stock {host['stock']:.1f} us, Tilebook {host['tilebook']:.1f} us, {ratio:.3f}", flush=True
            )


def write_book(caches: Path, path: Path) -> None:
    book = Book()
    for result in filter(None, map(local.read, caches.glob("tilebook/autotune/*/*.json"))):
        book.add(result.problem, Entry.of(result))
    path.write_bytes(dump_book(book, visible_devices()[0].gpu))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"Default: all of {', '.join(CASES)}.")
    parser.add_argument("--tokens", type=int, default=2048, help="A multiple of 256.")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(CASES):
        parser.error(f"{min(unknown)} is not one of {', '.join(CASES)}")
    if not visible_devices():
        parser.error("this needs a GPU")
    with ThreadPoolExecutor() as pool:
        for done in [pool.submit(race, case, arguments.tokens) for case in arguments.cases or CASES]:
            done.result()


if __name__ == "__main__":
    main()
