"""Races a linear layer with row-wise scales, from bf16 in to bf16 out, on one GPU in one run: python benchmarks/rowwise

The peers are vLLM's CUTLASS GEMM, and cuBLAS with and without fast accumulation, each behind vLLM's quantiser. Weights
are cold. Tilebook's configs are tuned first, unless --book has them. It needs vLLM 0.35.0.
"""

import argparse
import json
import sys
from itertools import product
from pathlib import Path

import torch

sys.path.insert(0, str(Path(__file__).parents[1]))

from racing import books

from rowwise import races
from tilebook.client.runtime import session


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tokens", type=int, nargs="+", default=[1, 8, 16, 128, 4096], metavar="M")
    parser.add_argument("--scales", nargs="+", choices=races.SCALES, default=races.SCALES)
    parser.add_argument("--book", type=Path, help="take Tilebook's configs from this file")
    parser.add_argument("--json", type=Path, help="write a line for each case")
    arguments = parser.parse_args()
    cases = [races.Case(*each) for each in product(arguments.scales, races.LAYERS, arguments.tokens)]
    problems = list(dict.fromkeys(problem for case in cases for problem in case.problems()))
    session.hold(books.from_file(arguments.book) if arguments.book else books.tuned_now(problems))

    print(torch.cuda.get_device_name())
    rows = []
    for case in cases:
        rows.append(races.race_layer(case))
        if arguments.json:
            arguments.json.write_text("".join(json.dumps(row) + "\n" for row in rows))
    races.print_table(rows)


if __name__ == "__main__":
    main()
