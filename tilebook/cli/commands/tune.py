"""`tilebook tune`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from tilebook.cli import options, output
from tilebook.cli.backend import has_service
from tilebook.cli.tuning.report import Report, print_report
from tilebook.cli.tuning.runs import run_into_file, run_locally, run_on_service, submit_only
from tilebook.cli.tuning.shapes_file import read_shapes
from tilebook.kernels.errors import InputError, TilebookError
from tilebook.tuner.books.problem import SIZES
from tilebook.tuner.plans import load_config
from tilebook.tuner.plans.plan import notes_of

_CANCELLED_STATUS = 130  # as a shell reports Ctrl-C


@options.key_flags(*SIZES, "op", "gpu", "timing", "num_sms")
def tune(
    model: options.OptionalModel = None,
    *,
    shapes: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Tune the shapes in a CSV file with the columns m, n and k.")
    ] = None,
    tp: options.Tp = 1,
    ep: options.Ep = 1,
    dp: options.Dp = None,
    format: options.Format = "auto",
    engine: options.Engine = "vllm",
    extra_experts: options.ExtraExperts = 0,
    skip_misaligned: options.SkipMisaligned = False,
    m: Annotated[
        list[str] | None,
        typer.Option(
            metavar="1,16,...",
            help="The token counts to tune. Default: the batch sizes of vLLM's and SGLang's CUDA graphs.",
        ),
    ] = None,
    op: Annotated[
        list[str] | None, typer.Option(help="Tune only these ops. With --shapes, the rows' default op.")
    ] = None,
    gpu: Annotated[
        list[str] | None,
        typer.Option(help="The GPU types to tune on. Default: TILEBOOK_GPU, else the service's or this machine's."),
    ] = None,
    timing: Annotated[
        list[str] | None,
        typer.Option(help="chained, plain, or both with a comma. Default: what the engine's plug-in uses."),
    ] = None,
    num_sms: Annotated[
        list[str] | None, typer.Option(metavar="N,...", help="The most SMs that a kernel may use. Default: all.")
    ] = None,
    key: dict[str, Any],
    out: Annotated[
        Path | None,
        typer.Option(metavar="BOOK.json", help="Tune on this machine into a book file. An existing file is extended."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Tune again even where a result exists.")] = False,
    priority: Annotated[str, typer.Option(help="The job's priority on the service: high, normal or low.")] = "normal",
    no_wait: Annotated[bool, typer.Option("--no-wait", help="Queue the job on the service and print its id.")] = False,
    every_row: Annotated[bool, typer.Option("--all", help="Show every m in the table.")] = False,
    as_json: options.Json = False,
) -> None:
    """Find the fastest kernel configs for a model or a file of shapes.

    With --out, this machine's GPU tunes into a book file. Otherwise the job goes to the service at TILEBOOK_URL, or
    without one this machine's GPU tunes into the database in TILEBOOK_DB. Run the command again to resume.
    """
    if (model is None) == (shapes is None):
        raise TilebookError("tune takes either a MODEL or --shapes FILE")
    if no_wait and out:
        raise TilebookError("--no-wait cannot be used with --out, which tunes on this machine and queues no job")
    if no_wait and not has_service():
        raise TilebookError("--no-wait needs a service to queue the job on: set TILEBOOK_URL")
    shapes_file = read_shapes(shapes) if shapes else None
    if shapes_file and shapes_file.ignored:
        names = ", ".join(repr(name[:80]) for name in shapes_file.ignored[:20])
        output.tell(f"Warning: these columns of {shapes} are not key fields, and are ignored: {names}")
    if shapes_file and shapes_file.totals:
        lines = ", ".join(map(str, shapes_file.totals[:20]))
        output.tell(f"Warning: these lines of {shapes} are labelled as totals, and are left out: {lines}")
    ops, rows = ",".join(op) if op else None, shapes_file.shapes if shapes_file else None
    if not rows:
        key = options.with_own_space(key)
    elif not key["space"]:  # row by row, since some ops have no invariant space
        rows = [options.with_own_space(row, ops) for row in rows]
    request: dict[str, Any] = {
        "shapes": rows,
        "model": None if model is None else load_config(model),
        "name": output.printable(Path(shapes or model or "").absolute().name)[:100],
        "tp": tp,
        "ep": ep,
        "dp": dp,
        "format": format,
        "engine": engine,
        "num_sms": _numbers("num_sms", num_sms) if num_sms else None,
        "timing": ",".join(timing) if timing else None,
        "extra_experts": extra_experts,
        "skip_misaligned": skip_misaligned,
        "m": _numbers("m", m) if m else None,
        "op": ops,
        "gpu": ",".join(gpu) if gpu else None,
        **key,
        "force": force,
        "priority": priority,
    }
    try:
        if no_wait:
            submit_only(request, as_json=as_json)
            return
        if out:
            report = run_into_file(request, out)
        else:
            report = run_on_service(request) if has_service() else run_locally(request)
    except InputError as error:
        raise (shapes_file.locate(error) if shapes_file else error) from None
    for note in notes_of(request["model"], format) if model else ():
        output.tell(note)
    if as_json:
        output.print_json(asdict(report))
    else:
        print_report(report, every_row=every_row)
    if out and out.exists():
        output.tell(f"To serve with this book, set TILEBOOK_BOOK={out.absolute()}")
    _exit_if_incomplete(report)


def _numbers(field: str, values: list[str]) -> list[int]:
    try:
        return [int(part) for value in values for part in value.split(",")]
    except ValueError:
        raise InputError(field, f"must be whole numbers with commas between them, not {','.join(values)!r}") from None


def _exit_if_incomplete(report: Report) -> None:
    if report.status == "cancelled":
        output.tell("Cancelled. The finished results are stored; run the command again, without --force, to resume.")
        raise typer.Exit(_CANCELLED_STATUS)
    if failures := [result for result in report.results if result.status == "failed"]:
        first = failures[0]
        raise TilebookError(
            f"{len(failures):,} of {len(report.results):,} problems failed, first {first.problem}: {first.reason}"
        )
    if report.status == "failed":
        raise TilebookError(f"the job failed: {report.message}")
