"""Races the expert layer against vLLM's, on one GPU in one run: python benchmarks/experts [SUITE ...]

layers    three models' layers against vLLM's Triton experts, at its default config and at the best of several others
others    the same on layers of other sizes
parallel  DeepSeek-V3 under expert parallelism, against vLLM's DeepGEMM experts with their glue
4-bit     four models' mxfp4 and int4 layers against the best of vLLM's back ends, with its top-k on both sides
bf16      the same for two bf16 layers

Tilebook's configs are tuned first, unless --book has them. It needs vLLM.
"""

import argparse
import functools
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

MAX_WARMING_PROCESSES = 6  # each imports vLLM, and holds one layer for each back end


def layer_of(text: str) -> cases.Layer:
    """argparse reports a ValueError as bad input."""
    format, experts, top_k, hidden, width, activation, *_ = *text.split(","), "silu"
    if format not in cases.FORMATS or activation not in cases.ACTIVATIONS or not 0 < int(top_k) <= int(experts):
        raise ValueError(text)
    layer = cases.Layer(text.replace(",", " "), int(experts), int(width), int(hidden), int(top_k))
    layer = layer._replace(format=cases.FORMATS[format], activation=cases.ACTIVATIONS[activation])
    if reason := layer.form.unsupported_reason():
        raise argparse.ArgumentTypeError(reason)
    return layer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help="default: all")
    parser.add_argument("--book", type=Path, help="take Tilebook's configs from this file")
    parser.add_argument("--json", type=Path, help="write a line for each case")
    parser.add_argument(
        "--layer",
        type=layer_of,
        action="append",
        default=[],
        metavar="FORMAT,EXPERTS,TOP_K,HIDDEN,WIDTH[,ACTIVATION]",
        help=f"race this layer. Formats: {', '.join(cases.FORMATS)}. Activations: {', '.join(cases.ACTIVATIONS)}",
    )
    parser.add_argument("--tokens", type=int, nargs="+", default=cases.TOKENS, help="for --layer")
    parser.add_argument("--backends", nargs="+", default=peers.BACKENDS, help="the values of --moe-backend to try")
    arguments = parser.parse_args()
    backends = tuple(arguments.backends)
    if unknown := set(arguments.suites) - set(cases.SUITES):
        parser.error(f"there is no suite {min(unknown)}")
    suites = {name: cases.SUITES[name] for name in arguments.suites or ([] if arguments.layer else cases.SUITES)}
    if arguments.layer:
        suites["given"] = [cases.Case(layer, tokens) for layer in arguments.layer for tokens in arguments.tokens]

    # The peers compile for seconds on each config and shape, into caches on disk.
    raced = [case for suite in suites.values() for case in suite]
    with multiprocessing.get_context("spawn").Pool(min(len(os.sched_getaffinity(0)), MAX_WARMING_PROCESSES)) as pool:
        warming = pool.map_async(functools.partial(peers.warm, backends=backends), raced, chunksize=1)
        peers.import_vllm()
        warming.get()
    problems = list(dict.fromkeys(case.problem() for case in raced))
    session.hold(books.from_file(arguments.book) if arguments.book else books.tuned_now(problems))

    print(torch.cuda.get_device_name())
    lines = []
    for name, suite in suites.items():
        rows = [races.race_layer(case, backends) for case in suite]
        races.print_table(name, rows)
        lines += [json.dumps({"suite": name} | row) + "\n" for row in rows]
        if arguments.json:
            arguments.json.write_text("".join(lines))


if __name__ == "__main__":
    main()
