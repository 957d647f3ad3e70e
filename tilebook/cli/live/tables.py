"""Prints the report of a race."""

from typing import Any

from tilebook.cli import output
from tilebook.cli.live.engines import ENGINES
from tilebook.cli.live.race import BOTH, STOCK, TILEBOOK, YARDSTICK
from tilebook.cli.live.workload import Load

_NAMES = {STOCK: "stock", TILEBOOK: "Tilebook", YARDSTICK: "vLLM's eager mode"}
_KERNELS_SHOWN, _KERNEL_NAME = 20, 100
_SERVED_ROWS = ("tokens_per_s", "tokens/s", ",.0f"), ("ttft_ms", "TTFT, ms", ",.1f"), ("tpot_ms", "TPOT, ms", ",.2f")


def print_report(report: dict[str, Any]) -> None:
    console, engine = output.console(), ENGINES[report["engine"]]
    for side, cases in (report.get("profile") or {}).items():
        for case, kernels in cases.items():
            _print_kernels(f"{side}, {case}", kernels)
    rank = f", one rank of tp {report['tp']}" if report["tp"] > 1 else ""
    title = "{model}: {layers} layers of {weights} weights{rank}; {gpu}; {stack}, torch {torch}, Triton {triton}\n"
    console.print(title.format(rank=rank, stack=f"{engine.title} {report[engine.name]}", **report))
    if "loads" in report:
        _print_loads(report["loads"])
    else:
        _print_steps(report, gpu_times="profile" not in engine.lacks)
    order = "side by side, taking turns" if report["side_by_side"] else "one after the other"
    console.print(f"The engines ran {order}.")
    console.print(
        f"Start: {_by_side(report['start_s'], '{:,.0f} s')}. DeepGEMM's warm-up was `{report['deep_gemm_warmup']}`, "
        f"and its cache held {report['deep_gemm_cached']:,} kernels."
    )
    if found := report["perplexity"]:
        console.print(f"Perplexity on {found['tokens']:,} tokens of {found['text']}: {_by_side(found, '{:,.3f}')}.")
    if fused := report["fused_all_reduce_tokens"]:
        console.print("Nothing is exchanged, so all-reduces take no time, and a real rank gains less.")
        console.print(
            "vLLM's own norm kernel stands in for FlashInfer's all-reduce with a norm, "
            f"in steps of up to so many tokens: {_by_side(fused, '{:,}')}."
        )
    for line in report["plugin"]:
        console.print(line)


def _by_side(figures: dict[str, Any], form: str) -> str:
    return ", ".join(
        f"{name} {'not finite' if figures[side] is None else form.format(figures[side])}"
        for side, name in _NAMES.items()
        if side in figures
    )


def _print_loads(loads: list[dict[str, Any]]) -> None:
    console, headers = output.console(), ("stock", "Tilebook", "ratio")
    table = output.table("", "", *headers, "", numeric=headers)
    for row in loads:
        title = str(Load(*(row[field] for field in Load._fields)))
        for name, label, form in _SERVED_ROWS:
            table.add_row(title, label, *(f"{row[side][name]:{form}}" for side in BOTH), *_verdict(row["ratio"][name]))
            title = ""
    console.print(table, "")
    console.print("TTFT is the median time to the first token, and TPOT the median time for each further one.")
    console.print("A ratio is stock's time over Tilebook's.")


def _print_steps(report: dict[str, Any], *, gpu_times: bool) -> None:
    console = output.console()
    headers = ("stock", "Tilebook", "stock tokens/s", "Tilebook tokens/s", "ratio")
    table = output.table("", *headers, "", numeric=headers)
    for row in report["decode"]:
        table.add_row(f"step, batch {row['batch']}", *_cells(row, "us", ",.0f"))
        if gpu_times:
            table.add_row("  its GPU time", *_cells(row["gpu"], "us", ",.0f"))
    prefill = report["prefill"]
    table.add_row(f"prefill, {prefill['prompts']} x {prefill['tokens']}", *_cells(prefill["wall"], "ms", ",.1f"))
    if gpu_times:
        table.add_row("  its GPU time", *_cells(prefill["gpu"], "ms", ",.1f"))
    console.print(table, "")
    console.print(f"A ratio is stock's time over Tilebook's. Steps follow {report['context']:,} tokens of context.")
    console.print(f"Tilebook against stock: {_agreement_text(report['agreement'])}.")
    if report["yardstick"]:
        console.print(f"vLLM's eager mode against stock: {_agreement_text(report['yardstick'])}.")
    if None not in (invariant := report["batch_invariant"]).values():
        theirs, ours = ("yes" if invariant[side] else "no" for side in BOTH)
        console.print(f"A prompt's log-probabilities are the same in every batch: stock {theirs}, Tilebook {ours}.")


def _cells(figures: dict[str, Any], unit: str, form: str) -> list[str]:
    sides, ratio = [figures[side] for side in BOTH], figures["ratio"]
    times = [f"{side[unit]:{form}} {unit}" if side[unit] else "unknown" for side in sides]
    rates = [f"{side['tokens_per_s']:,.0f}" if side[unit] else "" for side in sides]
    return [*times, *rates, *_verdict(ratio)]


def _verdict(ratio: float | None) -> list[str]:
    if not ratio:
        return []
    shown = round(ratio, 2)
    return [f"{shown:.2f}x", "faster" if shown > 1 else "slower" if shown < 1 else "even"]


def _agreement_text(figures: dict[str, Any]) -> str:
    same = f"the same token in {figures['same_token']:.1%} of {figures['steps']:,} steps"
    if figures["mean_difference"] is None:
        return f"{same}, and some log-probabilities are not finite"
    mean, most = figures["mean_difference"], figures["max_difference"]
    return f"{same}; top log-probabilities differ by {mean:.4f} on average and {most:.3f} at most"


def _print_kernels(title: str, kernels: list[dict[str, Any]]) -> None:
    table = output.table("us", "calls", title, numeric=("us", "calls"))
    for each in kernels[:_KERNELS_SHOWN]:
        table.add_row(f"{each['us']:,.1f}", f"{each['calls']:g}", each["kernel"][:_KERNEL_NAME])
    if rest := kernels[_KERNELS_SHOWN:]:
        us, calls = (sum(each[name] for each in rest) for name in ("us", "calls"))
        table.add_row(f"{us:,.1f}", f"{calls:g}", f"{len(rest)} more")
    output.console().print(table, "")
