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
        Path | None, typer.Option(metavar="FILE", help="A CSV with the columns m, n, k and any other key fields.")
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
            help="The token counts of a model, or of shapes with no m. Default: those that vLLM and SGLang capture.",
        ),
    ] = None,
    op: Annotated[list[str] | None, typer.Option(help="Tune only these ops of a model; the op of shapes.")] = None,
    gpu: Annotated[
        list[str] | None,
        typer.Option(help="The GPU types to tune on. Default: TILEBOOK_GPU, else the service's or this machine's."),
    ] = None,
    timing: Annotated[
        list[str] | None, typer.Option(help="chained, plain or both. Default: chained, or what SGLang asks for.")
    ] = None,
    num_sms: Annotated[
        list[str] | None, typer.Option(metavar="N,...", help="The most SMs that a kernel may use. Default: all.")
    ] = None,
    key: dict[str, Any],
    out: Annotated[
        Path | None,
        typer.Option(metavar="BOOK.json", help="Tune on this machine into a book file, and go on from what it holds."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Time even what is tuned already.")] = False,
    priority: Annotated[str, typer.Option(help="Its place in the service's queue: high, normal or low.")] = "normal",
    no_wait: Annotated[bool, typer.Option("--no-wait", help="Queue the job on the service and print its id.")] = False,
    every_row: Annotated[bool, typer.Option("--all", help="Show every m in the table.")] = False,
    as_json: options.Json = False,
) -> None:
    """Tune a model's kernels, or a file of shapes."""
    if (model is None) == (shapes is None):
        raise TilebookError("tune takes either a MODEL or --shapes FILE")
    if no_wait and out:
        raise TilebookError("--out tunes on this machine, so there is no job for --no-wait to leave behind")
    if no_wait and not has_service():
        raise TilebookError("--no-wait needs a service to leave the job with: set TILEBOOK_URL")
    shapes_file = read_shapes(shapes) if shapes else None
    if shapes_file and shapes_file.ignored:
        names = ", ".join(repr(name[:80]) for name in shapes_file.ignored[:20])
        output.tell(f"Warning: these columns of {shapes} are no fields of a key, and are ignored: {names}")
    if shapes_file and shapes_file.totals:
        lines = ", ".join(map(str, shapes_file.totals[:20]))
        output.tell(f"Warning: these lines of {shapes} are labelled as totals, and are left out: {lines}")
    request: dict[str, Any] = {
        "shapes": shapes_file and shapes_file.shapes,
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
        "op": ",".join(op) if op else None,
        "gpu": ",".join(gpu) if gpu else None,
        **options.with_own_space(key),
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
        output.tell("Cancelled. What was timed is stored, and running again without --force goes on from there.")
        raise typer.Exit(_CANCELLED_STATUS)
    if failures := [result for result in report.results if result.status == "failed"]:
        first = failures[0]
        raise TilebookError(
            f"{len(failures):,} of {len(report.results):,} problems failed, first {first.problem}: {first.reason}"
        )
    if report.status == "failed":
        raise TilebookError(f"the job failed: {report.message}")
