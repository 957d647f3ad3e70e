"""`tilebook bench`."""

import csv
import importlib.util
from itertools import product
from pathlib import Path
from typing import Annotated

import typer

from tilebook.cli import options, output
from tilebook.cli.live.command import race_engine
from tilebook.cli.live.engines import ENGINES
from tilebook.kernels.errors import InputError, TilebookError
from tilebook.kernels.runtime.devices import visible_devices
from tilebook.tuner.books.book import Book
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.books.results import Failure
from tilebook.tuner.search.tuner import Tuner

bench = typer.Typer(help="Time Tilebook beside its peers on this machine's GPU.", rich_markup_mode=None)
for name, engine in ENGINES.items():
    bench.command(name, help=f"Compare stock {engine.title} with {engine.title} on Tilebook's kernels.")(race_engine)

_MAX_SEQ, _MAX_DIM = 32_768, 16_384  # beyond these, the scores of all variants outgrow a GPU


@bench.command()
def attention(
    seq: Annotated[str, typer.Option(help="Sequence lengths, with commas between them.")] = "1024,4096",
    dim: Annotated[str, typer.Option(help="Widths of the layer, with commas between them.")] = "1024",
    csv_file: Annotated[Path | None, typer.Option("--csv", metavar="FILE", help="Also write the rows here.")] = None,
    timing: options.Timing = None,
) -> None:
    """Tune a single-head causal attention layer, and time its stages against a baseline and eager PyTorch."""
    sizes = list(product(options.sizes("seq", seq, _MAX_SEQ), options.sizes("dim", dim, _MAX_DIM)))
    if csv_file and (csv_file.is_dir() or not csv_file.parent.is_dir()):
        raise InputError("csv", f"{csv_file} is not a file in a folder that exists")
    rows = _measure(sizes, timing)
    headers = tuple(rows[0])
    table = output.table(*headers, numeric=headers[1:])
    for row in rows:
        table.add_row(*row.values())
    output.console().print(table)
    if csv_file:
        with csv_file.open("w", newline="") as file:
            writer = csv.DictWriter(file, headers)
            writer.writeheader()
            writer.writerows(rows)


def _layer_problems(seq: int, dim: int, gpu: str, timing: str | None) -> list[Problem]:
    shapes = [("matmul_fp16", n, k) for n, k in ((3 * dim, dim), (seq, dim), (dim, seq), (dim, dim))]
    shapes += ("transpose", dim, 0), ("softmax", seq, 0)
    return [make_problem(seq, n, k, op=op, dtype="fp16", gpu=gpu, timing=timing) for op, n, k in shapes]


def _measure(sizes: list[tuple[int, int]], timing: str | None) -> list[dict[str, str]]:
    """Tunes afresh, so that the figures depend on no database."""
    if not (devices := visible_devices()):
        raise TilebookError("this machine has no GPU to time kernels on")
    if not all(map(importlib.util.find_spec, ("torch", "triton"))):
        raise TilebookError("timing kernels needs torch and Triton: install tilebook[server]")
    layers = {size: _layer_problems(*size, devices[0].gpu.name, timing) for size in sizes}
    problems, book = list(dict.fromkeys(problem for layer in layers.values() for problem in layer)), Book()
    output.tell(f"Tuning {len(problems)} problems on {devices[0].gpu.name}")
    with Tuner(devices[0]) as tuner:
        for outcome in tuner.tune(problems, book):
            if isinstance(outcome, Failure):
                raise TilebookError(f"{outcome.problem}: {outcome.reason}")

    import torch

    from tilebook.kernels.attention.layer import STAGES
    from tilebook.tuner.ops.attention.comparison import compare

    rows = []
    for (seq, dim), layer in layers.items():
        try:
            timings = list(compare(seq, dim, layer, book))
        except torch.OutOfMemoryError as error:
            raise InputError("seq", f"the layer at {seq}x{dim} does not fit this GPU") from error
        for each in timings:
            times = zip((*STAGES, "total"), (*each.stages_us, each.total_us), strict=True)
            row = {"variant": each.variant, "seq": str(seq), "dim": str(dim)}
            rows.append(row | {f"{name}_us": f"{us:.1f}" for name, us in times} | {"error": f"{each.error:.1e}"})
        torch.cuda.empty_cache()
    return rows
