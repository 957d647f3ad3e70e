"""The figures of a race, as the JSON of `--json` and as tables. A ratio is always stock's time over Tilebook's."""

import math
import statistics
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from tilebook.cli import output
from tilebook.cli.live import model
from tilebook.cli.live.race import STOCK, TILEBOOK, YARDSTICK, Measured, Outcome, Race

_BOTH = (STOCK, TILEBOOK)
_STEP_SLACK = 2  # the scheduler runs a step or two ahead of the outputs
_KERNELS_SHOWN, _KERNEL_NAME = 20, 100

_Sequences = Sequence[Sequence[dict[int, float]]]


def summarize(name: str, tp: int, race: Race, outcome: Outcome) -> dict[str, Any]:
    sides, workload = outcome.sides, race.workload
    stock, ours = sides[STOCK], sides[TILEBOOK]
    prompts, prompt_tokens = workload.prefill
    prefilled = prompts * prompt_tokens * 1e3
    others = {side: agreement(stock.logprobs, sides[side].logprobs) for side in sides if side != STOCK}
    return {
        "model": name,
        "layers": model.depth(race.config),
        "tp": tp,
        "gpu": race.device.gpu.name,
        "vllm": stock.about["vllm"],
        "torch": stock.about["torch"],
        "context": workload.context,
        "steps": workload.steps,
        "side_by_side": outcome.side_by_side,
        "engine_arguments": race.arguments,
        "start_s": {side: measured.about["start_s"] for side, measured in sides.items()},
        "decode": [
            {"batch": batch}
            | _compared(stock.step_us[batch], ours.step_us[batch], "us", batch * 1e6)
            | {"gpu": _compared(stock.step_gpu_us[batch], ours.step_gpu_us[batch], "us", batch * 1e6)}
            for batch in workload.batches
        ],
        "prefill": {
            "prompts": prompts,
            "tokens": prompt_tokens,
            "wall": _compared(stock.prefill_ms, ours.prefill_ms, "ms", prefilled),
            "gpu": _compared(stock.prefill_gpu_ms, ours.prefill_gpu_ms, "ms", prefilled),
        },
        "agreement": others[TILEBOOK],
        "yardstick": others.get(YARDSTICK),
        "batch_invariant": {side: is_invariant(sides[side].logprobs, workload.batches) for side in _BOTH},
        "plugin": ours.said,
        "warnings": outcome.troubles + _warnings(stock, ours, workload.steps),
        "profile": {side: _kernels(sides[side]) for side in _BOTH} if workload.profile else None,
    }


def _compared(stock: list[float], ours: list[float], unit: str, work: float) -> dict[str, Any]:
    """Medians over the rounds. One that is missing, or is not above 0, gives no rate and no ratio."""
    figures: dict[str, Any] = {}
    for side, rounds in zip(_BOTH, (stock, ours), strict=True):
        time = statistics.median(rounds) if rounds and statistics.median(rounds) > 0 else None
        figures[side] = {unit: time, "tokens_per_s": time and work / time, "rounds": rounds}
    theirs, own = (figures[side][unit] for side in _BOTH)
    return figures | {"ratio": theirs and own and theirs / own}


def agreement(stock: _Sequences, other: _Sequences) -> dict[str, Any]:
    """Compares each sequence up to the first step at which the two choose differently, after which inputs differ."""
    differences: list[float] = []
    steps = same = 0
    for sequences in zip(stock, other, strict=True):
        for expected, got in zip(*sequences, strict=True):
            # A token that is not among the other's likeliest has at most the least of their log-probabilities.
            differences += [abs(value - got.get(token, min(value, *got.values()))) for token, value in expected.items()]
            differences += [math.nan] * sum(not math.isfinite(value) for value in got.values())
            steps += 1
            if next(iter(expected)) != next(iter(got)):
                break
            same += 1
    finite = all(map(math.isfinite, differences))
    return {
        "steps": steps,
        "same_token": same / steps,
        "mean_difference": statistics.fmean(differences) if finite else None,
        "max_difference": max(differences) if finite else None,
    }


def is_invariant(sequences: _Sequences, batches: Sequence[int]) -> bool | None:
    """Whether a prompt has the same log-probabilities in every batch that holds it. One batch cannot tell."""
    runs = [sequences[end - batch : end] for batch, end in zip(batches, accumulate(batches), strict=True)]
    return all(run == max(runs, key=len)[: len(run)] for run in runs) if len(runs) > 1 else None


def _warnings(stock: Measured, ours: Measured, steps: int) -> list[str]:
    warnings = []
    if not ours.said:
        warnings.append(
            "The plug-in logged nothing, so both sides may have run stock kernels. "
            "Tilebook must be installed beside vLLM, allowed by VLLM_PLUGINS, and logged at INFO."
        )
    for batch, taken in stock.steps_taken.items():
        if wrong := [count for count in (taken, ours.steps_taken[batch]) if abs(count - steps) > _STEP_SLACK]:
            warnings.append(
                f"The times of batch {batch} are not those of one step: {steps} more tokens took {wrong[0]} more "
                "steps. If its sequences do not fit the cache together, raise --engine kv_cache_memory_bytes=N."
            )
    return warnings


def _kernels(measured: Measured) -> dict[str, list[dict[str, Any]]]:
    return {
        case: [
            {"kernel": kernel, "calls": calls, "us": us}
            for kernel, (calls, us) in sorted(kernels.items(), key=lambda item: -item[1][1])
        ]
        for case, kernels in measured.profile.items()
    }


def print_report(report: dict[str, Any]) -> None:
    console = output.console()
    for side, cases in (report["profile"] or {}).items():
        for case, kernels in cases.items():
            _print_kernels(f"{side}, {case}", kernels)
    rank = f", one rank of tp {report['tp']}" if report["tp"] > 1 else ""
    console.print(f"{report['model']}: {report['layers']} layers{rank}; {report['gpu']}; vLLM {report['vllm']}\n")
    headers = ("stock", "Tilebook", "stock tokens/s", "Tilebook tokens/s", "ratio")
    table = output.table("", *headers, "", numeric=headers)
    for row in report["decode"]:
        table.add_row(f"step, batch {row['batch']}", *_cells(row, "us", ",.0f"))
        table.add_row("  its GPU time", *_cells(row["gpu"], "us", ",.0f"))
    prefill = report["prefill"]
    table.add_row(f"prefill, {prefill['prompts']} x {prefill['tokens']}", *_cells(prefill["wall"], "ms", ",.1f"))
    table.add_row("  its GPU time", *_cells(prefill["gpu"], "ms", ",.1f"))
    console.print(table, "")
    order = "side by side, taking turns" if report["side_by_side"] else "one after the other"
    console.print(f"A ratio is stock's time over Tilebook's. Steps follow {report['context']:,} tokens of context.")
    console.print(f"The engines ran {order}.")
    console.print(f"Tilebook against stock: {_agreement_text(report['agreement'])}.")
    if report["yardstick"]:
        console.print(f"vLLM's eager mode against stock: {_agreement_text(report['yardstick'])}.")
    if None not in (invariant := report["batch_invariant"]).values():
        theirs, ours = ("yes" if invariant[side] else "no" for side in _BOTH)
        console.print(f"A prompt's log-probabilities are the same in every batch: stock {theirs}, Tilebook {ours}.")
    for line in report["plugin"]:
        console.print(line)


def _cells(figures: dict[str, Any], unit: str, form: str) -> list[str]:
    sides, ratio = [figures[side] for side in _BOTH], figures["ratio"]
    times = [f"{side[unit]:{form}} {unit}" if side[unit] else "unknown" for side in sides]
    rates = [f"{side['tokens_per_s']:,.0f}" if side[unit] else "" for side in sides]
    if not ratio:
        return [*times, *rates]
    shown = round(ratio, 2)
    return [*times, *rates, f"{shown:.2f}x", "faster" if shown > 1 else "slower" if shown < 1 else "even"]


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
