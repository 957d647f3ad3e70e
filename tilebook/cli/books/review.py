"""`tilebook books show` and `diff`. A file needs neither a service nor a database."""

import math
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from tilebook.cli import options, output
from tilebook.cli.backend import connect, has_database, has_service
from tilebook.cli.figures import config_text
from tilebook.client.remote.book_source import Source, file_hint
from tilebook.kernels.errors import InputError, TilebookError
from tilebook.tuner.books.bookfile import FrozenBook, parse_book
from tilebook.tuner.books.keys import MAX_M
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.books.references import LIVE, is_book_id, is_book_name
from tilebook.tuner.books.review import (
    Change,
    Contents,
    Coverage,
    Differences,
    Key,
    Side,
    contents_of,
    coverage_of,
    differences,
    read_pair,
)
from tilebook.tuner.jobs.request import problems_of
from tilebook.tuner.plans import load_config

_HELP = f"An id, a name, a file, or `{LIVE}`."
_KEY_COLUMNS = "op", "n", "k", "groups", "dtype", "num_sms", "space", "timing", "variant"
_NUMBERS = "m", "n", "k", "groups", "num_sms", "shapes", "entries", "stale", "gain", "before us", "after us", "speedup"
_KINDS = "added", "removed", "faster", "slower", "changed"

LiveGpu = Annotated[
    str | None, typer.Option("--gpu", help=f"The GPU type of `{LIVE}`, or of a name with several books.")
]


def show(
    book: Annotated[str, typer.Argument(metavar="BOOK", help=_HELP)],
    model: Annotated[str | None, typer.Option(help="Also show how much of this model the book covers.")] = None,
    tp: options.Tp = 1,
    ep: options.Ep = 1,
    dp: options.Dp = None,
    extra_experts: options.ExtraExperts = 0,
    skip_misaligned: options.SkipMisaligned = False,
    num_sms: Annotated[int | None, typer.Option(help="The SM limit that the model runs under. Default: all.")] = None,
    timing: options.Timing = None,
    format: options.Format = "auto",
    engine: options.Engine = "vllm",
    m: Annotated[str | None, typer.Option(help="Token counts, with commas. Default: those of `tune`.")] = None,
    fail_if_missing: Annotated[
        bool, typer.Option("--fail-if-missing", help="Exit with 1 unless every problem of the model is measured.")
    ] = False,
    gpu: LiveGpu = None,
    as_json: options.Json = False,
) -> None:
    """Show a book's GPU, ops and shapes, and what is stale."""
    sharding = {"tp": tp, "ep": ep, "dp": dp, "extra_experts": extra_experts, "skip_misaligned": skip_misaligned}
    request: dict[str, Any] = sharding | {"format": format, "engine": engine, "num_sms": num_sms, "timing": timing}
    request["m"] = options.sizes("m", m, MAX_M) if m else None
    is_planned = tp > 1 or ep > 1 or dp or extra_experts or skip_misaligned or format != "auto" or engine != "vllm"
    if not model and (fail_if_missing or is_planned or num_sms or timing or m):
        raise InputError("model", "is needed with --fail-if-missing, and with the flags that say how a model runs")
    frozen = read_book(book, gpu)
    contents, coverage = contents_of(frozen), None
    if model:  # the very problems that `tune` makes of these flags
        asked = problems_of(
            options.with_own_space(request | {"model": load_config(model), "gpu": gpu or frozen.gpu.name})
        )
        for note in asked.plan.notes if asked.plan else ():
            output.tell(note)
        coverage = coverage_of(frozen.book, asked.problems)
    if as_json:
        output.print_json(asdict(contents) | {"coverage": coverage and asdict(coverage)})
    else:
        _print_contents(contents)
        if coverage:
            _print_coverage(coverage)
    if fail_if_missing and coverage and (missing := coverage.problems - coverage.measured):
        raise TilebookError(
            f"book {frozen.id} has not measured {missing:,} of the model's {coverage.problems:,} problems"
        )


def diff(
    before: Annotated[str, typer.Argument(metavar="A", help=_HELP)],
    after: Annotated[str, typer.Argument(metavar="B", help=_HELP)],
    limit: Annotated[int, typer.Option(min=0, help="How many of each kind to list. --json has all.")] = 50,
    fail_if_slower: Annotated[
        float | None, typer.Option(metavar="PERCENT", help="Exit with 1 if any key takes this much more time in B.")
    ] = None,
    gpu: LiveGpu = None,
    as_json: options.Json = False,
) -> None:
    """List what is added, removed, faster and slower in book B."""
    if fail_if_slower is not None and not 0 <= fail_if_slower < math.inf:
        raise InputError("fail-if-slower", f"must be a percentage of 0 or more, not {fail_if_slower}")
    old, new = read_pair(read_book, before, after, gpu)
    found = differences(old, new)
    if old.gpu.name != new.gpu.name:
        output.tell(f"The books are of two GPU types: {old.gpu.name} and {new.gpu.name}")
    if old.left_out or new.left_out:
        output.tell(f"{old.left_out:,} and {new.left_out:,} entries are of another release, and are not compared")
    if as_json:
        output.print_json(asdict(found))
    else:
        _print_differences(found, limit)
    if fail_if_slower is not None:
        _check_not_slower(found.slower, fail_if_slower)


def _print_differences(found: Differences, limit: int) -> None:
    changes: dict[str, list[Change]] = {kind: getattr(found, kind) for kind in _KINDS}
    counts = ", ".join(f"{len(some):,} {kind}" for kind, some in changes.items())
    print(f"From book {found.before} to {found.after}: {counts}, {found.unchanged:,} unchanged")
    table = output.table("", "m", *_KEY_COLUMNS, "before us", "after us", "speedup", "config", numeric=_NUMBERS)
    for kind, some in changes.items():
        for change in some[:limit]:
            times = (f"{side.time_us:.2f}" if side else "" for side in (change.before, change.after))
            m, ratio = str(change.key["m"]), _ratio(change.speedup)
            table.add_row(kind, m, *_key_cells(change.key), *times, ratio, _config_change(change))
    if table.row_count:
        output.console().print(table)
    if hidden := sum(len(some[limit:]) for some in changes.values()):
        output.tell(f"{hidden:,} more are not listed; see --limit and --json")


def _check_not_slower(slower: list[Change], percent: float) -> None:
    losses = [
        (round(100 * (each.after.time_us / each.before.time_us - 1), 9), Problem(**each.key))
        for each in slower
        if each.before and each.after
    ]
    if over := [(loss, problem) for loss, problem in losses if loss > percent]:
        loss, problem = max(over)
        raise TilebookError(
            f"slower by more than {percent:g}%: {len(over):,} of the keys, most {problem} by {loss:.3g}%"
        )


def _print_contents(contents: Contents) -> None:
    print(f"Book {contents.id} for {contents.gpu}: {contents.entries:,} entries, {contents.stale:,} of them stale")
    if contents.left_out:
        print(f"{contents.left_out:,} more are for a space, dtype, timing or variant that this release lacks")
    ops = output.table("op", "shapes", "entries", "stale", numeric=_NUMBERS)
    for op in contents.ops:
        ops.add_row(op.op, f"{op.shapes:,}", f"{op.entries:,}", f"{op.stale:,}")
    shapes = output.table(*_KEY_COLUMNS, "m", "entries", "stale", "gain", numeric=_NUMBERS)
    for shape in contents.shapes:
        counts = f"{shape.entries:,}", f"{shape.stale:,}"
        shapes.add_row(*_key_cells(shape.key), _span(shape.m), *counts, _ratio(shape.gain))
    if contents.shapes:
        output.console().print("", ops, "", shapes)


def _print_coverage(coverage: Coverage) -> None:
    print(
        f"\nOf the model's {coverage.problems:,} problems, {coverage.measured:,} are measured, "
        f"{coverage.nearest:,} nearest, {coverage.stale:,} stale and {coverage.predicted:,} not covered"
    )
    gaps = output.table(*_KEY_COLUMNS, "m", "not measured", numeric=(*_NUMBERS, "not measured"))
    for gap in coverage.gaps:
        gaps.add_row(*_key_cells(gap.key), _span(gap.m), f"{len(gap.m):,}")
    if coverage.gaps:
        output.console().print(gaps)


def _key_cells(key: Key) -> list[str]:
    return [str(key[name] or "") for name in _KEY_COLUMNS]


def _span(ms: list[int]) -> str:
    return f"{ms[0]}-{ms[-1]}" if len(ms) > 1 else str(ms[0])


def _ratio(value: float | None) -> str:
    return f"{value:.2f}x" if value else ""


def _config_change(change: Change) -> str:
    def text(side: Side) -> str:
        return config_text(Problem(**change.key), side.config)

    was, now = change.before, change.after
    if not (was and now):
        return "".join(text(side) for side in (was, now) if side)
    old, new = (side.config | {"revision": side.revision} for side in (was, now))
    differing = [name for name in old | new if repr(old.get(name)) != repr(new.get(name))]
    return ", ".join(f"{name} {old.get(name)} -> {new.get(name)}" for name in differing)


def read_book(reference: str, gpu: str | None) -> FrozenBook:
    """As in `TILEBOOK_BOOK`, a bare word is a file only without a service, and never in the place of a name."""
    if is_book_id(reference):
        with suppress(InputError):  # a shipped or cached book needs neither a service nor a database
            return _local(Source(book_id=reference))
        return _stored(reference, gpu)
    if reference != LIVE and not is_book_name(reference):
        return _local(Source(file=Path(reference)))
    hint = file_hint(reference)
    may_be_file = bool(hint) and not has_service()
    if may_be_file and not has_database():
        return _local(Source(file=Path(reference)))
    try:
        frozen = _stored(reference, gpu)
    except InputError as error:
        if error.field != "id":
            raise
        if not may_be_file:
            raise InputError("id", error.reason + hint) from None
        return _local(Source(file=Path(reference)))
    if hint:
        output.tell(f"{reference} is book {frozen.id}{hint}")
    return frozen


def _local(source: Source) -> FrozenBook:
    frozen = source.pinned().frozen
    assert frozen  # only a live book can be absent
    return frozen


def _stored(reference: str, gpu: str | None) -> FrozenBook:
    with connect("a book that is neither a file nor shipped") as service:
        fetched = service.book(gpu, book_id=None if reference == LIVE else reference)
    return parse_book(fetched.data if fetched else b"")
