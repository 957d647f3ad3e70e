"""`tilebook bench vllm` and `bench sglang`: their flags, and what is checked before an engine starts."""

import importlib.util
import json
import os
import shutil
import tempfile
from pathlib import Path
from typing import Annotated, Any

import typer

from tilebook.cli import options, output
from tilebook.cli.live.engines import ENGINES, Engine
from tilebook.cli.live.model import Config, RacedModel, checkpoint_folder, max_context, raced_config
from tilebook.cli.live.perplexity import default_text, read_text
from tilebook.cli.live.race import Race, turn
from tilebook.cli.live.report import summarize
from tilebook.cli.live.side import EngineError
from tilebook.cli.live.tables import print_report
from tilebook.cli.live.workload import DEFAULT_LOADS, Load, Traffic, Workload
from tilebook.cli.tuning.runs import run_into_file
from tilebook.client.remote.book_source import Source
from tilebook.kernels.errors import InputError, TilebookError
from tilebook.kernels.gpus import Gpu
from tilebook.kernels.runtime.devices import Device, visible_devices
from tilebook.tuner.books.book import Book
from tilebook.tuner.books.bookfile import dump_book
from tilebook.tuner.books.references import is_book_id
from tilebook.tuner.plans import load_config

_MAX_BATCH, _MAX_TOKENS = 2048, 1 << 20
_MAX_LOAD_TOKENS = 1 << 24  # the client holds all of a load's prompts
_LEAST_REPLY = 4

_BOOK_HELP = (
    "A book's file, id or name, or a service's URL. Default: TILEBOOK_BOOK or TILEBOOK_URL, else the shipped book."
)
_LOAD_HELP = "A load for --serve, with the mean tokens of a prompt and a reply. Repeat it for more."
_Pairs = list[str] | None


def race_engine(
    invocation: typer.Context,
    model: options.Model,
    *,
    serve: Annotated[bool, typer.Option("--serve", help="Compare two servers under load.")] = False,
    load: Annotated[list[str] | None, typer.Option(metavar="USERS,REQUESTS,IN,OUT", help=_LOAD_HELP)] = None,
    real_weights: Annotated[
        bool, typer.Option("--real-weights", help="Load the checkpoint, and give both sides' perplexity.")
    ] = False,
    text_file: Annotated[
        Path | None, typer.Option("--text", metavar="FILE", help="The text for the perplexity, in UTF-8.")
    ] = None,
    batch: Annotated[str, typer.Option(metavar="1,8,...", help="The batch sizes to decode.")] = "1,8,32,128",
    context: Annotated[int, typer.Option(min=1, max=_MAX_TOKENS, help="Tokens in each decoded prompt.")] = 128,
    prefill: Annotated[str, typer.Option(metavar="PROMPTSxTOKENS", help="The prefill to time.")] = "4x1024",
    steps: Annotated[int, typer.Option(min=8, max=8192, help="Decode steps in each timing.")] = 64,
    rounds: Annotated[int, typer.Option(min=1, max=100, help="How often to time each case. The median counts.")] = 3,
    layers: Annotated[int | None, typer.Option(min=1, help="Keep only the model's first layers.")] = None,
    tp: Annotated[int, typer.Option(min=1, help="Run one tensor parallel rank, without communication (vLLM).")] = 1,
    changes: Annotated[_Pairs, typer.Option("--set", metavar="NAME=JSON", help="Change a field of the config.")] = None,
    extras: Annotated[
        _Pairs, typer.Option("--engine", metavar="NAME=JSON", help="An argument of the engine, for both sides.")
    ] = None,
    book: Annotated[str | None, typer.Option("--book", metavar="BOOK", help=_BOOK_HELP)] = None,
    tune: Annotated[bool, typer.Option("--tune", help="Tune first, into the file of --book if there is one.")] = False,
    yardstick: Annotated[
        bool, typer.Option("--yardstick", help="Also show how far the engine's own modes differ in output (vLLM).")
    ] = False,
    profile: Annotated[bool, typer.Option("--profile", help="Also show each side's time by kernel (vLLM).")] = False,
    apart: Annotated[bool, typer.Option("--apart", help="Run one engine after the other, even if both fit.")] = False,
    logs: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Keep the engines' logs here.")] = None,
    as_json: options.Json = False,
) -> None:
    """The command's name says which engine."""
    engine = ENGINES[str(invocation.info_name)]
    _refuse_idle_flags(invocation, engine, serve=serve, real_weights=real_weights)
    text = (read_text(text_file) if text_file else default_text()) if real_weights else None
    config = raced_config(load_config(model), tp=tp, layers=layers, changes=_pairs("set", changes))
    workload: Workload | Traffic
    if serve:
        workload = Traffic(_loads(load, config), rounds)
    else:
        batches = tuple(options.sizes("batch", batch, _MAX_BATCH))
        workload = Workload(batches, context, steps, rounds, _prefill(prefill), profile)
    arguments = engine.arguments(workload, config, _pairs("engine", extras), seeded=not real_weights, tp=tp)
    device = _device(engine)
    checkpoint = checkpoint_folder(model) if real_weights else None
    if logs:
        logs.mkdir(parents=True, exist_ok=True)
    folder, keep = Path(tempfile.mkdtemp(prefix="tilebook-bench-")), False
    try:
        if tune:
            book = _tuned(book or str(folder / "book.json"), engine, config, workload.tuned_tokens(), device)
        switch = _switch(book, device.gpu, folder)
        raced = RacedModel(checkpoint or _config_folder(config, folder), config, seeded=not real_weights, tp=tp)
        race = Race(engine, device, raced, workload, text, arguments, switch, folder, logs or folder)
        outcome = race.run(together=not apart, yardstick=yardstick)
        report = summarize(Path(model).absolute().name.removesuffix(".json"), race, outcome)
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


def _refuse_idle_flags(invocation: typer.Context, engine: Engine, *, serve: bool, real_weights: bool) -> None:
    if serve:
        idle = dict.fromkeys(
            ("batch", "context", "prefill", "steps", "yardstick", "profile"),
            "is for timing single steps, so it cannot go with --serve, whose sizes come from --load",
        )
    else:
        idle = {"load": "needs --serve"}
    if real_weights:
        idle |= dict.fromkeys(("layers", "tp", "set"), "changes the model, so it cannot go with --real-weights")
    else:
        idle["text"] = "needs --real-weights"
    idle |= dict.fromkeys(engine.lacks, "works only with `bench vllm`")
    for parameter in invocation.command.params:
        flag, value = parameter.opts[0].removeprefix("--"), invocation.params[str(parameter.name)]
        if flag in idle and value and value != parameter.default:
            raise InputError(flag, idle[flag])


def _loads(texts: list[str] | None, config: Config) -> tuple[Load, ...]:
    loads, limit = tuple(dict.fromkeys(map(_load, texts or ()))) or DEFAULT_LOADS, max_context(config)
    fitting = tuple(load for load in loads if load.longest <= limit)
    for load in loads:
        if load not in fitting:
            reason = f"{load} needs up to {load.longest:,} tokens of context, and the model has {limit:,}"
            if texts or not fitting:
                raise InputError("load", reason)
            output.tell(f"Left out: {reason}")
    return fitting


def _load(text: str) -> Load:
    parts = text.split(",")
    if len(parts) != len(Load._fields):
        raise InputError("load", f"must be users, requests, tokens in and out, as 16,48,1024,256, not {text[:80]!r}")
    load = Load(*(options.sizes("load", part, _MAX_TOKENS)[0] for part in parts))
    if load.users > min(load.requests, _MAX_BATCH):
        raise InputError("load", f"must have a request for each user, and at most {_MAX_BATCH:,} users")
    if load.tokens_out < _LEAST_REPLY:
        raise InputError("load", f"must have at least {_LEAST_REPLY} tokens out, to time those after the first")
    if load.requests * (load.tokens_in + load.tokens_out) > _MAX_LOAD_TOKENS:
        raise InputError("load", f"must have at most {_MAX_LOAD_TOKENS:,} tokens in all its requests")
    return load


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


def _config_folder(config: Config, parent: Path) -> Path:
    (folder := parent / "model").mkdir()
    (folder / "config.json").write_text(json.dumps(config))
    return folder


def _device(engine: Engine) -> Device:
    if not importlib.util.find_spec(engine.name):
        raise TilebookError(
            f"{engine.title} is not installed beside Tilebook; run this in the environment or image of your server"
        )
    if not (devices := visible_devices()):
        raise TilebookError(f"this machine has no NVIDIA GPU to run {engine.title} on")
    if not devices[0].gpu.is_hopper:
        raise TilebookError(
            f"the plug-in needs a Hopper GPU, and the first one here is an {devices[0].gpu.name}; "
            "CUDA_VISIBLE_DEVICES chooses another"
        )
    return devices[0]


def _tuned(book: str, engine: Engine, config: Config, counts: list[int] | None, device: Device) -> str:
    if is_book_id(book) or "://" in book:
        raise InputError("book", "must be a file for --tune to add to")
    request = {"model": config, "m": counts, "gpu": device.gpu.name, "skip_misaligned": True}
    with turn(device, alone=True):
        report = run_into_file(options.with_own_space(request | {"engine": engine.name}), Path(book))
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
    pin = source.file or (frozen.id if frozen and source.book_id else None)  # a name has a book for each GPU
    if pin and frozen and frozen.gpu.arch != gpu.arch:
        raise InputError("book", f"{pin} is for {frozen.gpu.name}, whose configs cannot run on {gpu.name}")
    if not (pin or source.url):  # the shipped books stand behind any other
        pin = folder / "empty-book.json"
        pin.write_bytes(dump_book(Book(), gpu))
    variables = {"TILEBOOK_URL": source.url, "TILEBOOK_BOOK": pin}
    return {name: os.fspath(value) for name, value in variables.items() if value}
