"""Races the expert layer against vLLM's, on one GPU in one run: python benchmarks/experts [SUITE ...]

layers    three models' layers against vLLM's Triton experts, at its default config and at the best of several others
others    the same on layers of other sizes
parallel  DeepSeek-V3 under expert parallelism, against vLLM's DeepGEMM experts with their glue
routing   what routing adds to a layer, against vLLM's router

Tilebook's configs are tuned first, unless --book has them. It needs vLLM 0.35.0.
"""

import argparse
import json
import multiprocessing
import os
import sys
from pathlib import Path

import torch

sys.path.insert(0, str(Path(__file__).parents[1]))

from racing import books

from experts import cases, peers, races
from tilebook.client.runtime import session

MAX_WARMING_PROCESSES = 14  # each imports vLLM, and holds one layer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help="default: all")
    parser.add_argument("--book", type=Path, help="take Tilebook's configs from this file")
    parser.add_argument("--json", type=Path, help="write a line for each case")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(cases.SUITES):
        parser.error(f"there is no suite {min(unknown)}")
    suites = {name: cases.SUITES[name] for name in arguments.suites or cases.SUITES}

    # The peers compile for seconds on each config and shape, into caches on disk.
    raced = [case for name, suite in suites.items() if name != "routing" for case in suite]
    with multiprocessing.get_context("spawn").Pool(min(len(os.sched_getaffinity(0)), MAX_WARMING_PROCESSES)) as pool:
        warming = pool.map_async(peers.warm, raced, chunksize=1)
        peers.import_vllm()
        warming.get()
    problems = list(dict.fromkeys(case.problem() for suite in suites.values() for case in suite))
    session.hold(books.from_file(arguments.book) if arguments.book else books.tuned_now(problems))

    print(torch.cuda.get_device_name())
    lines = []
    for name, suite in suites.items():
        rows = [(races.race_routing if name == "routing" else races.race_layer)(case) for case in suite]
        races.print_table(name, rows)
        lines += [json.dumps({"suite": name} | row) + "\n" for row in rows]
        if arguments.json:
            arguments.json.write_text("".join(lines))


if __name__ == "__main__":
    main()
