"""`tilebook plan`."""

from dataclasses import asdict

from tilebook.cli import options, output
from tilebook.tuner.plans import load_config, plan_model


def plan(
    model: options.Model,
    tp: options.Tp = 1,
    ep: options.Ep = 1,
    extra_experts: options.ExtraExperts = 0,
    skip_misaligned: options.SkipMisaligned = False,
    as_json: options.Json = False,
) -> None:
    """List the GEMMs, experts and norms that one GPU runs for a model."""
    planned = plan_model(load_config(model), tp, ep, extra_experts=extra_experts, skip_misaligned=skip_misaligned)
    if as_json:
        output.print_json([asdict(layer) for layer in planned.layers])
    else:
        table = output.table("layer", "op", "n", "k", "groups", "variant", numeric=("n", "k", "groups"))
        for layer in planned.layers:
            table.add_row(layer.name, layer.op, str(layer.n), str(layer.k or ""), str(layer.groups), layer.variant)
        output.console().print(table)
    for skipped in planned.skipped:
        output.tell(f"Skipped {skipped.name}: {skipped.reason}")
