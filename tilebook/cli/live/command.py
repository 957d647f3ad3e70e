"""`tilebook bench vllm`: its flags, and all that is checked before an engine takes minutes to start."""

import importlib.util
import json
import os
import shutil
import tempfile
from pathlib import Path
from typing import Annotated, Any

import typer

from tilebook.cli import options, output
from tilebook.cli.live.model import Config, raced_config
from tilebook.cli.live.race import Race, turn
from tilebook.cli.live.report import print_report, summarize
from tilebook.cli.live.side import EngineError
from tilebook.cli.live.workload import STEP_TOKENS, Workload
from tilebook.cli.tuning.runs import run_into_file
from tilebook.client.remote.book_source import Source
from tilebook.kernels.errors import InputError, TilebookError
from tilebook.kernels.gpus import Gpu
from tilebook.kernels.runtime.devices import Device, visible_devices
from tilebook.tuner.books.book import Book
from tilebook.tuner.books.bookfile import dump_book
from tilebook.tuner.books.review.references import is_book_id
from tilebook.tuner.plans import load_config

_MAX_BATCH, _MAX_TOKENS = 2048, 1 << 20
# With any of these, the model would not be seeded, or not be in the engine's own process.
_FIXED_ARGUMENTS = ("model", "load_format", "tensor_parallel_size", "pipeline_parallel_size", "data_parallel_size")

_BOOK_HELP = "A book file, an id or a service's URL. Default: TILEBOOK_BOOK or TILEBOOK_URL, else the shipped book."
_Pairs = list[str] | None


def vllm(
    model: options.Model,
    *,
    batch: Annotated[str, typer.Option(metavar="1,8,...", help="The batch sizes to decode.")] = "1,8,32,128",
    context: Annotated[int, typer.Option(min=1, max=_MAX_TOKENS, help="Tokens in each decoded prompt.")] = 128,
    prefill: Annotated[str, typer.Option(metavar="PROMPTSxTOKENS", help="The prefill to time.")] = "4x1024",
    steps: Annotated[int, typer.Option(min=8, max=8192, help="Decode steps in each timing.")] = 64,
    rounds: Annotated[int, typer.Option(min=1, max=100, help="Timings of each case, whose median counts.")] = 3,
    layers: Annotated[int | None, typer.Option(min=1, help="Keep only the model's first layers.")] = None,
    tp: Annotated[int, typer.Option(min=1, help="Run the sizes of one rank out of this many, on one GPU.")] = 1,
    changes: Annotated[_Pairs, typer.Option("--set", metavar="NAME=JSON", help="Change a field of the config.")] = None,
    engine: Annotated[_Pairs, typer.Option(metavar="NAME=JSON", help="An argument of vllm.LLM, for both.")] = None,
    book: Annotated[str | None, typer.Option("--book", metavar="BOOK", help=_BOOK_HELP)] = None,
    tune: Annotated[
        bool, typer.Option("--tune", help="First tune the raced sizes, into the file of --book if there is one.")
    ] = False,
    yardstick: Annotated[
        bool, typer.Option("--yardstick", help="Also show how far vLLM's eager mode is from its default one.")
    ] = False,
    profile: Annotated[bool, typer.Option("--profile", help="Also show each side's time by kernel.")] = False,
    apart: Annotated[bool, typer.Option("--apart", help="Run one engine after the other, even if both fit.")] = False,
    logs: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Keep the engines' logs here.")] = None,
    as_json: options.Json = False,
) -> None:
    """Race a stock vLLM against one with Tilebook, on seeded weights, from the model's config alone."""
    workload = Workload(
        tuple(options.sizes("batch", batch, _MAX_BATCH)), context, steps, rounds, _prefill(prefill), profile
    )
    config = raced_config(load_config(model), tp=tp, layers=layers, changes=_pairs("set", changes))
    arguments = _with_extras(workload.engine_arguments(config), _pairs("engine", engine))
    device = _device()
    if logs:
        logs.mkdir(parents=True, exist_ok=True)
    folder, keep = Path(tempfile.mkdtemp(prefix="tilebook-bench-")), False
    try:
        if tune:
            book = _tuned(book or str(folder / "book.json"), config, workload, device)
        switch = _switch(book, device.gpu, folder)
        race = Race(device, config, workload, arguments, switch, folder, logs or folder)
        outcome = race.run(together=not apart, yardstick=yardstick)
        report = summarize(Path(model).absolute().name.removesuffix(".json"), tp, race, outcome)
        keep = bool(report["warnings"])
    except EngineError:
        keep = True
        raise
    finally:
        if logs or not keep:
            shutil.rmtree(folder, ignore_errors=True)
    if as_json:
        output.print_json(report)
    else:
        print_report(report)
    for warning in report["warnings"]:
        output.tell(f"Warning: {warning}")


def _prefill(text: str) -> tuple[int, int]:
    prompts, _, tokens = text.lower().partition("x")
    if not tokens or "," in text:
        raise InputError("prefill", f"must be prompts and their tokens, such as 4x1024, not {text[:80]!r}")
    return options.sizes("prefill", prompts, _MAX_BATCH)[0], options.sizes("prefill", tokens, _MAX_TOKENS)[0]


def _pairs(flag: str, texts: _Pairs) -> dict[str, Any]:
    """A value that is not JSON is a word, unless it starts as JSON would or is Python's spelling of a constant."""
    pairs = {}
    for text in texts or ():
        name, equals, value = text.partition("=")
        name = name.replace("-", "_")
        if not (equals and name.isidentifier()):
            raise InputError(flag, f"must be NAME=VALUE, not {text[:80]!r}")
        try:
            pairs[name] = json.loads(value)
        except (ValueError, RecursionError) as error:
            if value.startswith(("{", "[", '"')) or value in ("True", "False", "None"):
                raise InputError(flag, f"the value of {name} is not valid JSON: {value[:80]}") from error
            pairs[name] = value
    return pairs


def _with_extras(arguments: dict[str, Any], extras: dict[str, Any]) -> dict[str, Any]:
    for name, value in extras.items():
        if name in _FIXED_ARGUMENTS:
            raise InputError("engine", f"{name} cannot change: the race is on one GPU, and --tp gives one rank's sizes")
        both_objects = isinstance(value, dict) and isinstance(arguments.get(name), dict)
        arguments[name] = arguments[name] | value if both_objects else value
    return arguments


def _device() -> Device:
    if not importlib.util.find_spec("vllm"):
        raise TilebookError(
            "vLLM is not installed beside Tilebook; run this in the environment or image of your server"
        )
    if not (devices := visible_devices()):
        raise TilebookError("this machine has no NVIDIA GPU to run vLLM on")
    if not devices[0].gpu.is_hopper:
        raise TilebookError(
            f"the plug-in needs a Hopper GPU, and the first one here is an {devices[0].gpu.name}; "
            "CUDA_VISIBLE_DEVICES chooses another"
        )
    return devices[0]


def _tuned(book: str, config: Config, workload: Workload, device: Device) -> str:
    if is_book_id(book) or "://" in book:
        raise InputError("book", "must be a file for --tune to add to")
    prompts, tokens = workload.prefill
    counts = sorted({*workload.batches, min(prompts * tokens, STEP_TOKENS)})
    request = {"model": config, "m": counts, "gpu": device.gpu.name, "skip_misaligned": True}
    with turn(device, alone=True):
        report = run_into_file(options.with_own_space(request), Path(book))
    if report.status == "cancelled":
        raise KeyboardInterrupt
    for failure in (result for result in report.results if result.status == "failed"):
        output.tell(f"Not tuned: {failure.problem}: {failure.reason}")
    return book


def _switch(book: str | None, gpu: Gpu, folder: Path) -> dict[str, str]:
    """The variables that turn the plug-in on, with a book that is known to load."""
    source = Source.of_argument(book)
    frozen, _, trouble = source.find(gpu)
    if trouble:
        raise TilebookError(trouble)
    pin = source.file or source.book_id
    if pin and frozen and frozen.gpu.arch != gpu.arch:
        raise InputError("book", f"{pin} is for {frozen.gpu.name}, whose configs do not suit {gpu.name}")
    if not (pin or source.url):  # the shipped books stand behind any other
        pin = folder / "empty-book.json"
        pin.write_bytes(dump_book(Book(), gpu))
    variables = {"TILEBOOK_URL": source.url, "TILEBOOK_BOOK": pin}
    return {name: os.fspath(value) for name, value in variables.items() if value}
