"""What `tilebook tune` prints at its end."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from rich.table import Table

from tilebook.cli import output
from tilebook.cli.figures import config_text, gain_text, rate_text, variant_text
from tilebook.client.remote.replies import JobResult
from tilebook.tuner.books.problem import Problem

_SHORT_TABLE = 40
_ROWS_PER_SHAPE = 4
_FAILURES_SHOWN = 10
_TARGET_LABELS = {"dtype": "{}", "gpu": "{}", "num_sms": "{} SMs", "space": "{} space", "timing": "{} timing"}


@dataclass(frozen=True)
class Report:
    """Its fields are the JSON of `tune --json`."""

    id: str | None
    """That of the service's job. A local run has none."""
    status: str
    message: str | None
    skipped: list[dict[str, str]]
    results: list[JobResult]


def print_report(report: Report, *, every_row: bool) -> None:
    console = output.console()
    solved = [result for result in report.results if result.time_us]
    if solved:
        varying = [name for name in _TARGET_LABELS if len({getattr(result, name) for result in solved}) > 1]
        table = _table(solved, varying, thinned=not every_row and len(solved) > _SHORT_TABLE)
        console.print(table, "")
        if table.row_count < len(solved):
            console.print("Each shape shows a few values of m, and its mean gain over all. --all shows every m.")
        if shared := _target_text(solved[0].problem, [name for name in _TARGET_LABELS if name not in varying]):
            console.print(f"Target: {shared}.")
        console.print("Gain is the speedup over Tilebook's own untuned config, not over vLLM.")
        if any(result.problem.chained and result.op.startswith("gemm") and result.dtype == "fp8" for result in solved):
            console.print("The chained times of fp8 GEMMs include the quantize kernel that runs before them.")
    failures = [result for result in report.results if result.status == "failed"]
    for failure in failures if every_row else failures[:_FAILURES_SHOWN]:
        console.print(f"Failed: {failure.problem}: {failure.reason}")
    if not every_row and len(failures) > _FAILURES_SHOWN:
        console.print(f"{len(failures) - _FAILURES_SHOWN} more failed. --all lists them.")
    console.print(_summary(report.results))


def _table(solved: Sequence[JobResult], varying: list[str], *, thinned: bool) -> Table:
    shapes: dict[Problem, list[JobResult]] = {}
    for result in solved:
        shapes.setdefault(result.problem.without_m, []).append(result)
    table = output.table("shape", "m", "config", "us", "rate", "gain", numeric=("m", "us", "rate", "gain"))
    for shape, results in shapes.items():
        results.sort(key=lambda result: result.m)
        shown = _spread_out(results) if thinned else results
        # The op and the sizes take a line each where there are two, which keeps the table narrow.
        variant = variant_text(shape.op, shape.variant)
        labels = [shape.op, _sizes_text(shape), *filter(None, [variant, _target_text(shape, varying)])]
        if len(shown) < len(labels):
            labels = [" ".join(labels)]
        for index, result in enumerate(shown):
            assert result.config is not None and result.time_us is not None
            table.add_row(
                labels[index] if index < len(labels) else "",
                str(result.m),
                config_text(result.problem, result.config),
                f"{result.time_us:.2f}",
                rate_text(result.problem, result.time_us),
                _mean_gain([result]),
            )
        if len(shown) < len(results):
            table.add_row("", "mean", f"{len(results)} values of m", "", "", _mean_gain(results))
        if len(shown) > 1:
            table.add_section()
    return table


def _spread_out(results: list[JobResult]) -> list[JobResult]:
    """A few of a shape's results, from its least m to its greatest, about evenly on a log scale."""
    if len(results) <= _ROWS_PER_SHAPE + 2:
        return results
    low, high = math.log2(results[0].m), math.log2(results[-1].m)
    # Whole powers of two, since those are the sizes that people know.
    inner = (round(low + (high - low) * step / (_ROWS_PER_SHAPE - 1)) for step in range(1, _ROWS_PER_SHAPE - 1))
    nearest = (min(results, key=lambda result: abs(math.log2(result.m) - target)) for target in (low, *inner, high))
    return list({result.m: result for result in nearest}.values())


def _sizes_text(shape: Problem) -> str:
    sizes = {"n": shape.n, "k": shape.k, "g": shape.groups if shape.groups > 1 else 0}
    return " ".join(f"{name}={size}" for name, size in sizes.items() if size)


def _target_text(problem: Problem, names: list[str]) -> str:
    return ", ".join(_TARGET_LABELS[name].format(getattr(problem, name)) for name in names)


def _mean_gain(results: Sequence[JobResult]) -> str:
    return gain_text((result.time_us, result.baseline_us) for result in results)


def _summary(results: Sequence[JobResult]) -> str:
    counts = Counter[str](result.status for result in results)
    words = {"timed": "timed", "reused": "tuned before", "failed": "failed", "pending": "not reached"}
    parts = ", ".join(f"{counts[status]:,} {word}" for status, word in words.items() if counts[status])
    gain = _mean_gain(results)
    return f"Problems: {parts}." + (f" Mean gain {gain}." if gain else "")
