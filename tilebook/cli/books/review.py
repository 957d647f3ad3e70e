"""`tilebook books show` and `diff`. A file needs neither a service nor a database."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from tilebook.cli import options, output
from tilebook.cli.backend import connect
from tilebook.cli.figures import config_text
from tilebook.client.remote.book_source import Source
from tilebook.kernels.errors import InputError
from tilebook.tuner.books.bookfile import FrozenBook, parse_book
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.books.review.contents import Contents, Coverage, Key, contents_of, coverage_of
from tilebook.tuner.books.review.differences import Change, Side, differences
from tilebook.tuner.books.review.references import LIVE, is_book_id, is_book_name
from tilebook.tuner.books.shipped import shipped_with_id
from tilebook.tuner.plans import load_config, plan_model

_HELP = f"An id, a name, a file, or `{LIVE}`."
_KEY_COLUMNS = "op", "n", "k", "groups", "dtype", "num_sms", "space", "timing", "variant"
_NUMBERS = "m", "n", "k", "groups", "num_sms", "shapes", "entries", "stale", "gain", "before us", "after us", "speedup"
_KINDS = "added", "removed", "faster", "slower", "changed"

LiveGpu = Annotated[str | None, typer.Option("--gpu", help=f"The GPU type of `{LIVE}`.")]


def show(
    book: Annotated[str, typer.Argument(metavar="BOOK", help=_HELP)],
    model: Annotated[str | None, typer.Option(help="Also say how much of this model's plan it covers.")] = None,
    tp: options.Tp = 1,
    ep: options.Ep = 1,
    extra_experts: options.ExtraExperts = 0,
    skip_misaligned: options.SkipMisaligned = False,
    num_sms: Annotated[int | None, typer.Option(help="The SM cap of the model's problems. Default: all.")] = None,
    timing: options.Timing = None,
    gpu: LiveGpu = None,
    as_json: options.Json = False,
) -> None:
    """Show a book's GPU, ops and shapes, and how much of it is stale for this release."""
    if not model and (tp > 1 or ep > 1 or extra_experts or skip_misaligned or num_sms or timing):
        raise InputError("model", "is needed with the flags that say how a model runs")
    frozen = _read(book, gpu)
    contents, coverage = contents_of(frozen), None
    if model:
        plan = plan_model(load_config(model), tp, ep, extra_experts=extra_experts, skip_misaligned=skip_misaligned)
        target = frozen.gpu.name
        problems = [
            make_problem(**vars(each), gpu=target, num_sms=num_sms, timing=timing) for each in plan.shapes(None)
        ]
        coverage = coverage_of(frozen.book, problems)
    if as_json:
        output.print_json(asdict(contents) | {"coverage": coverage and asdict(coverage)})
        return
    _print_contents(contents)
    if coverage:
        _print_coverage(coverage)


def diff(
    before: Annotated[str, typer.Argument(metavar="A", help=_HELP)],
    after: Annotated[str, typer.Argument(metavar="B", help=_HELP)],
    limit: Annotated[int, typer.Option(min=0, help="How many of each kind to list. --json has all.")] = 50,
    gpu: LiveGpu = None,
    as_json: options.Json = False,
) -> None:
    """List what is added, removed, faster and slower in book B."""
    # The live book is that of the other book's GPU type.
    if before == LIVE:
        new = _read(after, gpu)
        old = _read(before, gpu or new.gpu.name)
    else:
        old = _read(before, gpu)
        new = _read(after, gpu or old.gpu.name)
    found = differences(old, new)
    if old.gpu.name != new.gpu.name:
        output.tell(f"The books are of two GPU types: {old.gpu.name} and {new.gpu.name}")
    if old.left_out or new.left_out:
        output.tell(f"{old.left_out:,} and {new.left_out:,} entries are of another release, and are not compared")
    if as_json:
        output.print_json(asdict(found))
        return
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


def _read(reference: str, gpu: str | None) -> FrozenBook:
    """As in `TILEBOOK_BOOK`, a file comes before a name."""
    may_be_stored = reference == LIVE or is_book_name(reference)
    if not is_book_id(reference) and (Path(reference).is_file() or not may_be_stored):
        frozen = Source(file=Path(reference)).pinned().frozen
        assert frozen  # only a live book can be absent
        return frozen
    with connect("a book that is not a file") as service:
        try:
            fetched = service.book(gpu, book_id=None if reference == LIVE else reference)
        except InputError:
            if shipped := shipped_with_id(reference):
                return shipped
            raise
    return parse_book(fetched.data if fetched else b"")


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
