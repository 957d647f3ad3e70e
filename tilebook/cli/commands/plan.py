"""`tilebook plan`."""

from dataclasses import asdict
from typing import Annotated, Any

import typer

from tilebook.cli import options, output
from tilebook.cli.figures import variant_text
from tilebook.tuner.plans import Plan, load_config, plan_model


def plan(
    model: options.Model,
    tp: options.Tp = 1,
    ep: options.Ep = 1,
    dp: options.Dp = None,
    extra_experts: options.ExtraExperts = 0,
    skip_misaligned: options.SkipMisaligned = False,
    format: options.Format = "auto",
    engine: options.Engine = "vllm",
    with_left: Annotated[bool, typer.Option("--all", help="In JSON, add the layers that we leave.")] = False,
    as_json: options.Json = False,
) -> None:
    """List the GEMMs, experts and norms that one GPU runs for a model."""
    planned = plan_model(
        load_config(model),
        tp,
        ep,
        dp=dp,
        extra_experts=extra_experts,
        skip_misaligned=skip_misaligned,
        format=format,
        engine=engine,
    )
    rows = [asdict(layer) for layer in planned.layers]
    left = [{"name": layer.name, "op": None, "variant": ""} | asdict(layer) for layer in planned.left]
    if as_json:
        output.print_json(rows + left if with_left else rows)
    elif rows or with_left:
        _print_table(rows + left)
    for skipped in planned.skipped:
        output.tell(f"Skipped {skipped.name}: {skipped.reason}")
    for note in planned.notes:
        output.tell(note)
    _print_summary(planned, as_json=as_json)


def _print_table(rows: list[dict[str, Any]]) -> None:
    reasons = ["left because"] if any("reason" in row for row in rows) else []
    table = output.table("layer", "op", "n", "k", "groups", "variant", "format", *reasons, numeric=("n", "k", "groups"))
    for row in rows:
        sizes = (str(row[name] or "") for name in ("n", "k", "groups"))
        reason = [row["reason"]] if "reason" in row else []
        table.add_row(
            row["name"], row["op"] or "-", *sizes, variant_text(row["op"], row["variant"]), row["format"], *reason
        )
    output.console().print(table)


def _print_summary(planned: Plan, *, as_json: bool) -> None:
    summary = f"We take {planned.share:.0%} of the weight bytes that a decode step of one token reads."
    if not planned.layers:
        (output.tell if as_json else print)(f"Nothing to tune, as {planned.why_empty()}. {summary}")
    elif not as_json:
        print(summary)
